//! Where the state lives: git objects under one ref, in a directory or on a server.
//!
//! This layer knows nothing of locks. It gives a consistent [`Snapshot`], and applies a [`Change`] wholly or
//! not at all.

pub(crate) mod beacon;
pub(crate) mod commit;
pub(crate) mod dir;
pub(crate) mod drafts;
#[cfg(test)]
mod fuzz;
pub(crate) mod local;
pub(crate) mod locate;
pub(crate) mod loose;
pub(crate) mod object;
pub(crate) mod oid;
pub(crate) mod refs;
pub(crate) mod remote;

use std::path::PathBuf;
use std::time::Duration;

use self::commit::{Access, Commit};
use self::dir::Dir;
use self::object::{Encoded, Kind, Object};
use self::oid::{Hash, Oid};
use self::refs::Tip;
use crate::error::{Error, Result};

/// How long a process waits for another that is using the store.
const LOCK_WAIT: Duration = Duration::from_secs(30);

pub(crate) trait Store {
    /// Runs `look` on the current state. It may run again, on a later one; its last result counts.
    fn read(&self, look: &mut dyn FnMut(&Snapshot<'_>) -> Result<()>) -> Result<()>;

    /// Runs `plan` on the current state and makes its change durable. It may run again if the state moved.
    fn update(&self, plan: &mut dyn FnMut(&Snapshot<'_>) -> Result<Option<Change>>) -> Result<()>;

    /// Like `read`, for an examination: it writes nothing, and also tells what is wrong with the store's own files.
    fn inspect(&self, look: &mut dyn FnMut(&Snapshot<'_>, &[Flaw]) -> Result<()>) -> Result<()>;

    /// Makes sure that the store exists.
    fn create(&self) -> Result<()>;

    /// Clears what killed writers left behind.
    fn tidy(&self) -> Result<()>;

    /// Where the processes of this machine keep beacons and tickets.
    fn runtime(&self) -> PathBuf;

    /// The store's directory, unless it is on a server.
    fn directory(&self) -> Option<Dir>;
}

/// A source of objects.
pub(crate) trait Objects {
    /// The object, checked against its id, or `None` if it is not there.
    fn find(&self, id: Oid) -> Result<Option<Object>>;

    fn read(&self, id: Oid, kind: Kind) -> Result<Object> {
        match self.find(id)? {
            Some(object) if object.kind == kind => Ok(object),
            Some(object) => Err(Error::damaged(
                format_args!("object {id}"),
                format_args!("a {}, not a {kind}", object.kind),
            )),
            None => Err(Error::damaged(format_args!("object {id}"), "it is missing")),
        }
    }
}

/// One version of the store.
pub(crate) struct Snapshot<'a> {
    pub tip: Tip,
    pub objects: &'a dyn Objects,
    pub hash: Hash,
    /// How we reached it.
    pub access: Access,
    /// Whether no local writer can be at work while we look.
    pub exclusive: bool,
}

impl Snapshot<'_> {
    /// The commit that holds the state, or `None` if nothing was ever written.
    pub fn commit(&self) -> Result<Option<Commit>> {
        let old_layout = || {
            Error::read(
                "this store has the Bash tool's layout; stop its clients and run `git locks migrate --offline`",
            )
        };
        let id = match self.tip {
            Tip::Absent => return Ok(None),
            Tip::PerRef => return Err(old_layout()),
            Tip::Garbled => return Err(Error::damaged(refs::STATE, "it names no state")),
            Tip::At(id) => id,
        };
        match self.objects.read(id, Kind::Commit) {
            Ok(object) => Commit::parse(id, object.body())?.reached_by(self.access).map(Some),
            Err(_) if self.objects.read(id, Kind::Tree).is_ok() => Err(old_layout()),
            Err(error) => Err(error),
        }
    }
}

/// The next version of the store.
pub(crate) struct Change {
    pub tree: Oid,
    /// The part of the commit message that belongs to the state.
    pub body: String,
    pub objects: Vec<Encoded>,
    /// Objects that the new version no longer uses, unless they are also in `objects`.
    pub replaced: Vec<Oid>,
}

/// Something wrong with a file that is not part of the state.
pub(crate) struct Flaw {
    pub subject: String,
    pub detail: String,
}
