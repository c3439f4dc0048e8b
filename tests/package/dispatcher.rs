//! `git-locks` itself: choosing a tool, listing and linking them, and commands that it does not know.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::common::{CHECKOUT, GIT_LOCKS, Ran, SCHEMA, Sandbox};
use crate::make::{assert_works, built, files, use_only};

/// A sandbox in whose PATH is a `git-locks-extra` with this text and mode.
fn with_extra(text: &str, mode: u32) -> (Sandbox, PathBuf) {
    let mut sandbox = Sandbox::new();
    let file = sandbox.write(sandbox.root.join("bin/git-locks-extra"), text);
    fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
    use_only(&mut sandbox, file.parent().unwrap());
    (sandbox, file)
}

#[test]
fn the_list_names_just_the_executables_that_cargo_builds() {
    let manifest = fs::read_to_string(Path::new(CHECKOUT).join("Cargo.toml")).unwrap();
    let mut declared: Vec<&str> =
        manifest.split("[[bin]]\n").skip(1).map(|table| table.split('"').nth(1).unwrap()).collect();
    let list = Sandbox::new().run("--list").ok().stdout;
    let mut listed: Vec<&str> = list.lines().chain(["git-locks"]).collect();
    declared.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, declared);
    assert_works(built());
}

#[test]
fn links_run_the_tool_that_they_are_named_after() {
    let sandbox = Sandbox::new();
    for install in ["--install new/bin", "--install=new/bin"] {
        assert_eq!(sandbox.run(install).ok().stdout, "");
        assert_works(&sandbox.repo.join("new/bin"));
    }
}

#[test]
fn links_beside_the_executable_can_be_moved_with_it() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("mkdir a && cp '{GIT_LOCKS}' a/ && a/git-locks --install a && mv a b")).ok();
    assert_works(&sandbox.repo.join("b"));
}

#[test]
fn installing_mends_a_stale_link_and_never_replaces_a_file() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("bin/git-locks-with", "mine");
    sandbox.run("--install bin").fails("usage", "git-locks-with is there");
    assert_eq!(files(&sandbox.repo.join("bin")), [Path::new("git-locks-with")]);
    assert_eq!(fs::read(&file).unwrap(), b"mine");

    fs::remove_file(&file).unwrap();
    symlink("gone", &file).unwrap();
    sandbox.run("--install bin").ok();
    assert_works(&sandbox.repo.join("bin"));
}

#[test]
fn under_a_name_that_is_no_tool_it_is_the_dispatcher() {
    let sandbox = Sandbox::new();
    for name in ["git-locks-1.0", "locks"] {
        symlink(GIT_LOCKS, sandbox.repo.join(name)).unwrap();
        assert_eq!(sandbox.sh(&format!("./{name} check x")).ok().one()["state"], "free");
    }
}

#[test]
fn an_unknown_command_is_run_from_the_path() {
    let (sandbox, _) = with_extra("#!/bin/sh\nprintf '[%s]' \"$@\"\ncat\nexit 7\n", 0o755);
    let ran = Ran::of(sandbox.locks("extra --help --").args(["a b", ""]), "input").exits(7);
    assert_eq!(ran.stdout, "[--help][--][a b][]input");
}

#[test]
fn a_command_on_the_path_that_cannot_run_is_named() {
    for (text, mode) in [("#!/bin/sh\n", 0o644), ("#!/no/such/shell\n", 0o755)] {
        let (sandbox, file) = with_extra(text, mode);
        sandbox.run("extra").fails("usage", &format!("cannot run {}", file.display()));
    }
}

#[test]
fn the_path_cannot_stand_in_for_a_tool_nor_be_left() {
    let (sandbox, file) = with_extra("#!/bin/sh\nexit 7\n", 0o755);
    fs::hard_link(&file, file.with_file_name("git-locks-check")).unwrap();
    sandbox.run("check x").ok();

    fs::create_dir(sandbox.repo.join("git-locks-dir")).unwrap();
    fs::hard_link(&file, sandbox.repo.join("git-locks-dir/x")).unwrap();
    sandbox.run("dir/x").fails("usage", "unknown command");
}

#[test]
fn a_slip_is_answered_with_the_nearest_command() {
    let sandbox = Sandbox::new();
    for (typed, meant) in [
        ("cliam", "claim"),
        ("chek", "check"),
        ("relase", "release"),
        ("ls", "list"),
        ("logs", "log"),
        ("semaphore", "sem"),
        ("acquire", "sem acquire"),
        ("help docter", "doctor"),
        ("help sem craete", "sem create"),
    ] {
        sandbox.run(typed).fails("usage", &format!("the nearest is '{meant}'"));
    }
}

#[test]
fn misuse_is_named_and_changes_nothing() {
    let sandbox = Sandbox::new();
    for (words, mention) in [
        ("", "no command"),
        ("--job a claim", "the command comes first"),
        ("--list x", "no arguments"),
        ("--install", "one directory"),
        ("--install=", "one directory"),
        ("--install -s", "one directory"),
        ("--install a b", "one directory"),
        ("--install .git/HEAD/bin", ".git/HEAD/bin"),
        ("version x", "unexpected argument"),
    ] {
        sandbox.run(words).fails("usage", mention);
    }
    for name in [String::new(), "x".repeat(5000)] {
        Ran::of(sandbox.locks("").arg(name), "").fails("usage", "unknown command");
    }
    assert_eq!(sandbox.sh("ls").ok().stdout, "");
}

#[test]
fn version_and_schema_are_those_of_the_source() {
    let sandbox = Sandbox::new();
    for words in ["version", "--version"] {
        assert_eq!(sandbox.run(words).ok().one()["version"], env!("CARGO_PKG_VERSION"));
    }
    let printed = sandbox.run("schema").ok().stdout;
    assert_eq!(printed.lines().count(), 1);
    let parse = |text: &str| text.parse::<serde_json::Value>().unwrap();
    assert_eq!(parse(&printed), parse(SCHEMA));
}
