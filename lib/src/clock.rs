//! Lease time, in seconds since the epoch.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use crate::error::{Error, Reason, Result};
use crate::names::{number, utf8};

/// Where lease time comes from. Waits never use it: they count on [`crate::sys::uptime`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Clock {
    System,
    Fixed(u64),
}

impl Clock {
    pub fn from_env() -> Result<Self> {
        let Some(value) = env::var_os("GIT_LOCKS_NOW") else { return Ok(Self::System) };
        utf8(value.as_bytes()).and_then(number).map(Self::Fixed).map_err(|error| error.at("GIT_LOCKS_NOW"))
    }

    pub fn now(self) -> Result<u64> {
        match self {
            Self::System => Ok(wall_time()?.as_secs()),
            Self::Fixed(now) => Ok(now),
        }
    }

    /// How long until this clock shows `time`; a fixed one never will.
    pub fn until(self, time: u64) -> Option<Duration> {
        match self {
            Self::System => Some(Duration::from_secs(time).saturating_sub(wall_time().ok()?)),
            Self::Fixed(_) => None,
        }
    }
}

pub(crate) fn wall_time() -> Result<Duration> {
    SystemTime::UNIX_EPOCH.elapsed().map_err(|_| Error::new(Reason::Clock, "the system clock is before 1970"))
}
