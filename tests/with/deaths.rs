//! SIGKILL: a dead holder's paths are freed, and never while its command runs.

use rustix::process::{Signal, kill_process_group};
use serde_json::json;

use crate::common::{Sandbox, wait_until};
use crate::descendants::DAEMON;
use crate::process::{
    HOLD, STUBBORN, assert_gone, assert_has, child_of, column, is_running, parent_of, pid, queued, send,
};

#[test]
fn the_command_of_a_killed_wrapper_is_stopped_and_then_the_paths_are_free() {
    for whole_group in [false, true] {
        let sandbox = Sandbox::new();
        let mut with = sandbox.with("x", STUBBORN);
        let mut successor = sandbox.successor(&with.ready());
        match whole_group {
            true => kill_process_group(pid(with.id()), Signal::KILL).unwrap(),
            false => with.signal(Signal::KILL),
        }
        with.ended().exits(137);
        successor.ended().ok();
        assert_eq!(
            column(&sandbox.run("log").out(), "action"),
            ["claimed", "released", "claimed", "released"]
        );
    }
}

#[test]
fn the_wrapper_stops_the_command_of_a_killed_keeper() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("x", STUBBORN);
    let pids = with.ready();
    send(parent_of(pids[0]), Signal::KILL);
    let failed = with.ended().exits(125).err().pop().unwrap();
    assert_has(&failed, json!({"event": "with-failed", "reason": "verify"}));
    assert_gone(&pids);
    sandbox.assert_clean();
}

#[test]
fn a_command_that_survives_both_still_holds_the_paths() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("x", HOLD);
    let keeper = parent_of(with.ready()[0]);
    with.suspend();
    send(keeper, Signal::KILL);
    with.signal(Signal::KILL);
    with.ended();
    wait_until("the keeper has gone", || !is_running(keeper));
    let mut waiter = sandbox.waiter("next", "x");
    assert_eq!(sandbox.state_of("x"), "held");
    with.let_go();
    waiter.ended().ok();
}

#[test]
fn a_daemon_does_not_keep_the_paths_of_a_wrapper_that_dies_after_its_command() {
    let sandbox = Sandbox::new();
    let with = sandbox.with("x", &format!("{DAEMON}; echo ready $$; until [ -e go ]; do sleep 0.01; done"));
    let shell = with.ready()[0];
    with.suspend();
    sandbox.write("go", "");
    wait_until("the command has ended", || !is_running(shell));
    let mut waiter = sandbox.waiter("next", "x");
    with.signal(Signal::KILL);
    waiter.ended().ok();
}

#[test]
fn a_killed_container_holds_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 2").ok();
    let script = format!("git-locks with --job j --sem gpu x y -- sh -c '{HOLD}'; true");
    let mut container = sandbox.container(&["--mount-proc"], &script);
    container.ready();
    assert_eq!(sandbox.state_of("x"), "held");
    send(child_of(container.id()), Signal::KILL);
    container.ended();
    assert_has(&sandbox.run("show --job j").ok().one(), json!({"state": "expired", "remaining": 0}));
    assert_eq!(sandbox.run("sem show gpu").one()["live"], 0);
    sandbox.run("with x -- true").ok();
    assert_eq!(sandbox.run("sweep").ok().one()["semaphore"], "gpu");
    sandbox.assert_clean();
}

#[test]
fn a_waiter_notices_a_killed_container() {
    let sandbox = Sandbox::new();
    let container =
        sandbox.container(&["--mount-proc"], &format!("git-locks with x -- sh -c '{HOLD}'; true"));
    container.ready();
    let mut waiter = queued(&mut sandbox.wrap("--wait 600 x", "true"));
    container.signal(Signal::KILL);
    waiter.ended().ok();
    sandbox.assert_clean();
}

#[test]
fn as_process_1_it_takes_signals() {
    let sandbox = Sandbox::new();
    let mut container =
        sandbox.container(&["--mount-proc"], &format!("exec git-locks with x -- sh -c '{HOLD}'"));
    container.ready();
    send(child_of(container.id()), Signal::TERM);
    container.ended().exits(143);
    sandbox.assert_clean();
}

#[test]
fn a_process_1_that_collects_nothing_holds_nothing_up() {
    let sandbox = Sandbox::new();
    sandbox.write("orphans", "(sleep 600 &); (true &)");
    let second = "git-locks with x -- sh -c 'sh orphans; echo ready; sleep 600'";
    let script = format!("(git-locks with x -- sh orphans && exec {second}) & exec sleep 600");
    let container = sandbox.container(&["--mount-proc"], &script);
    container.ready();
    let mut waiter = sandbox.waiter("next", "x");
    send(child_of(child_of(container.id())), Signal::KILL);
    waiter.ended().ok();
}
