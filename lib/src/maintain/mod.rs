//! Looking after a store: examining it, rebuilding it, and importing one of the Bash tool's.
//!
//! All three gather records, from our tree or the old layouts, and put them through one [`restore`], so the
//! invariants between records are stated once.

mod legacy;
mod restore;
mod survey;

use self::restore::restore;
use self::survey::Survey;
use crate::clock::wall_time;
use crate::error::{Error, Result};
use crate::ledger::{Ledger, open_state};
use crate::line::Line;
use crate::state::State;
use crate::state::history::Page;
use crate::store::dir::Dir;
use crate::store::local::{Local, adopt};
use crate::store::locate::Source;
use crate::store::loose::Loose;
use crate::store::object::Kind;
use crate::store::oid::Oid;
use crate::store::refs::{Refs, STATE};
use crate::store::{Change, Snapshot};

/// The name of each thing that `doctor` checks.
pub(crate) const CHECKS: &[&str] = &[
    "redo-log",
    "old-refs",
    "tree",
    "record",
    "index-missing",
    "index-stray",
    "history",
    "fence",
    "parent-missing",
    "parent-holder",
    "parent-expired",
    "family-cycle",
    "conflict",
    "semaphore-missing",
    "capacity",
    "slot-number",
];

/// A broken invariant.
pub(crate) struct Finding {
    check: &'static str,
    subject: String,
    detail: String,
}

impl Finding {
    fn new(check: &'static str, subject: impl ToString, detail: impl ToString) -> Self {
        debug_assert!(CHECKS.contains(&check));
        Self { check, subject: subject.to_string(), detail: detail.to_string() }
    }
}

