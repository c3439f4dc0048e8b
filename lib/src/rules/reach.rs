//! What a request or a transaction concerns, merged so that comparing two takes the time of the smaller.

use std::collections::HashSet;

use crate::names::{JobId, SemName};
use crate::path::PathSet;
use crate::state::record::Mode;

const MODES: [Mode; 2] = [Mode::Exclusive, Mode::Shared];

/// One claim, or one event.
#[derive(Clone)]
pub(crate) struct Part<'a> {
    pub job: Option<&'a JobId>,
    pub paths: &'a PathSet,
    pub mode: Mode,
    pub semaphore: Option<&'a SemName>,
}

#[derive(Clone)]
pub(crate) struct Reach {
    jobs: HashSet<JobId>,
    paths: [(Mode, PathSet); 2],
    semaphores: HashSet<SemName>,
}

impl Reach {
    pub fn of<'a>(parts: impl Iterator<Item = Part<'a>> + Clone) -> Self {
        let in_mode = |mode: Mode| {
            let parts = parts.clone().filter(|part| part.mode == mode);
            (mode, Vec::from_iter(parts.flat_map(|part| part.paths.iter().cloned())).into())
        };
        Self {
            paths: MODES.map(in_mode),
            jobs: parts.clone().filter_map(|part| part.job.cloned()).collect(),
            semaphores: parts.filter_map(|part| part.semaphore.cloned()).collect(),
        }
    }

    /// Whether the two have a semaphore in common, or paths that conflict.
    pub fn competes_with(&self, other: &Self) -> bool {
        let conflicts = |(mode, ours): &(Mode, PathSet)| {
            other.paths.iter().any(|(their_mode, theirs)| mode.excludes(*their_mode) && ours.meets(theirs))
        };
        !self.semaphores.is_disjoint(&other.semaphores) || self.paths.iter().any(conflicts)
    }

    /// Whether the end of `loosened` may bring this request closer.
    pub fn is_touched_by(&self, loosened: &Self) -> bool {
        !self.jobs.is_disjoint(&loosened.jobs) || self.competes_with(loosened)
    }
}
