//! Looking after a store: examining it, rebuilding it, and importing one of the Bash tool's.
//!
//! All three gather records, from our tree or the old layouts, and put them through one [`restore::restore`], so
//! the invariants between records are stated once.

mod doctor;
mod legacy;
mod migrate;
mod repair;
mod restore;
mod survey;

use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::state::record::{Lease, Record};
use crate::store::local::Local;
use crate::store::loose::Loose;
use crate::store::oid::Oid;
use crate::store::refs::{Refs, STATE};

/// The name of each thing that `doctor` checks.
const CHECKS: &[&str] = &[
    "redo-log",
    "old-refs",
    "tree",
    "record",
    "index-missing",
    "index-stray",
    "history",
    "fence",
    "parent-missing",
    "parent-holder",
    "parent-expired",
    "family-cycle",
    "conflict",
    "semaphore-missing",
    "capacity",
    "slot-number",
];

/// A broken invariant.
struct Finding {
    check: &'static str,
    subject: String,
    detail: String,
}

impl Finding {
    fn new(check: &'static str, subject: impl ToString, detail: impl ToString) -> Self {
        debug_assert!(CHECKS.contains(&check));
        Self { check, subject: subject.to_string(), detail: detail.to_string() }
    }
}

/// Sets damage apart from other failures, which say nothing of what is stored and so must stay errors.
fn or_damage<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if !error.damage => Err(error),
        other => Ok(other),
    }
}

/// Sorts leases from the highest `rank` down. Semaphores follow, the newest first.
fn highest_first(records: &mut [Record], rank: fn(&Lease) -> (u64, u64)) {
    records.sort_unstable_by(|a, b| match (a, b) {
        (Record::Semaphore(a), Record::Semaphore(b)) => b.created.cmp(&a.created),
        _ => {
            let [a, b] = [a, b].map(|record| record.lease().map(|lease| (rank(lease), &lease.job)));
            b.cmp(&a)
        }
    });
}

impl Ledger {
    /// The refs of the Bash tool's first layout, by their names below `refs/locks/`.
    fn old_refs(&self) -> Result<Vec<(String, Oid)>> {
        self.store.directory().map_or(Ok(Vec::new()), |dir| Refs::new(dir).per_ref())
    }

    /// Every object of a store of our own, which holds nothing but its state. Of any other store, none.
    fn own_objects(&self) -> Result<Vec<Oid>> {
        match self.store.directory() {
            Some(dir) if Local::reclaims(&dir)? => Loose::new(dir).list(),
            _ => Ok(Vec::new()),
        }
    }

    fn root(&self) -> Result<Oid> {
        let mut root = None;
        self.store.read(&mut |snapshot| {
            root = snapshot.tip.id();
            Ok(())
        })?;
        root.ok_or_else(|| Error::read(format!("{STATE} was removed by another program")))
    }
}
