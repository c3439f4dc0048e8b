//! Questions: who holds what, and what has happened.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use super::World;
use crate::error::Result;
use crate::line::Line;
use crate::names::{Holder, JobId};
use crate::path::PathKey;
use crate::state::record::Mode;

/// Which reservations or waiters to list. The default keeps all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only this holder's.
    pub holder: Option<Holder>,
    /// Only live ones, or only expired ones.
    pub live: Option<bool>,
    /// If there are any, only those that overlap one of these.
    pub paths: Vec<PathKey>,
}

impl World<'_> {
    /// For each path, what a claim in `mode` would meet there, leaving out one holder's reservations.
    pub fn check(&self, paths: &[PathKey], mode: Mode, except: Option<&Holder>) -> Result<Vec<Line>> {
        let check = |path: &PathKey| {
            let mut expired = None;
            let live = self.state.overlapping(path, mode, |by| {
                if Some(&by.job.lease.holder) != except {
                    let standing = self.standing(&by.job)?;
                    if standing.live {
                        return Ok(Break((by, standing)));
                    }
                    expired.get_or_insert((by, standing));
                }
                Ok(Continue(()))
            })?;
            Ok(Line::Checked { path: path.clone(), found: live.or(expired) })
        };
        paths.iter().map(check).collect()
    }

    /// The reservations that `filter` keeps, by job id.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Line>> {
        let mut names =
            BTreeSet::from_iter(if filter.paths.is_empty() { self.state.job_ids("")? } else { Vec::new() });
        for path in &filter.paths {
            names.extend(self.in_the_way(path, Mode::Exclusive)?.iter().map(|by| by.job.lease.job.clone()));
        }
        let mut lines = Vec::new();
        for name in names {
            let job = self.state.named_job(&name)?;
            if filter.holder.as_ref().is_none_or(|holder| *holder == job.lease.holder)
                && let standing = self.standing(&job)?
                && filter.live.is_none_or(|live| live == standing.live)
            {
                lines.push(Line::Listed { reservation: self.state.reservation(job)?, standing });
            }
        }
        Ok(lines)
    }

    /// One reservation in full.
    pub fn show(&self, name: &JobId) -> Result<Line> {
        let Some(job) = self.state.job(name)? else { return Ok(Line::MissingJob(name.clone())) };
        Ok(Line::Listed { standing: self.standing(&job)?, reservation: self.state.reservation(job)? })
    }

    /// One reservation's remaining time.
    pub fn ttl(&self, name: &JobId) -> Result<Line> {
        let Some(job) = self.state.job(name)? else { return Ok(Line::MissingJob(name.clone())) };
        Ok(Line::Ttl { standing: self.standing(&job)?, job })
    }

    /// The number of the newest event.
    pub fn seq(&self) -> u64 {
        self.state.seq()
    }

    /// The kept history, oldest first. With `since`, only what came after, and a gap for what is gone.
    pub fn log(&self, since: Option<u64>) -> Result<Vec<Line>> {
        let events = self.state.events_since(since.unwrap_or(0))?;
        let before_first = events.first().map_or(self.seq(), |(seq, _)| seq - 1);
        let gap = since
            .filter(|&since| since < before_first)
            .map(|since| Line::Gap { from: since + 1, to: before_first });
        Ok(gap
            .into_iter()
            .chain(events.into_iter().map(|(seq, event)| Line::Log { seq, event: Box::new(event) }))
            .collect())
    }
}
