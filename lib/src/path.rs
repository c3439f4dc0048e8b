//! Path keys: lexical names, relative to the repository's root.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result, quoted};
use crate::names::{one_line, text_type};

/// The most paths that one transaction may name.
pub const MAX_PATHS: usize = 1_000_000;

const EVERYTHING: &str = "./";

text_type!(
    /// A normalised path. One that ends in `/` is a prefix and covers all below it; `./` covers everything.
    PathKey
);

impl FromStr for PathKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_line("path", 4096, text)?;
        let refuse = |why: &str| Err(Error::usage(format!("path {} {why}", quoted(text))));
        if !text.split_terminator('/').any(|segment| matches!(segment, "" | "." | "..")) {
            return Ok(Self(text.into()));
        }
        if text.starts_with('/') {
            return refuse("is absolute; give it from the repository's root, or use --resolve");
        }
        let segments: Vec<&str> = text.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        if segments.contains(&"..") {
            return refuse("contains '..'; give it from the repository's root, or use --resolve");
        }
        match (segments.join("/"), text.ends_with('/')) {
            (key, false) if key.is_empty() => refuse("names nothing; './' is the prefix of everything"),
            (key, true) if key.is_empty() => Ok(Self(EVERYTHING.into())),
            (key, false) => Ok(Self(key.into())),
            (key, true) => Ok(Self((key + "/").into())),
        }
    }
}

impl PathKey {
    /// The key whose [`stem`](Self::stem) this is.
    pub(crate) fn from_stem(stem: &str) -> Result<Self> {
        if stem.is_empty() { EVERYTHING } else { stem }.parse()
    }

    /// Whether this key covers everything below it.
    pub fn is_prefix(&self) -> bool {
        self.0.ends_with('/')
    }

    /// The text that every key under this one starts with: the key itself, or nothing for `./`.
    pub(crate) fn stem(&self) -> &str {
        if &*self.0 == EVERYTHING { "" } else { &self.0 }
    }

    /// The stems of the prefixes that cover this key, outermost first, without the key itself.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &str> {
        let stem = self.stem();
        let cuts = std::iter::once(0).chain(stem.match_indices('/').map(|(at, _)| at + 1));
        cuts.filter(|&cut| cut < stem.len()).map(|cut| &stem[..cut])
    }
}

/// The paths of one reservation: sorted, and each once.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(from = "Vec<PathKey>")]
pub struct PathSet(Arc<[PathKey]>);

impl From<Vec<PathKey>> for PathSet {
    fn from(mut paths: Vec<PathKey>) -> Self {
        paths.sort_unstable();
        paths.dedup();
        Self(paths.into())
    }
}

impl Deref for PathSet {
    type Target = [PathKey];

    fn deref(&self) -> &[PathKey] {
        &self.0
    }
}

impl PathSet {
    /// These paths, less those in `sorted`.
    pub(crate) fn without(&self, sorted: &[PathKey]) -> Self {
        if sorted.is_empty() {
            return self.clone();
        }
        let mut kept = self.to_vec();
        kept.retain(|path| sorted.binary_search(path).is_err());
        Self(kept.into())
    }

    fn first_from(&self, text: &str) -> Option<&PathKey> {
        self.get(self.partition_point(|path| path.as_str() < text))
    }

    fn with_stem(&self, stem: &str) -> Option<&PathKey> {
        self.first_from(if stem.is_empty() { EVERYTHING } else { stem }).filter(|path| path.stem() == stem)
    }

    /// The outermost of these paths that covers `path` and is not `path` itself.
    pub(crate) fn first_above(&self, path: &PathKey) -> Option<&PathKey> {
        path.ancestors().find_map(|stem| self.with_stem(stem))
    }

    /// The first of these paths that `prefix` covers.
    pub(crate) fn first_under(&self, prefix: &PathKey) -> Option<&PathKey> {
        self.first_from(prefix.stem()).filter(|path| path.as_str().starts_with(prefix.stem()))
    }

    /// Whether one of these paths is `path`, covers it, or is covered by it.
    pub(crate) fn overlaps(&self, path: &PathKey) -> bool {
        self.with_stem(path.stem()).or_else(|| self.first_above(path)).is_some()
            || (path.is_prefix() && self.first_under(path).is_some())
    }

    /// Whether any two paths, one of each set, overlap.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        few.iter().any(|path| many.overlaps(path))
    }
}

/// Refuses a transaction with more than [`MAX_PATHS`] paths.
pub(crate) fn within_limit(count: usize) -> Result<()> {
    if count > MAX_PATHS {
        return Err(Error::usage(format!("too many paths; the limit is {MAX_PATHS} in a transaction")));
    }
    Ok(())
}
