//! The liveness rule.

use std::cell::RefCell;
use std::collections::HashMap;

use super::World;
use crate::error::{Error, Result};
use crate::line::Standing;
use crate::names::Acquisition;
use crate::state::record::{Job, Lease, Stored, Tether};
use crate::store::beacon::Pulse;
use crate::store::oid::Oid;

/// The longest chain of a job and its ancestors.
pub(crate) const MAX_DEPTH: usize = 1000;

/// The time, and what the kernel says of holders.
pub(crate) struct Moment<'a> {
    pub now: u64,
    /// How long a lease outlasts its expiry, where clocks may disagree.
    margin: u64,
    pulse: &'a dyn Fn(&Acquisition) -> Pulse,
    /// By record, so that a family is walked once and each beacon probed once.
    lineages: RefCell<HashMap<Oid, Lineage>>,
    pub watch: RefCell<Watch>,
}

/// What the verdicts so far rest on, apart from the state: when any of it changes, so may they.
#[derive(Clone, Default)]
pub(crate) struct Watch {
    /// When the first lease that was found live will lapse.
    pub lapse: Option<u64>,
    /// The beacons that were found shining.
    pub beacons: Vec<Acquisition>,
    /// Whether one was found out.
    pub death: bool,
}

/// A job together with its ancestors.
#[derive(Clone, Copy)]
pub(crate) struct Lineage {
    pub live: bool,
    pub depth: usize,
    /// The earliest expiry among them.
    pub expires: u64,
}

impl<'a> Moment<'a> {
    pub fn new(now: u64, margin: u64, pulse: &'a dyn Fn(&Acquisition) -> Pulse) -> Self {
        Self { now, margin, pulse, lineages: RefCell::default(), watch: RefCell::default() }
    }

    /// Whether a lease is live on its own account.
    pub fn is_live(&self, lease: &Lease) -> bool {
        let mut watch = self.watch.borrow_mut();
        match lease.tether.map(|tether| (tether, (self.pulse)(&lease.acquisition))) {
            Some((_, Pulse::Dead)) => {
                watch.death = true;
                return false;
            }
            Some((tether, Pulse::Alive)) => {
                watch.beacons.push(lease.acquisition.clone());
                if tether == Tether::Command {
                    return true;
                }
            }
            Some((_, Pulse::Unknown)) | None => {}
        }
        drop(watch);
        self.is_before(lease.expires)
    }

    /// Whether a lease that ends by the clock at `expires` is live.
    pub fn is_before(&self, expires: u64) -> bool {
        let lapse = expires + self.margin;
        if self.now < lapse {
            let mut watch = self.watch.borrow_mut();
            watch.lapse = Some(watch.lapse.map_or(lapse, |first| first.min(lapse)));
        }
        self.now < lapse
    }

    pub fn standing(&self, lease: &Lease, live: bool) -> Standing {
        Standing { live, remaining: if live { lease.expires.saturating_sub(self.now) } else { 0 } }
    }
}

impl World<'_> {
    /// A reservation is live while its own lease and those of all its ancestors are.
    pub(crate) fn lineage(&self, job: &Stored<Job>) -> Result<Lineage> {
        let mut lineages = self.moment.lineages.borrow_mut();
        let mut lineage = Lineage { live: true, depth: 0, expires: u64::MAX };
        let (mut unjudged, mut next) = (Vec::new(), Some(job.clone()));
        while let Some(job) = next {
            if let Some(&known) = lineages.get(&job.record) {
                lineage = known;
                break;
            }
            if unjudged.len() == MAX_DEPTH {
                return Err(Error::damaged(format_args!("the family of {}", job.lease.job), "it has no top"));
            }
            next = job.parent.as_ref().map(|parent| self.state.named_job(parent)).transpose()?;
            unjudged.push(job);
        }
        for job in unjudged.iter().rev() {
            let live = lineage.live && self.moment.is_live(&job.lease);
            lineage =
                Lineage { live, depth: lineage.depth + 1, expires: lineage.expires.min(job.lease.expires) };
            lineages.insert(job.record, lineage);
        }
        Ok(lineage)
    }

    pub(crate) fn is_live(&self, job: &Stored<Job>) -> Result<bool> {
        Ok(self.lineage(job)?.live)
    }

    pub(super) fn standing(&self, job: &Stored<Job>) -> Result<Standing> {
        Ok(self.moment.standing(&job.lease, self.is_live(job)?))
    }
}
