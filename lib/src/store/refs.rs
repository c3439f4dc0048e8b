//! Reading and moving `refs/locks/state`, so that stock git can work beside us.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::dir::{self, Dir, Maker, names_in};
use super::oid::Oid;
use crate::error::{Error, IoContext, Result, present};
use crate::git::Git;
use crate::sys;

pub(crate) const STATE: &str = "refs/locks/state";

/// Where the Bash tool's first layout kept a ref for each thing.
const PER_REF: [&str; 4] = ["refs/locks/jobs/", "refs/locks/paths/", "refs/locks/dirs/", "refs/locks/sem/"];

/// How long stock git gets to finish with the ref.
const FOREIGN_LOCK_WAIT: Duration = Duration::from_secs(2);

/// What the ref says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tip {
    At(Oid),
    Absent,
    /// Absent, and the Bash tool's refs are there instead.
    PerRef,
    /// Its file holds something that is not an id.
    Garbled,
}

impl Tip {
    pub fn id(self) -> Option<Oid> {
        if let Self::At(id) = self { Some(id) } else { None }
    }

    /// The tip among refs as git lists them: an id, white space, a name.
    pub fn among(listing: &[u8]) -> Self {
        let mut tip = Self::Absent;
        for (id, name) in listed(listing) {
            if name == STATE {
                return id.parse().map_or(Self::Garbled, Self::At);
            } else if is_per_ref(name) {
                tip = Self::PerRef;
            }
        }
        tip
    }
}

fn listed(listing: &[u8]) -> impl Iterator<Item = (&str, &str)> {
    listing.split(|&byte| byte == b'\n').filter_map(|line| str::from_utf8(line).ok()?.split_once([' ', '\t']))
}

fn is_per_ref(name: &str) -> bool {
    PER_REF.iter().any(|space| name.starts_with(space))
}

pub(crate) struct Refs {
    dir: Dir,
}

/// The right to move the ref: git's own `state.lock`, or nothing in a reftable, where git moves it for us.
pub(crate) struct Hold<'a> {
    refs: &'a Refs,
    lock: Option<PathBuf>,
}

impl Refs {
    pub fn new(dir: Dir) -> Self {
        Self { dir }
    }

    fn is_reftable(&self) -> Result<bool> {
        let path = self.dir.join("reftable");
        Ok(present(fs::metadata(&path)).reading(&path)?.is_some_and(|meta| meta.is_dir()))
    }

    fn git(&self) -> Git {
        Git::on_store(&self.dir.path)
    }

    pub fn read(&self) -> Result<Tip> {
        let path = self.dir.join(STATE);
        if let Some(text) = present(fs::read(&path)).reading(&path)? {
            return Ok(Oid::from_hex(text.trim_ascii_end()).map_or(Tip::Garbled, Tip::At));
        }
        match Tip::among(&self.listing()?) {
            Tip::Absent if self.has_loose_per_ref()? => Ok(Tip::PerRef),
            tip => Ok(tip),
        }
    }

    /// The refs that are not loose files.
    fn listing(&self) -> Result<Vec<u8>> {
        if self.is_reftable()? {
            return self.ask_git("refs/locks/");
        }
        let packed = self.dir.join("packed-refs");
        Ok(present(fs::read(&packed)).reading(&packed)?.unwrap_or_default())
    }

    fn ask_git(&self, pattern: &str) -> Result<Vec<u8>> {
        let listed =
            self.git().args(["for-each-ref", "--format=%(objectname) %(refname)", pattern]).run(b"")?;
        // Git passes over a ref that it cannot read, with only a warning.
        if listed.stderr.contains("ignoring broken ref") {
            return Err(Error::read(format!("git cannot read every ref: {}", listed.stderr)));
        }
        listed.success()
    }

