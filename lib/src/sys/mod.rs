//! The operating system. Every `unsafe` block of the library is in this module.

pub(crate) mod lock;
pub(crate) mod process;
pub(crate) mod signal;
mod start;

#[cfg_attr(all(target_os = "linux", not(feature = "posix")), path = "linux.rs")]
#[cfg_attr(not(all(target_os = "linux", not(feature = "posix"))), path = "posix.rs")]
mod platform;

use std::ffi::CString;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

pub(crate) use platform::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
pub use signal::die_of;
pub use start::start;

/// The signal that ends a program whose reader has gone.
pub const SIGPIPE: i32 = libc::SIGPIPE;

/// 128 bits from the kernel's generator.
pub(crate) fn random() -> u128 {
    let mut bytes = [0; 16];
    // SAFETY: the pointer and the length describe `bytes`.
    let status = unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) };
    assert!(status == 0, "the kernel gives no random numbers: {}", io::Error::last_os_error());
    u128::from_ne_bytes(bytes)
}

/// Between half of `pause` and all of it, so that rivals do not retry in step.
pub(crate) fn jitter(pause: Duration) -> Duration {
    pause.mul_f64(0.5 + f64::from(random() as u8) / 512.0)
}

/// A clock that nobody can set, and that all processes of this machine share.
pub(crate) fn uptime() -> Duration {
    // Not rustix's call, which first finds the vDSO that libc has found already, and crashes under valgrind.
    // SAFETY: zeroes are a valid `timespec`, and the pointer is to that local.
    let now = unsafe {
        let mut now: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(STEADY_CLOCK, &raw mut now);
        now
    };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

pub(crate) fn make_fifo(path: &Path, mode: u32) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` is a NUL-terminated string that outlives the call.
    if unsafe { libc::mkfifo(path.as_ptr(), mode as libc::mode_t) } == 0 {
        return Ok(());
    }
    Err(io::Error::last_os_error())
}

/// Sleeps until one of `fds` is readable or closed, a caught signal arrives, or `timeout` passes.
/// Returns which of `fds` are ready.
pub(crate) fn sleep_on<const N: usize>(fds: [BorrowedFd<'_>; N], timeout: Duration) -> [bool; N] {
    let watched = fds.into_iter().chain(signal::alarm_fd());
    let mut polled: Vec<PollFd<'_>> = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    // Every caller loops, so an interrupted or failed poll is only an early return.
    let _ = poll(&mut polled, Some(&timespec(timeout)));
    if polled.get(N).is_some_and(|alarm| !alarm.revents().is_empty()) {
        signal::silence_alarm();
    }
    std::array::from_fn(|at| !polled[at].revents().is_empty())
}

/// Sleeps for `timeout`, unless the reader of `output` goes away first. Returns whether it has.
pub fn closed_within(output: BorrowedFd<'_>, timeout: Duration) -> bool {
    let mut polled = [PollFd::from_borrowed_fd(output, PollFlags::empty())];
    poll(&mut polled, Some(&timespec(timeout))).is_ok_and(|ready| ready > 0)
}

fn timespec(timeout: Duration) -> Timespec {
    let timeout = timeout.min(Duration::from_hours(1));
    Timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() }
}
