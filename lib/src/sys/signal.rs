//! Catching, holding off and dying of signals.

use std::io;
use std::mem;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use libc::c_int;
use rustix::process::{Resource, Rlimit, setrlimit};

/// A signal that asks us to stop.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caught {
    pub signal: c_int,
    /// The user typed it (Ctrl-C, Ctrl-\), so the whole foreground group has it already.
    pub typed: bool,
}

/// Asks a process that passes over Ctrl-Z to suspend itself. A SIGTSTP could merge with the typed one and be
/// passed over too. Like any stop signal, this one is cancelled by a SIGCONT that overtakes it.
pub(crate) const PLEASE_SUSPEND: c_int = libc::SIGTTIN;

/// The last signal that a process sent and the last that was typed, or 0.
static SENT: AtomicI32 = AtomicI32::new(0);
static TYPED: AtomicI32 = AtomicI32::new(0);
/// Until this uptime, in seconds, our parent may echo a typed signal.
static ECHO_UNTIL: AtomicU64 = AtomicU64::new(0);
const ECHO_SECONDS: u64 = 5;
/// The two ends of the socket through which a handler ends a sleep, or -1.
static ALARM_READ: AtomicI32 = AtomicI32::new(-1);
static ALARM_WRITE: AtomicI32 = AtomicI32::new(-1);
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

extern "C" fn handle(signal: c_int, info: &libc::siginfo_t, _context: *mut libc::c_void) {
    match signal {
        libc::SIGCHLD => {}
        libc::SIGTSTP if super::sent_by_terminal(info) => {}
        PLEASE_SUSPEND if super::sent_by_terminal(info) => suspend(signal),
        libc::SIGTSTP | PLEASE_SUSPEND => suspend(libc::SIGTSTP),
        libc::SIGINT | libc::SIGQUIT if super::sent_by_terminal(info) => {
            TYPED.store(signal, SeqCst);
            ECHO_UNTIL.store(super::uptime().as_secs() + ECHO_SECONDS, SeqCst);
        }
        libc::SIGINT | libc::SIGQUIT if is_echo(info) => {}
        _ => SENT.store(signal, SeqCst),
    }
    // A full socket rings already.
    let _ = borrow(&ALARM_WRITE).map(|alarm| rustix::io::write(alarm, &[0]));
}

/// Under `git locks`, git gets a typed signal too, and passes its copy on to us. That is no request to stop.
fn is_echo(info: &libc::siginfo_t) -> bool {
    // SAFETY: a signal that a process sent has its id, and `getppid` takes nothing.
    let from_parent = unsafe { info.si_pid() == libc::getppid() };
    from_parent && super::uptime().as_secs() < ECHO_UNTIL.swap(0, SeqCst)
}

/// From the handler: does what `signal` does by default, and returns when we are continued.
fn suspend(signal: c_int) {
    let handler = action(signal, Some(libc::SIG_DFL));
    // SAFETY: zeroes are a valid `sigset_t`, and these calls are safe in a handler, whose end restores the mask.
    unsafe {
        let mut only: libc::sigset_t = mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, ptr::null_mut());
    }
    action(signal, Some(handler));
}

fn borrow(end: &AtomicI32) -> Option<BorrowedFd<'static>> {
    let fd = end.load(SeqCst);
    // SAFETY: the descriptors in these two statics are never closed.
    (fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

/// Sets what `signal` does if `handler` is given, and returns what it did before.
fn action(signal: c_int, handler: Option<libc::sighandler_t>) -> libc::sighandler_t {
    // SAFETY: zeroes are a valid `sigaction`, both pointers are valid or null, and our one handler only
    // touches atomics and makes calls that are safe in a handler.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = mem::zeroed();
        new.sa_sigaction = handler.unwrap_or_default();
        new.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        // One handler at a time, or two requests to suspend would each need their own `fg`.
        libc::sigfillset(&raw mut new.sa_mask);
        libc::sigaction(signal, if handler.is_some() { &raw const new } else { ptr::null() }, &raw mut old);
        old.sa_sigaction
    }
}