impl Ledger {
    /// Checks every invariant on one version of the store, and writes nothing.
    pub fn doctor(&self) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        self.store.inspect(&mut |snapshot, flaws| {
            open_state(snapshot)?;
            let (now, mut survey) = (self.clock.now()?, Survey::of(snapshot)?);
            let mut findings = Vec::from_iter(
                flaws.iter().map(|flaw| Finding::new("redo-log", &flaw.subject, &flaw.detail)),
            );
            for (name, _) in
                self.store.directory().map(|dir| Refs::new(dir).per_ref()).transpose()?.unwrap_or_default()
            {
                let detail =
                    "a client of the Bash tool has written here since the migration, and excludes no one";
                findings.push(Finding::new("old-refs", format_args!("refs/locks/{name}"), detail));
            }
            findings.append(&mut survey.findings);
            findings.append(&mut survey.index_findings());
            let records = survey.records.len();
            let restored = self.with_world(State::blank(snapshot, Page::default()), now, |mut world| {
                restore(&mut world, survey.records)
            })?;
            findings.extend(restored.dropped.into_iter().chain(restored.doubtful));

            let (store, root) = (self.name.clone(), snapshot.tip.id());
            let verdict =
                Line::Doctor { store, refs: survey.entries, records, now, root, findings: findings.len() };
            lines = findings
                .into_iter()
                .map(|Finding { check, subject, detail }| Line::Finding { check, subject, detail })
                .collect();
            lines.push(verdict);
            Ok(())
        })?;
        Ok(lines)
    }

    /// Rebuilds the state from the records that can still be reached. No other client may be at work.
    pub fn repair(&self) -> Result<Vec<Line>> {
        let own = self.store.directory();
        let (mut lines, mut entries) = (Vec::new(), 0);
        self.store.tidy()?;
        self.store.update(&mut |snapshot| {
            open_state(snapshot).map(drop).or_else(|error| if error.damage { Ok(()) } else { Err(error) })?;
            let mut survey = Survey::of(snapshot)?;
            // A store of our own holds nothing but its state, so there a record is in use even if its node is lost.
            let stored = match &own {
                Some(dir) if Local::reclaims(dir)? => Loose::new(dir.clone()).list()?,
                _ => Vec::new(),
            };
            if !survey.complete {
                survey.salvage(snapshot, &stored);
            }
            let recent = survey.counter(wall_time()?.as_micros() as u64);
            let mut state = State::blank(snapshot, recent);
            survey.pages.iter().try_for_each(|page| state.put_page(page))?;
            self.with_world(state, self.clock.now()?, |mut world| {
                let restored = restore(&mut world, survey.records)?;
                let lost = survey.findings.into_iter().filter(|finding| finding.check != "fence");
                let dropped = lost.chain(restored.dropped).chain(restored.bereaved);
                lines = dropped
                    .map(|Finding { subject, detail, .. }| Line::Dropped { subject, detail })
                    .collect();
                entries = restored.kept;
                Ok(Some(Change { replaced: stored, ..world.state.into_change()? }))
            })
        })?;
        self.store.tidy()?;
        lines.push(Line::Repaired { root: self.root()?, entries });
        Ok(lines)
    }

    /// Imports a store of the Bash tool, in either of its layouts. None of that tool's clients may be at work.
    ///
    /// The state is first written with a mark that ordinary commands refuse, then the old refs go, then the mark.
    /// So whenever this is interrupted, running it again finishes the job.
    pub fn migrate(&self) -> Result<Line> {
        let dir = self
            .store
            .directory()
            .ok_or_else(|| Error::usage("migrate needs the store's path, not a URL"))?;
        let refs = Refs::new(dir.clone());
        // A trial first, so that a store that is refused is not even given our directory.
        self.store.inspect(&mut |snapshot, _| self.import(snapshot, &refs).map(drop))?;
        self.store.update(&mut |snapshot| self.import(snapshot, &refs))?;
        let mut entries = 0;
        self.store.update(&mut |snapshot| {
            entries = Survey::of(snapshot)?.records.len();
            let mut state = State::open(snapshot)?;
            if !std::mem::take(&mut state.migrating) {
                return Ok(None);
            }
            refs.delete_per_ref()?;
            self.adopt_if_dedicated(&dir, &refs)?;
            state.into_change().map(Some)
        })?;
        self.store.tidy()?;
        Ok(Line::Migrated { root: self.root()?, entries })
    }

    /// The first step of a migration, unless it has been taken.
    fn import(&self, snapshot: &Snapshot<'_>, refs: &Refs) -> Result<Option<Change>> {
        let mut entries = refs.per_ref()?;
        let mixed = |with: &str| {
            Error::read(format!(
                "this store has {with} and also refs of the Bash tool, such as refs/locks/{}; release those with that tool",
                entries[0].0
            ))
        };
        match snapshot.tip.id().map(|id| (id, snapshot.objects.read(id, Kind::Tree).is_ok())) {
            Some((_, true)) if !entries.is_empty() => return Err(mixed(STATE)),
            Some((tree, true)) => legacy::list_tree(snapshot.objects, tree, "", &mut entries)?,
            None if !entries.is_empty() => {}
            found => match State::open(snapshot)? {
                _ if found.is_none() => {}
                state if state.migrating || entries.is_empty() => return Ok(None),
                _ => return Err(mixed("been migrated")),
            },
        }
        let (records, mut findings) = legacy::read(snapshot.objects, &entries)?;
        // Each imported lease has a fence of its own, counted from 1.
        let state = State::blank(snapshot, Page::empty_at(records.len() as u64));
        self.with_world(state, self.clock.now()?, |mut world| {
            findings.extend(restore(&mut world, records)?.dropped);
            if !findings.is_empty() {
                let shown = Vec::from_iter(
                    findings
                        .iter()
                        .take(10)
                        .map(|finding| format!("{}: {}", finding.subject, finding.detail)),
                );
                return Err(Error::read(format!(
                    "the old store is unhealthy, and was left as it is ({} faults): {}",
                    findings.len(),
                    shown.join("; ")
                )));
            }
            world.state.migrating = true;
            world.state.into_change().map(Some)
        })
    }

    /// A default store was made by the Bash tool for locks alone. Left unmarked, it would grow for ever.
    fn adopt_if_dedicated(&self, dir: &Dir, refs: &Refs) -> Result<()> {
        if self.source == Source::Default && !Local::reclaims(dir)? && refs.has_only_locks()? {
            adopt(dir)
        } else {
            Ok(())
        }
    }

    fn root(&self) -> Result<Oid> {
        let mut root = None;
        self.store.read(&mut |snapshot| {
            root = snapshot.tip.id();
            Ok(())
        })?;
        root.ok_or_else(|| Error::read(format!("{STATE} was removed by another program")))
    }
}
