//! Renewal, the hard end of `--ttl`, and losing the reservation.

use std::io::Read;

use serde_json::{Value, json};

use crate::common::{Ran, Sandbox, line, wait_until};
use crate::process::{Running, STUBBORN, assert_gone, assert_has};

/// The last line of a `with` that ends by itself, unprotected.
#[track_caller]
fn loss(with: &mut Running) -> Value {
    let lost = with.ended().exits(125).err().pop().unwrap();
    assert_eq!(lost["event"], "lost");
    lost
}

#[test]
fn renewal_moves_the_expiry_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 1").ok();
    let mut with = sandbox.holding("--job j --ttl 1 --renew --sem gpu x");
    let parts =
        || [sandbox.run("show --job j").ok().one(), sandbox.run("sem show gpu").one()["slots"][0].take()];
    let before = parts();
    wait_until("both parts have been renewed twice", || {
        parts()
            .iter()
            .all(|part| part["expires"].as_u64().unwrap() >= before[0]["expires"].as_u64().unwrap() + 2)
    });
    for (before, after) in before.iter().zip(parts()) {
        let kept = ["claimed", "acquisition", "fence"];
        assert_eq!(kept.map(|field| &before[field]), kept.map(|field| &after[field]));
    }
    with.let_go().ok();
}

#[test]
fn only_a_hard_ttl_ends_with_the_clock() {
    for (options, state) in [("", "held"), ("--ttl 60 --renew", "held"), ("--ttl 60", "expired")] {
        let mut sandbox = Sandbox::new();
        let with = sandbox.at(1000).holding(&format!("{options} x"));
        with.suspend();
        assert_eq!(sandbox.at(1_000_000).state_of("x"), state, "{options}");
        assert_eq!(sandbox.run("sweep").ok().out().len(), usize::from(state == "expired"));
    }
}

#[test]
fn a_command_that_outlasts_a_hard_ttl_is_left_to_finish() {
    for (successor, reason) in [(None, "expired"), (Some("other"), "missing"), (Some("j"), "superseded")] {
        let sandbox = Sandbox::new();
        let mut with = sandbox.with("--job j --ttl 600 x", "echo ready; read line; echo $line; exit 3");
        with.ready();
        // A short TTL from the start could end before a busy machine has started the command.
        sandbox.run("extend --job j --ttl 1").ok();
        wait_until("the TTL has passed", || sandbox.state_of("x") == "expired");
        successor.map(|job| sandbox.take(job, "x"));
        with.tell("finished");
        assert_has(&loss(&mut with), json!({"job": "j", "reason": reason, "command_status": 3}));
        with.says("finished");
        assert_eq!(sandbox.jobs(), Vec::from_iter(successor));
    }
}

#[test]
fn a_release_from_outside_ends_the_shell_and_its_child() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("--quiet --job j x", "sleep 600 & echo ready $$ $!; wait");
    let pids = with.ready();
    let acquisition = sandbox.run("show --job j").one()["acquisition"].take();
    sandbox.release("j");
    let expected = json!({"event": "lost", "job": "j", "acquisition": acquisition, "reason": "missing", "command_status": 143});
    assert_eq!(loss(&mut with), expected);
    assert_gone(&pids);
    sandbox.assert_clean();
}

#[test]
fn a_replacement_kills_a_stubborn_command_and_is_not_released() {
    let sandbox = Sandbox::new();
    let mut with = sandbox.with("--job j x", STUBBORN);
    let pids = with.ready();
    sandbox.take("j", "x");
    assert_has(&loss(&mut with), json!({"reason": "superseded", "command_status": 137}));
    assert_gone(&pids);
    assert_eq!(sandbox.state_of("x"), "held");
}

#[test]
fn losing_the_slot_gives_up_the_paths_too() {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 1").ok();
    let mut with = sandbox.holding("--job j --sem gpu x");
    sandbox.run("sem release gpu --job j").ok();
    assert_has(&loss(&mut with), json!({"semaphore": "gpu", "reason": "missing"}));
    sandbox.assert_clean();
}

#[test]
fn a_child_ends_with_its_parent() {
    for (ending, reason) in [("release --job p", "missing"), ("extend --job p --ttl 1", "expired")] {
        let sandbox = Sandbox::new();
        sandbox.take("p", "a");
        let mut with = sandbox.holding("--holder p --parent p x");
        sandbox.run(ending).ok();
        assert_eq!(loss(&mut with)["reason"], reason);
    }
}

#[test]
fn a_loss_before_the_start_keeps_the_command_from_running() {
    let sandbox = Sandbox::new();
    // Its receipt is too long for a pipe, so `with` stands between the grant and the start until that is read.
    let paths: Vec<String> = (0..100).map(|number| format!("{number:01000}")).collect();
    let mut with = sandbox.wrap(&format!("--job j {}", paths.join(" ")), "touch ran").spawn().unwrap();
    with.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    sandbox.release("j");
    let ran = Ran::from(with.wait_with_output().unwrap()).exits(125);
    let lost = line(ran.stderr.lines().last().unwrap());
    assert_has(&lost, json!({"event": "lost", "reason": "missing", "command_status": null}));
    assert!(!sandbox.repo.join("ran").exists());
}
