//! What the command is given, and what `with` prints and exits with.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use crate::common::{Ran, Sandbox};
use crate::process::{Running, assert_has, column, isolate};

#[test]
fn the_status_is_the_commands() {
    let sandbox = Sandbox::new();
    let exits = [0, 1, 2, 42, 125, 127, 255].map(|code| (format!("exit {code}"), code));
    let kills =
        [("KILL", 137), ("TERM", 143), ("PIPE", 141)].map(|(name, code)| (format!("kill -{name} $$"), code));
    for (script, code) in exits.into_iter().chain(kills) {
        let ran = sandbox.with("x", &script).ended().exits(code);
        assert_eq!(column(&ran.err(), "event"), ["claimed", "released"], "{script}");
        assert_eq!(ran.stdout, "");
    }
    sandbox.assert_clean();
}

#[test]
fn a_command_that_cannot_start_gives_126_or_127() {
    let sandbox = Sandbox::new();
    sandbox.write("plain", "true\n");
    for (program, code) in [("no-such-program", 127), ("./absent", 127), ("./plain", 126), ("./.git", 126)] {
        let lines = sandbox.run(&format!("with --quiet --job j x -- {program}")).exits(code).one();
        let expected =
            json!({"event": "with-failed", "job": "j", "reason": "launch", "command_status": null});
        assert_has(&lines, expected);
        assert!(lines["detail"].as_str().unwrap().contains(program));
    }
    sandbox.assert_clean();
}

#[test]
fn a_script_with_no_interpreter_line_runs() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo 'exit 7' > script; chmod +x script").ok();
    Running::start(&mut sandbox.locks("with x -- ./script")).ended().exits(7);
}

#[test]
fn a_refusal_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let refused = sandbox.run("with x y -- touch ran").exits(1).one();
    assert_has(&refused, json!({"event": "refused", "path": "x", "holder": "alice"}));
    let active = sandbox.run("with --job alice y -- touch ran").exits(1).one();
    assert_eq!(active, json!({"event": "refused", "reason": "active", "job": "alice"}));
    assert_eq!(sandbox.run("with --quiet x -- touch ran").exits(1).stderr, "");
    sandbox.run("with --conflict-exit-code 75 x -- touch ran").exits(75);
    sandbox.run("with --conflict-exit-code 0 --wait 1 x -- touch ran").ok();
    assert!(!sandbox.repo.join("ran").exists());
    assert_eq!(sandbox.jobs(), ["alice"]);
}

#[test]
fn the_options_for_cron_hide_no_fault() {
    let sandbox = Sandbox::new();
    let cron = "with --quiet --conflict-exit-code 0";
    assert_eq!(sandbox.run(&format!("{cron} x -- false")).exits(1).stderr, "");
    let missing = sandbox.run(&format!("{cron} --sem gpu x -- true")).exits(1).one();
    assert_eq!(missing, json!({"event": "missing", "semaphore": "gpu"}));
    sandbox.run(&format!("{cron} /x -- true")).fails("usage", "/x");
}

#[test]
fn arguments_are_checked_before_the_store_is_touched() {
    let sandbox = Sandbox::new();
    for (words, mention) in [
        ("x", "command"),
        ("x --", "command"),
        ("x touch ran", "--"),
        ("-- touch ran", "path"),
        ("x ../y -- touch ran", "../y"),
        ("--ttl 0 x -- touch ran", "--ttl"),
        ("--ttl 9223372036854775807 x -- touch ran", "ttl"),
        ("--wait soon x -- touch ran", "--wait"),
        ("--wait 9223372036854775807 x -- touch ran", "--wait"),
        ("--job a/b x -- touch ran", "--job"),
        ("--sem a/b x -- touch ran", "--sem"),
        ("--sem gpu --parent p -- touch ran", "--parent"),
        ("--conflict-exit-code 256 x -- touch ran", "255"),
        ("--wiat 1 x -- touch ran", "--wiat"),
    ] {
        sandbox.run(&format!("with {words}")).fails("usage", mention);
    }
    assert!(!sandbox.repo.join("ran").exists() && !sandbox.home.join(".git-stunts").exists());
}

#[test]
fn a_release_that_fails_gives_125_and_still_frees_the_paths() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.holding("--quiet x");
    sandbox.write(sandbox.store().join("refs/locks/state.lock"), "");
    let failed = with.let_go().exits(125).err().remove(0);
    assert_has(&failed, json!({"event": "with-failed", "reason": "cleanup", "command_status": 0}));
    assert_eq!(sandbox.state_of("x"), "expired");
}

