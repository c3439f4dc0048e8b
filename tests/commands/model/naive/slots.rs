//! Semaphores.

use super::{Answer, Ask, Choices, Lease, Model, Name, and, exactly};

impl Model {
    pub(super) fn live_slots(&self, name: Name) -> Vec<Lease> {
        self.all(Some(name)).filter(|slot| self.is_live(slot)).cloned().collect()
    }

    pub fn capacity(&self, name: Name) -> Result<usize, Vec<Choices>> {
        self.capacities.get(name).copied().ok_or(exactly([object!(event: "missing", semaphore: name)]))
    }

    /// Removes the expired slots, and gives the others.
    fn evict(&mut self, name: Name) -> Vec<Lease> {
        let live = self.live_slots(name);
        self.leases.retain(|&(of, job), _| of != Some(name) || live.iter().any(|slot| slot.ask.job == job));
        live
    }

    pub fn create(&mut self, name: Name, capacity: usize) -> Answer {
        match self.capacities.insert(name, capacity) {
            None => Ok(exactly([object!(event: "created", semaphore: name, capacity: capacity)])),
            Some(_) => Err(exactly([object!(event: "refused", reason: "exists", semaphore: name)])),
        }
    }

    pub fn delete(&mut self, name: Name) -> Answer {
        self.capacity(name)?;
        self.capacities.remove(name);
        match self.evict(name).len() {
            0 => Ok(exactly([object!(event: "deleted", semaphore: name)])),
            live => Err(exactly([object!(event: "refused", reason: "live", semaphore: name, live: live)])),
        }
    }

    pub fn acquire(&mut self, name: Name, ask: &Ask, replace: bool) -> Answer {
        let (capacity, live, job) = (self.capacity(name)?, self.evict(name), ask.job);
        let mut slot = self.lease(Ask { parent: None, ..ask.clone() });
        match live.iter().find(|slot| slot.ask.job == job) {
            Some(own) if replace => (slot.number, slot.slot) = (own.number, own.slot),
            Some(_) => {
                return Err(exactly([
                    object!(event: "refused", reason: "active", job: job, semaphore: name),
                ]));
            }
            None if live.len() == capacity => {
                let full = object!(event: "refused", reason: "capacity", semaphore: name, capacity: capacity, live: capacity);
                return Err(exactly([full]));
            }
            None => {
                slot.slot = (0..capacity).find(|&free| live.iter().all(|slot| slot.slot != free)).unwrap()
            }
        }
        self.leases.insert((Some(name), job), slot.clone());
        Ok(exactly([
            object!(event: "acquired", semaphore: name, job: job, holder: ask.holder, note: ask.note,
            claimed: slot.claimed, expires: slot.expires, live: self.live_slots(name).len(), capacity: capacity,
            record: slot.record(), acquisition: slot.acquisition(), fence: slot.fence(), slot: slot.slot),
        ]))
    }

    pub fn semaphores(&self) -> Answer {
        let describe = |slot: &Lease| {
            object!(job: slot.ask.job, holder: slot.ask.holder, note: slot.ask.note, claimed: slot.claimed,
                expires: slot.expires, remaining: self.remaining(slot), record: slot.record(),
                acquisition: slot.acquisition(), fence: slot.fence(), slot: slot.slot)
        };
        Ok(exactly(self.capacities.iter().map(|(name, capacity)| {
            let slots: Vec<String> = self.live_slots(name).iter().map(describe).collect();
            let line = object!(semaphore: name, capacity: capacity, live: slots.len());
            and(&line, "slots", &format!("[{}]", slots.join(",")))
        })))
    }
}
