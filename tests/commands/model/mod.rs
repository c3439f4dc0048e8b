//! Random sessions, in which the program must print just what a naive model does. The seeds are fixed, and a
//! failure is shrunk to a short session.

mod naive;
mod session;
mod step;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub use self::naive::overlap;
use self::session::Session;
use self::step::{Step, step};
use crate::Reach;

/// What a full run must have printed, or it has not tested the rules.
const COVERED: &str = "claimed,claimed replaced,refused,refused via,refused active,refused duplicate,\
    refused duplicate via,refused parent cycle,refused parent missing,refused parent expired,refused parent holder,\
    refused parent descendants,free,held,held via,expired,expired via,live,missing,extended,refused expired,\
    refused superseded,released,released cascaded,nothing,nothing superseded,swept,swept cascaded,\
    created semaphore,deleted semaphore,missing semaphore,acquired semaphore,extended semaphore,released semaphore,\
    nothing superseded semaphore,swept semaphore,refused active semaphore,refused capacity semaphore,\
    refused exists semaphore,refused live semaphore";

/// Gives the kinds of line that were printed.
fn compare(reach: Reach, seed: u64, sessions: u32) -> BTreeSet<String> {
    let config = Config {
        cases: sessions,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    };
    let seen = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(config).run(&vec(step(), 1..300), |steps| {
        let mut session = Session::new(reach);
        let last = [Step::List { paths: Vec::new(), holder: None, live: None }, Step::Semaphores];
        steps.iter().chain(&last).for_each(|step| session.take(step));
        // At a time when nothing has expired: a child that outlasts its parent is a finding.
        reach.assert_healthy(session.sandbox.at(0));
        seen.borrow_mut().append(&mut session.seen);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    seen.into_inner()
}

#[track_caller]
fn assert_covered(seen: &BTreeSet<String>) {
    let missed: Vec<&str> = COVERED.split(',').filter(|kind| !seen.contains(*kind)).collect();
    assert!(missed.is_empty(), "never printed: {missed:?}");
}

#[test]
fn a_local_store_does_as_the_model() {
    assert_covered(&compare(Reach::Path, 1, 16));
}

#[test]
fn a_server_does_as_the_model() {
    assert!(compare(Reach::Url, 2, 3).len() > 30);
}

#[test]
#[ignore = "soak"]
fn a_local_store_does_as_the_model_at_length() {
    assert_covered(&compare(Reach::Path, 3, 100));
}

#[test]
#[ignore = "soak"]
fn a_server_does_as_the_model_at_length() {
    assert_covered(&compare(Reach::Url, 4, 20));
}
