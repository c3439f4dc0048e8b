//! Whose turn it is among waiters. This decides only order; safety never rests on it.

use std::collections::HashSet;
use std::time::Duration;

use super::{Claim, Loosened, World};
use crate::error::Result;
use crate::names::{Holder, JobId, SemName};
use crate::path::{PathKey, PathSet};
use crate::state::record::Mode;

/// The part of a claim that others in the queue need to know.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Want {
    pub job: JobId,
    pub holder: Holder,
    pub paths: PathSet,
    pub mode: Mode,
    pub semaphore: Option<SemName>,
    replace: bool,
}

/// One waiting request: a claim, or all of a batch.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Wish {
    pub wants: Vec<Want>,
    /// When it began, in lease time.
    pub since: u64,
    /// Until this uptime it gives way even to earlier waiters that are still blocked.
    pub patient_until: Duration,
}

/// Where a waiter stands.
pub(crate) enum Turn {
    /// Nothing is in its way.
    Now,
    /// It gives way to the earlier waiter at this index.
    After(usize),
    /// A reservation is in its way.
    Blocked,
}

impl Want {
    pub fn of(claim: &Claim) -> Self {
        let Claim { job, holder, paths, mode, semaphore, replace, .. } = claim.clone();
        Self { job, holder, paths, mode, semaphore, replace }
    }

    /// What is wanted, without by whom.
    pub fn thing(&self) -> (&PathSet, Mode, &Option<SemName>) {
        (&self.paths, self.mode, &self.semaphore)
    }

    /// The first of our paths that conflicts with `other`'s.
    pub fn contested_path(&self, other: &Self) -> Option<&PathKey> {
        self.paths
            .iter()
            .take_while(|_| self.mode.excludes(other.mode))
            .find(|path| other.paths.overlaps(path))
    }

    pub fn competes_with(&self, other: &Self) -> bool {
        (self.semaphore.is_some() && self.semaphore == other.semaphore)
            || self.contested_path(other).is_some()
    }
}

impl Wish {
    pub fn competes_with(&self, other: &Self) -> bool {
        self.wants.iter().any(|ours| other.wants.iter().any(|theirs| ours.competes_with(theirs)))
    }

    pub fn wants_the_same_as(&self, other: &Self) -> bool {
        self.wants.iter().map(Want::thing).eq(other.wants.iter().map(Want::thing))
    }

    /// Whether this change may bring the wish closer.
    pub fn is_touched_by(&self, change: &Loosened) -> bool {
        self.wants.iter().any(|want| {
            change.lease.as_ref().is_some_and(|lease| lease.job == want.job)
                || (want.semaphore.is_some() && want.semaphore == change.semaphore)
                || want.paths.iter().any(|path| change.paths.overlaps(path))
        })
    }
}

impl World<'_> {
    /// Where each of `queue`, in order of arrival, stands at the uptime `now`.
    pub(crate) fn turns(&self, queue: &[Wish], now: Duration) -> Result<Vec<Turn>> {
        // For each waiter, the holders that it is waiting for: itself, or through a waiter that it gives way to.
        let mut blockers: Vec<HashSet<Holder>> = Vec::new();
        let mut turns = Vec::new();
        for wish in queue {
            let mut own = self.blockers(wish)?;
            let gives_way = |&at: &usize| {
                let (earlier, theirs) = (&queue[at], &blockers[at]);
                let in_line = matches!(turns[at], Turn::After(_)) && wish.wants_the_same_as(earlier);
                let we_block_it = wish.wants.iter().any(|want| theirs.contains(&want.holder));
                (theirs.is_empty() || in_line || now < wish.patient_until)
                    && !we_block_it
                    && wish.competes_with(earlier)
            };
            let turn = match own.is_empty() {
                true => (0..turns.len()).find(gives_way).map_or(Turn::Now, Turn::After),
                false => Turn::Blocked,
            };
            if let Turn::After(at) = turn {
                own.clone_from(&blockers[at]);
            }
            blockers.push(own);
            turns.push(turn);
        }
        Ok(turns)
    }

    /// The holders of the reservations and slots that are in a wish's way.
    pub(crate) fn blockers(&self, wish: &Wish) -> Result<HashSet<Holder>> {
        let mut holders = HashSet::new();
        for want in &wish.wants {
            for path in want.paths.iter() {
                let others =
                    self.holding(path, want.mode)?.into_iter().filter(|by| by.job.lease.job != want.job);
                holders.extend(others.map(|by| by.job.lease.holder.clone()));
            }
            if let Some(job) = self.state.job(&want.job)?.filter(|_| !want.replace && !want.paths.is_empty())
                && self.is_live(&job)?
            {
                holders.insert(job.lease.holder.clone());
            }
            if let Some(semaphore) =
                want.semaphore.as_ref().map(|name| self.state.semaphore(name)).transpose()?.flatten()
            {
                let live = self.slots(&semaphore.name)?.live;
                let own = live.iter().any(|slot| slot.lease.job == want.job);
                if if own { !want.replace } else { live.len() as u64 >= semaphore.capacity } {
                    holders.extend(live.iter().map(|slot| slot.lease.holder.clone()));
                }
            }
        }
        Ok(holders)
    }
}
