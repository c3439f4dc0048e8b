//! Creating files in a store so that everyone who shares it can use them, whatever their umask.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use rustix::process::{geteuid, umask};

use crate::error::{IoContext, Result, present};
use crate::sys;

/// A git directory, or one of ours.
#[derive(Clone)]
pub(crate) struct Dir {
    pub path: PathBuf,
}

/// The permissions and the owner of a directory, to be given to what is made below it.
#[derive(Clone, Copy)]
pub(crate) struct Maker {
    mode: u32,
    /// Set if we are root among someone else's files, as in a container that mounts a checkout.
    owner: Option<(u32, u32)>,
}

impl Dir {
    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Whether there is such a file. Failing to find out is neither answer.
    pub fn has(&self, name: &str) -> Result<bool> {
        let path = self.join(name);
        match fs::exists(&path) {
            Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(false),
            found => found.reading(&path),
        }
    }

    /// `git init --shared` leaves its choice in the mode of `objects`.
    pub fn maker(&self) -> io::Result<Maker> {
        Maker::like(&self.join("objects"))
    }
}

impl Maker {
    pub fn like(dir: &Path) -> io::Result<Self> {
        let meta = fs::metadata(dir)?;
        let owner = (meta.uid() != 0 && geteuid().is_root()).then(|| (meta.uid(), meta.gid()));
        Ok(Self { mode: meta.mode() & 0o777, owner })
    }

    /// Sets the umask rather than the mode afterwards: a writer killed in between would lock the others out.
    fn make<T>(self, path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
        let attempt = || {
            let before = umask(Mode::from_raw_mode((!self.mode & 0o777) as _));
            let made = create();
            umask(before);
            made
        };
        let made = self.with_parent(path, attempt)?;
        // Where root may not give files away, as on NFS, they stay usable by root.
        let _ = self.owner.map(|(user, group)| lchown(path, Some(user), Some(group)));
        Ok(made)
    }

    /// Runs `act`, and again after making `path`'s directory if that was missing.
    pub fn with_parent<T>(self, path: &Path, act: impl Fn() -> io::Result<T>) -> io::Result<T> {
        // `git gc` removes empty directories, and may take the one that we have just made.
        for _ in 0..3 {
            match (act(), path.parent()) {
                (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => self.dir(parent)?,
                (done, _) => return done,
            }
        }
        act()
    }

    pub fn dir(self, path: &Path) -> io::Result<()> {
        match self.make(path, || fs::create_dir(path)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            other => other,
        }
    }

    /// Opens a file for reading and writing, creating it if need be.
    pub fn open(self, path: &Path) -> io::Result<File> {
        if let Some(file) = present(File::options().read(true).write(true).open(path))? {
            return Ok(file);
        }
        self.make(path, || File::options().read(true).write(true).create(true).truncate(false).open(path))
    }

    /// Writes a new file, in place of any that a killed process left under this name.
    pub fn file(self, path: &Path, mode: u32, contents: &[u8]) -> io::Result<File> {
        let create =
            || self.make(path, || OpenOptions::new().write(true).create_new(true).mode(mode).open(path));
        let mut file = match create() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                fs::remove_file(path).and_then(|()| create())
            }
            other => other,
        }?;
        file.write_all(contents).inspect_err(|_| drop(fs::remove_file(path)))?;
        Ok(file)
    }

    /// Like [`file`](Self::file), but writes over the file that is there, which costs far less than a new one. Not
    /// if that has a second name: in a copy made of hard links, or as a power loss left it.
    pub fn refill(self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let found = File::options().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        match found.and_then(|file| Ok((file.metadata()?, file))) {
            Ok((meta, mut file)) if meta.is_file() && meta.nlink() == 1 => {
                // Emptying it first would make ext4 write it out when it is closed.
                file.write_all(contents)?;
                if meta.len() > contents.len() as u64 { file.set_len(contents.len() as u64) } else { Ok(()) }
            }
            _ => self.file(path, 0o666, contents).map(drop),
        }
    }

    pub fn fifo(self, path: &Path) -> io::Result<()> {
        self.make(path, || sys::make_fifo(path, 0o666))
    }
}

/// The names in a directory. A missing directory has none.
pub(crate) fn names_in(dir: &Path) -> io::Result<Vec<String>> {
    let entries = present(fs::read_dir(dir))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// Syncs a file or a directory.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
