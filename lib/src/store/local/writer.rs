//! The two things that change a local store: committing a transaction, and settling the redo log.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::layout::{self, Profile, REDO, RUNTIME, SCRATCH, WRITER_LOCK};
use super::redo::{Entry, Header, Redo};
use super::replay::Replay;
use super::{Session, WriterLock};
use crate::error::{IoContext, Result, present};
use crate::store::Change;
use crate::store::commit::Commit;
use crate::store::dir;
use crate::store::drafts::Drafts;
use crate::store::loose::Put;
use crate::store::oid::Oid;
use crate::store::refs::{Hold, Tip};
use crate::sys;

/// With more files than this, one sync of the file system is quicker than one for each.
const MANY_FILES: usize = 1000;

/// Proof that we hold the writer lock, with all that writing needs.
pub(super) struct Writer<'a> {
    session: &'a Session,
    drafts: Drafts<'a>,
    redo: Redo,
    redo_path: PathBuf,
    pub profile: Profile,
}

/// A log that agrees with the ref.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub header: Header,
    pub tip: Tip,
}

impl<'a> Writer<'a> {
    pub fn new(session: &'a Session, _lock: &'a WriterLock) -> Result<Self> {
        let (dir, redo_path) = (&session.dir, session.dir.join(REDO));
        let profile = Profile::of(dir)?;
        let maker = dir.maker().reading(&dir.join("objects"))?;
        let redo = Redo(maker.open(&redo_path).writing(&redo_path)?);
        Ok(Self { session, drafts: Drafts::new(dir, maker, profile.reclaims), redo, redo_path, profile })
    }

    pub fn position(&self) -> Result<Position> {
        self.session.position(&self.redo)?.map_or_else(|| self.settle(), Ok)
    }

    fn hold(&self) -> Result<Hold<'_>> {
        self.session.refs.hold(self.drafts.maker, &self.session.dir.join(WRITER_LOCK))
    }

    fn set_ref(&self, hold: &Hold<'_>, old: Tip, new: Oid) -> Result<()> {
        hold.set(self.drafts.maker, &self.session.dir.join(SCRATCH), old, new)
    }

    /// Makes `change` durable and visible. Returns false, having done nothing, if stock git moved the ref.
    pub fn commit(&self, at: Position, change: Change) -> Result<bool> {
        let commit = Commit::encode(&change, None)?;
        let mut entry =
            Entry { old: at.tip.id(), new: commit.id, written: change.objects, replaced: change.replaced };
        entry.written.push(commit);
        entry.replaced.extend(entry.old);
        let kept: HashSet<Oid> = entry.written.iter().map(|object| object.id).collect();
        entry.replaced.retain(|id| !kept.contains(id));

        let hold = self.hold()?;
        let found = self.session.refs.read()?;
        if found != at.tip && at.tip != Tip::Garbled {
            return Ok(false);
        }
        let mut created = Vec::new();
        let carried_out = self.redo.append(at.header, &entry).writing(&self.redo_path).and_then(|header| {
            // Objects come after their entry, so no crash can leave a file that the log does not know.
            for object in &entry.written {
                if self.session.loose.put(&self.drafts, object.id, &object.file)? == Put::Created {
                    created.push(object.id);
                }
            }
            let moved = self.set_ref(&hold, found, entry.new);
            moved.or_else(|error| if self.session.refs.read() == Ok(found) { Err(error) } else { Ok(()) })?;
            Ok(header)
        });
        let header = carried_out.inspect_err(|_| self.abandon(at.header, &created))?;
        drop(hold);

        // The transaction has happened. If the rest fails, the header stays behind and the next command settles.
        let tidied =
            self.reclaim(&entry.replaced).and_then(|()| self.redo.publish(header).writing(&self.redo_path));
        if tidied.is_ok() && header.is_full() {
            let _ = self.settle();
        }
        Ok(true)
    }

    /// Takes back a transaction that failed. If this fails too, the next command carries it out instead.
    fn abandon(&self, at: Header, created: &[Oid]) {
        let _ = self.reclaim(created);
        let _ = self.redo.retract(at);
        // The scratch file may hold the new root, and until it is synced the disk may take that file for the ref.
        let _ = self.settle();
    }

    fn reclaim<'i>(&self, ids: impl IntoIterator<Item = &'i Oid>) -> Result<()> {
        ids.into_iter()
            .filter(|_| self.profile.reclaims)
            .try_for_each(|&id| self.session.loose.remove(&self.drafts, id))
    }

    /// Checkpoint and recovery in one: makes the files say what the log says, syncs them, and empties the log.
    pub fn settle(&self) -> Result<Position> {
        let Session { loose, refs, .. } = self.session;
        let hold = self.hold()?;
        let scan = self.redo.scan().reading(&self.redo_path)?;
        if scan.entries.len() > scan.finished {
            // Its writer may have died before the sync, and we are about to delete what the entry replaces.
            self.redo.sync().writing(&self.redo_path)?;
        }
        let replay = Replay::new(loose, scan, refs.read()?, self.profile.reclaims)?;
        for (&id, (file, _)) in &replay.written {
            loose.put(&self.drafts, id, file)?;
        }
        if let Some(root) = replay.tip.id().filter(|_| replay.tip != replay.found) {
            self.set_ref(&hold, replay.found, root)?;
        }
        self.reclaim(&replay.replaced)?;
        self.sync(&replay).inspect_err(|_| drop(self.rewrite(&hold, &replay)))?;
        let header = self.redo.reset(replay.tip.id().or(replay.logged)).writing(&self.redo_path)?;
        Ok(Position { header, tip: replay.tip })
    }

    /// Makes all that the log stands for durable without it.
    fn sync(&self, replay: &Replay<'_>) -> Result<()> {
        let Session { dir, loose, refs } = self.session;
        if replay.explained && replay.written.len() <= MANY_FILES {
            self.sync_objects(replay.written.keys().map(|&id| loose.path(id)).collect())?;
        } else {
            File::open(&dir.path).and_then(|dir| sys::sync_everything(&dir)).writing(&dir.path)?;
        }
        refs.sync()?;
        // On the disk the scratch file may hold a root that the emptied log will not know, so it must never again
        // become the ref: after a power loss that root would pass for stock git's choice.
        let scratch = dir.join(SCRATCH);
        present(fs::remove_file(&scratch)).and_then(|_| dir::sync(&dir.join(RUNTIME))).writing(&scratch)?;
        if replay.logged.is_none() { layout::sync_new(dir) } else { Ok(()) }
    }

    /// After a failed sync the kernel takes the files for clean, so the next would succeed without writing them.
    fn rewrite(&self, hold: &Hold<'_>, replay: &Replay<'_>) -> Result<()> {
        replay
            .written
            .iter()
            .try_for_each(|(&id, (file, _))| self.session.loose.write(&self.drafts, id, file))?;
        replay.tip.id().map_or(Ok(()), |root| self.set_ref(hold, replay.tip, root))
    }

    fn sync_objects(&self, files: Vec<PathBuf>) -> Result<()> {
        for path in &files {
            let _ = File::open(path).map(|file| sys::start_sync(&file));
        }
        let directories: HashSet<&Path> =
            files.iter().flat_map(|file| file.ancestors().skip(1).take(2)).collect();
        // In a repository that is not ours, `git gc` may have packed a file meanwhile; it syncs its packs.
        let mut all = files.iter().map(PathBuf::as_path).chain(directories);
        all.try_for_each(|path| present(dir::sync(path)).map(drop).writing(path))
    }
}
