//! Every line that git-locks prints. `schema/git-locks.schema.json` has a definition for each.

mod json;

use crate::error::Error;
use crate::names::{Holder, JobId, SemName};
use crate::path::{PathKey, PathSet};
use crate::state::Overlap;
use crate::state::history::Event;
use crate::state::record::{Job, Lease, Reservation, Semaphore, Slot, Stored};
use crate::store::locate::Source;
use crate::store::oid::Oid;

/// Whether a lease is live, and for how many more seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    /// False once it has expired.
    pub live: bool,
    /// 0 once it has expired.
    pub remaining: u64,
}

/// How full a semaphore is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// How many slots are live.
    pub live: u64,
    /// How many may be.
    pub capacity: u64,
}

/// Why a lease is no longer its holder's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// It was removed.
    Missing,
    /// Its job id now names another acquisition, or another record.
    Superseded,
    /// It is there, and no longer live.
    Expired,
}

/// Why a job cannot join a family, or be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kinship {
    /// The job would be its own ancestor.
    Cycle,
    /// The parent is not there.
    Missing,
    /// The parent is not live.
    Expired,
    /// The parent has another holder.
    Holder,
    /// The job has descendants.
    Descendants,
}

/// Which of `with`'s own steps failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Starting the command.
    Launch,
    /// Making sure of the reservation.
    Verify,
    /// Releasing it.
    Cleanup,
}

/// Why a request was turned down. The fields are those of the line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the schema describes each field")]
pub enum Refusal {
    /// A wanted path is held.
    Held { path: PathKey, by: Overlap },
    /// A family's rules forbid it.
    Family { job: JobId, parent: Option<JobId>, detail: Kinship },
    /// Two records of a batch overlap.
    DuplicatePath { path: PathKey, via: Option<PathKey> },
    /// Two records of a batch name one job.
    DuplicateJob(JobId),
    /// The lease to be extended is no longer the caller's.
    Stale { job: JobId, reason: Loss },
    /// The name is live, and may not be replaced.
    Active { job: JobId, semaphore: Option<SemName> },
    /// The semaphore has no free slot.
    Full { semaphore: SemName, occupancy: Occupancy },
    /// The semaphore to be created is there.
    Exists(SemName),
    /// The semaphore to be deleted has live slots.
    InUse { semaphore: SemName, live: u64 },
}

/// One line of output. It serialises to the JSON object that the tools print.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the schema describes each field")]
pub enum Line {
    /// Paths were granted, perhaps in place of a live reservation of the same job.
    Claimed { reservation: Reservation, replaced: Option<Stored<Job>> },
    /// What `check` found at a path.
    Checked { path: PathKey, found: Option<(Overlap, Standing)> },
    /// A reservation, from `list` or `show`.
    Listed { reservation: Reservation, standing: Standing },
    /// A request in the queue.
    Queued { job: JobId, holder: Holder, since: u64, paths: PathSet, semaphore: Option<SemName> },
    /// A reservation's remaining time.
    Ttl { job: Stored<Job>, standing: Standing },
    /// A lease has a new expiry.
    Extended { semaphore: Option<SemName>, lease: Box<Lease>, record: Oid },
    /// A job and its descendants were released.
    Released { job: JobId, paths: usize, cascaded: Vec<JobId> },
    /// There was nothing of the caller's to release.
    Nothing { semaphore: Option<SemName>, job: JobId, superseded: bool },
    /// An expired lease was removed.
    Swept { semaphore: Option<SemName>, lease: Box<Lease>, cascaded: Vec<JobId> },
    /// A semaphore was created.
    Created(Semaphore),
    /// A semaphore was deleted.
    Deleted(SemName),
    /// A slot was granted.
    Acquired { slot: Stored<Slot>, occupancy: Occupancy },
    /// A slot was released.
    SlotReleased { semaphore: SemName, job: JobId, occupancy: Occupancy },
    /// A semaphore and its live slots.
    Semaphore { semaphore: Semaphore, slots: Vec<(Stored<Slot>, Standing)> },
    /// A wait has begun.
    Waiting { job: JobId, path: Option<PathKey>, semaphore: Option<SemName>, holder: Option<Holder> },
    /// `with` did not keep its lease to the end.
    Lost {
        job: JobId,
        semaphore: Option<SemName>,
        acquisition: crate::Acquisition,
        reason: Loss,
        status: Option<u8>,
    },
    /// One of `with`'s own steps failed.
    WithFailed { job: JobId, step: Step, detail: String, status: Option<u8> },
    /// An event of the history.
    Log { seq: u64, event: Box<Event> },
    /// Events that were asked for and are no longer kept.
    Gap { from: u64, to: u64 },
    /// Which store is in use.
    Store { store: String, source: Source },
    /// A broken invariant.
    Finding { check: &'static str, subject: String, detail: String },
    /// What `doctor` looked at, and its verdict.
    Doctor {
        store: String,
        refs: usize,
        records: usize,
        now: u64,
        root: Option<Oid>,
        checks: &'static [&'static str],
        findings: usize,
    },
    /// The store is in today's format.
    Migrated { root: Oid, entries: usize },
    /// `repair` could not keep something.
    Dropped { subject: String, detail: String },
    /// The state was rebuilt.
    Repaired { root: Oid, entries: usize },
    /// The pre-commit hook is in place.
    Installed { hook: String },
    /// This program's name and version.
    Version,
    /// Help.
    Usage(String),
    /// There is no such job.
    MissingJob(JobId),
    /// There is no such semaphore.
    MissingSemaphore(SemName),
    /// A request was turned down.
    Refused(Refusal),
    /// A command failed.
    Error { error: Error, usage: Option<String> },
}

impl Line {
    /// Whether this line cancels the transaction that produced it.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::MissingJob(_) | Self::MissingSemaphore(_))
    }

    /// Whether this line is a "no": a refusal, a held path or a finding.
    pub fn is_negative(&self) -> bool {
        match self {
            Self::Checked { found, .. } => found.as_ref().is_some_and(|(_, standing)| standing.live),
            other => other.is_refusal() || matches!(other, Self::Finding { .. }),
        }
    }

    /// Whether this line is about the command, for standard error, rather than one of its results.
    pub fn is_diagnostic(&self) -> bool {
        self.is_refusal() || matches!(self, Self::Waiting { .. } | Self::Error { .. })
    }
}

impl From<Refusal> for Line {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
