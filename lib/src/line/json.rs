//! The fields of each line, in the order that they are printed.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Line, Occupancy, Refusal, Standing};
use crate::state::Overlap;
use crate::state::record::{Job, Lease, Mode, Reservation, Slot, Stored};
use crate::store::commit::FORMAT;
use crate::store::oid::Oid;

/// A JSON object being written. It keeps the first error for the end, so that fields can be chained.
struct Fields<M: SerializeMap> {
    map: M,
    written: Result<(), M::Error>,
}

fn object<S: Serializer>(
    serializer: S,
    fill: impl FnOnce(&mut Fields<S::SerializeMap>),
) -> Result<S::Ok, S::Error> {
    let mut fields = Fields { map: serializer.serialize_map(None)?, written: Ok(()) };
    fill(&mut fields);
    fields.written.and_then(|()| fields.map.end())
}

impl<M: SerializeMap> Fields<M> {
    #[inline(never)]
    fn put<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> &mut Self {
        if self.written.is_ok() {
            self.written = self.map.serialize_entry(name, value);
        }
        self
    }

    fn maybe<T: Serialize>(&mut self, name: &str, value: &Option<T>) -> &mut Self {
        if let Some(value) = value { self.put(name, value) } else { self }
    }

    fn unless_empty<T: Serialize>(&mut self, name: &str, values: &[T]) -> &mut Self {
        if values.is_empty() { self } else { self.put(name, values) }
    }

    fn event(&mut self, name: &str) -> &mut Self {
        self.put("event", name)
    }

    fn reason(&mut self, reason: &str) -> &mut Self {
        self.put("reason", reason)
    }

    fn who(&mut self, lease: &Lease) -> &mut Self {
        self.put("job", &lease.job).put("holder", &lease.holder).maybe("note", &lease.note)
    }

    fn when(&mut self, lease: &Lease) -> &mut Self {
        self.put("claimed", &lease.claimed).put("expires", &lease.expires)
    }

    fn ids(&mut self, record: Oid, lease: &Lease) -> &mut Self {
        self.put("record", &record).put("acquisition", &lease.acquisition).put("fence", &lease.fence)
    }

    fn shared(&mut self, job: &Job) -> &mut Self {
        self.maybe("shared", &(job.mode == Mode::Shared).then_some(true))
    }

    fn what(&mut self, Reservation { job, paths }: &Reservation) -> &mut Self {
        self.maybe("parent", &job.parent).put("paths", paths).ids(job.record, &job.lease).shared(job)
    }

    fn in_the_way(&mut self, Overlap { job, via }: &Overlap) -> &mut Self {
        let lease = &job.lease;
        self.put("holder", &lease.holder).maybe("note", &lease.note).put("job", &lease.job);
        self.maybe("via", via).put("expires", &lease.expires)
    }

    fn occupancy(&mut self, Occupancy { live, capacity }: &Occupancy) -> &mut Self {
        self.put("live", live).put("capacity", capacity)
    }

    fn refusal(&mut self, refusal: &Refusal) -> &mut Self {
        match refusal {
            Refusal::Held { path, by } => self.put("path", path).in_the_way(by).shared(&by.job),
            Refusal::Family { job, parent, detail } => {
                self.reason("parent").put("job", job).maybe("parent", parent).put("detail", detail)
            }
            Refusal::DuplicatePath { path, via } => {
                self.reason("duplicate").put("path", path).maybe("via", via)
            }
            Refusal::DuplicateJob(job) => self.reason("duplicate").put("job", job),
            Refusal::Stale { job, reason } => self.put("reason", reason).put("job", job),
            Refusal::Active { job, semaphore } => {
                self.reason("active").put("job", job).maybe("semaphore", semaphore)
            }
            Refusal::Full { semaphore, occupancy: Occupancy { live, capacity } } => self
                .reason("capacity")
                .put("semaphore", semaphore)
                .put("capacity", capacity)
                .put("live", live),
            Refusal::Exists(semaphore) => self.reason("exists").put("semaphore", semaphore),
            Refusal::InUse { semaphore, live } => {
                self.reason("live").put("semaphore", semaphore).put("live", live)
            }
        }
    }

