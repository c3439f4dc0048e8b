//! Processes, their groups and their sessions.
//!
//! Ids are plain numbers here: in a PID namespace a group or session that began outside is 0, which
//! rustix's `Pid` cannot hold.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

/// One process.
#[derive(Clone, Copy)]
pub(crate) struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// It has ended, and its parent has not collected it.
    pub zombie: bool,
}

/// Runs `child` in a copy of this process, which ends when it returns. Gives the copy's id.
pub(crate) fn fork(child: impl FnOnce()) -> io::Result<i32> {
    // SAFETY: the only other threads that we ever have wait on a file and hold no lock of Rust's, and
    // the C library keeps its allocator usable in the child. The child leaves by `_exit`, never by returning.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err();
            // SAFETY: the call takes only a number.
            unsafe { libc::_exit(failed.into()) }
        }
        pid => Ok(pid),
    }
}

/// Sends `signal` to a process or, if `target` is negative, a group. Returns whether there is one.
pub(crate) fn kill(target: i32, signal: i32) -> bool {
    assert!(!(-1..=0).contains(&target), "0 and -1 mean our own group and everyone");
    // SAFETY: the call takes only numbers.
    let sent = unsafe { libc::kill(target, signal) } == 0;
    sent || io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

/// The session of `pid` (0 for this process), or -1 if there is no such process.
pub(crate) fn session_of(pid: i32) -> i32 {
    // SAFETY: the call takes only a number.
    unsafe { libc::getsid(pid) }
}

/// The process group of `pid`, or -1 if there is no such process.
pub(crate) fn group_of(pid: i32) -> i32 {
    // SAFETY: the call takes only a number.
    unsafe { libc::getpgid(pid) }
}

/// Whether this process has a controlling terminal.
pub(crate) fn has_terminal() -> bool {
    match File::open("/dev/tty") {
        Ok(_) => true,
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => false,
        // A bare container has no /dev.
        Err(_) => rustix::termios::isatty(io::stdin()) || rustix::termios::isatty(io::stderr()),
    }
}

/// Makes `command` start in a session of its own, where it cannot prompt at a terminal.
pub(crate) fn detach(command: &mut Command) {
    // SAFETY: between fork and exec the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Starts `command` with our caller's SIGPIPE and, out of the way of a script's own descriptors, `file`.
/// Call it with no other thread running: the kernel takes milliseconds to grow a descriptor table that is shared.
pub(crate) fn start(command: &mut Command, file: Option<&File>, at_terminal: bool) -> io::Result<i32> {
    // Under a low `ulimit -n` there is no descriptor 101, and any will have to do.
    let high = |file: &File| fcntl_dupfd_cloexec(file, 101).or_else(|_| fcntl_dupfd_cloexec(file, 3));
    let inherited: Option<OwnedFd> = file.map(high).transpose()?;
    inherited.iter().try_for_each(|fd| fcntl_setfd(fd, FdFlags::empty()))?;
    // `posix_spawn` is quicker than `fork`. But it cannot ignore a signal, it leaves a script with no `#!` line
    // unrun, and it would never return if Ctrl-Z caught its child before the exec.
    if !at_terminal && !super::signal::caller_ignores_sigpipe() {
        match command.spawn() {
            Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => {}
            spawned => return Ok(spawned?.id().cast_signed()),
        }
    }
    let prepare = || {
        super::signal::restore_sigpipe();
        Ok(())
    };
    // SAFETY: between fork and exec the closure makes one system call at most, and allocates nothing.
    Ok(unsafe { command.pre_exec(prepare) }.spawn()?.id().cast_signed())
}
