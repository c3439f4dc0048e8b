//! The sessions in `cases/`, each on a local store and on a server. `NOW=SECONDS` sets a command's clock.

use std::fs;
use std::path::Path;

use crate::Reach;
use crate::common::{CHECKOUT, Ran};

/// trycmd passes on our own environment and directory, and skips a program that it does not know. So each program
/// is this script, which enters the sandbox and keeps a record.
const WRAPPER: &str = r#"#!/bin/sh
root=$(dirname "$0")
cd "$root/repo" || exit
echo >>"$root/calls"
env -i PATH="$SANDBOX_PATH" HOME="$root/home" GIT_CONFIG_NOSYSTEM=1 GIT_LOCKS_NOW="${NOW:-1000}" \
    "$(basename "$0")" "$@" >"$root/printed" 2>&1
status=$?
tee -a "$root/lines" <"$root/printed"
exit $status
"#;

fn replay(case: &Path, reach: Reach) {
    let sandbox = reach.sandbox();
    // Written by another process: a file that one of our threads has open for writing cannot be run.
    let install = "cat > ../git && chmod +x ../git && cp ../git ../sh && echo \"$PATH\"";
    let path = Ran::of(sandbox.command("sh").args(["-c", install]), WRAPPER).ok().stdout;
    trycmd::TestCases::new()
        .register_bins(["git", "sh"].map(|name| (name, sandbox.root.join(name))))
        .env("SANDBOX_PATH", path.trim_end())
        .case(case)
        .run();

    let read = |file: &Path| fs::read_to_string(file).unwrap();
    let shown = read(case).lines().filter(|line| line.starts_with("$ ")).count();
    let ran = read(&sandbox.root.join("calls")).lines().count();
    assert_eq!(ran, shown, "commands of {} were skipped", case.display());
    read(&sandbox.root.join("lines")).lines().for_each(|text| drop(crate::common::line(text)));
    reach.assert_healthy(&sandbox);
}

fn replay_all(reach: Reach) {
    let cases = fs::read_dir(Path::new(CHECKOUT).join("tests/commands/cases")).unwrap();
    assert_ne!(cases.map(|case| replay(&case.unwrap().path(), reach)).count(), 0);
}

#[test]
fn sessions_on_a_local_store() {
    replay_all(Reach::Path);
}

#[test]
fn sessions_on_a_server() {
    replay_all(Reach::Url);
}

#[test]
fn every_way_of_calling_is_the_same_program() {
    let sandbox = Reach::Path.sandbox();
    for call in ["git locks ", "git-locks ", "git-locks-"] {
        let run = |words: &str| sandbox.sh(&format!("{call}{words}"));
        assert_eq!(run("claim --job=a --holder=alice -- src/").ok().one()["event"], "claimed");
        assert_eq!(run("claim src/x --job b --holder bob").exits(1).one()["holder"], "alice");
        assert_eq!(run("check src/x").exits(1).one()["via"], "src/");
        assert_eq!(run("release --job a").ok().one()["paths"], 1);
        assert_eq!(run("check src/x").ok().one()["state"], "free");
    }
    assert_eq!(sandbox.git(&["for-each-ref"]), "", "the project's own refs stay clean");
}

#[test]
fn every_command_has_help_and_touches_nothing_to_give_it() {
    let sandbox = Reach::Path.sandbox();
    let before = crate::contents(&sandbox.root);
    let usage = |words: &str| sandbox.run(words).ok().out()[0]["usage"].as_str().unwrap().to_owned();
    let overview = usage("help");
    for command in "claim batch check list show ttl extend release sweep store version schema".split(' ') {
        let help = usage(&format!("help {command}"));
        assert!(help.starts_with(&format!("git locks {command}")), "{help}");
        assert_eq!(usage(&format!("{command} -h")), help);
        assert_eq!(usage(&format!("{command} --help")), help);
        assert!(overview.contains(&format!("  {command} ")), "{command} is not in {overview}");
    }
    let version = format!("{{\"name\":\"git-locks\",\"version\":\"{}\"}}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(sandbox.run("version").ok().stdout, version);
    assert_eq!(crate::contents(&sandbox.root), before);
}
