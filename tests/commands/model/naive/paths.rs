//! Claims, and questions about paths.

use super::{Answer, Ask, Choices, Lease, Model, Name, and, exactly, overlap};

impl Lease {
    fn shared(&self) -> Option<bool> {
        self.ask.shared.then_some(true)
    }

    /// How a request for `path` could be said to meet this: at the key itself, or else via any other.
    fn vias(&self, path: Name, shared: bool) -> Vec<Option<Name>> {
        match (shared && self.ask.shared, self.paths().contains(path)) {
            (true, _) => Vec::new(),
            (_, true) => vec![None],
            _ => self.paths().into_iter().filter(|own| overlap(own, path)).map(Some).collect(),
        }
    }
}

impl Model {
    pub fn claim(&mut self, asks: &[Ask], replace: bool) -> Answer {
        let repeated = (0..asks.len()).filter(|&at| asks[..at].iter().any(|ask| ask.job == asks[at].job));
        let mut refusals =
            exactly(repeated.map(|at| object!(event: "refused", reason: "duplicate", job: asks[at].job)));
        if !refusals.is_empty() {
            return Err(refusals);
        }
        let (before, mut lines) = (self.clone(), Vec::new());
        for ask @ &Ask { job, parent, .. } in asks {
            let replaced = self.job(job).filter(|old| self.is_live(old)).cloned();
            let active = replaced.is_some() && !replace;
            let is_parent = [&before, self].iter().any(|model| !model.descendants(job).is_empty());
            if let Some(detail) = self.parent_fault(ask).or((is_parent && !active).then_some("descendants")) {
                refusals.push(vec![
                    object!(event: "refused", reason: "parent", job: job, parent: parent, detail: detail),
                ]);
                continue;
            } else if active {
                refusals.push(vec![object!(event: "refused", reason: "active", job: job)]);
                continue;
            }
            self.end(job);
            let lease = self.lease(ask.clone());
            for path in lease.paths() {
                refusals.append(&mut self.clear(path, ask.shared, before.acquisitions));
            }
            let line = object!(event: "claimed", job: job, holder: ask.holder, note: ask.note, claimed: lease.claimed,
                expires: lease.expires, parent: parent, paths: lease.paths(), record: lease.record(),
                acquisition: lease.acquisition(), fence: lease.fence(), shared: lease.shared());
            let replaced =
                replaced.map(|old| object!(holder: old.ask.holder, acquisition: old.acquisition()));
            lines.push(replaced.map_or(line.clone(), |replaced| and(&line, "replaced", &replaced)));
            self.leases.insert((None, job), lease);
        }
        if refusals.is_empty() { Ok(exactly(lines)) } else { Err(refusals) }
    }

    fn parent_fault(&self, ask: &Ask) -> Option<&'static str> {
        let name = ask.parent?;
        match self.job(name) {
            _ if name == ask.job || self.descendants(ask.job).contains(&name) => Some("cycle"),
            None => Some("missing"),
            Some(parent) if !self.is_live(parent) => Some("expired"),
            Some(parent) => (parent.ask.holder != ask.holder).then_some("holder"),
        }
    }

    /// Evicts what has expired at `path`, and refuses for the rest. Acquisitions after `old` are the batch's own.
    fn clear(&mut self, path: Name, shared: bool, old: usize) -> Vec<Choices> {
        let met = self.all(None).filter(|lease| !lease.vias(path, shared).is_empty()).cloned();
        let (live, expired): (Vec<Lease>, Vec<Lease>) = met.partition(|lease| self.is_live(lease));
        for lease in expired {
            self.end(lease.ask.job);
        }
        let refusal = |by: &Lease, via: Option<Name>| match by.number > old {
            true => object!(event: "refused", reason: "duplicate", path: path, via: via),
            false => {
                object!(event: "refused", path: path, holder: by.ask.holder, note: by.ask.note, job: by.ask.job,
                via: via, expires: by.expires, shared: by.shared())
            }
        };
        let choices =
            |by: &Lease| Vec::from_iter(by.vias(path, shared).into_iter().map(|via| refusal(by, via)));
        let (mut own, others): (Vec<Lease>, Vec<Lease>) = live.into_iter().partition(|by| by.number > old);
        // One line stands for all the batch's own, and prefers the key itself.
        if let Some(exact) = own.iter().find(|by| by.paths().contains(path)) {
            own = vec![exact.clone()];
        }
        let duplicate = (!own.is_empty()).then(|| own.iter().flat_map(choices).collect());
        others.iter().map(choices).chain(duplicate).collect()
    }

    pub fn check(&self, path: Name, shared: bool, except: Option<Name>) -> Choices {
        let others = self.all(None).filter(|lease| Some(lease.ask.holder) != except);
        let met: Vec<_> =
            others.flat_map(|by| by.vias(path, shared).into_iter().map(move |via| (by, via))).collect();
        let rank = |&(by, via): &(&Lease, Option<Name>)| (self.is_live(by), via.is_none());
        let Some(best) = met.iter().map(rank).max() else { return vec![object!(path: path, state: "free")] };
        let line = |(by, via): &(&Lease, Option<Name>)| {
            object!(path: path, state: if best.0 { "held" } else { "expired" }, holder: by.ask.holder,
                note: by.ask.note, job: by.ask.job, via: via, expires: by.expires, remaining: self.remaining(by),
                shared: by.shared())
        };
        met.iter().filter(|found| rank(found) == best).map(line).collect()
    }

    fn listed(&self, lease: &Lease) -> String {
        object!(job: lease.ask.job, holder: lease.ask.holder, note: lease.ask.note,
            state: if self.is_live(lease) { "live" } else { "expired" }, claimed: lease.claimed,
            expires: lease.expires, remaining: self.remaining(lease), parent: lease.ask.parent, paths: lease.paths(),
            record: lease.record(), acquisition: lease.acquisition(), fence: lease.fence(), shared: lease.shared())
    }

    pub fn list(&self, paths: &[Name], holder: Option<Name>, live: Option<bool>) -> Answer {
        let kept = |lease: &&Lease| {
            (paths.is_empty() || paths.iter().any(|path| !lease.vias(path, false).is_empty()))
                && holder.is_none_or(|holder| holder == lease.ask.holder)
                && live.is_none_or(|live| live == self.is_live(lease))
        };
        Ok(exactly(self.all(None).filter(kept).map(|lease| self.listed(lease))))
    }

    fn about(&self, job: Name, line: impl Fn(&Lease) -> String) -> Answer {
        self.job(job)
            .map(|lease| exactly([line(lease)]))
            .ok_or(exactly([object!(event: "missing", job: job)]))
    }

    pub fn show(&self, job: Name) -> Answer {
        self.about(job, |lease| self.listed(lease))
    }

    pub fn ttl(&self, job: Name) -> Answer {
        self.about(job, |lease| object!(job: job, expires: lease.expires, remaining: self.remaining(lease)))
    }
}
