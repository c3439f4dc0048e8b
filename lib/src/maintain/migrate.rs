//! Importing a store of the Bash tool.
//!
//! The state is first written with a mark that ordinary commands refuse, then the old refs go, then the mark. So
//! whenever this is interrupted, running it again finishes the job.

use super::legacy::Legacy;
use super::restore::restore;
use super::survey::Survey;
use super::{Finding, legacy};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::line::Line;
use crate::state::State;
use crate::state::history::Page;
use crate::store::local::{Local, adopt};
use crate::store::locate::Source;
use crate::store::object::Kind;
use crate::store::refs::{Refs, STATE};
use crate::store::{Change, Snapshot};

/// How many of an old store's faults the refusal names.
const FAULTS_SHOWN: usize = 20;

impl Ledger {
    /// Imports a store of the Bash tool, in either of its layouts. None of that tool's clients may be at work.
    pub fn migrate(&self) -> Result<Line> {
        let dir = self
            .store
            .directory()
            .ok_or_else(|| Error::usage("migrate needs the store's path, not a URL"))?;
        let (refs, mut dedicated) = (Refs::new(dir.clone()), false);
        // A trial first, so that a store that is refused is not even given our directory.
        self.store.inspect(&mut |snapshot, _| {
            self.import(snapshot)?;
            // The Bash tool made a default store for locks alone. Left unmarked, it would grow for ever.
            dedicated = self.source == Source::Default
                && dir.join("HEAD").exists()
                && !Local::reclaims(&dir)?
                && refs.has_only_locks()?;
            Ok(())
        })?;
        self.store.update(&mut |snapshot| self.import(snapshot))?;
        let mut entries = 0;
        self.store.update(&mut |snapshot| {
            entries = Survey::of(snapshot)?.records.len();
            let mut state = State::open(snapshot)?;
            refs.delete_per_ref()?;
            if dedicated {
                adopt(&dir)?;
            }
            std::mem::take(&mut state.migrating).then(|| state.into_change()).transpose()
        })?;
        self.store.tidy()?;
        Ok(Line::Migrated { root: self.root()?, entries })
    }

    /// The first step of a migration, unless there is no more to import.
    fn import(&self, snapshot: &Snapshot<'_>) -> Result<Option<Change>> {
        let objects = snapshot.objects;
        let old = match snapshot.tip.id() {
            Some(tree) if objects.read(tree, Kind::Tree).is_ok() => {
                self.refuse_old_locks(&format!("the Bash tool's tree at {STATE}"))?;
                Legacy::of_tree(objects, tree)?.with_index_checked()
            }
            None if !self.old_refs()?.is_empty() || snapshot.commit()?.is_none() => {
                Legacy::of(objects, &self.old_refs()?)?.with_index_checked()
            }
            _ if !State::open(snapshot)?.migrating => {
                return self.refuse_old_locks("been migrated").map(|()| None);
            }
            // Some refs may be gone already. Others may be new, if old clients were let in after the interruption.
            _ => match Legacy::of(objects, &self.old_refs()?)? {
                old if old.is_empty() => return Ok(None),
                old => old.over(Survey::of(snapshot)?.records),
            },
        };
        let (records, mut findings) = old.numbered();
        // Each imported lease has a fence of its own, counted from 1.
        let leases = records.iter().filter(|record| record.lease().is_some()).count();
        let state = State::blank(snapshot, Page::empty_at(leases as u64));
        self.with_world(state, self.clock.now()?, |mut world| {
            findings.extend(restore(&mut world, records)?.dropped);
            if !findings.is_empty() {
                return Err(unhealthy(&findings));
            }
            world.state.migrating = true;
            world.state.into_change().map(Some)
        })
    }

    /// Locks in refs of their own, beside a state, were granted with no regard to it. Tokens lock nothing.
    fn refuse_old_locks(&self, state: &str) -> Result<()> {
        match self.old_refs()?.iter().find(|(name, _)| !legacy::is_token(name)) {
            None => Ok(()),
            Some((name, _)) => Err(Error::read(format!(
                "this store has {state}, and also has refs of the Bash tool's first layout, such as \
                 refs/locks/{name}; release those with that tool, or delete them with `git update-ref -d`"
            ))),
        }
    }
}

fn unhealthy(findings: &[Finding]) -> Error {
    let shown = findings.iter().take(FAULTS_SHOWN);
    let mut faults = Vec::from_iter(shown.map(|finding| format!("{}: {}", finding.subject, finding.detail)));
    if findings.len() > FAULTS_SHOWN {
        faults.push(format!("and {} more", findings.len() - FAULTS_SHOWN));
    }
    Error::read(format!(
        "the old store is unhealthy, and was left as it is; mend it with the Bash tool or git: {}",
        faults.join("; ")
    ))
}
