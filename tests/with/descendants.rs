//! What counts as the command, and that the release waits for the last of it.

use crate::common::{Sandbox, wait_until};
use crate::process::{Running, assert_gone, column, is_running, numbers, queued};

/// Starts a daemon that lasts until standard input closes, and waits until it has left the session.
pub const DAEMON: &str = "exec 3<&0; setsid sh -c 'echo daemon $$; touch left; exec cat' <&3 & until [ -e left ]; do sleep 0.01; done";

impl Sandbox {
    /// A waiter for `x` whose command fails if any of `pids` is still there.
    pub fn successor(&self, pids: &[i32]) -> Running {
        let gone: Vec<String> = pids.iter().map(|pid| format!("! kill -0 {pid}")).collect();
        queued(&mut self.wrap("--wait 600 x", &gone.join(" && ")))
    }
}

/// Runs `script` with bash, which prints `ready` and some process ids, and reads a line.
fn none_outlasts_the_lock(script: &str) {
    let sandbox = Sandbox::new();
    let mut with = Running::start(sandbox.locks("with x -- bash -c").arg(script));
    let pids = with.ready();
    let mut successor = sandbox.successor(&pids);
    with.tell("");
    with.ended().ok();
    assert_gone(&pids);
    successor.ended().ok();
}

#[test]
fn a_background_child_is_stopped() {
    none_outlasts_the_lock("sleep 600 & echo ready $!; read");
}

#[test]
fn an_orphan_that_ignores_the_request_is_killed() {
    none_outlasts_the_lock("(trap '' TERM; sleep 600 & echo ready $!); read");
}

#[test]
fn a_child_in_a_group_of_its_own_is_stopped() {
    none_outlasts_the_lock("set -m; sleep 600 & echo ready $!; read");
}

#[test]
fn a_daemon_is_left_alone_and_holds_nothing() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("x", DAEMON);
    with.ended().ok();
    sandbox.take("next", "x");
    assert!(is_running(numbers(&with.says("daemon"))[0]));
}

#[test]
fn a_zombie_that_a_daemon_never_collects_is_not_waited_for() {
    let sandbox = Sandbox::new();
    // The child ends only when its parent has become `cat`.
    let child = "until [ $(cat /proc/$$/comm) = cat ]; do sleep 0.01; done; touch left";
    sandbox.write("daemon", format!("({child}) & exec setsid cat <&3"));
    sandbox.with("x", "exec 3<&0; sh daemon & until [ -e left ]; do sleep 0.01; done").ended().ok();
}

#[test]
fn a_nested_with_holds_its_own_paths_under_the_same_holder() {
    let sandbox = Sandbox::new();
    let inner = "git-locks with --quiet --job inner --parent $GIT_LOCKS_JOB y -- git-locks list";
    let listed = sandbox.with("--job outer --holder alice x", inner).ended().ok().out();
    assert_eq!(column(&listed, "job"), ["inner", "outer"]);
    assert_eq!(column(&listed, "holder"), ["alice", "alice"]);
    sandbox.run("with x -- git-locks with x -- true").exits(1);
    sandbox.assert_clean();
}

#[test]
fn a_nested_with_ends_before_the_outer_one_releases() {
    let sandbox = Sandbox::new();
    let inner = "git-locks with y -- sh -c 'trap \"\" TERM; echo ready $$; exec sleep 600' & read line";
    let mut with = sandbox.with("x", inner);
    let mut successor = sandbox.successor(&with.ready());
    with.tell("");
    with.ended().ok();
    successor.ended().ok();
    wait_until("the inner paths are free", || sandbox.state_of("y") != "held");
}

#[test]
fn descendants_are_found_when_proc_shows_another_namespace() {
    let sandbox = Sandbox::new();
    let script = "git-locks with x -- bash -c 'set -m; sleep 600 & echo $! > pid' && ! kill -0 $(cat pid)";
    sandbox.container(&[], script).ended().ok();
}
