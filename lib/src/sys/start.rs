//! The start of a process that does without Rust's runtime.
//!
//! To name a stack overflow, that runtime reads `/proc/self/maps` and maps a second stack, which is a tenth of all
//! that a `check` costs. This does the two other things that it would have.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use super::signal;

/// Prepares the process, and gives its arguments, the program's name first.
///
/// # Safety
///
/// `count` and `words` must be what C's `main` was given.
pub unsafe fn start(count: c_int, words: *const *const c_char) -> Vec<OsString> {
    (0..=2).for_each(keep_open);
    signal::ignore_sigpipe();
    // SAFETY: `words` points to `count` NUL-terminated strings, which last as long as the process.
    let word = |at: c_int| unsafe { CStr::from_ptr(*words.offset(at as isize)) };
    (0..count).map(|at| OsStr::from_bytes(word(at).to_bytes()).to_owned()).collect()
}

/// If the caller closed a standard descriptor, a file of the store would get its number, and our output with it.
/// What takes its place can be neither read nor written, and is closed again for a command that we run.
fn keep_open(fd: c_int) {
    // SAFETY: the calls take numbers and a literal string. `open` gives the lowest free number, which is `fd`.
    let open = unsafe {
        libc::fcntl(fd, libc::F_GETFD) != -1
            || libc::open(c"/".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) == fd
    };
    assert!(open, "descriptor {fd} is closed, and nothing can be opened in its place");
}

// With the unwinder linked in, the loader has no `libgcc_s` to find and start, which is a sixth of a short call.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
