//! A store in a directory: writers take turns under one `flock`, and readers take no lock while all is well.

mod layout;
mod redo;
mod replay;
mod writer;

use std::fs::{self, File};
use std::path::PathBuf;

pub(crate) use self::layout::adopt;
use self::layout::{Profile, REDO, RUNTIME, WRITER_LOCK};
use self::redo::{Redo, Scan};
use self::replay::Replay;
use self::writer::{Position, Writer};
use super::beacon::Beacons;
use super::commit::Access;
use super::dir::{Dir, Maker};
use super::loose::Loose;
use super::oid::{Hash, Oid};
use super::refs::{Refs, Tip};
use super::{Change, Flaw, LOCK_WAIT, Objects, Snapshot, Store};
use crate::error::{Error, IoContext, Reason, Result, present};
use crate::sys::lock::lock_guarded;
use crate::sys::signal::HeldOff;

/// How often a transaction is planned again because stock git moved the ref under it.
const REPLANS: u8 = 10;

pub(crate) struct Local {
    dir: Dir,
    /// Whether the directory may also hold the default stores of repositories further down.
    nests: bool,
}

/// One operation's view of the files.
struct Session {
    dir: Dir,
    loose: Loose,
    refs: Refs,
}

/// While it is held no signal can stop this process, so Ctrl-Z does not hold up everyone else.
struct WriterLock {
    _file: File,
    _signals: Option<HeldOff>,
}

impl WriterLock {
    fn take(file: File) -> std::io::Result<Self> {
        let (_file, _signals) = lock_guarded(file, LOCK_WAIT, || Some(HeldOff::new()))?;
        Ok(Self { _file, _signals })
    }
}

impl Session {
    fn open_redo(&self) -> Result<Option<Redo>> {
        let path = self.dir.join(REDO);
        Ok(present(File::open(&path)).reading(&path)?.map(Redo))
    }

    /// Where the store is, if the ref is the log's last root.
    fn position(&self, redo: &Redo) -> Result<Option<Position>> {
        let Some(header) = redo.settled_header().reading(&self.dir.join(REDO))? else { return Ok(None) };
        let tip = self.refs.read()?;
        Ok((tip.id() == header.root && tip != Tip::Garbled).then_some(Position { header, tip }))
    }

    /// The writer lock, for a reader. There is none to take where none of our writers has been.
    fn lock_to_read(&self) -> Result<Option<WriterLock>> {
        let path = self.dir.join(WRITER_LOCK);
        present(File::open(&path)).and_then(|file| file.map(WriterLock::take).transpose()).reading(&path)
    }

    fn replay(&self) -> Result<Replay<'_>> {
        let scan = self.open_redo()?.map(|redo| redo.scan()).transpose().reading(&self.dir.join(REDO))?;
        Replay::new(
            &self.loose,
            scan.unwrap_or_else(Scan::default),
            self.refs.read()?,
            Profile::of(&self.dir)?.reclaims,
        )
    }
}

fn snapshot(tip: Tip, objects: &dyn Objects, exclusive: bool) -> Snapshot<'_> {
    // With no root there is nothing to read, and a writer puts in the repository's own hash.
    Snapshot { tip, objects, hash: tip.id().map_or(Hash::Sha1, Oid::hash), access: Access::Path, exclusive }
}

impl Local {
    pub fn new(path: PathBuf, nests: bool) -> Self {
        Self { dir: Dir { path }, nests }
    }

    fn session(&self) -> Session {
        let dir = || self.dir.clone();
        Session { dir: dir(), loose: Loose::new(dir()), refs: Refs::new(dir()) }
    }

    /// Takes the writer lock, creating the store on first use.
    fn lock_to_write(&self) -> Result<WriterLock> {
        let path = self.dir.join(WRITER_LOCK);
        // Opening it for writing is how a read-only store is found out before anything is touched.
        if self.dir.join(REDO).exists()
            && let Some(file) = present(File::options().write(true).open(&path)).writing(&path)?
        {
            return WriterLock::take(file).writing(&path);
        }
        let maker = match layout::is_repository(&self.dir, self.nests)? {
            true => self.dir.maker(),
            false => fs::create_dir_all(&self.dir.path).and_then(|()| Maker::like(&self.dir.path)),
        };
        let lock = maker.and_then(|maker| WriterLock::take(maker.open(&path)?)).writing(&path)?;
        layout::sync_lock(&self.dir)?;
        if !layout::is_repository(&self.dir, self.nests)? {
            layout::initialise(&self.dir).writing(&self.dir.path)?;
        }
        Ok(lock)
    }

