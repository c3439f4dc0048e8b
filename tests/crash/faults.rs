//! Killing a command at each of its I/O steps, and making each step fail.
//!
//! The steps are whatever a trace of the command shows, so nothing here depends on their number or order.

use serde_json::Value;

use crate::common::{Ran, Sandbox};
use crate::store::{Store, Trying, highest_fence};
use crate::strace::Call;

const EIO: &str = "error=EIO";
const FAMILY: [&str; 4] = [
    "claim --job other --holder bob README.md",
    "claim --job parent --holder alice src/",
    "claim --job child --holder alice --parent parent docs/a.md",
    "claim --job grandchild --holder alice --parent child docs/b.md",
];
const CLAIM: &str = "claim --job new --holder carol tests/ Makefile";

/// One command on one store, and what it does when nothing goes wrong.
struct Trial<'a> {
    start: &'a Store<'a>,
    words: &'a str,
    old: Vec<Value>,
    new: Vec<Value>,
    undisturbed: Ran,
    steps: Vec<(Call, usize)>,
    /// Whether the store deletes what it no longer uses.
    reclaims: bool,
}

impl<'a> Trial<'a> {
    fn new(start: &'a Store<'a>, words: &'a str) -> Self {
        let store = start.copy();
        let (undisturbed, steps) = store.steps(words);
        assert!(undisturbed.code < 2, "{undisturbed:#?}");
        let reclaims = store.git("config locks.reclaim").code == 0;
        Self {
            start,
            words,
            old: start.copy().reservations(),
            new: store.reservations(),
            undisturbed,
            steps,
            reclaims,
        }
    }

    /// Runs the command with one fault, if it gets that far, and checks all that follows.
    fn suffer(&self, fault: &str, once: bool, variant: usize) -> bool {
        let store = self.start.copy();
        let (ran, calls) = store.traced(self.words, Some(fault));
        let Some(at) = calls.iter().position(Call::was_tampered_with) else { return false };
        let _trying = Trying(format!(
            "{fault} in `{}`, at\n{}\n{}\n{ran:#?}",
            self.words,
            calls[at - 1].0,
            calls[at].0
        ));

        // Whichever comes first must cope: a reader, a writer or the doctor.
        let fence = (variant % 3 == 1).then(|| store.next_fence());
        if variant % 3 == 2 {
            store.run("doctor").ok();
        }
        let mut state = store.reservations();
        state.retain(|line| line["job"] != "probe");
        assert!(state == self.old || state == self.new, "neither the old state nor the new: {state:#?}");
        match ran.code {
            137 => assert!(ran.stdout.is_empty() || state == self.new),
            2 if !once => {}
            2 if ran.one()["reason"] == "output" => assert_eq!(state, self.new),
            2 => {
                assert!(ran.one()["reason"].as_str().unwrap().starts_with("store-"));
                assert_eq!(state, self.old, "it failed, and yet it happened");
            }
            code => {
                assert_eq!(state, self.new, "it succeeded, and yet it did not happen");
                assert_eq!((code, ran.out().len()), (self.undisturbed.code, self.undisturbed.out().len()));
                assert!(self.old != self.new || ran.stdout == self.undisturbed.stdout);
            }
        }
        assert!(fence.unwrap_or_else(|| store.next_fence()) > highest_fence(&state));
        if self.reclaims {
            store.assert_tidy()
        } else {
            drop(store.assert_healthy())
        }
        true
    }

    /// Each fault to try, and whether it strikes only once. A step that only reads cannot run out of space, and a
    /// kill there is like a kill at the next that writes; a `thorough` run tries those too, and lasting errors.
    fn faults(&self, thorough: bool) -> Vec<(String, bool)> {
        let mut faults = Vec::new();
        for (call, number) in &self.steps {
            for (fault, once) in [(EIO, true), ("error=ENOSPC", true), ("signal=KILL", true), (EIO, false)] {
                if thorough || once && (call.writes() || fault == EIO) {
                    faults.push((
                        format!("{}:{fault}:when={number}{}", call.name(), if once { "" } else { "+" }),
                        once,
                    ));
                }
            }
        }
        faults
    }

    fn run(&self, thorough: bool, stride: usize) {
        let faults = Vec::from_iter(self.faults(thorough).into_iter().step_by(stride).enumerate());
        let struck =
            faults.iter().filter(|(at, (fault, once))| self.suffer(fault, *once, at + at / 3)).count();
        // Ids are random, so a directory that one run has to make may be there in another.
        assert!(struck > faults.len() * 3 / 4, "only {struck} of {} faults struck", faults.len());
        println!("{struck} faults at {} steps of `{}`", self.steps.len(), self.words.lines().next().unwrap());
    }
}

#[test]
fn a_claim_that_can_rename_no_more_leaves_no_object_behind() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox).after(&FAMILY[..1]);
    let trial = Trial::new(&store, CLAIM);
    let (rename, _) = trial.steps.iter().find(|(call, _)| call.name().starts_with("rename")).unwrap();
    assert!(trial.suffer(&format!("{}:{EIO}:when=3+", rename.name()), false, 0));
}

/// Makes a quick test and a thorough one of each way to set up a store and choose a command.
/// The quick one takes `1 in N` of its faults.
macro_rules! trials {
    ($($name:ident, 1 in $stride:literal: |$store:ident = $make:path| $prepare:expr;)*) => {$(
        mod $name {
            use super::*;

            fn run(thorough: bool, stride: usize) {
                let sandbox = Sandbox::new();
                let $store = $make(&sandbox);
                let (store, words) = $prepare;
                Trial::new(&store, words).run(thorough, stride);
            }

            #[test]
            fn survives_faults() {
                run(false, $stride);
            }

            #[test]
            #[ignore = "soak"]
            fn survives_every_fault_at_every_step() {
                run(true, 1);
            }
        }
    )*};
}

trials! {
    a_claim, 1 in 1: |store = Store::new| (store.after(&FAMILY[..1]), CLAIM);
    a_claim_in_a_repository_of_gits, 1 in 4: |store = Store::made_by_git| (store.after(&FAMILY[..1]), CLAIM);
    the_release_of_a_family, 1 in 1: |store = Store::new| (store.after(&FAMILY), "release --job parent");
    a_batch, 1 in 1: |store = Store::new| {
        let records = "batch < job: other\nholder: bob\npaths:\na\n\njob: b\nholder: bob\nparent: other\npaths:\nb/\n";
        (store.after(&FAMILY[..1]), records)
    };
    a_sweep, 1 in 1: |store = Store::new| (store.after(&FAMILY[..2]), "sweep");
    a_write_that_fills_the_log, 1 in 16: |store = Store::new| {
        let words = store.fill_the_log();
        (store, words)
    };
    a_check_that_recovers_from_a_kill, 1 in 4: |store = Store::new| {
        let store = store.after(&[FAMILY[0], "sweep"]);
        store.kill_at_first_sync(CLAIM);
        (store, "check README.md")
    };
    a_check, 1 in 1: |store = Store::new| (store.after(&FAMILY), "check docs/b.md");
    the_creation_of_a_store, 1 in 1: |store = Store::new| (store, CLAIM);
}
