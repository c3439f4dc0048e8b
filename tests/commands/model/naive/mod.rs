//! The rules once more, with no index and no store: every question looks at everything.

use std::collections::{BTreeMap, BTreeSet};

use super::step::{Ask, Name};

/// A JSON object with its fields in this order. One whose value is null is left out.
macro_rules! object {
    ($($name:ident: $value:expr),* $(,)?) => {{
        let fields = [$((stringify!($name), serde_json::json!($value))),*];
        let fields = fields.iter().filter(|(_, value)| !value.is_null());
        format!("{{{}}}", fields.map(|(name, value)| format!("\"{name}\":{value}")).collect::<Vec<_>>().join(","))
    }};
}

mod paths;
mod slots;

/// `object` with one more field, whose value is JSON already.
fn and(object: &str, name: &str, json: &str) -> String {
    format!("{},\"{name}\":{json}}}", &object[..object.len() - 1])
}

/// The forms that one line may take. `"<...>"` stands for an id that only the program knows.
pub type Choices = Vec<String>;

/// Results, or else refusals.
pub type Answer = Result<Vec<Choices>, Vec<Choices>>;

fn exactly(lines: impl IntoIterator<Item = String>) -> Vec<Choices> {
    lines.into_iter().map(|line| vec![line]).collect()
}

pub fn overlap(a: &str, b: &str) -> bool {
    let covers =
        |prefix: &str, path: &str| prefix == "./" || (prefix.ends_with('/') && path.starts_with(prefix));
    a == b || covers(a, b) || covers(b, a)
}

#[derive(Clone)]
struct Lease {
    ask: Ask,
    claimed: u64,
    expires: u64,
    /// Counts acquisitions.
    number: usize,
    slot: usize,
}

impl Lease {
    fn paths(&self) -> BTreeSet<Name> {
        self.ask.paths.iter().copied().collect()
    }

    fn acquisition(&self) -> String {
        format!("<acquisition {}>", self.number)
    }

    fn fence(&self) -> String {
        format!("<fence {}>", self.number)
    }

    /// An object id follows from the contents.
    fn record(&self) -> String {
        let Self { ask: Ask { holder, note, .. }, claimed, expires, number, .. } = self;
        format!("<record {number} {holder} {:?} {claimed} {expires}>", note.map(str::len))
    }
}

/// A job or a slot, and the ids that it must have.
pub struct Guarded {
    pub semaphore: Option<Name>,
    pub job: Name,
    pub acquisition: Option<String>,
    pub record: Option<String>,
}

impl Guarded {
    fn matches(&self, lease: &Lease) -> bool {
        self.acquisition.as_ref().is_none_or(|id| *id == lease.acquisition())
            && self.record.as_ref().is_none_or(|id| *id == lease.record())
    }
}

#[derive(Clone, Default)]
pub struct Model {
    pub now: u64,
    margin: u64,
    acquisitions: usize,
    /// By semaphore, or `None` for reservations of paths, and job.
    leases: BTreeMap<(Option<Name>, Name), Lease>,
    capacities: BTreeMap<Name, usize>,
}

impl Model {
    pub fn new(margin: u64) -> Self {
        Self { margin, ..Self::default() }
    }

    /// All or nothing.
    pub fn transact(&mut self, change: impl FnOnce(&mut Self) -> Answer) -> Answer {
        let mut next = self.clone();
        change(&mut next).inspect(|_| *self = next)
    }

    fn lease(&mut self, ask: Ask) -> Lease {
        self.acquisitions += 1;
        Lease { claimed: self.now, expires: self.now + ask.ttl, number: self.acquisitions, slot: 0, ask }
    }

    fn all(&self, semaphore: Option<Name>) -> impl Iterator<Item = &Lease> {
        self.leases.iter().filter(move |(key, _)| key.0 == semaphore).map(|(_, lease)| lease)
    }

