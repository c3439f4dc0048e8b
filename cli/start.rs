//! The entry of each executable.

/// Makes this `#![no_main]` crate an executable. `$run` gets the program's name and its arguments, and gives the
/// [`Exit`](crate::Exit).
#[macro_export]
macro_rules! entry {
    ($run:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn main(count: std::ffi::c_int, words: *const *const std::ffi::c_char) -> std::ffi::c_int {
            // SAFETY: this is C's `main`, and these are its arguments.
            let mut words = unsafe { git_locks_core::start(count, words) }.into_iter();
            let $crate::Exit(code) = $run(words.next().unwrap_or_default(), words.collect());
            code.into()
        }
    };
}

/// Makes this crate the executable of one tool. A tool calls it as `crate::executable!`, so that a crate which has
/// the tool as a module can give that name to a macro that does nothing.
#[macro_export]
macro_rules! executable {
    ($tool:ident) => {
        $crate::entry!(|_, words| $tool.call(words));
    };
}
