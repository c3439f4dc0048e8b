//! The one table of exit codes.

use git_locks_core::{Ending, die_of};

/// How a tool ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    /// Done, or free.
    pub const DONE: Self = Self(0);
    /// Refused, held, missing, or unhealthy.
    pub const NO: Self = Self(1);
    /// Bad input, or a failure of the store, the clock or the output.
    pub const ERROR: Self = Self(2);
    /// `hook` only, by the agents' protocol: the set-up is wrong, which blocks nothing.
    pub const HOOK_FAULT: Self = Self(1);
    /// `hook` only: the edit is denied.
    pub const HOOK_DENY: Self = Self(2);

    /// How `with` ends. `conflict` is its code for a refusal.
    pub fn after(ending: Ending, conflict: Self) -> Self {
        match ending {
            Ending::Finished(status) => Self(status),
            Ending::Refused => conflict,
            Ending::Missing => Self::NO,
            Ending::Unprotected => Self(125),
            Ending::NotRunnable => Self(126),
            Ending::NotFound => Self(127),
            Ending::Cancelled(signal) => Self(128 + signal as u8),
            Ending::Interrupted(signal) => Self::dying_of(signal),
        }
    }

    /// Dies of `signal` or, where that cannot be, gives the code that a shell would show for it.
    pub(crate) fn dying_of(signal: i32) -> Self {
        die_of(signal);
        Self(128 + signal as u8)
    }
}