    fn has_loose_per_ref(&self) -> Result<bool> {
        fn has_files(dir: &Path) -> io::Result<bool> {
            for path in names_in(dir)?.iter().map(|name| dir.join(name)) {
                if !path.is_dir() || has_files(&path)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        let spaces = PER_REF.map(|space| self.dir.join(space));
        spaces.iter().try_fold(false, |found, space| Ok(found || has_files(space).reading(space)?))
    }

    /// The Bash tool's refs, by their names below `refs/locks/`. Git is started only if there are some.
    pub fn per_ref(&self) -> Result<Vec<(String, Oid)>> {
        if !self.has_loose_per_ref()? && !listed(&self.listing()?).any(|(_, name)| is_per_ref(name)) {
            return Ok(Vec::new());
        }
        let listing = self.ask_git("refs/locks/")?;
        let old = listed(&listing).filter(|(_, name)| is_per_ref(name));
        old.map(|(id, name)| Ok((name["refs/locks/".len()..].to_owned(), id.parse()?))).collect()
    }

    pub fn delete_per_ref(&self) -> Result<()> {
        let commands: String =
            self.per_ref()?.iter().map(|(name, id)| format!("delete refs/locks/{name} {id}\n")).collect();
        if commands.is_empty() {
            return Ok(());
        }
        // As a transaction, input that is cut short does nothing.
        self.update_ref(format!("start\n{commands}commit\n").as_bytes())?;
        let dir = &self.dir.path;
        fs::File::open(dir).and_then(|dir| sys::sync_everything(&dir)).writing(dir)
    }

    fn update_ref(&self, commands: &[u8]) -> Result<()> {
        let git = self.git().set("core.fsync=reference").set("reftable.lockTimeout=2000");
        let done = git.args(["update-ref", "--no-deref", "--stdin"]).sheltered().run(commands)?.success();
        done.map(drop).map_err(|error| Error::write(error.detail))
    }

    /// Whether the Bash tool's refs are all that this repository has.
    pub fn has_only_locks(&self) -> Result<bool> {
        Ok(listed(&self.ask_git("refs/")?).all(|(_, name)| name.starts_with("refs/locks/")))
    }

    /// Takes `state.lock` as a hard link to `token`, a file that only the holder of the writer lock links to.
    /// That is how a lock left by a dead writer of ours is told from anyone else's.
    pub fn hold(&self, maker: Maker, token: &Path) -> Result<Hold<'_>> {
        if self.is_reftable()? {
            return Ok(Hold { refs: self, lock: None });
        }
        let lock = self.dir.join(STATE).with_extension("lock");
        let identity = |path: &Path| fs::symlink_metadata(path).ok().map(|meta| (meta.dev(), meta.ino()));
        let deadline = sys::uptime() + FOREIGN_LOCK_WAIT;
        loop {
            match maker.with_parent(&lock, || fs::hard_link(token, &lock)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).writing(&lock),
                Err(_) if identity(&lock).is_none_or(|theirs| identity(token) != Some(theirs)) => {}
                _ => return Ok(Hold { refs: self, lock: Some(lock) }),
            }
            if sys::uptime() > deadline {
                let lock = lock.display();
                return Err(Error::write(format!(
                    "{lock} is held by another program; if no git is running, remove it"
                )));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Makes the ref, as it now is, durable.
    pub fn sync(&self) -> Result<()> {
        for name in [STATE, "refs/locks", "refs", "packed-refs", "reftable"] {
            let path = self.dir.join(name);
            present(dir::sync(&path)).writing(&path)?;
        }
        Ok(())
    }

    /// Sets the ref where nothing else can be moving it. `scratch` is a name on the same file system, where the
    /// ref's last file may be left for the next time.
    pub fn overwrite(&self, maker: Maker, scratch: &Path, new: Oid) -> Result<()> {
        let path = self.dir.join(STATE);
        maker.refill(scratch, format!("{new}\n").as_bytes()).writing(scratch)?;
        maker.with_parent(&path, || sys::replace(scratch, &path)).writing(&path)
    }
}

impl Hold<'_> {
    /// Moves the ref from `old`, which the caller has read since taking this hold.
    pub fn set(&self, maker: Maker, scratch: &Path, old: Tip, new: Oid) -> Result<()> {
        if self.lock.is_some() {
            return self.refs.overwrite(maker, scratch, new);
        }
        let command =
            old.id().map_or(format!("create {STATE} {new}\n"), |old| format!("update {STATE} {new} {old}\n"));
        // The git of a writer that was killed may have made this same move meanwhile.
        self.refs
            .update_ref(command.as_bytes())
            .or_else(|error| if self.refs.read()? == Tip::At(new) { Ok(()) } else { Err(error) })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        // If this fails, the next writer knows the file for ours.
        let _ = self.lock.as_ref().map(fs::remove_file);
    }
}
