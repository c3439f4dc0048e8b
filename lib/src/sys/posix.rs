//! Portable stand-ins for the calls in `linux.rs`.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::process::Process;

/// On macOS this clock goes on counting while the machine sleeps.
pub(crate) const STEADY_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// One more than the highest process id of macOS and the BSDs.
pub(crate) const PID_LIMIT: i32 = 100_000;

pub(crate) const ADOPTS_ORPHANS: bool = false;

pub(crate) fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// POSIX has no such hint; the sync that follows does all the work.
pub(crate) fn start_sync(_file: &File) {}

pub(crate) fn sync_everything(file: &File) -> io::Result<()> {
    rustix::fs::sync();
    file.sync_all()
}

/// POSIX has no subreaper, so orphans can be found only through the command's process group.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn sent_by_terminal(info: &libc::siginfo_t) -> bool {
    // SAFETY: the sender's id is set for the signals that we catch; it is 0 if the kernel sent them.
    unsafe { info.si_pid() == 0 }
}

/// POSIX cannot list processes.
pub(crate) fn process_table() -> Option<Vec<Process>> {
    None
}
