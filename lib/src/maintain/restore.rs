//! Building a state from loose records, and finding those that cannot stand together.

use std::collections::{HashMap, HashSet};

use super::{Finding, highest_first};
use crate::error::Result;
use crate::names::{JobId, SemName};
use crate::path::PathSet;
use crate::rules::{MAX_DEPTH, World};
use crate::state::keys;
use crate::state::record::{Job, Record, Slot};

#[derive(Default)]
pub(super) struct Restored {
    pub kept: usize,
    /// Left out, for a fault of their own.
    pub dropped: Vec<Finding>,
    /// Left out because an ancestor was.
    pub bereaved: Vec<Finding>,
    /// Kept, and worth a word.
    pub doubtful: Vec<Finding>,
}

/// Puts `records` into an empty world. Of two that cannot both be live, the one with the higher fence stays,
/// since that is the one that a fenced resource obeys.
pub(super) fn restore(world: &mut World<'_>, mut records: Vec<Record>) -> Result<Restored> {
    highest_first(&mut records, |lease| (lease.fence, lease.expires));
    let (mut restored, mut jobs, mut slots) = (Restored::default(), Vec::new(), Vec::new());
    let mut names: HashSet<String> = HashSet::new();
    for record in records {
        match record {
            _ if !names.insert(keys::name_of(&record)) => {
                let detail = "the tree has a newer record under the same key";
                restored.dropped.push(Finding::new("record", keys::name_of(&record), detail));
            }
            Record::Job(job, paths) => jobs.push(Some((job, paths))),
            Record::Slot(slot) => slots.push(slot),
            Record::Semaphore(semaphore) => {
                world.state.put_semaphore(&semaphore)?;
                restored.kept += 1;
            }
        }
    }
    restored.families(world, jobs)?;
    restored.slots(world, slots)?;
    Ok(restored)
}

impl Restored {
    /// Each job goes in at its turn, just after its ancestors: they were live when it got its fence.
    fn families(&mut self, world: &mut World<'_>, mut jobs: Vec<Option<(Job, PathSet)>>) -> Result<()> {
        let places: HashMap<JobId, usize> =
            jobs.iter().flatten().map(|(job, _)| job.lease.job.clone()).zip(0..).collect();
        for turn in 0..jobs.len() {
            let (mut chain, mut next) = (Vec::new(), Some(turn));
            while let Some((job, paths)) = next.and_then(|at| jobs[at].take()) {
                next = job.parent.as_ref().and_then(|parent| places.get(parent).copied());
                chain.push((job, paths));
            }
            let above = chain.last().and_then(|(top, _)| top.parent.as_ref());
            if let Some(start) = chain.iter().position(|(job, _)| Some(&job.lease.job) == above) {
                for (job, _) in chain.drain(start..) {
                    let detail = "its chain of parents runs in a circle";
                    self.dropped.push(Finding::new("family-cycle", keys::job(&job.lease.job), detail));
                }
            }
            while let Some((job, paths)) = chain.pop() {
                let had_parent = job.parent.as_ref().is_some_and(|parent| places.contains_key(parent));
                self.admit(world, job, paths, had_parent)?;
            }
        }
        Ok(())
    }

    fn admit(&mut self, world: &mut World<'_>, job: Job, paths: PathSet, had_parent: bool) -> Result<()> {
        let subject = keys::job(&job.lease.job);
        if let Some(parent) = &job.parent
            && world.state.job(parent)?.is_none()
        {
            let detail = format!("its parent {parent} is missing or unusable");
            let list = if had_parent { &mut self.bereaved } else { &mut self.dropped };
            list.push(Finding::new("parent-missing", subject, detail));
        } else if let Some((check, detail)) = self.fault(world, &job, &paths)? {
            self.dropped.push(Finding::new(check, subject, detail));
        } else {
            world.state.add_job(job, paths)?;
            self.kept += 1;
        }
        Ok(())
    }

    fn fault(
        &mut self,
        world: &World<'_>,
        job: &Job,
        paths: &PathSet,
    ) -> Result<Option<(&'static str, String)>> {
        if paths.is_empty() {
            return Ok(Some(("record", "it has no paths".to_owned())));
        }
        if let Some(name) = &job.parent {
            let parent = world.state.named_job(name)?;
            let lineage = world.lineage(&parent)?;
            if parent.lease.holder != job.lease.holder {
                return Ok(Some(("parent-holder", format!("its parent {name} has another holder"))));
            } else if lineage.depth >= MAX_DEPTH {
                return Ok(Some(("family-cycle", format!("its family is more than {MAX_DEPTH} deep"))));
            } else if !lineage.live {
                let detail = format!("its parent {name} has expired; `git locks sweep` removes both");
                self.doubtful.push(Finding::new("parent-expired", keys::job(&job.lease.job), detail));
                return Ok(None);
            }
        }
        if !world.moment.is_live(&job.lease) {
            return Ok(None);
        }
        for path in paths.iter() {
            if let Some(by) = world.holding(path, job.mode)?.first() {
                return Ok(Some((
                    "conflict",
                    format!("it and the job {} are both live on '{path}'", by.job.lease.job),
                )));
            }
        }
        Ok(None)
    }

    fn slots(&mut self, world: &mut World<'_>, slots: Vec<Slot>) -> Result<()> {
        let mut taken: HashMap<SemName, HashSet<u64>> = HashMap::new();
        for slot in slots {
            let (taken, live) =
                (taken.entry(slot.semaphore.clone()).or_default(), world.moment.is_live(&slot.lease));
            let (check, detail) =
                match world.state.semaphore(&slot.semaphore)?.map(|semaphore| semaphore.capacity) {
                    None => ("semaphore-missing", "its semaphore is missing or unusable".to_owned()),
                    Some(capacity) if live && taken.len() as u64 >= capacity => {
                        ("capacity", format!("it is one more live slot than the capacity, {capacity}"))
                    }
                    Some(capacity) if live && (slot.number >= capacity || !taken.insert(slot.number)) => {
                        ("slot-number", format!("the number {} is taken or out of range", slot.number))
                    }
                    Some(_) => {
                        world.state.put_slot(slot)?;
                        self.kept += 1;
                        continue;
                    }
                };
            self.dropped.push(Finding::new(check, keys::slot(&slot.semaphore, &slot.lease.job), detail));
        }
        Ok(())
    }
}
