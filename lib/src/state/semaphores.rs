//! The records of semaphores and of their slots.

use super::State;
use super::keys::{self, Seat};
use super::record::{Record, Semaphore, Slot, Stored};
use crate::error::{Error, Result};
use crate::names::{JobId, SemName};

impl State<'_> {
    pub(crate) fn semaphore(&self, name: &SemName) -> Result<Option<Semaphore>> {
        let key = keys::semaphore(name).into_bytes();
        let Some(id) = self.tree.get(&key)? else { return Ok(None) };
        let Record::Semaphore(semaphore) = self.read(&key, id)? else {
            unreachable!("its key is a semaphore's")
        };
        Ok(Some(semaphore))
    }

    pub(crate) fn semaphores(&self) -> Result<Vec<Semaphore>> {
        self.names(keys::SEMAPHORES)
            .filter_map(|name| name.and_then(|name| self.semaphore(&name)).transpose())
            .collect()
    }

    pub(crate) fn put_semaphore(&mut self, semaphore: &Semaphore) -> Result<()> {
        self.store(&keys::semaphore(&semaphore.name), &semaphore.encode(), ()).map(drop)
    }

    pub(crate) fn remove_semaphore(&mut self, name: &SemName) -> Result<()> {
        self.set(keys::semaphore(name).as_bytes(), None).map(drop)
    }

    pub(crate) fn slot(&self, name: &SemName, job: &JobId) -> Result<Option<Stored<Slot>>> {
        let start = keys::slot(name, job) + " ";
        let Some((key, id)) = self.tree.scan(start.as_bytes()).next().transpose()? else { return Ok(None) };
        let Record::Slot(slot) = self.read(key, id)? else { unreachable!("its key is a slot's") };
        Ok(Some(Stored::new(id, slot)))
    }

    /// A semaphore's slots, live or not, by job id.
    pub(crate) fn seats(&self, name: &SemName) -> Result<Vec<Seat>> {
        let damaged = || Error::damaged(format_args!("semaphore {name}"), "a key of its slots is malformed");
        self.tree
            .scan(keys::slots(name).as_bytes())
            .map(|entry| Seat::parse(entry?.0).ok_or_else(damaged))
            .collect()
    }

    /// The slot that one of [`seats`](Self::seats) stands for.
    pub(crate) fn seated(&self, name: &SemName, seat: &Seat) -> Result<Stored<Slot>> {
        self.slot(name, &seat.job)?.ok_or_else(|| {
            Error::damaged(
                format_args!("semaphore {name}"),
                format_args!("the slot of {} is misplaced", seat.job),
            )
        })
    }

    /// Stores a slot, in place of any that its job had.
    pub(crate) fn put_slot(&mut self, slot: Slot) -> Result<Stored<Slot>> {
        if let Some(old) = self.slot(&slot.semaphore, &slot.lease.job)? {
            self.remove_slot(&old)?;
        }
        self.store(&keys::seat(&slot), &slot.encode(), slot)
    }

    pub(crate) fn remove_slot(&mut self, slot: &Slot) -> Result<()> {
        self.set(keys::seat(slot).as_bytes(), None).map(drop)
    }
}
