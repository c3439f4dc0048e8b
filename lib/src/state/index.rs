//! Which held paths overlap a given one.

use std::ops::ControlFlow::{self, Break};

use super::keys::{self, Range};
use super::record::{Job, Mode, Stored};
use super::{State, name_in};
use crate::error::Result;
use crate::path::PathKey;

/// A reservation, live or not, that overlaps a wanted path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// The reservation.
    pub job: Stored<Job>,
    /// Its own key, if that is not the wanted path.
    pub via: Option<PathKey>,
}

impl State<'_> {
    /// The conflict rule: visits each reservation that a claim of `path` in `mode` would meet, until `visit`
    /// breaks. First those of the key itself, then prefixes above it, then, for a prefix, all below it.
    /// A job is visited once for each of its keys, except that a run of keys below a prefix may count as one.
    pub(crate) fn overlapping<B>(
        &self,
        path: &PathKey,
        mode: Mode,
        mut visit: impl FnMut(Overlap) -> Result<ControlFlow<B>>,
    ) -> Result<Option<B>> {
        let modes = || [Mode::Exclusive, Mode::Shared].into_iter().filter(|held| held.excludes(mode));
        // What starts each run of keys, and whether its keys are those of `path` itself.
        let mut runs: Vec<(Vec<u8>, bool)> =
            modes().map(|held| (Range::of(path, held).holders(path.stem()), true)).collect();
        for range in modes().map(|mode| Range { prefixes: true, mode }) {
            for stem in path.ancestors() {
                // With no prefix held at or below this one, the deeper ancestors need no look.
                if self.tree.scan(&range.under(stem)).next().transpose()?.is_none() {
                    break;
                }
                runs.push((range.holders(stem), false));
            }
        }
        let above = runs.len();
        if path.is_prefix() {
            let ranges = modes().flat_map(|mode| [true, false].map(|prefixes| Range { prefixes, mode }));
            runs.extend(ranges.map(|range| (range.under(path.stem()), false)));
        }

        for (at, (start, exact)) in runs.iter().enumerate() {
            let mut last = "";
            for entry in self.tree.scan(start) {
                let (key, _) = entry?;
                if std::mem::replace(&mut last, keys::last_word(key)) == last {
                    continue;
                }
                let job = self.named_job(&name_in(key)?)?;
                let own = match keys::path_in(key) {
                    _ if *exact => Some(path.clone()),
                    // The run of a very long prefix also holds paths that only start as it does.
                    Some(own) if at < above || own.stem().starts_with(path.stem()) => Some(own),
                    _ => self.cut_path(&job, path, at < above)?,
                };
                if let Some(own) = own
                    && let Break(found) = visit(Overlap { job, via: (own != *path).then_some(own) })?
                {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// The job's path above or below `wanted`, from its record, where a key is too short to tell.
    fn cut_path(&self, job: &Stored<Job>, wanted: &PathKey, above: bool) -> Result<Option<PathKey>> {
        let paths = self.paths(job)?;
        Ok(if above { paths.first_above(wanted) } else { paths.first_under(wanted) }.cloned())
    }
}
