//! Semaphores and their slots.

use std::collections::HashMap;

use super::{Target, World};
use crate::error::Result;
use crate::line::{Line, Occupancy, Refusal};
use crate::names::{SemName, positive};
use crate::path::PathSet;
use crate::state::history::Action;
use crate::state::keys::Seat;
use crate::state::record::{Lease, Semaphore, Slot, Stored};

/// A semaphore's slots, by job id.
pub(crate) struct Slots {
    pub live: Vec<Seat>,
    pub expired: Vec<Seat>,
}

impl Slots {
    fn lowest_free(&self) -> u64 {
        let mut taken: Vec<u64> = self.live.iter().map(|slot| slot.number).collect();
        taken.sort_unstable();
        (0..).zip(&taken).take_while(|(number, taken)| number == *taken).count() as u64
    }
}

impl World<'_> {
    /// Creates a semaphore with `capacity` slots, at least one.
    pub fn create_semaphore(&mut self, name: &SemName, capacity: u64) -> Result<Vec<Line>> {
        positive(&capacity.to_string()).map_err(|error| error.at("capacity"))?;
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
        if self.state.semaphore(name)?.is_none() {
            return Ok(vec![Line::MissingSemaphore(name.clone())]);
        }
        let Slots { live, expired } = self.slots(name)?;
        if !live.is_empty() {
            return Ok(vec![Refusal::InUse { semaphore: name.clone(), live: live.len() as u64 }.into()]);
        }
        self.vacate(name, &expired, Action::Evicted)?;
        self.state.remove_semaphore(name)?;
        self.happened(Action::Deleted, None, Some(name), &PathSet::default());
        Ok(vec![Line::Deleted(name.clone())])
    }

    /// Like [`release`](Self::release) of a slot, except that the semaphore has to exist.
    pub fn release_from(&mut self, name: &SemName, target: &Target) -> Result<Vec<Line>> {
        if self.state.semaphore(name)?.is_none() {
            return Ok(vec![Line::MissingSemaphore(name.clone())]);
        }
        self.release(&[Target { semaphore: Some(name.clone()), ..target.clone() }])
    }

    /// One semaphore with its live slots or, with no name, all of them.
    pub fn semaphores(&self, name: Option<&SemName>) -> Result<Vec<Line>> {
        let describe = |semaphore: Semaphore| {
            let standing = |slot: Stored<Slot>| (slot.clone(), self.moment.standing(&slot.lease, true));
            let live = self.records(&semaphore.name, &self.slots(&semaphore.name)?.live)?;
            Ok(Line::Semaphore { slots: live.into_iter().map(standing).collect(), semaphore })
        };
        match name {
            None => self.state.semaphores()?.into_iter().map(describe).collect(),
            Some(name) => Ok(vec![
                self.state.semaphore(name)?.map_or(Ok(Line::MissingSemaphore(name.clone())), describe)?,
            ]),
        }
    }

    pub(crate) fn slots(&self, name: &SemName) -> Result<Slots> {
        let mut slots = Slots { live: Vec::new(), expired: Vec::new() };
        for seat in self.state.seats(name)? {
            let live = match seat.expires {
                Some(expires) => self.moment.is_before(expires),
                None => self.moment.is_live(&self.state.seated(name, &seat)?.lease),
            };
            if live { &mut slots.live } else { &mut slots.expired }.push(seat);
        }
        Ok(slots)
    }

    pub(super) fn records(&self, name: &SemName, seats: &[Seat]) -> Result<Vec<Stored<Slot>>> {
        seats.iter().map(|seat| self.state.seated(name, seat)).collect()
    }

    /// Ends these slots, and gives their records.
    pub(super) fn vacate(
        &mut self,
        name: &SemName,
        seats: &[Seat],
        action: Action,
    ) -> Result<Vec<Stored<Slot>>> {
        let slots = self.records(name, seats)?;
        slots.iter().try_for_each(|slot| self.end_slot(slot, action)).map(|()| slots)
    }

    pub(super) fn grant_slot(&mut self, name: &SemName, lease: Lease, refresh: bool) -> Result<Line> {
        let Some(semaphore) = self.state.semaphore(name)? else {
            return Ok(Line::MissingSemaphore(name.clone()));
        };
        let slots = self.slots(name)?;
        let mut occupancy = Occupancy { live: slots.live.len() as u64, capacity: semaphore.capacity };
        let slot = match slots.live.iter().find(|seat| seat.job == lease.job) {
            Some(_) if !refresh => {
                return Ok(Refusal::Active { job: lease.job, semaphore: Some(name.clone()) }.into());
            }
            Some(own) => {
                let own = self.state.seated(name, own)?;
                let Lease { acquisition, fence, tether, .. } = own.lease.clone();
                Slot { lease: Lease { acquisition, fence, tether, ..lease }, ..(*own).clone() }
            }
            None if occupancy.live >= occupancy.capacity => {
                return Ok(Refusal::Full { semaphore: name.clone(), occupancy }.into());
            }
            None => {
                occupancy.live += 1;
                Slot { lease, semaphore: name.clone(), number: slots.lowest_free() }
            }
        };
        self.vacate(name, &slots.expired, Action::Evicted)?;
        let slot = self.state.put_slot(slot)?;
        self.happened(Action::Acquired, Some(&slot.lease), Some(name), &PathSet::default());
        Ok(Line::Acquired { slot, occupancy })
    }

    /// `counted` has the number of live slots that earlier releases left, so that many take only one count.
    pub(super) fn release_slot(
        &mut self,
        name: &SemName,
        target: &Target,
        counted: &mut HashMap<SemName, u64>,
    ) -> Result<Line> {
        let Some(semaphore) = self.state.semaphore(name)? else { return Ok(target.nothing(false)) };
        match self.state.slot(name, &target.job)? {
            Some(slot) if target.matches(&slot.lease, slot.record) => {
                self.end_slot(&slot, Action::Released)?;
                let live = match counted.get(name) {
                    Some(live) => live.saturating_sub(self.moment.is_live(&slot.lease).into()),
                    None => self.slots(name)?.live.len() as u64,
                };
                counted.insert(name.clone(), live);
                let occupancy = Occupancy { live, capacity: semaphore.capacity };
                Ok(Line::SlotReleased { semaphore: semaphore.name, job: target.job.clone(), occupancy })
            }
            found => Ok(target.nothing(found.is_some())),
        }
    }

    fn end_slot(&mut self, slot: &Slot, action: Action) -> Result<()> {
        self.state.remove_slot(slot)?;
        self.happened(action, Some(&slot.lease), Some(&slot.semaphore), &PathSet::default());
        Ok(())
    }
}