    fn line(&mut self, line: &Line) -> &mut Self {
        match line {
            Line::Claimed { reservation, replaced } => {
                let replaced = replaced.as_ref().map(|old| Part::Replaced(&old.lease));
                let lease = &reservation.job.lease;
                self.event("claimed").who(lease).when(lease).what(reservation).maybe("replaced", &replaced)
            }
            Line::Checked { path, found: None } => self.put("path", path).put("state", "free"),
            Line::Checked { path, found: Some((by, Standing { live, remaining })) } => {
                self.put("path", path).put("state", if *live { "held" } else { "expired" });
                self.in_the_way(by).put("remaining", remaining).shared(&by.job)
            }
            Line::Listed { reservation, standing: Standing { live, remaining } } => {
                self.who(&reservation.job.lease).put("state", if *live { "live" } else { "expired" });
                self.when(&reservation.job.lease).put("remaining", remaining).what(reservation)
            }
            Line::Queued { job, holder, since, paths, semaphore } => {
                self.put("job", job).put("holder", holder).put("state", "waiting");
                self.put("since", since).put("paths", paths).maybe("semaphore", semaphore)
            }
            Line::Ttl { job, standing } => self
                .put("job", &job.lease.job)
                .put("expires", &job.lease.expires)
                .put("remaining", &standing.remaining),
            Line::Extended { semaphore, lease, record } => {
                self.event("extended").maybe("semaphore", semaphore).put("job", &lease.job);
                self.put("expires", &lease.expires)
                    .put("record", record)
                    .put("acquisition", &lease.acquisition)
            }
            Line::Released { job, paths, cascaded } => {
                self.event("released").put("job", job).put("paths", paths).unless_empty("cascaded", cascaded)
            }
            Line::Nothing { semaphore, job, superseded } => {
                self.event("nothing").maybe("semaphore", semaphore).put("job", job);
                self.maybe("reason", &superseded.then_some("superseded"))
            }
            Line::Swept { semaphore, lease, cascaded } => {
                self.event("swept")
                    .maybe("semaphore", semaphore)
                    .put("job", &lease.job)
                    .put("holder", &lease.holder);
                self.put("expires", &lease.expires).unless_empty("cascaded", cascaded)
            }
            Line::Created(semaphore) => {
                self.event("created").put("semaphore", &semaphore.name).put("capacity", &semaphore.capacity)
            }
            Line::Deleted(semaphore) => self.event("deleted").put("semaphore", semaphore),
            Line::Acquired { slot, occupancy } => {
                self.event("acquired").put("semaphore", &slot.semaphore).who(&slot.lease).when(&slot.lease);
                self.occupancy(occupancy).ids(slot.record, &slot.lease).put("slot", &slot.number)
            }
            Line::SlotReleased { semaphore, job, occupancy } => {
                self.event("released").put("semaphore", semaphore).put("job", job).occupancy(occupancy)
            }
            Line::Semaphore { semaphore, slots } => {
                let slots: Vec<Part<'_>> =
                    slots.iter().map(|(slot, standing)| Part::Slot(slot, *standing)).collect();
                self.put("semaphore", &semaphore.name).put("capacity", &semaphore.capacity);
                self.put("live", &slots.len()).put("slots", &slots)
            }
            Line::Waiting { job, path, semaphore, holder } => self
                .event("waiting")
                .put("job", job)
                .maybe("path", path)
                .maybe("semaphore", semaphore)
                .maybe("holder", holder),
            Line::Lost { job, semaphore, acquisition, reason, status } => {
                self.event("lost")
                    .put("job", job)
                    .maybe("semaphore", semaphore)
                    .put("acquisition", acquisition);
                self.put("reason", reason).put("command_status", status)
            }
            Line::WithFailed { job, step, detail, status } => self
                .event("with-failed")
                .put("job", job)
                .put("reason", step)
                .put("detail", detail)
                .put("command_status", status),
            Line::Log { seq, event } => {
                self.event("log").put("seq", seq).put("at", &event.at).put("action", &event.action);
                self.maybe("job", &event.job)
                    .maybe("holder", &event.holder)
                    .maybe("semaphore", &event.semaphore);
                self.maybe("acquisition", &event.acquisition).unless_empty("paths", &event.paths);
                self.maybe("more", &(event.more > 0).then_some(event.more))
            }
            Line::Gap { from, to } => self.event("gap").put("from", from).put("to", to),
            Line::Store { store, source } => self.put("store", store).put("source", source),
            Line::Finding { check, subject, detail } => {
                self.event("finding").put("check", *check).put("subject", subject).put("detail", detail)
            }
            &Line::Doctor { ref store, refs, records, now, root, checks, findings } => {
                self.event("doctor")
                    .put("store", store)
                    .put("basis", &Part::Basis { refs, records, now, root });
                self.put("checks", checks).put("findings", &findings).put("healthy", &(findings == 0))
            }
            Line::Migrated { root, entries } => {
                self.event("migrated").put("format", FORMAT).put("root", root).put("entries", entries)
            }
            Line::Dropped { subject, detail } => {
                self.event("dropped").put("subject", subject).put("detail", detail)
            }
            Line::Repaired { root, entries } => {
                self.event("repaired").put("root", root).put("entries", entries)
            }
            Line::Installed { hook } => self.event("installed").put("hook", hook),
            Line::Version => self.put("name", "git-locks").put("version", env!("CARGO_PKG_VERSION")),
            Line::Usage(usage) => self.event("usage").put("usage", usage),
            Line::MissingJob(job) => self.event("missing").put("job", job),
            Line::MissingSemaphore(semaphore) => self.event("missing").put("semaphore", semaphore),
            Line::Refused(refusal) => self.event("refused").refusal(refusal),
            Line::Error { error, usage } => self
                .event("error")
                .put("reason", &error.reason)
                .put("detail", &error.detail)
                .maybe("usage", usage),
        }
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        object(serializer, |fields| _ = fields.line(self))
    }
}

/// An object inside a line.
enum Part<'a> {
    Replaced(&'a Lease),
    Slot(&'a Stored<Slot>, Standing),
    Basis { refs: usize, records: usize, now: u64, root: Option<Oid> },
}

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        object(serializer, |fields| {
            match self {
                Self::Replaced(old) => fields.put("holder", &old.holder).put("acquisition", &old.acquisition),
                Self::Slot(slot, standing) => {
                    fields.who(&slot.lease).when(&slot.lease).put("remaining", &standing.remaining);
                    fields.ids(slot.record, &slot.lease).put("slot", &slot.number)
                }
                Self::Basis { refs, records, now, root } => {
                    fields.put("refs", refs).put("records", records).put("now", now).maybe("root", root)
                }
            };
        })
    }
}
