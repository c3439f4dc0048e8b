//! `--wait`: what ends a wait, and what the queue shows.

use std::fs;

use serde_json::json;

use crate::common::{Sandbox, wait_until};
use crate::process::{Running, assert_has, column, queued};

#[test]
fn a_release_ends_the_wait_after_one_waiting_line() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "src/");
    let mut waiter = sandbox.waiter("bob", "a src/x");
    assert_eq!(sandbox.state_of("a"), "free");
    sandbox.release("alice");
    let ran = waiter.ended().ok();
    assert_eq!(ran.err(), [json!({"event": "waiting", "job": "bob", "path": "src/x", "holder": "alice"})]);
    assert_eq!(ran.out()[0]["paths"], json!(["a", "src/x"]));
    assert_eq!(sandbox.take("carol", "--wait 600 free")["event"], "claimed");
}

#[test]
fn an_expiry_ends_the_wait_and_the_ttl_counts_from_the_grant() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let mut waiter = sandbox.waiter("bob", "--ttl 100 x");
    let expires = sandbox.run("extend --job alice --ttl 2").ok().one()["expires"].as_u64().unwrap();
    let claimed = waiter.ended().ok().out().remove(0);
    let granted = claimed["claimed"].as_u64().unwrap();
    assert!(granted >= expires);
    assert_eq!(claimed["expires"], granted + 100);
}

#[test]
fn a_replacement_that_gives_up_the_path_ends_the_wait() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let mut waiter = sandbox.waiter("bob", "x");
    sandbox.take("alice", "y");
    waiter.ended().ok();
}

#[test]
fn a_wait_that_runs_out_is_a_refusal_even_on_a_fixed_clock() {
    let mut sandbox = Sandbox::new();
    sandbox.at(1000).take("alice", "--ttl 1 x");
    let late = sandbox.run("claim --job bob --holder bob --wait 1 x").exits(1).err().pop().unwrap();
    assert_has(&late, json!({"event": "refused", "path": "x", "holder": "alice"}));
    assert_eq!(sandbox.run("claim --job bob --holder bob --wait 0 x").exits(1).one(), late);
    sandbox.release("alice");
    sandbox.assert_clean();
}

#[test]
fn only_contention_is_waited_for() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let refusal =
        |words: &str| Running::start(&mut sandbox.locks(words)).ended().exits(1).err().pop().unwrap();
    assert_eq!(refusal("claim --job j --holder h --wait 600 --parent none x")["detail"], "missing");
    assert_eq!(refusal("with --wait 600 --parent alice x -- true")["detail"], "holder");
    assert_eq!(refusal("with --wait 600 --sem none x -- true")["event"], "missing");
    assert_eq!(refusal("sem acquire none --job j --holder h --wait 600")["event"], "missing");
}

#[test]
fn a_wait_ends_when_its_parent_does() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    sandbox.take("p", "a");
    let mut waiter = queued(&mut sandbox.wrap("--holder p --parent p --wait 600 x", "true"));
    sandbox.release("p");
    assert_eq!(waiter.ended().exits(1).err()[1]["reason"], "parent");
}

#[test]
fn a_batch_waits_as_one() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    sandbox.take("a", "old");
    // The second record wants what the first gives up.
    sandbox.write("records", "job: a\nholder: h\npaths:\nx\n\njob: b\nholder: h\npaths:\nold\n");
    let mut batch = queued(sandbox.command("sh").args(["-c", "exec git-locks batch --wait 600 < records"]));
    sandbox.await_queue(&["a", "b"]);
    sandbox.run("extend --job alice --ttl 2").ok();
    assert_eq!(column(&batch.ended().ok().out(), "job"), ["a", "b"]);
}

#[test]
fn the_queue_is_listed_in_turn() {
    let mut sandbox = Sandbox::new();
    sandbox.at(1000).take("alice", "src/");
    sandbox.run("sem create gpu --capacity 1").ok();
    let _first = sandbox.waiter("zed", "src/b src/a");
    let _second = queued(&mut sandbox.wrap("--job amy --holder h --wait 600 --sem gpu src/c", "true"));
    let zed = json!({"job": "zed", "holder": "zed", "state": "waiting", "since": 1000, "paths": ["src/a", "src/b"]});
    let amy = json!({
        "job": "amy", "holder": "h", "state": "waiting", "since": 1000, "paths": ["src/c"], "semaphore": "gpu"
    });
    for (filter, expected) in [("", vec![&zed, &amy]), ("--holder h", vec![&amy]), ("src/a", vec![&zed])] {
        let listed = || sandbox.run(&format!("list --waiting {filter}")).ok().out();
        wait_until(&format!("the list is {expected:?}"), || listed().iter().eq(expected.iter().copied()));
    }
    assert_eq!(sandbox.jobs(), ["alice"]);
}

#[test]
fn no_replace_refuses_or_waits_for_a_live_job() {
    let sandbox = Sandbox::new();
    sandbox.take("j", "x");
    let refused = sandbox.run("claim --job j --holder h --no-replace y").exits(1).one();
    assert_eq!(refused, json!({"event": "refused", "reason": "active", "job": "j"}));
    let mut waiter = sandbox.waiter("j", "--no-replace y");
    sandbox.release("j");
    let ran = waiter.ended().ok();
    assert_eq!(ran.err(), [json!({"event": "waiting", "job": "j"})]);
    assert!(ran.out()[0].get("replaced").is_none());
}

/// Each transaction of a process makes `GATE.ready`, which shows which of a crowd have tried to write.
fn one_release_brings_few_write_attempts(paths: fn(usize) -> String) {
    const CROWD: usize = 40;
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let tried = |number: usize| sandbox.root.join(format!("gate-{number}.ready"));
    let join = |number: usize| {
        let gate = sandbox.write(tried(number).with_extension(""), "");
        let mut claim =
            sandbox.locks(&format!("claim --job w{number} --holder w{number} --wait 600 {}", paths(number)));
        queued(claim.env("GIT_LOCKS_PAUSE_BEFORE_COMMIT", gate))
    };
    let mut crowd: Vec<Running> = (0..CROWD).map(join).collect();
    (0..CROWD).for_each(|number| fs::remove_file(tried(number)).unwrap());
    sandbox.release("alice");
    crowd[0].ended().ok();
    // A request that runs out gives everyone time to react.
    sandbox.run("claim --job late --holder late --wait 1 x").exits(1);
    let attempts = (0..CROWD).filter(|&number| tried(number).exists()).count();
    assert!((1..CROWD / 4).contains(&attempts), "{attempts} waiters tried to write");
}

#[test]
fn a_release_wakes_few_of_those_that_want_the_same() {
    one_release_brings_few_write_attempts(|_| "x".to_owned());
}

#[test]
fn a_release_wakes_few_of_those_whose_wants_overlap() {
    one_release_brings_few_write_attempts(|number| format!("x own-{number}"));
}
