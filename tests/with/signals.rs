//! Signals that are sent to `with`.

use std::fs::{self, File};

use rustix::process::Signal;

use crate::common::{Sandbox, wait_until};
use crate::process::{HOLD, Running, STUBBORN, assert_gone, column, is_stopped, queued, send};

const STOPS: [(Signal, &str, i32); 4] = [
    (Signal::HUP, "HUP", 129),
    (Signal::INT, "INT", 130),
    (Signal::QUIT, "QUIT", 131),
    (Signal::TERM, "TERM", 143),
];

#[test]
fn the_command_gets_the_signal_and_the_release_follows_its_end() {
    let sandbox = Sandbox::new();
    for (signal, name, code) in STOPS {
        let script = format!("trap 'echo {name}; git-locks check x; exit 0' {name}; echo ready; read line");
        let mut with = sandbox.with("x", &script);
        with.ready();
        with.signal(signal);
        let ran = with.ended().exits(code);
        assert!(ran.stdout.starts_with(&format!("ready\n{name}\n")), "{ran:?}");
        assert!(ran.stdout.contains(r#""state":"held""#), "{ran:?}");
        assert_eq!(column(&ran.err(), "event"), ["claimed", "released"]);
    }
    sandbox.assert_clean();
}

#[test]
fn a_command_that_ignores_the_signal_is_killed() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("x", STUBBORN);
    let pids = with.ready();
    with.signal(Signal::TERM);
    with.ended().exits(143);
    assert_gone(&pids);
}

#[test]
fn a_stopped_command_is_woken_to_take_the_signal() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("x", "trap 'echo taken; exit' TERM; echo ready $$; kill -STOP $$");
    let shell = with.ready()[0];
    wait_until("the command has stopped", || is_stopped(shell));
    with.signal(Signal::TERM);
    assert!(with.ended().exits(143).stdout.ends_with("taken\n"));
}

#[test]
fn an_interrupted_wait_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    for (signal, _, code) in STOPS {
        let mut with = queued(&mut sandbox.wrap("--wait 600 x", "touch ran"));
        with.signal(signal);
        assert_eq!(with.ended().exits(code).one()["event"], "waiting");
    }
    assert!(!sandbox.repo.join("ran").exists());
    sandbox.release("alice");
    sandbox.assert_clean();
}

#[test]
fn a_signal_while_the_store_is_busy_does_not_cost_the_release() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("x", "echo ready; read line");
    with.ready();
    let writer = File::open(sandbox.store().join("git-locks/lock")).unwrap();
    writer.lock().unwrap();
    with.tell("");
    // Each wait for the writer lock takes a thread.
    let threads = || fs::read_dir(format!("/proc/{}/task", with.id())).unwrap().count();
    wait_until("the release is waiting", || threads() == 2);
    with.signal(Signal::TERM);
    wait_until("it has begun again", || threads() == 3);
    drop(writer);
    assert_eq!(column(&with.ended().exits(143).err(), "event"), ["claimed", "released"]);
}

#[test]
fn under_nohup_a_hangup_reaches_nobody() {
    let sandbox = Sandbox::new();
    let mut with =
        Running::start(sandbox.command("nohup").args(["git-locks", "with", "x", "--", "sh", "-c", HOLD]));
    let shell = with.ready()[0];
    with.signal(Signal::HUP);
    send(shell, Signal::HUP);
    with.tell("still here");
    with.says("still here");
    with.let_go().ok();
}

#[test]
fn the_command_ignores_and_blocks_what_the_caller_does() {
    let sandbox = Sandbox::new();
    for ignored in ["USR1", "PIPE", "INT QUIT TSTP"] {
        let masks = |through: &str| {
            let script =
                format!("trap '' {ignored}; exec {through} grep -E '^Sig(Blk|Ign)' /proc/self/status");
            let masks = Running::start(sandbox.command("sh").args(["-c", &script])).ended().ok().stdout;
            // Above 31 are the C library's own signals.
            let mask = |line: &str| u64::from_str_radix(line[7..].trim(), 16).unwrap() & 0x7fff_ffff;
            Vec::from_iter(masks.lines().map(mask))
        };
        assert_eq!(masks("git-locks with x --"), masks(""), "{ignored}");
    }
}
