//! The variables that the commands read, apart from those that choose the store.

use std::time::SystemTime;

use crate::common::{Ran, Sandbox, wait_until};

#[test]
fn a_lease_ends_at_the_very_second_of_its_expiry() {
    let mut sandbox = Sandbox::new();
    assert_eq!(sandbox.at(0).run("claim --job a --holder h --ttl 10 x").ok().one()["expires"], 10);
    assert_eq!(sandbox.at(9).run("check x").exits(1).one()["remaining"], 1);
    assert_eq!(sandbox.at(10).run("check x").ok().one()["state"], "expired");
}

#[test]
fn without_a_fixed_clock_leases_count_from_the_epoch() {
    let (sandbox, now) = (Sandbox::new(), || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());
    let before = now();
    let claimed = sandbox.run("claim --job a --holder h x").ok().one()["claimed"].as_u64().unwrap();
    assert!((before..=now()).contains(&claimed), "{claimed}");
}

#[test]
fn a_fixed_clock_does_not_stop_a_wait_from_ending() {
    let mut sandbox = Sandbox::new();
    sandbox.at(100).run("claim --job a --holder h --ttl 1 x").ok();
    let lines = sandbox.run("claim --job b --holder h --wait 1 x").exits(1).err();
    assert_eq!(lines.last().unwrap()["event"], "refused");
}

#[test]
fn a_malformed_clock_is_a_usage_error() {
    let mut sandbox = Sandbox::new();
    for now in ["", " 1", "-1", "+1", "1.5", "0x10", "١", "9223372036854775808"] {
        for words in ["claim --job a --holder h x", "check x", "sweep"] {
            sandbox.set("GIT_LOCKS_NOW", now).run(words).fails("usage", "GIT_LOCKS_NOW");
        }
    }
    assert!(!sandbox.home.join(".git-stunts").exists());
}

/// Runs `meanwhile` while the writer `words` is held just before its transaction, and then lets that go on.
fn interleave(sandbox: &Sandbox, words: &str, meanwhile: impl FnOnce()) -> Ran {
    let gate = sandbox.root.join("the.gate");
    let writer = sandbox.locks(words).env("GIT_LOCKS_PAUSE_BEFORE_COMMIT", &gate).spawn().unwrap();
    wait_until("the writer is ready", || sandbox.root.join("the.gate.ready").exists());
    meanwhile();
    sandbox.write(gate, "");
    writer.wait_with_output().unwrap().into()
}

#[test]
fn a_paused_release_takes_a_child_that_came_meanwhile() {
    let sandbox = Sandbox::new();
    sandbox.run("claim --job top --holder h x").ok();
    let released = interleave(&sandbox, "release --job top", || {
        sandbox.run("claim --job kid --holder h --parent top y").ok();
    });
    assert_eq!(released.ok().one()["cascaded"][0], "kid");
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn a_paused_child_is_refused_if_its_parent_went_meanwhile() {
    let sandbox = Sandbox::new();
    sandbox.run("claim --job top --holder h x").ok();
    let claimed = interleave(&sandbox, "claim --job kid --holder h --parent top y", || {
        sandbox.run("check y").ok();
        sandbox.run("release --job top").ok();
    });
    assert_eq!(claimed.exits(1).one()["detail"], "missing");
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn the_holder_variable_is_a_default_and_never_a_filter() {
    let mut sandbox = Sandbox::new();
    sandbox.set("GIT_LOCKS_HOLDER", "alice");
    assert_eq!(sandbox.run("claim --job a x").ok().one()["holder"], "alice");
    assert_eq!(sandbox.run("claim --job b --holder bob y").ok().one()["holder"], "bob");
    assert_eq!(sandbox.feed("batch", "job: c\npaths:\nz").ok().one()["holder"], "alice");
    assert_eq!(sandbox.jobs(), ["a", "b", "c"]);
    sandbox.run("check x").exits(1);
    sandbox.set("GIT_LOCKS_HOLDER", "").run("claim --job d w").fails("usage", "--holder is required");
    sandbox.set("GIT_LOCKS_HOLDER", "a\nb").run("claim --job d w").fails("usage", "GIT_LOCKS_HOLDER");
}