fn is_ignored(signal: c_int) -> bool {
    action(signal, None) == libc::SIG_IGN
}

/// Catches INT, TERM, HUP and QUIT, except those that the caller ignores, and lets a child's end stop a sleep.
pub(crate) fn catch() -> io::Result<()> {
    new_alarm()?;
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].into_iter().for_each(catch_unless_ignored);
    action(libc::SIGCHLD, Some(handle as *const () as libc::sighandler_t));
    Ok(())
}

/// From now on Ctrl-Z does not suspend this process; [`PLEASE_SUSPEND`] does, and looks the same to a shell.
pub(crate) fn pass_over_typed_suspend() {
    [libc::SIGTSTP, PLEASE_SUSPEND].into_iter().for_each(catch_unless_ignored);
}

fn catch_unless_ignored(signal: c_int) {
    if !is_ignored(signal) {
        action(signal, Some(handle as *const () as libc::sighandler_t));
    }
}

/// A forked child calls this, so that its signals end its own sleeps and not its parent's.
pub(crate) fn new_alarm() -> io::Result<()> {
    let (read, write) = UnixStream::pair()?;
    read.set_nonblocking(true)?;
    write.set_nonblocking(true)?;
    ALARM_READ.store(read.into_raw_fd(), SeqCst);
    ALARM_WRITE.store(write.into_raw_fd(), SeqCst);
    Ok(())
}

pub(super) fn alarm_fd() -> Option<BorrowedFd<'static>> {
    borrow(&ALARM_READ)
}

pub(super) fn silence_alarm() {
    let _ = alarm_fd().map(|alarm| rustix::io::read(alarm, &mut [0; 256]));
}

/// Whether [`take`] has something to give. Long waits look at this, and give up.
pub(crate) fn pending() -> bool {
    SENT.load(SeqCst) != 0 || TYPED.load(SeqCst) != 0
}

/// A signal that was caught and not yet taken.
pub(crate) fn take() -> Option<Caught> {
    [(&SENT, false), (&TYPED, true)].into_iter().find_map(|(slot, typed)| match slot.swap(0, SeqCst) {
        0 => None,
        signal => Some(Caught { signal, typed }),
    })
}

/// Makes a closed pipe an error and not our end, so that `with` still releases. Notes what our caller had chosen.
pub(super) fn ignore_sigpipe() {
    PIPE_WAS_IGNORED.store(action(libc::SIGPIPE, Some(libc::SIG_IGN)) == libc::SIG_IGN, SeqCst);
}

pub(super) fn caller_ignores_sigpipe() -> bool {
    PIPE_WAS_IGNORED.load(SeqCst)
}

/// In a child that is about to exec: gives back the SIGPIPE that our own caller gave us.
pub(super) fn restore_sigpipe() {
    if caller_ignores_sigpipe() {
        action(libc::SIGPIPE, Some(libc::SIG_IGN));
    }
}

/// Ends this process as `signal` would have. Returns only where that cannot be done, as in PID 1.
pub fn die_of(signal: c_int) {
    // After Ctrl-\ our core file would take the place of the command's.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    action(signal, Some(libc::SIG_DFL));
    // SAFETY: the call takes only a number.
    unsafe { libc::raise(signal) };
}

/// Holds off every signal that can be, until dropped.
pub(crate) struct HeldOff(libc::sigset_t);

impl HeldOff {
    pub fn new() -> Self {
        // SAFETY: zeroes are a valid `sigset_t`, and both pointers are to locals.
        unsafe {
            let (mut all, mut before): (libc::sigset_t, libc::sigset_t) = mem::zeroed();
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
            Self(before)
        }
    }
}

impl Drop for HeldOff {
    fn drop(&mut self) {
        // SAFETY: the mask is the one that `new` saved.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.0, ptr::null_mut()) };
    }
}
