//! Granting paths: one claim, or a batch of them.

use std::collections::HashSet;
use std::ops::ControlFlow::Continue;

use super::{MAX_DEPTH, World};
use crate::error::{Error, Result};
use crate::line::{Kinship, Line, Refusal};
use crate::names::{Acquisition, Holder, JobId, Note, SemName, Ttl};
use crate::path::{PathKey, PathSet, within_limit};
use crate::state::Overlap;
use crate::state::history::Action;
use crate::state::record::{Job, Lease, Mode, Tether};

/// A request for paths, a semaphore's slot, or both under one acquisition.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The caller's name for it.
    pub job: JobId,
    /// Who asks.
    pub holder: Holder,
    /// Why.
    pub note: Option<Note>,
    /// For how long, from the grant.
    pub ttl: Ttl,
    /// The job that the paths are to live and die with.
    pub parent: Option<JobId>,
    /// The paths, if any.
    pub paths: PathSet,
    /// Whether the paths may be shared.
    pub mode: Mode,
    /// The semaphore, if any.
    pub semaphore: Option<SemName>,
    /// Whether a live reservation or slot of the same job gives way to this one.
    pub replace: bool,
    pub(crate) acquisition: Acquisition,
    pub(crate) tether: Option<Tether>,
}

impl Claim {
    /// An exclusive claim of `paths` for the default TTL.
    pub fn new(job: JobId, holder: Holder, paths: impl Into<PathSet>) -> Self {
        Self {
            job,
            holder,
            note: None,
            ttl: Ttl::default(),
            parent: None,
            paths: paths.into(),
            mode: Mode::Exclusive,
            semaphore: None,
            replace: true,
            acquisition: Acquisition::fresh(),
            tether: None,
        }
    }

    /// Refuses what could never be granted, before any store is touched.
    pub(crate) fn check_all(claims: &[Self], now: u64) -> Result<()> {
        within_limit(claims.iter().map(|claim| claim.paths.len()).sum())?;
        claims.iter().try_for_each(|claim| match (claim.paths.is_empty(), &claim.semaphore, &claim.parent) {
            (true, None, _) => Err(Error::usage("no path to claim")),
            (true, _, Some(_)) => {
                Err(Error::usage("--parent needs a path: a slot cannot be part of a family"))
            }
            _ => claim.ttl.after(now).map(drop),
        })
    }
}

