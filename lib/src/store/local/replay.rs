//! The store as the redo log says that it is, whatever a crash has left on disk.

use std::collections::{HashMap, HashSet};

use super::redo::Scan;
use crate::error::Result;
use crate::store::loose::Loose;
use crate::store::object::Object;
use crate::store::oid::Oid;
use crate::store::refs::{STATE, Tip};
use crate::store::{Flaw, Objects};

pub(super) struct Replay<'a> {
    loose: &'a Loose,
    /// What the ref says, and what it should say.
    pub found: Tip,
    pub tip: Tip,
    /// The newest root that the log knows.
    pub logged: Option<Oid>,
    /// Whether the log explains the ref. If not, stock git moved it, and any object may be in use.
    pub explained: bool,
    /// The objects that must be whole on disk, with whether they should be already.
    pub written: HashMap<Oid, (Vec<u8>, bool)>,
    /// The objects that must be gone.
    pub replaced: HashSet<Oid>,
    damage: Option<&'static str>,
}

impl Objects for Replay<'_> {
    fn find(&self, id: Oid) -> Result<Option<Object>> {
        match self.written.get(&id).and_then(|(file, _)| Object::decode(id, file).ok()) {
            Some(object) => Ok(Some(object)),
            None => self.loose.find(id),
        }
    }
}

impl<'a> Replay<'a> {
    pub fn new(loose: &'a Loose, scan: Scan, found: Tip, reclaims: bool) -> Result<Self> {
        let known = |id: Oid| scan.root == Some(id) || scan.entries.iter().any(|entry| entry.old == Some(id));
        let foreign = match found {
            Tip::At(id) if known(id) => false,
            // An id that names nothing is a damaged ref, not someone's choice.
            Tip::At(id) => match loose.find(id) {
                Ok(None) => scan.root.is_none(),
                Err(error) if !error.damage => return Err(error),
                _ => true,
            },
            Tip::Absent | Tip::PerRef | Tip::Garbled => false,
        };
        let explained = !foreign && scan.damage.is_none();
        let (mut written, mut replaced) = (HashMap::new(), HashSet::new());
        for (at, entry) in scan.entries.into_iter().enumerate() {
            for id in entry.replaced.into_iter().filter(|_| explained) {
                if reclaims {
                    written.remove(&id);
                    replaced.insert(id);
                } else {
                    // It is now for `git gc` to remove, but if it stays it must be whole.
                    written.entry(id).and_modify(|(_, due): &mut (Vec<u8>, bool)| *due = false);
                }
            }
            for object in entry.written {
                replaced.remove(&object.id);
                written.insert(object.id, (object.file, at < scan.finished));
            }
        }
        let mut replay = Self {
            loose,
            found,
            tip: found,
            logged: scan.root,
            explained,
            written,
            replaced,
            damage: scan.damage,
        };
        if let Some(root) = scan.root.filter(|&root| !foreign && found != Tip::At(root)) {
            // A ref to a commit that is gone would break the repository for git too.
            replay.tip = match replay.find(root) {
                Ok(Some(_)) => Tip::At(root),
                Err(error) if !error.damage => return Err(error),
                _ => Tip::Garbled,
            };
        }
        Ok(replay)
    }

    /// What is wrong on disk, though the log hides it. A writer that was merely killed leaves nothing here.
    pub fn flaws(&self) -> Vec<Flaw> {
        let flaw = |subject: String, what: &str| Flaw {
            subject,
            detail: format!("{what}; `git locks sweep` mends this"),
        };
        let mut flaws = Vec::from_iter(self.damage.map(|why| flaw("git-locks/redo".to_owned(), why)));
        let unreadable = match self.found {
            Tip::At(id) => {
                self.found != self.tip
                    && matches!(self.loose.find(id), Ok(None))
                    && !self.replaced.contains(&id)
            }
            found => found == Tip::Garbled,
        };
        if unreadable {
            flaws.push(flaw(STATE.to_owned(), "the ref is damaged, and the redo log has its value"));
        }
        let due = self.written.iter().filter(|(_, (_, due))| *due && self.explained);
        let broken = due.filter(|&(&id, _)| !matches!(self.loose.find(id), Ok(Some(_))));
        flaws.extend(broken.map(|(id, _)| {
            flaw(id.to_string(), "the object is damaged or missing, and the redo log has a copy")
        }));
        flaws
    }
}
