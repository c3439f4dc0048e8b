//! Finding a lease by name and guards, and giving it a new expiry.

use super::World;
use crate::error::Result;
use crate::line::{Line, Loss, Refusal};
use crate::names::{Acquisition, JobId, SemName, Ttl};
use crate::path::PathSet;
use crate::state::history::Action;
use crate::state::record::{Job, Lease, Slot, Stored};
use crate::store::oid::Oid;

/// Which lease a release or a renewal means. Every guard that is given must match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The job.
    pub job: JobId,
    /// For a slot, its semaphore.
    pub semaphore: Option<SemName>,
    /// Only this lifetime of it.
    pub acquisition: Option<Acquisition>,
    /// Only this version of it: an object id in hex.
    pub record: Option<String>,
}

impl Target {
    /// Whichever reservation has this job id.
    pub fn job(job: JobId) -> Self {
        Self { job, semaphore: None, acquisition: None, record: None }
    }

    pub(super) fn matches(&self, lease: &Lease, record: Oid) -> bool {
        self.acquisition.as_ref().is_none_or(|wanted| *wanted == lease.acquisition)
            && self.record.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(&record.to_string()))
    }

    pub(super) fn nothing(&self, superseded: bool) -> Line {
        Line::Nothing { semaphore: self.semaphore.clone(), job: self.job.clone(), superseded }
    }
}

/// A live lease of either kind.
pub(crate) enum Owned {
    Job(Stored<Job>),
    Slot(Stored<Slot>),
}

impl Owned {
    pub fn lease(&self) -> &Lease {
        match self {
            Self::Job(job) => &job.lease,
            Self::Slot(slot) => &slot.lease,
        }
    }
}

impl World<'_> {
    /// The live lease that `target` means, or why there is none.
    pub(crate) fn owned(&self, target: &Target) -> Result<std::result::Result<Owned, Loss>> {
        let found = match &target.semaphore {
            None => self.state.job(&target.job)?.map(|job| (job.record, Owned::Job(job))),
            Some(name) => self.state.slot(name, &target.job)?.map(|slot| (slot.record, Owned::Slot(slot))),
        };
        Ok(match found {
            None => Err(Loss::Missing),
            Some((record, found)) if !target.matches(found.lease(), record) => Err(Loss::Superseded),
            Some((_, Owned::Job(job))) if !self.is_live(&job)? => Err(Loss::Expired),
            Some((_, Owned::Slot(slot))) if !self.moment.is_live(&slot.lease) => Err(Loss::Expired),
            Some((_, found)) => Ok(found),
        })
    }

    /// When a lease will end if nobody renews it or its ancestors.
    pub(crate) fn horizon(&self, owned: &Owned) -> Result<u64> {
        match owned {
            Owned::Job(job) => Ok(self.lineage(job)?.expires),
            Owned::Slot(slot) => Ok(slot.lease.expires),
        }
    }

    /// Makes each target expire `ttl` from now, or gives the refusals.
    pub fn extend(&mut self, targets: &[Target], ttl: Ttl) -> Result<Vec<Line>> {
        let expires = ttl.after(self.moment.now)?;
        let mut extend = |target: &Target| match self.owned(target)? {
            Ok(owned) => self.renew(owned, expires),
            Err(Loss::Missing) => Ok(Line::MissingJob(target.job.clone())),
            Err(reason) => Ok(Refusal::Stale { job: target.job.clone(), reason }.into()),
        };
        targets.iter().map(&mut extend).collect()
    }

    pub(crate) fn renew(&mut self, owned: Owned, expires: u64) -> Result<Line> {
        let lease = Lease { expires, ..owned.lease().clone() };
        let (record, semaphore, paths) = match owned {
            Owned::Job(job) => {
                let paths = self.state.paths(&job)?;
                let renewed =
                    self.state.rewrite_job(Job { lease: lease.clone(), ..(*job).clone() }, paths)?;
                (renewed.job.record, None, renewed.paths)
            }
            Owned::Slot(slot) => {
                let renewed = self.state.put_slot(Slot { lease: lease.clone(), ..(*slot).clone() })?;
                (renewed.record, Some(slot.semaphore.clone()), PathSet::default())
            }
        };
        self.happened(Action::Extended, Some(&lease), semaphore.as_ref(), &paths);
        Ok(Line::Extended { semaphore, lease: Box::new(lease), record })
    }
}