    fn write<T>(&self, work: impl FnOnce(&Session, &Writer<'_>) -> Result<T>) -> Result<T> {
        let (session, lock) = (self.session(), self.lock_to_write()?);
        work(&session, &Writer::new(&session, &lock)?)
    }

    /// Whether the store's replaced objects are ours to delete.
    pub fn reclaims(dir: &Dir) -> Result<bool> {
        Ok(Profile::of(dir)?.reclaims)
    }
}

impl Store for Local {
    fn read(&self, look: &mut dyn FnMut(&Snapshot<'_>) -> Result<()>) -> Result<()> {
        let session = self.session();
        // A fault of the directory itself is the better one to report.
        let redo =
            session.open_redo().or_else(|error| layout::is_repository(&self.dir, self.nests).and(Err(error)));
        let Some(redo) = redo? else {
            let tip = if layout::is_repository(&self.dir, self.nests)? {
                session.refs.read()?
            } else {
                Tip::Absent
            };
            // Without a log there is no writer to beware of, unless the first has come meanwhile.
            let seen = look(&snapshot(tip, &session.loose, true));
            return if tip != Tip::Absent && self.dir.has(REDO)? { self.read(look) } else { seen };
        };
        let mut attempt = |exclusive: bool| match session.position(&redo)? {
            Some(at) => look(&snapshot(at.tip, &session.loose, exclusive)),
            None => Err(Error::read("the redo log is ahead of the ref")),
        };
        let unreadable =
            |result: &Result<()>| result.as_ref().is_err_and(|error| error.reason == Reason::StoreRead);

        // A writer may be in the middle of its work, or have deleted what we were about to read.
        let seen = attempt(false);
        if !unreadable(&seen) {
            return seen;
        }
        let lock = session.lock_to_read()?;
        let seen = attempt(true);
        if !unreadable(&seen) {
            return seen;
        }
        // A crash, then. Whoever cannot settle, on a read-only or full disk, reads through the log instead.
        let _ = lock.as_ref().map(|lock| Writer::new(&session, lock)?.settle());
        let replay = session.replay()?;
        look(&snapshot(replay.tip, &replay, true))
    }

    fn update(&self, plan: &mut dyn FnMut(&Snapshot<'_>) -> Result<Option<Change>>) -> Result<()> {
        self.write(|session, writer| {
            let mut plan = |at: Position| {
                let hash = at.tip.id().map_or(writer.profile.hash, Oid::hash);
                plan(&Snapshot { hash, ..snapshot(at.tip, &session.loose, true) })
            };
            for _ in 0..REPLANS {
                let mut at = writer.position()?;
                let planned = match plan(at) {
                    Err(error) if error.reason == Reason::StoreRead => {
                        at = writer.settle().map_err(|_| error)?;
                        plan(at)
                    }
                    planned => planned,
                };
                if planned?.map_or(Ok(true), |change| writer.commit(at, change))? {
                    return Ok(());
                }
            }
            Err(Error::write("another program keeps moving refs/locks/state"))
        })
    }

    fn inspect(&self, look: &mut dyn FnMut(&Snapshot<'_>, &[Flaw]) -> Result<()>) -> Result<()> {
        let session = self.session();
        if !layout::is_repository(&self.dir, self.nests)? {
            return look(&snapshot(Tip::Absent, &session.loose, true), &[]);
        }
        let _lock = session.lock_to_read()?;
        let replay = session.replay()?;
        look(&snapshot(replay.tip, &replay, true), &replay.flaws())
    }

    fn create(&self) -> Result<()> {
        if layout::is_repository(&self.dir, self.nests)? {
            return Ok(());
        }
        self.write(|_, writer| writer.position().map(drop))
    }

    fn tidy(&self) -> Result<()> {
        self.write(|_, writer| writer.settle().and_then(|_| Beacons::new(&self.runtime()).sweep()))
    }

    fn runtime(&self) -> PathBuf {
        self.dir.join(RUNTIME)
    }

    fn directory(&self) -> Option<Dir> {
        Some(self.dir.clone())
    }
}