    fn job(&self, name: Name) -> Option<&Lease> {
        self.leases.get(&(None, name))
    }

    fn and_ancestors<'a>(&'a self, lease: &'a Lease) -> impl Iterator<Item = &'a Lease> {
        std::iter::successors(Some(lease), |lease| self.job(lease.ask.parent?))
    }

    fn is_live(&self, lease: &Lease) -> bool {
        self.and_ancestors(lease).all(|lease| self.now < lease.expires + self.margin)
    }

    fn remaining(&self, lease: &Lease) -> u64 {
        if self.is_live(lease) { lease.expires.saturating_sub(self.now) } else { 0 }
    }

    fn descendants(&self, job: Name) -> Vec<Name> {
        let below = |lease: &&Lease| self.and_ancestors(lease).any(|lease| lease.ask.parent == Some(job));
        self.all(None).filter(below).map(|lease| lease.ask.job).collect()
    }

    /// Removes a job and its descendants. Gives the number of their paths, and any descendants.
    fn end(&mut self, job: Name) -> (usize, Option<Vec<Name>>) {
        let descendants = self.descendants(job);
        let family = descendants.iter().chain([&job]).filter_map(|&job| self.leases.remove(&(None, job)));
        (family.map(|lease| lease.paths().len()).sum(), Some(descendants).filter(|all| !all.is_empty()))
    }

    pub fn extend(&mut self, targets: &[Guarded], ttl: u64) -> Answer {
        let (mut lines, mut refusals) = (Vec::new(), Vec::new());
        for target @ &Guarded { semaphore, job, .. } in targets {
            let refused = |reason: &str| object!(event: "refused", reason: reason, job: job);
            match self.leases.get(&(semaphore, job)).cloned() {
                None => refusals.push(object!(event: "missing", job: job)),
                Some(lease) if !target.matches(&lease) => refusals.push(refused("superseded")),
                Some(lease) if !self.is_live(&lease) => refusals.push(refused("expired")),
                Some(lease) => {
                    let lease = Lease { expires: self.now + ttl, ..lease };
                    lines.push(
                        object!(event: "extended", semaphore: semaphore, job: job, expires: lease.expires,
                        record: lease.record(), acquisition: lease.acquisition()),
                    );
                    self.leases.insert((semaphore, job), lease);
                }
            }
        }
        if refusals.is_empty() { Ok(exactly(lines)) } else { Err(exactly(refusals)) }
    }

    pub fn release(&mut self, targets: &[Guarded]) -> Answer {
        Ok(exactly(targets.iter().map(|target @ &Guarded { semaphore, job, .. }| {
            match (self.leases.get(&(semaphore, job)).map(|lease| target.matches(lease)), semaphore) {
                (Some(true), None) => {
                    let (paths, cascaded) = self.end(job);
                    object!(event: "released", job: job, paths: paths, cascaded: cascaded)
                }
                (Some(true), Some(name)) => {
                    self.leases.remove(&(semaphore, job));
                    object!(event: "released", semaphore: name, job: job, live: self.live_slots(name).len(),
                        capacity: self.capacities[name])
                }
                (found, _) => {
                    object!(event: "nothing", semaphore: semaphore, job: job, reason: found.map(|_| "superseded"))
                }
            }
        })))
    }

    pub fn sweep(&mut self) -> Answer {
        let is_top = |lease: &Lease| self.and_ancestors(lease).skip(1).all(|lease| self.is_live(lease));
        let mut tops = self.leases.clone();
        tops.retain(|_, lease| !self.is_live(lease) && is_top(lease));
        Ok(exactly(tops.into_iter().map(|((semaphore, job), lease)| {
            let cascaded = if semaphore.is_none() { self.end(job).1 } else { None };
            self.leases.remove(&(semaphore, job));
            object!(event: "swept", semaphore: semaphore, job: job, holder: lease.ask.holder,
                expires: lease.expires, cascaded: cascaded)
        })))
    }
}
