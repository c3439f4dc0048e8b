//! Ending reservations: release and sweep.

use std::collections::HashMap;

use super::{Target, World};
use crate::error::Result;
use crate::line::Line;
use crate::names::JobId;
use crate::state::history::Action;
use crate::state::record::{Job, Stored};

impl World<'_> {
    /// Releases each target that is there and matches its guards, with its descendants.
    pub fn release(&mut self, targets: &[Target]) -> Result<Vec<Line>> {
        let mut counted = HashMap::new();
        let release = |target: &Target| match &target.semaphore {
            Some(name) => self.release_slot(name, target, &mut counted),
            None => self.release_job(target),
        };
        targets.iter().map(release).collect()
    }

    fn release_job(&mut self, target: &Target) -> Result<Line> {
        match self.state.job(&target.job)? {
            Some(job) if target.matches(&job.lease, job.record) => {
                let (paths, cascaded) = self.end_family(job, Action::Released)?;
                Ok(Line::Released { job: target.job.clone(), paths, cascaded })
            }
            found => Ok(target.nothing(found.is_some())),
        }
    }

    /// Removes every expired reservation and slot.
    pub(crate) fn sweep(&mut self) -> Result<Vec<Line>> {
        let mut tops = Vec::new();
        for name in self.state.job_ids("")? {
            let job = self.state.named_job(&name)?;
            let parent = job.parent.as_ref().map(|parent| self.state.named_job(parent)).transpose()?;
            if !self.is_live(&job)? && parent.map_or(Ok(true), |parent| self.is_live(&parent))? {
                tops.push(job);
            }
        }
        let mut lines = Vec::new();
        for job in tops {
            let lease = Box::new(job.lease.clone());
            lines.push(Line::Swept {
                semaphore: None,
                lease,
                cascaded: self.end_family(job, Action::Swept)?.1,
            });
        }
        for semaphore in self.state.semaphores()? {
            let expired = self.slots(&semaphore.name)?.expired;
            for slot in self.vacate(&semaphore.name, &expired, Action::Swept)? {
                let (semaphore, lease) = (Some(semaphore.name.clone()), Box::new(slot.lease.clone()));
                lines.push(Line::Swept { semaphore, lease, cascaded: Vec::new() });
            }
        }
        Ok(lines)
    }

    /// Removes a job and all its descendants. Gives how many paths they held, and the descendants, sorted.
    pub(super) fn end_family(&mut self, top: Stored<Job>, action: Action) -> Result<(usize, Vec<JobId>)> {
        let (mut paths, mut descendants, mut ended) = (0, Vec::new(), 0);
        let mut next = Some(top);
        while let Some(job) = next {
            for child in self.state.children(&job.lease.job) {
                descendants.push(child?);
            }
            let reservation = self.state.reservation(job)?;
            self.state.remove_job(&reservation)?;
            self.happened(action, Some(&reservation.job.lease), None, &reservation.paths);
            paths += reservation.paths.len();
            next = descendants.get(ended).map(|child| self.state.named_job(child)).transpose()?;
            ended += 1;
        }
        descendants.sort_unstable();
        Ok((paths, descendants))
    }
}
