//! Building a state from loose records, and finding those that cannot stand together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::Finding;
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
    records.sort_by_key(|record| Reverse(record.lease().map(|lease| lease.fence)));
    let (mut restored, mut jobs, mut slots) = (Restored::default(), Vec::new(), Vec::new());
    for record in records {
        match record {
            Record::Job(job, paths) => jobs.push((job, paths)),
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
    /// Parents go in before their children. Those that are never reached have no top.
    fn families(&mut self, world: &mut World<'_>, jobs: Vec<(Job, PathSet)>) -> Result<()> {
        let names: HashSet<JobId> = jobs.iter().map(|(job, _)| job.lease.job.clone()).collect();
        let mut children: BTreeMap<Option<JobId>, Vec<(Job, PathSet)>> = BTreeMap::new();
        for (job, paths) in jobs.into_iter().rev() {
            children
                .entry(job.parent.clone().filter(|parent| names.contains(parent)))
                .or_default()
                .push((job, paths));
        }
        let mut next = children.remove(&None).unwrap_or_default();
        while let Some((job, paths)) = next.pop() {
            next.extend(children.remove(&Some(job.lease.job.clone())).unwrap_or_default());
            let subject = keys::job(&job.lease.job);
            match job.parent.as_ref() {
                Some(parent) if world.state.job(parent)?.is_none() => {
                    let list = if names.contains(parent) { &mut self.bereaved } else { &mut self.dropped };
                    list.push(Finding::new(
                        "parent-missing",
                        subject,
                        format_args!("its parent {parent} is missing or unusable"),
                    ));
                }
                _ => match self.fault(world, &job, &paths)? {
                    Some((check, detail)) => self.dropped.push(Finding::new(check, subject, detail)),
                    None => {
                        world.state.add_job(job, paths)?;
                        self.kept += 1;
                    }
                },
            }
        }
        let cyclic = children.into_values().flatten().map(|(job, _)| keys::job(&job.lease.job));
        self.dropped.extend(
            cyclic.map(|subject| {
                Finding::new("family-cycle", subject, "its chain of parents runs in a circle")
            }),
        );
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
