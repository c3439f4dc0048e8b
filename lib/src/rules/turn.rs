//! Whose turn it is among waiters. This decides only order; safety never rests on it.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::time::Duration;

use super::reach::{Part, Reach};
use super::{Claim, World};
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
    #[serde(skip)]
    reach: OnceCell<Reach>,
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
    fn of(claim: &Claim) -> Self {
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

    fn part(&self) -> Part<'_> {
        Part { job: Some(&self.job), paths: &self.paths, mode: self.mode, semaphore: self.semaphore.as_ref() }
    }

    fn reach(&self) -> Reach {
        Reach::of([self.part()].into_iter())
    }
}

impl Wish {
    pub fn new(claims: &[Claim], since: u64, patient_until: Duration) -> Self {
        Self { wants: claims.iter().map(Want::of).collect(), since, patient_until, reach: OnceCell::new() }
    }

    pub fn reach(&self) -> &Reach {
        self.reach.get_or_init(|| Reach::of(self.wants.iter().map(Want::part)))
    }

    pub fn competes_with(&self, other: &Self) -> bool {
        self.reach().competes_with(other.reach())
    }

    /// The first of our wants that competes with `other`, and the first of theirs that it competes with.
    pub fn contest<'a>(&'a self, other: &'a Self) -> Option<(&'a Want, &'a Want)> {
        let first =
            |wish: &'a Self, rival: &Reach| wish.wants.iter().find(|want| want.reach().competes_with(rival));
        let ours = first(self, other.reach())?;
        Some((ours, first(other, &ours.reach())?))
    }

    pub fn wants_the_same_as(&self, other: &Self) -> bool {
        self.wants.iter().map(Want::thing).eq(other.wants.iter().map(Want::thing))
    }

    fn gives_way_to(&self, earlier: &Self, theirs: &Verdict, now: Duration) -> bool {
        let in_line = matches!(theirs.turn, Turn::After(_)) && self.wants_the_same_as(earlier);
        let we_block_it = self.wants.iter().any(|want| theirs.blockers.contains(&want.holder));
        (theirs.blockers.is_empty() || in_line || now < self.patient_until)
            && !we_block_it
            && self.competes_with(earlier)
    }
}

/// A waiter's turn, and the holders that it is waiting for: itself, or through a waiter that it gives way to.
struct Verdict {
    turn: Turn,
    blockers: HashSet<Holder>,
}

impl World<'_> {
    /// Where each of `queue`, in order of arrival, stands at the uptime `now`.
    pub(crate) fn turns(&self, queue: &[Wish], now: Duration) -> Result<Vec<Turn>> {
        let mut verdicts = Vec::new();
        self.judge(queue, &mut verdicts, now)?;
        Ok(verdicts.into_iter().map(|verdict| verdict.turn).collect())
    }

    /// The first of `earlier` that `wish` gives way to, and whether reservations hold that one up.
    /// No more of the queue is read than that takes.
    pub(crate) fn first_before(
        &self,
        wish: &Wish,
        earlier: &mut dyn Iterator<Item = Wish>,
        now: Duration,
    ) -> Result<Option<(Wish, bool)>> {
        let (mut queue, mut verdicts) = (Vec::new(), Vec::new());
        for other in earlier {
            let (at, competes) = (queue.len(), wish.competes_with(&other));
            queue.push(other);
            if competes {
                self.judge(&queue, &mut verdicts, now)?;
                if wish.gives_way_to(&queue[at], &verdicts[at], now) {
                    return Ok(queue.pop().map(|other| (other, !verdicts[at].blockers.is_empty())));
                }
            }
        }
        Ok(None)
    }

    /// Adds the verdicts on those of `queue` that have none yet.
    fn judge(&self, queue: &[Wish], verdicts: &mut Vec<Verdict>, now: Duration) -> Result<()> {
        for wish in &queue[verdicts.len()..] {
            let mut blockers = self.blockers(wish)?;
            let gives_way = |&at: &usize| wish.gives_way_to(&queue[at], &verdicts[at], now);
            let turn = match blockers.is_empty() {
                true => (0..verdicts.len()).find(gives_way).map_or(Turn::Now, Turn::After),
                false => Turn::Blocked,
            };
            if let Turn::After(at) = turn {
                blockers.clone_from(&verdicts[at].blockers);
            }
            verdicts.push(Verdict { turn, blockers });
        }
        Ok(())
    }

    /// Whether a job id of `wish` is in use. That blocks it, or lets it past, where others for the same thing
    /// are not.
    pub(crate) fn is_named(&self, wish: &Wish) -> Result<bool> {
        for Want { job, semaphore, .. } in &wish.wants {
            let slot = semaphore.as_ref().map(|name| self.state.slot(name, job)).transpose()?.flatten();
            if slot.is_some() || self.state.job(job)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The holders of the reservations and slots that are in a wish's way.
    pub(crate) fn blockers(&self, wish: &Wish) -> Result<HashSet<Holder>> {
        let mut holders = HashSet::new();
        let own: HashSet<&JobId> = wish.wants.iter().map(|want| &want.job).collect();
        for want in &wish.wants {
            for path in want.paths.iter() {
                let others =
                    self.holding(path, want.mode)?.into_iter().filter(|by| !own.contains(&by.job.lease.job));
                holders.extend(others.map(|by| by.job.lease.holder.clone()));
            }
            if let Some(job) = self.state.job(&want.job)?.filter(|_| !want.replace && !want.paths.is_empty())
                && self.is_live(&job)?
            {
                holders.insert(job.lease.holder.clone());
            }
            if let Some(name) = &want.semaphore
                && let Some(semaphore) = self.state.semaphore(name)?
            {
                let live = self.slots(name)?.live;
                let has_slot = live.iter().any(|seat| seat.job == want.job);
                let blocked = if has_slot { !want.replace } else { live.len() as u64 >= semaphore.capacity };
                if blocked {
                    holders.extend(self.records(name, &live)?.iter().map(|slot| slot.lease.holder.clone()));
                }
            }
        }
        Ok(holders)
    }
}
