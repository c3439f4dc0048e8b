//! The files in which objects are written before they get their names.
//!
//! Making and deleting files is a large part of a transaction's cost. So where replaced objects are ours to delete,
//! a few of their files are kept as spares, and the next transaction writes over them. A reader that still has one
//! open finds that it does not match its id, and looks again, as it would have if the file had gone.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use super::dir::{Dir, Maker};
use crate::error::{IoContext, Result, present};

/// Enough for a claim or a release in a store of a million paths.
const SPARES: usize = 12;
/// A larger file is not kept, so that spares take no room to speak of.
const LARGEST_SPARE: u64 = 8 << 10;

/// Only one process at a time may use a store's drafts.
pub(crate) struct Drafts<'a> {
    dir: &'a Dir,
    pub maker: Maker,
    /// Whether replaced objects are ours to delete.
    pub recycles: bool,
    /// How many spares have been taken, and how many given back.
    taken: Cell<usize>,
    given: Cell<usize>,
}

impl<'a> Drafts<'a> {
    pub fn new(dir: &'a Dir, maker: Maker, recycles: bool) -> Self {
        Self { dir, maker, recycles, taken: Cell::new(0), given: Cell::new(0) }
    }

    fn next_spare(&self, count: &Cell<usize>) -> Option<PathBuf> {
        let number = count.replace(count.get() + 1);
        (self.recycles && number < SPARES).then(|| self.dir.join(format!("git-locks/spare{number}")))
    }

    /// A file with these contents, to be renamed.
    pub fn write(&self, contents: &[u8]) -> Result<PathBuf> {
        if let Some(spare) = self.next_spare(&self.taken) {
            self.maker.refill(&spare, contents).writing(&spare)?;
            return Ok(spare);
        }
        // Git passes over a name that starts like this.
        let path = self.dir.join("objects/tmp_obj_git-locks");
        self.maker.file(&path, 0o444, contents).writing(&path)?;
        Ok(path)
    }

    /// Takes away the file of an object that is no longer used, if it is there.
    pub fn discard(&self, file: &Path) -> Result<()> {
        let is_small = || fs::symlink_metadata(file).is_ok_and(|meta| meta.len() <= LARGEST_SPARE);
        // A spare that we took has been renamed, so there is no need to look.
        let is_vacant = |spare: &Path| self.given.get() <= self.taken.get() || !spare.exists();
        let gone = match self.next_spare(&self.given).filter(|spare| is_vacant(spare) && is_small()) {
            // A new name may need room that the disk does not have.
            Some(spare) => fs::rename(file, spare).or_else(|_| fs::remove_file(file)),
            None => fs::remove_file(file),
        };
        present(gone).map(drop).writing(file)
    }
}