impl World<'_> {
    /// Grants all of `claims`, in order, or gives the refusals.
    pub(crate) fn grant(&mut self, claims: &[Claim]) -> Result<Vec<Line>> {
        let mut names = HashSet::new();
        let repeated = claims.iter().filter(|claim| !names.insert(&claim.job));
        let mut lines: Vec<Line> =
            repeated.map(|claim| Refusal::DuplicateJob(claim.job.clone()).into()).collect();
        if !lines.is_empty() {
            return Ok(lines);
        }
        let were_parents: Vec<bool> =
            claims.iter().map(|claim| self.is_parent(&claim.job)).collect::<Result<_>>()?;
        let mut granted = HashSet::new();
        for (claim, was_parent) in claims.iter().zip(were_parents) {
            let lease = Lease {
                job: claim.job.clone(),
                holder: claim.holder.clone(),
                note: claim.note.clone(),
                claimed: self.moment.now,
                expires: claim.ttl.after(self.moment.now)?,
                acquisition: claim.acquisition.clone(),
                fence: self.state.next_fence(),
                tether: claim.tether,
            };
            if !claim.paths.is_empty() {
                self.grant_paths(claim, lease.clone(), was_parent, &granted, &mut lines)?;
                granted.insert(&claim.acquisition);
            }
            if let Some(semaphore) = &claim.semaphore {
                lines.push(self.grant_slot(semaphore, lease, claim.replace)?);
            }
        }
        Ok(lines)
    }

    /// A claim whose paths are held is applied all the same, so that the rest of a batch is judged with it in
    /// place. Its refusal cancels the transaction.
    fn grant_paths(
        &mut self,
        claim: &Claim,
        lease: Lease,
        was_parent: bool,
        earlier: &HashSet<&Acquisition>,
        lines: &mut Vec<Line>,
    ) -> Result<()> {
        let old = self.state.job(&claim.job)?;
        let replaced = old.clone().map(|old| Ok(self.is_live(&old)?.then_some(old))).transpose()?.flatten();
        let active = replaced.is_some() && !claim.replace;
        // A live job that may not be replaced can be waited for, and its descendants go when it does.
        let has_descendants = !active && (was_parent || self.is_parent(&claim.job)?);
        if let Some(detail) = self.family_fault(claim)?.or(has_descendants.then_some(Kinship::Descendants)) {
            lines.push(
                Refusal::Family { job: claim.job.clone(), parent: claim.parent.clone(), detail }.into(),
            );
            return Ok(());
        }
        if active {
            lines.push(Refusal::Active { job: claim.job.clone(), semaphore: None }.into());
            return Ok(());
        }
        if let Some(old) = old {
            self.end_family(old, if replaced.is_some() { Action::Replaced } else { Action::Evicted })?;
        }
        let mut covered = Vec::new();
        for path in claim.paths.iter() {
            if self.clear_way(path, claim.mode, earlier, lines)? {
                covered.push(path.clone());
            }
        }
        let paths = claim.paths.without(&covered);
        let job = Job { lease, parent: claim.parent.clone(), mode: claim.mode };
        let reservation = self.state.add_job(job, paths)?;
        self.happened(Action::Claimed, Some(&reservation.job.lease), None, &claim.paths);
        lines.push(Line::Claimed { reservation, replaced });
        Ok(())
    }

    /// Evicts what has expired at `path`. Refuses for each live reservation there, and once for all the `earlier`
    /// records of the batch. Returns whether one of those has this very key exclusively: it then stands for this
    /// one too, so that records which all name one file do not each meet all the others.
    fn clear_way(
        &mut self,
        path: &PathKey,
        mode: Mode,
        earlier: &HashSet<&Acquisition>,
        lines: &mut Vec<Line>,
    ) -> Result<bool> {
        let (mut duplicate, mut covered) = (None, false);
        for by in self.in_the_way(path, mode)? {
            if self.state.job(&by.job.lease.job)?.is_none() {
                // It went with an ancestor that was also in the way.
            } else if earlier.contains(&by.job.lease.acquisition) {
                covered |= by.via.is_none() && by.job.mode == Mode::Exclusive;
                duplicate.get_or_insert(Refusal::DuplicatePath { path: path.clone(), via: by.via });
            } else if self.is_live(&by.job)? {
                lines.push(Refusal::Held { path: path.clone(), by }.into());
            } else {
                self.end_family(by.job, Action::Evicted)?;
            }
        }
        lines.extend(duplicate.map(Line::from));
        Ok(covered)
    }

    /// The reservations, live or not, that a claim of `path` meets: each once.
    pub(crate) fn in_the_way(&self, path: &PathKey, mode: Mode) -> Result<Vec<Overlap>> {
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        self.state.overlapping::<()>(path, mode, |overlap| {
            if seen.insert(overlap.job.record) {
                found.push(overlap);
            }
            Ok(Continue(()))
        })?;
        Ok(found)
    }

    /// The live ones among them.
    pub(crate) fn holding(&self, path: &PathKey, mode: Mode) -> Result<Vec<Overlap>> {
        let judged =
            self.in_the_way(path, mode)?.into_iter().map(|by| Ok(self.is_live(&by.job)?.then_some(by)));
        judged.filter_map(Result::transpose).collect()
    }

    fn is_parent(&self, job: &JobId) -> Result<bool> {
        Ok(self.state.job(job)?.is_some() && self.state.children(job).next().transpose()?.is_some())
    }

    fn family_fault(&self, claim: &Claim) -> Result<Option<Kinship>> {
        let Some(name) = &claim.parent else { return Ok(None) };
        if *name == claim.job {
            return Ok(Some(Kinship::Cycle));
        }
        let Some(parent) = self.state.job(name)? else { return Ok(Some(Kinship::Missing)) };
        let lineage = self.lineage(&parent)?;
        // Only a job that has children can be among its new parent's ancestors.
        let mut ancestor = parent.parent.clone().filter(|_| self.is_parent(&claim.job) != Ok(false));
        while let Some(name) = ancestor {
            if name == claim.job {
                return Ok(Some(Kinship::Cycle));
            }
            ancestor = self.state.named_job(&name)?.parent.clone();
        }
        if !lineage.live {
            Ok(Some(Kinship::Expired))
        } else if parent.lease.holder != claim.holder {
            Ok(Some(Kinship::Holder))
        } else if lineage.depth >= MAX_DEPTH {
            Err(Error::usage(format!("the family of {name} is too deep; the limit is {MAX_DEPTH}")))
        } else {
            Ok(None)
        }
    }
}
