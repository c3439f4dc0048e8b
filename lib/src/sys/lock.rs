//! `flock`, with a time limit and as a sign of life.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::signal::{self, HeldOff};
use super::uptime;

/// Locks `file` exclusively, in the kernel's queue, waiting for `limit` at most. Closing it unlocks it.
pub(crate) fn lock_within(file: File, limit: Duration) -> io::Result<File> {
    lock_guarded(file, limit, || None).map(|(file, _)| file)
}

/// The same, with a `guard` that is in force from before the lock is taken. A Ctrl-Z that came just after would
/// otherwise suspend us with the lock, and hold up everyone else.
pub(crate) fn lock_guarded(
    file: File,
    limit: Duration,
    guard: fn() -> Option<HeldOff>,
) -> io::Result<(File, Option<HeldOff>)> {
    let mut held = guard();
    match file.try_lock() {
        Ok(()) => return Ok((file, held)),
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {}
    }
    // `flock` has no time limit, so a thread does the waiting. If we give up, it drops what it gets.
    let (sender, receiver) = mpsc::sync_channel(1);
    in_background(move || drop(sender.send(file.lock().map(|()| file))))?;
    let deadline = uptime() + limit;
    while uptime() < deadline {
        if let Ok(locked) = receiver.recv_timeout(Duration::from_millis(100)) {
            return Ok((locked?, held));
        }
        drop(held);
        if signal::pending() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        held = guard();
    }
    let why = format!("another process has held this lock for {} seconds; is it stopped?", limit.as_secs());
    Err(io::Error::new(io::ErrorKind::TimedOut, why))
}

/// Runs `work` on a thread that takes no signals, so that holding them off on this thread is enough.
pub(crate) fn in_background(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let _inherited = HeldOff::new();
    thread::Builder::new().stack_size(64 << 10).spawn(work).map(drop)
}

/// Whether some process holds an exclusive lock on `file`. Probes do not disturb each other.
pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
