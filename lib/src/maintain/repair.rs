//! Rebuilding a store from the records that are left.

use std::collections::HashSet;

use super::restore::restore;
use super::survey::Survey;
use super::{Finding, or_damage};
use crate::clock::wall_time;
use crate::error::Result;
use crate::ledger::{Ledger, open_state};
use crate::line::Line;
use crate::state::State;
use crate::store::oid::Oid;
use crate::store::{Change, Snapshot};

impl Ledger {
    /// Rebuilds the state from the records that can still be reached. No other client may be at work.
    pub fn repair(&self) -> Result<Vec<Line>> {
        self.store.inspect(&mut |snapshot, _| is_repairable(snapshot))?;
        // What the redo log can mend is not lost.
        self.store.tidy()?;
        let (mut lines, mut entries) = (Vec::new(), 0);
        self.store.update(&mut |snapshot| {
            let change;
            (change, lines, entries) = self.rebuild(snapshot)?;
            Ok(Some(change))
        })?;
        // The repair is durable, and what it dropped must be told.
        let _ = self.store.tidy();
        lines.push(Line::Repaired { root: self.root()?, entries });
        Ok(lines)
    }

    /// The new state, a line for each thing that it lacks, and how many records it has.
    fn rebuild(&self, snapshot: &Snapshot<'_>) -> Result<(Change, Vec<Line>, usize)> {
        is_repairable(snapshot)?;
        let (mut survey, mut stored) = (Survey::of(snapshot)?, self.own_objects()?);
        let theirs: HashSet<Oid> = self.old_refs()?.into_iter().map(|(_, id)| id).collect();
        stored.retain(|id| !theirs.contains(id));
        survey.salvage(snapshot, &stored)?;

        let mut state = State::blank(snapshot, survey.counter(wall_time()?.as_micros() as u64));
        survey.pages.iter().try_for_each(|page| state.put_page(page))?;
        let mut lost = survey.index_findings();
        lost.retain(|finding| finding.check != "index-missing");
        self.with_world(state, self.clock.now()?, |mut world| {
            let restored = restore(&mut world, survey.records)?;
            let lines = [survey.findings, lost, restored.dropped, restored.bereaved]
                .into_iter()
                .flatten()
                .map(|Finding { subject, detail, .. }| Line::Dropped { subject, detail });
            Ok((Change { replaced: stored, ..world.state.into_change()? }, lines.collect(), restored.kept))
        })
    }
}

/// An old layout or an unknown format is no damage, and must not be written over.
fn is_repairable(snapshot: &Snapshot<'_>) -> Result<()> {
    or_damage(open_state(snapshot)).map(drop)
}
