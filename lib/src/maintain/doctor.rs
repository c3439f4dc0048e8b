//! Examining a store.

use super::restore::restore;
use super::survey::Survey;
use super::{CHECKS, Finding, or_damage};
use crate::error::{Error, Result};
use crate::ledger::{Ledger, open_state};
use crate::line::Line;
use crate::state::State;
use crate::state::history::Page;
use crate::store::refs::STATE;
use crate::store::{Flaw, Snapshot};

impl Ledger {
    /// Checks every invariant on one version of the store, and writes nothing.
    pub fn doctor(&self) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        self.store.inspect(&mut |snapshot, flaws| {
            lines = self.examine(snapshot, flaws)?;
            Ok(())
        })?;
        Ok(lines)
    }

    fn examine(&self, snapshot: &Snapshot<'_>, flaws: &[Flaw]) -> Result<Vec<Line>> {
        if let Err(error) = or_damage(open_state(snapshot))? {
            return Err(Error::read(format!(
                "{}, so none of the state can be read; run `git locks repair --offline`",
                error.without_advice()
            )));
        }
        let (now, root, mut survey) = (self.clock.now()?, snapshot.tip.id(), Survey::of(snapshot)?);
        let mut findings =
            Vec::from_iter(flaws.iter().map(|flaw| Finding::new("redo-log", &flaw.subject, &flaw.detail)));
        for (name, _) in self.old_refs()? {
            let detail = "a client of the Bash tool has written this since the migration, and it excludes no one \
                          here; release it with that tool, then run `git locks migrate --offline`";
            findings.push(Finding::new("old-refs", format_args!("refs/locks/{name}"), detail));
        }
        if root.is_none() && Survey::has_commit(snapshot, &self.own_objects()?)? {
            let detail = "the ref is gone, though the store holds a state; run `git locks repair --offline`";
            findings.push(Finding::new("tree", STATE, detail));
        }
        findings.append(&mut survey.findings);
        findings.append(&mut survey.fence_findings());
        findings.append(&mut survey.index_findings());
        let records = survey.records.len();
        let restored = self.with_world(State::blank(snapshot, Page::default()), now, |mut world| {
            restore(&mut world, survey.records)
        })?;
        findings.extend(restored.dropped.into_iter().chain(restored.doubtful));

        let (store, refs) = (self.name.clone(), survey.entries);
        let verdict =
            Line::Doctor { store, refs, records, now, root, checks: CHECKS, findings: findings.len() };
        let lines = findings.into_iter().map(|Finding { check, subject, detail }| Line::Finding {
            check,
            subject,
            detail,
        });
        Ok(lines.chain([verdict]).collect())
    }
}
