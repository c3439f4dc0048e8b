//! Calls that only Linux has. `posix.rs` has the same functions for other systems.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::process::Process;

/// Goes on counting while the machine sleeps.
pub(crate) const STEADY_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;

/// One more than the highest process id that the kernel can be set to give.
pub(crate) const PID_LIMIT: i32 = 1 << 22;

/// Whether [`adopt_orphans`] does anything.
pub(crate) const ADOPTS_ORPHANS: bool = true;

/// Moves `from` over `to` in one step. The file that was `to` may then be found at `from`.
///
/// A plain rename over a file makes ext4 write the new one out at once (`auto_da_alloc`), which costs more
/// than the redo log's sync and which that log makes needless. An exchange does not.
pub(crate) fn replace(from: &Path, to: &Path) -> io::Result<()> {
    renameat_with(CWD, from, CWD, to, RenameFlags::EXCHANGE).or_else(|_| fs::rename(from, to))
}

/// Starts writing `file` out, so that a later sync has less to wait for.
pub(crate) fn start_sync(file: &File) {
    // SAFETY: the call takes only numbers, and the descriptor is open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

/// Syncs the whole file system that holds `file`.
pub(crate) fn sync_everything(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

/// Makes orphaned descendants children of this process, and not of init.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Whether the terminal sent this signal, and not a process.
pub(crate) fn sent_by_terminal(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

/// Every process, if `/proc` is there and shows our own PID namespace.
pub(crate) fn process_table() -> Option<Vec<Process>> {
    if fs::read_link("/proc/self").ok()?.to_str()? != std::process::id().to_string() {
        return None;
    }
    let pids = fs::read_dir("/proc").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Some(pids.filter_map(process).collect())
}

fn process(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last ')' is the process's own choice, and may hold anything.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
    let number = |at: usize| fields.get(at)?.parse::<i32>().ok();
    // A process whose first thread has ended shows as a zombie while the others run.
    let zombie = *fields.first()? == "Z" && number(17)? <= 1;
    Some(Process { pid, parent: number(1)?, group: number(2)?, session: number(3)?, zombie })
}