#[test]
fn the_command_is_told_what_it_holds() {
    let mut sandbox = Sandbox::new();
    sandbox.set("KEPT", "as it was").run("sem create gpu --capacity 2").ok();
    sandbox.run("sem acquire gpu --job first --holder bob").ok();
    let ran = sandbox.run("with --job j --holder alice --note why --sem gpu x -- env").ok();
    let lines = ran.err();
    assert_eq!(column(&lines, "event"), ["claimed", "acquired", "released", "released"]);
    let [acquisition, fence] = ["acquisition", "fence"].map(|field| column(&lines, field).remove(0));
    assert_has(&lines[1], json!({"acquisition": acquisition, "fence": lines[0]["fence"], "note": "why"}));
    let mut ours: Vec<&str> = ran.stdout.lines().filter_map(|line| line.strip_prefix("GIT_LOCKS_")).collect();
    ours.sort_unstable();
    assert_eq!(ours.join(" "), format!("ACQUISITION={acquisition} FENCE={fence} HOLDER=alice JOB=j SLOT=1"));
    assert!(ran.stdout.contains("KEPT=as it was\n"));
    assert!(!sandbox.run("with x -- env").ok().stdout.contains("GIT_LOCKS_SLOT"));
}

#[test]
fn the_job_and_the_holder_have_defaults() {
    let mut sandbox = Sandbox::new();
    let mut with = sandbox.set("USER", "alice").with("x", "true");
    let first = with.ended().ok().err().remove(0);
    let host = sandbox.sh("uname -n").ok().stdout;
    assert_eq!(first["holder"], format!("alice@{}:{}", host.trim(), with.id()));
    let second = sandbox.set("GIT_LOCKS_HOLDER", "bob").run("with x -- true").ok().err().remove(0);
    assert_eq!(second["holder"], "bob");
    assert_ne!(first["job"], second["job"]);
}

#[test]
fn arguments_and_streams_pass_untouched() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.wrap("--quiet x", r#"{ cat; printf '%s|' "$@"; } > got; echo out; echo err >&2"#);
    with.args(["sh", "--", "--help", "", "a b"]).arg(OsStr::from_bytes(b"\xff"));
    let ran = Ran::of(&mut with, b"\0\xfe").ok();
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("out\n", "err\n"));
    assert_eq!(fs::read(sandbox.repo.join("got")).unwrap(), b"\0\xfe--|--help||a b|\xff|");
}

#[test]
fn the_command_gets_the_callers_descriptors_and_one_high_one() {
    let sandbox = Sandbox::new();
    let list = |through: &str| sandbox.sh(&format!("{through} ls -v /proc/self/fd 7</dev/null")).ok().stdout;
    let (wrapped, plain) = (list("git-locks with x --"), list(""));
    assert_eq!(wrapped.replacen("101\n", "", 1), plain);
    assert_ne!(wrapped, plain);
    sandbox.sh("ulimit -n 32; git-locks with x -- true").ok();
}

#[test]
fn a_closed_standard_error_does_not_cost_the_release() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.sh("git-locks with x -- sh -c 'echo ran; exit 3' 2>&-").exits(3).stdout, "ran\n");
    sandbox.sh("git-locks with x -- sh -c 'exit 4' <&- >&- 2>&-").exits(4);
    let (_, unread) = std::io::pipe().unwrap();
    assert_eq!(isolate(&mut sandbox.wrap("x", "exit 5")).stderr(unread).status().unwrap().code(), Some(5));
    sandbox.assert_clean();
    sandbox.assert_healthy();
}

#[test]
fn paths_and_slot_come_together_or_not_at_all() {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 1").ok();
    let mut slot = sandbox.holding("--sem gpu");
    assert_eq!(sandbox.run("with --sem gpu x -- true").exits(1).one()["reason"], "capacity");
    assert_eq!(sandbox.state_of("x"), "free");
    slot.let_go().ok();
    sandbox.take("alice", "x");
    assert_eq!(sandbox.run("with --sem gpu x -- true").exits(1).one()["path"], "x");
    assert_eq!(sandbox.run("sem show gpu").ok().one()["live"], 0);
}

#[test]
fn shared_commands_run_together_and_keep_out_an_exclusive_one() {
    let sandbox = Sandbox::new();
    let readers = [sandbox.holding("--shared src/"), sandbox.holding("--shared src/a")];
    assert_eq!(column(&sandbox.run("with src/a -- true").exits(1).err(), "shared"), ["true", "true"]);
    readers.into_iter().for_each(|mut reader| drop(reader.let_go().ok()));
    let _writer = sandbox.holding("src/a");
    sandbox.run("with --shared src/ -- true").exits(1);
}
