//! The processes of one machine take turns to change the cache, which also saves them from racing at the server.
//! The lock is deleted with the cache and can be broken, so no answer may depend on it.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::cache::{make_dir, persevere};
use crate::error::{IoContext, Result};
use crate::sys::{self, lock::lock_within};

/// A holder that shows no life for this much longer than a call of git may take has been stopped.
const SLACK: Duration = Duration::from_secs(2);
/// A process waits for its turn this many times as long.
const ROUNDS: u32 = 6;

pub(super) struct Turns {
    home: PathBuf,
    patience: Duration,
    held: Cell<Option<File>>,
}

/// Ends the turn when dropped.
pub(super) struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn new(home: PathBuf, time_limit: Duration) -> Self {
        Self { home, patience: time_limit + SLACK, held: Cell::new(None) }
    }

    pub fn take(&self) -> Result<Turn<'_>> {
        self.keep().map(|()| Turn(self))
    }

    /// During a turn, shows a sign of life. If the lock has been deleted, this waits for the new one: two
    /// processes that each found the cache broken would otherwise go on wiping it for each other.
    pub fn keep(&self) -> Result<()> {
        let path = self.home.join("lock");
        let deadline = sys::uptime() + self.patience * ROUNDS;
        loop {
            if let Some(file) =
                self.held.take().filter(|file| file.metadata().is_ok_and(|meta| meta.nlink() > 0))
            {
                let _ = file.set_modified(SystemTime::now());
                self.held.set(Some(file));
                return Ok(());
            }
            if sys::uptime() > deadline {
                return Err(io::Error::other("other processes of this machine kept it busy")).reading(&path);
            }
            let open =
                || make_dir(&self.home).and_then(|()| File::options().create(true).append(true).open(&path));
            match persevere(open).and_then(|file| lock_within(file, self.patience)) {
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    // Somebody's Ctrl-Z must not keep a `with` from renewing its lease.
                    let touched = fs::metadata(&path).and_then(|meta| meta.modified());
                    if touched
                        .is_ok_and(|at| at.elapsed().unwrap_or(Duration::MAX) > self.patience - SLACK / 2)
                    {
                        let _ = fs::remove_file(&path);
                    }
                }
                locked => self.held.set(Some(locked.reading(&path)?)),
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.held.take();
    }
}
