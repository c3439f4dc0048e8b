//! How the kernel vouches for a holder: `with` keeps a file locked for as long as any part of it runs.
//!
//! No process ids are compared, so this is right across containers and reboots. Beacons are lit and removed
//! under the writer lock, or after the record that names them has gone.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::dir::{Maker, names_in};
use super::oid::Hash;
use crate::error::{IoContext, Result, present};
use crate::names::Acquisition;
use crate::sys::lock::{in_background, is_locked};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pulse {
    Alive,
    Dead,
    /// The file cannot be probed, so the TTL decides.
    Unknown,
}

pub(crate) struct Beacons {
    runtime: PathBuf,
}

impl Beacons {
    pub fn new(runtime: &Path) -> Self {
        Self { runtime: runtime.to_owned() }
    }

    fn dir(&self) -> PathBuf {
        self.runtime.join("live")
    }

    /// Hashed, because what a record says must never choose a file.
    fn path(&self, acquisition: &Acquisition) -> PathBuf {
        self.dir().join(Hash::Sha1.digest(acquisition.as_str().as_bytes()).to_string())
    }

    /// The beacon shines until every copy of the returned descriptor is closed.
    pub fn light(&self, acquisition: &Acquisition) -> Result<File> {
        let path = self.path(acquisition);
        Maker::like(&self.runtime)
            .and_then(|maker| maker.file(&path, 0o666, b""))
            .and_then(|file| file.lock().map(|()| file))
            .writing(&path)
    }

    pub fn pulse(&self, acquisition: &Acquisition) -> Pulse {
        pulse_of(&self.path(acquisition))
    }

    /// Calls `then`, from another thread, once the beacon goes out. Callers also look now and then, so a
    /// failure here only makes them later.
    pub fn when_out(&self, acquisition: &Acquisition, then: impl FnOnce() + Send + 'static) {
        let path = self.path(acquisition);
        let _ = in_background(move || {
            let _ = File::open(path).and_then(|file| file.lock_shared());
            then();
        });
    }

    /// Failing that, `sweep` removes it.
    pub fn remove(&self, acquisition: &Acquisition) {
        let _ = fs::remove_file(self.path(acquisition));
    }

    /// A beacon that still shines may vouch for another record: a slot, when the paths were released.
    pub fn remove_if_out(&self, acquisition: &Acquisition) {
        if self.pulse(acquisition) == Pulse::Dead {
            self.remove(acquisition);
        }
    }

    /// Removes those that are out. Call it under the writer lock.
    pub fn sweep(&self) -> Result<()> {
        let dir = self.dir();
        for path in names_in(&dir).reading(&dir)?.iter().map(|name| dir.join(name)) {
            if pulse_of(&path) == Pulse::Dead {
                present(fs::remove_file(&path)).writing(&path)?;
            }
        }
        Ok(())
    }
}

/// Whether some process keeps the file at `path` locked.
pub(crate) fn pulse_of(path: &Path) -> Pulse {
    match File::open(path).and_then(|file| is_locked(&file)) {
        Ok(true) => Pulse::Alive,
        Ok(false) => Pulse::Dead,
        Err(error) if error.kind() == ErrorKind::NotFound => Pulse::Dead,
        Err(_) => Pulse::Unknown,
    }
}
