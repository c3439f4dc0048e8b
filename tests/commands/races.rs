//! Many processes at once.

use std::process::Child;

use serde_json::Value;

use crate::Reach;
use crate::common::{Ran, Sandbox, wait_until};

const RACERS: usize = 20;

/// Holds every racer just before its transaction, and lets all go together. Gives the lines of those that won,
/// and of those that were refused.
fn race(sandbox: &Sandbox, words: impl Fn(usize) -> String) -> (Vec<Value>, Vec<Value>) {
    let gates = tempfile::tempdir_in(&sandbox.root).unwrap();
    let (go, gate) = (gates.path().join("go"), |racer: usize| gates.path().join(racer.to_string()));
    let start = |racer| {
        // Until `go` is there, these links name nothing.
        std::os::unix::fs::symlink(&go, gate(racer)).unwrap();
        sandbox.locks(&words(racer)).env("GIT_LOCKS_PAUSE_BEFORE_COMMIT", gate(racer)).spawn().unwrap()
    };
    let racers: Vec<Child> = (0..RACERS).map(start).collect();
    wait_until("all are ready", || (0..RACERS).all(|racer| gate(racer).with_extension("ready").exists()));
    sandbox.write(&go, "");
    let ended = racers.into_iter().map(|racer| Ran::from(racer.wait_with_output().unwrap()));
    let (won, lost): (Vec<Ran>, Vec<Ran>) = ended.partition(|ran| ran.code == 0);
    (won.iter().map(Ran::one).collect(), lost.into_iter().map(|ran| ran.exits(1).one()).collect())
}

/// The first round also creates the store. In the second, each overlaps the others in its own way.
fn one_winner(reach: Reach) {
    let sandbox = reach.sandbox();
    let rounds: [fn(usize) -> String; 2] = [|_| "file".to_owned(), |racer| "dir/".repeat(racer + 1)];
    for (round, path) in rounds.into_iter().enumerate() {
        let (won, lost) =
            race(&sandbox, |racer| format!("claim --job j{round}-{racer} --holder h{racer} {}", path(racer)));
        assert_eq!(won.len(), 1, "{won:?}");
        for refusal in lost {
            assert_eq!((&refusal["job"], &refusal["holder"]), (&won[0]["job"], &won[0]["holder"]));
        }
        assert_eq!(sandbox.jobs()[round..], [won[0]["job"].as_str().unwrap()]);
    }
    reach.assert_healthy(&sandbox);
}

#[test]
fn one_of_twenty_wins_in_a_local_store() {
    one_winner(Reach::Path);
}

#[test]
fn one_of_twenty_wins_on_a_server() {
    one_winner(Reach::Url);
}

#[test]
fn one_of_twenty_takes_over_an_expired_reservation() {
    let mut sandbox = Sandbox::new();
    sandbox.at(100).run("claim --job old --holder h --ttl 1 file other").ok();
    let (won, _) = race(sandbox.at(101), |racer| format!("claim --job j{racer} --holder h file"));
    assert_eq!(won.len(), 1, "{won:?}");
    assert_eq!(sandbox.jobs(), [won[0]["job"].as_str().unwrap()]);
}

#[test]
fn claims_that_do_not_overlap_all_land_with_fences_of_their_own() {
    let sandbox = Sandbox::new();
    let (won, _) = race(&sandbox, |racer| format!("claim --job j{racer} --holder h file{racer}"));
    let fences: std::collections::HashSet<&Value> = won.iter().map(|line| &line["fence"]).collect();
    assert_eq!((fences.len(), sandbox.jobs().len()), (RACERS, RACERS));
    sandbox.assert_healthy();
}
