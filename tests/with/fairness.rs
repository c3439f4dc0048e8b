//! Whose turn it is.

use rustix::process::Signal;
use serde_json::json;

use crate::common::Sandbox;
use crate::process::{HOLD, Running, queued};

fn served_in_order(wants: fn(usize) -> String) {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 1").ok();
    let mut first = sandbox.holding("--sem gpu x");
    let join = |number| {
        queued(
            &mut sandbox.wrap(&format!("--wait 600 {}", wants(number)), &format!("printf {number} >> order")),
        )
    };
    let waiters: Vec<Running> = (0..8).map(join).collect();
    first.let_go().ok();
    waiters.into_iter().for_each(|mut waiter| drop(waiter.ended().ok()));
    assert_eq!(sandbox.sh("cat order").stdout, "01234567");
    sandbox.assert_clean();
}

#[test]
fn waiters_for_a_path_are_served_in_order() {
    served_in_order(|_| "x".to_owned());
}

#[test]
fn waiters_for_a_slot_are_served_in_order() {
    served_in_order(|_| "--sem gpu".to_owned());
}

#[test]
fn waiters_whose_wants_overlap_are_served_in_order() {
    served_in_order(|number| format!("x own-{number}"));
}

#[test]
fn shared_waiters_do_not_starve_an_exclusive_one_and_then_enter_together() {
    let sandbox = Sandbox::new();
    let mut reader = sandbox.holding("--shared x");
    let mut writer = queued(&mut sandbox.wrap("--job writer --wait 600 x", HOLD));
    let later = [(); 3].map(|()| queued(&mut sandbox.wrap("--shared --wait 600 x", HOLD)));
    reader.let_go().ok();
    writer.ready();
    assert_eq!(sandbox.jobs(), ["writer"]);
    writer.let_go().ok();
    later.iter().for_each(|reader| drop(reader.ready()));
}

/// Alice holds a file, and Bob waits for its directory.
fn prefix_waiter() -> (Sandbox, Running) {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "src/a");
    let bob = sandbox.waiter("bob", "src/");
    (sandbox, bob)
}

#[test]
fn a_later_waiter_gives_way_to_a_blocked_one() {
    let (sandbox, mut bob) = prefix_waiter();
    let mut carol = sandbox.waiter("carol", "src/b");
    sandbox.release("alice");
    bob.ended().ok();
    sandbox.release("bob");
    let waiting = json!({"event": "waiting", "job": "carol", "path": "src/b", "holder": "bob"});
    assert_eq!(carol.ended().ok().err(), [waiting]);
}

#[test]
fn the_queue_makes_no_request_fail() {
    let (sandbox, _bob) = prefix_waiter();
    sandbox.take("no-wait", "src/b");
    sandbox.take("unrelated", "--wait 600 docs/");
    sandbox.run("claim --job short --holder h --wait 1 src/c").ok();
}

#[test]
fn giving_way_lasts_half_of_the_wait() {
    let (sandbox, _bob) = prefix_waiter();
    let began = sandbox.take("clock", "other")["claimed"].as_u64().unwrap();
    let granted = sandbox.run("claim --job carol --holder carol --wait 12 src/b").ok().out().remove(0);
    assert!((6..12).contains(&(granted["claimed"].as_u64().unwrap() - began)), "{began}: {granted}");
}

#[test]
fn nobody_gives_way_to_a_waiter_that_has_gone_or_stopped() {
    for signal in [Signal::KILL, Signal::STOP] {
        let (sandbox, bob) = prefix_waiter();
        let mut carol = sandbox.waiter("carol", "src/b");
        bob.signal(signal);
        carol.ended().ok();
    }
}

#[test]
fn a_holder_does_not_give_way_to_a_waiter_that_it_blocks() {
    let sandbox = Sandbox::new();
    let mut b = sandbox.with("x", "echo ready; read line; git-locks with --wait 600 y -- echo got y");
    b.ready();
    let mut a = queued(&mut sandbox.wrap("--wait 600 x y", "true"));
    b.tell("");
    assert!(b.ended().ok().stdout.ends_with("got y\n"));
    a.ended().ok();
}

#[test]
fn a_job_that_widens_its_claim_passes_a_waiter_for_the_same_paths() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    sandbox.take("bob", "y");
    let _carol = sandbox.waiter("carol", "x y");
    let mut alice = sandbox.waiter("alice", "x y");
    sandbox.release("bob");
    alice.ended().ok();
}

#[test]
fn a_waiter_passes_the_one_before_it_once_its_holder_blocks_that_one() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let _bob = sandbox.waiter("bob", "--no-replace x");
    let mut carol = sandbox.waiter("carol", "x");
    sandbox.run("claim --job bob --holder carol elsewhere").ok();
    sandbox.release("alice");
    carol.ended().ok();
}

#[test]
fn dead_and_stopped_waiters_are_passed_over() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let [mut dead, mut stopped, mut running, mut last] =
        ["dead", "stopped", "running", "last"].map(|job| sandbox.waiter(job, "x"));
    dead.signal(Signal::KILL);
    dead.ended();
    stopped.suspend();
    sandbox.release("alice");
    running.ended().ok();
    sandbox.await_queue(&["last"]);

    stopped.signal(Signal::CONT);
    sandbox.await_queue(&["stopped", "last"]);
    sandbox.release("running");
    stopped.ended().ok();
    sandbox.release("stopped");
    last.ended().ok();
    sandbox.release("last");
    sandbox.assert_clean();
}

#[test]
fn sweep_clears_what_a_killed_waiter_left() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    drop(sandbox.waiter("bob", "x"));
    sandbox.await_queue(&[]);
    let tickets = || std::fs::read_dir(sandbox.store().join("git-locks/queue")).unwrap().count();
    assert_eq!(tickets(), 1);
    sandbox.run("sweep").ok();
    assert_eq!(tickets(), 0);
}

#[test]
fn large_batches_compete_by_the_one_path_that_they_share() {
    let sandbox = Sandbox::new();
    let batch = |holder: &str, last: &str| {
        let paths =
            (0..3000).map(|number| format!("{holder}/{number}")).chain(last.split(' ').map(str::to_owned));
        let record = |(at, path)| json!({"job": format!("{holder}{at}"), "holder": holder, "paths": [path]});
        let lines: String = paths.enumerate().map(|path| format!("{}\n", record(path))).collect();
        sandbox.write(holder, lines);
        queued(sandbox.command("sh").args(["-c", &format!("exec git-locks batch --wait 600 <{holder}")]))
    };
    sandbox.take("alice", "x");
    let mut bob = batch("bob", "src/ x");
    let mut carol = batch("carol", "src/a");
    sandbox.release("alice");
    assert_eq!(bob.ended().ok().out().len(), 3002);
    sandbox.sh("git-locks list --holder bob | git-locks release --stdin").ok();
    let ran = carol.ended().ok();
    assert_eq!(
        ran.err(),
        [json!({"event": "waiting", "job": "carol3000", "path": "src/a", "holder": "bob"})]
    );
    assert_eq!(ran.out().len(), 3001);
}
