//! `make install`, `uninstall`, `dist` and `demo`, and `scripts/needs`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::common::{CHECKOUT, Ran, SCHEMA, Sandbox};
use crate::make::{assert_works, files, make, use_only};

#[test]
fn by_default_a_user_gets_separate_tools_and_a_manual_that_git_finds() {
    let mut sandbox = Sandbox::new();
    let prefix = sandbox.home.join(".local");
    let bin = prefix.join("bin");
    // An upgrade from the other kind must replace the links, not write through them.
    make(&sandbox, &["install", "MULTICALL=1"]).ok();
    let told = make(&sandbox, &["install"]).ok().stdout;
    assert!(told.contains(&format!("export PATH=\"{}:", bin.display())), "{told}");
    assert!(files(&bin).iter().all(|name| !bin.join(name).is_symlink()));
    assert_works(&bin);
    assert_eq!(fs::read_to_string(prefix.join("share/git-locks/git-locks.schema.json")).unwrap(), SCHEMA);

    use_only(&mut sandbox, &bin);
    assert!(sandbox.sh("git locks --help").ok().stdout.contains("git-locks-claim(1)"));
    let told = make(&sandbox, &["install", "MULTICALL=1"]).ok().stdout;
    assert!(!told.contains("PATH"), "{told}");
    assert!(bin.join("git-locks-claim").is_symlink());
}

#[test]
fn a_staged_installation_stays_in_the_stage_and_works_when_it_is_moved() {
    let sandbox = Sandbox::new();
    let (stage, prefix) = (sandbox.root.join("a stage"), sandbox.root.join("the prefix"));
    let places = [format!("DESTDIR={}", stage.display()), format!("PREFIX={}", prefix.display())];
    make(&sandbox, &["install", "MULTICALL=1", &places[0], &places[1]]).ok();
    assert!(!prefix.exists() && !sandbox.home.join(".local").exists());

    fs::rename(stage.join(prefix.strip_prefix("/").unwrap()), &prefix).unwrap();
    assert!(files(&stage).is_empty());
    assert_works(&prefix.join("bin"));
    for name in files(&prefix) {
        let mode = fs::metadata(prefix.join(&name)).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if name.starts_with("bin") { 0o755 } else { 0o644 }, "{name:?}");
    }
}

#[test]
fn uninstall_removes_all_that_was_installed_and_nothing_else() {
    let sandbox = Sandbox::new();
    let prefix = sandbox.home.join("opt");
    sandbox.write(prefix.join("bin/git-locks-mine"), "");
    make(&sandbox, &["install", "MULTICALL=1", "PREFIX=~/opt"]).ok();
    assert!(prefix.join("bin/git-locks").exists());
    assert_eq!(make(&sandbox, &["uninstall", "PREFIX=~/opt"]).ok().stderr, "");
    assert_eq!(files(&prefix), [Path::new("bin/git-locks-mine")]);
    assert!(!prefix.join("share/doc/git-locks").exists());
    assert!(make(&sandbox, &["uninstall"]).ok().stderr.contains("another PREFIX"));
}

#[test]
fn the_tarball_matches_its_checksum_and_unpacks_into_a_prefix() {
    let sandbox = Sandbox::new();
    let target = format!("CARGO_TARGET_DIR={}", sandbox.repo.display());
    let tarball = make(&sandbox, &["dist", &target]).ok().stdout;
    assert!(tarball.contains(&format!("/dist/git-locks-{}-", env!("CARGO_PKG_VERSION"))), "{tarball}");
    sandbox.sh("cd dist && sha256sum -c *.sha256 && tar -xzf *.tar.gz --strip-components=1 -C ..").ok();
    assert_works(&sandbox.repo.join("bin"));
    assert!(sandbox.repo.join("share/man/man1/git-locks.1").exists());
    assert!(sandbox.repo.join("share/doc/git-locks/LICENSE").exists());
}

#[test]
fn the_demo_runs_the_tool_and_touches_nothing_of_the_users() {
    let mut sandbox = Sandbox::new();
    let (repo, home) = (sandbox.repo.clone(), sandbox.home.clone());
    sandbox.set("GIT_DIR", repo.join(".git")).set("GIT_LOCKS_STORE", home.join("store")).set("TMPDIR", home);
    let before = files(&sandbox.root);
    let shown = make(&sandbox, &["demo"]).ok().stdout;
    let lines = shown.lines().filter(|text| text.starts_with('{')).map(crate::common::line);
    let told: Vec<_> = lines.map(|line| line.get("event").unwrap_or(&line["state"]).clone()).collect();
    assert_eq!(told, ["claimed", "refused", "held", "free", "released"]);
    assert!(shown.ends_with("\nediting src/main.rs\n"), "{shown}");
    assert_eq!(files(&sandbox.root), before);
}

#[test]
fn where_programs_cannot_be_installed_the_way_forward_is_given() {
    let sandbox = Sandbox::new();
    // With no apt-get on this PATH, root is told the same as anyone.
    for program in ["cat", "id"] {
        let file = sandbox.sh(&format!("command -v {program}")).ok().stdout;
        symlink(file.trim_end(), sandbox.repo.join(program)).unwrap();
    }
    let mut needs = sandbox.command(Path::new(CHECKOUT).join("scripts/needs"));
    let told = Ran::of(needs.arg("test").env("PATH", &sandbox.repo), "").exits(1).stderr;
    assert!(told.contains("sudo apt-get install git jq ") && told.contains("NEEDS=skip"), "{told}");
    Ran::of(needs.env("NEEDS", "skip"), "").ok();
}
