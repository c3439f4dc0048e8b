//! Semaphores and their slots.

use super::{Target, World};
use crate::error::Result;
use crate::line::{Line, Occupancy, Refusal};
use crate::names::SemName;
use crate::path::PathSet;
use crate::state::history::Action;
use crate::state::record::{Lease, Semaphore, Slot, Stored};

/// A semaphore's slots, by job id.
pub(crate) struct Slots {
    pub live: Vec<Stored<Slot>>,
    pub expired: Vec<Stored<Slot>>,
}

impl Slots {
    pub fn occupancy(&self, semaphore: &Semaphore) -> Occupancy {
        Occupancy { live: self.live.len() as u64, capacity: semaphore.capacity }
    }

    fn lowest_free(&self) -> u64 {
        let mut taken: Vec<u64> = self.live.iter().map(|slot| slot.number).collect();
        taken.sort_unstable();
        (0..).zip(&taken).take_while(|(number, taken)| number == *taken).count() as u64
    }
}

impl World<'_> {
    /// Creates a semaphore with `capacity` slots, at least one.
    pub fn create_semaphore(&mut self, name: &SemName, capacity: u64) -> Result<Vec<Line>> {
        crate::names::positive(&capacity.to_string()).map_err(|error| error.at("capacity"))?;
        if self.state.semaphore(name)?.is_some() {
            return Ok(vec![Refusal::Exists(name.clone()).into()]);
        }
        let semaphore = Semaphore { name: name.clone(), capacity, created: self.moment.now };
        self.state.put_semaphore(&semaphore)?;
        self.happened(Action::Created, None, Some(name), &PathSet::default());
        Ok(vec![Line::Created(semaphore)])
    }

    /// Deletes a semaphore that has no live slot.
    pub fn delete_semaphore(&mut self, name: &SemName) -> Result<Vec<Line>> {
        let Some(_) = self.state.semaphore(name)? else {
            return Ok(vec![Line::MissingSemaphore(name.clone())]);
        };
        let Slots { live, expired } = self.slots(name)?;
        if !live.is_empty() {
            return Ok(vec![Refusal::InUse { semaphore: name.clone(), live: live.len() as u64 }.into()]);
        }
        expired.iter().try_for_each(|slot| self.end_slot(slot, Action::Evicted))?;
        self.state.remove_semaphore(name)?;
        self.happened(Action::Deleted, None, Some(name), &PathSet::default());
        Ok(vec![Line::Deleted(name.clone())])
    }

    /// Like [`release`](Self::release) of a slot, except that the semaphore has to exist.
    pub fn release_from(&mut self, name: &SemName, target: &Target) -> Result<Vec<Line>> {
        let Some(_) = self.state.semaphore(name)? else {
            return Ok(vec![Line::MissingSemaphore(name.clone())]);
        };
        self.release(&[Target { semaphore: Some(name.clone()), ..target.clone() }])
    }

    /// One semaphore with its live slots or, with no name, all of them.
    pub fn semaphores(&self, name: Option<&SemName>) -> Result<Vec<Line>> {
        let describe = |semaphore: Semaphore| {
            let standing = |slot: Stored<Slot>| (slot.clone(), self.moment.standing(&slot.lease, true));
            Ok(Line::Semaphore {
                slots: self.slots(&semaphore.name)?.live.into_iter().map(standing).collect(),
                semaphore,
            })
        };
        match name {
            None => self.state.semaphores()?.into_iter().map(describe).collect(),
            Some(name) => Ok(vec![
                self.state.semaphore(name)?.map_or(Ok(Line::MissingSemaphore(name.clone())), describe)?,
            ]),
        }
    }

    pub(crate) fn slots(&self, name: &SemName) -> Result<Slots> {
        let (live, expired) =
            self.state.slots(name)?.into_iter().partition(|slot| self.moment.is_live(&slot.lease));
        Ok(Slots { live, expired })
    }

    pub(super) fn grant_slot(&mut self, name: &SemName, lease: Lease, refresh: bool) -> Result<Line> {
        let Some(semaphore) = self.state.semaphore(name)? else {
            return Ok(Line::MissingSemaphore(name.clone()));
        };
        let slots = self.slots(name)?;
        let mut occupancy = slots.occupancy(&semaphore);
        let slot = match slots.live.iter().find(|slot| slot.lease.job == lease.job) {
            Some(_) if !refresh => {
                return Ok(Refusal::Active { job: lease.job, semaphore: Some(name.clone()) }.into());
            }
            Some(own) => {
                let Lease { acquisition, fence, tether, .. } = own.lease.clone();
                Slot { lease: Lease { acquisition, fence, tether, ..lease }, ..(**own).clone() }
            }
            None if occupancy.live >= occupancy.capacity => {
                return Ok(Refusal::Full { semaphore: name.clone(), occupancy }.into());
            }
            None => {
                occupancy.live += 1;
                Slot { lease, semaphore: name.clone(), number: slots.lowest_free() }
            }
        };
        slots.expired.iter().try_for_each(|slot| self.end_slot(slot, Action::Evicted))?;
        let slot = self.state.put_slot(slot)?;
        self.happened(Action::Acquired, Some(&slot.lease), Some(name), &PathSet::default());
        Ok(Line::Acquired { slot, occupancy })
    }

    pub(super) fn release_slot(&mut self, target: &Target) -> Result<Line> {
        let semaphore =
            target.semaphore.as_ref().map(|name| self.state.semaphore(name)).transpose()?.flatten();
        let Some(semaphore) = semaphore else { return Ok(target.nothing(false)) };
        match self.state.slot(&semaphore.name, &target.job)? {
            Some(slot) if target.matches(&slot.lease, slot.record) => {
                self.end_slot(&slot, Action::Released)?;
                let occupancy = self.slots(&semaphore.name)?.occupancy(&semaphore);
                Ok(Line::SlotReleased { semaphore: semaphore.name, job: target.job.clone(), occupancy })
            }
            found => Ok(target.nothing(found.is_some())),
        }
    }

    pub(super) fn end_slot(&mut self, slot: &Slot, action: Action) -> Result<()> {
        self.state.remove_slot(slot)?;
        self.happened(action, Some(&slot.lease), Some(&slot.semaphore), &PathSet::default());
        Ok(())
    }
}
