//! `with`: a reservation that lasts exactly as long as a command.
//!
//! The calling process is the wrapper: it talks to the store and takes signals. Its child, the keeper, is the
//! command's parent. In a local store all three hold the beacon, so the paths are never free while any runs.

mod descendants;
mod keeper;
mod outcome;
mod tenure;

use std::fs::File;
use std::process::Command;

use self::outcome::Outcome;
use self::tenure::Tenure;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::line::Line;
use crate::names::{Acquisition, Holder, JobId, Ttl};
use crate::rules::Claim;
use crate::settings::variable;
use crate::state::record::Tether;
use crate::sys::signal::{self, Caught};

/// On a server only the TTL frees a dead holder's paths, so a renewed lease is short, but not too short to renew.
const REMOTE_LEASE: Ttl = Ttl(60);
const SHORTEST_REMOTE_LEASE: Ttl = Ttl(5);

/// A command, and what it is to hold.
pub struct Wrapped {
    /// What to hold. Its `ttl` and `replace` are not used.
    pub claim: Claim,
    /// The TTL that the user gave. Without `renew` it is a hard end.
    pub ttl: Option<Ttl>,
    /// Whether the reservation lasts as long as the command even with a `ttl`.
    pub renew: bool,
    /// How many seconds to wait for it.
    pub wait: u64,
    /// What to run.
    pub command: Command,
}

/// How `with` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The command ran, protected to its end, and gave this status: 128 + the signal if one killed it.
    Finished(u8),
    /// The request was turned down.
    Refused,
    /// The semaphore does not exist.
    Missing,
    /// There is no such command.
    NotFound,
    /// The command cannot be run.
    NotRunnable,
    /// The reservation was lost, or could not be checked or released.
    Unprotected,
    /// This signal was sent to the wrapper.
    Cancelled(i32),
    /// The user typed this signal and it ended the command. The caller should die of it too.
    Interrupted(i32),
}

/// A job id that no other `with` has.
pub fn fresh_job() -> Result<JobId> {
    format!("with-{:.16}", Acquisition::fresh().as_str()).parse()
}

/// `user@host:pid`. The name comes from the environment, since a static binary cannot ask NSS.
pub fn this_process() -> Result<Holder> {
    let name =
        variable("USER").or_else(|| variable("LOGNAME")).map(|name| name.to_string_lossy().into_owned());
    let user = name.unwrap_or_else(|| rustix::process::getuid().as_raw().to_string());
    format!("{user}@{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id()).parse()
}

impl From<Caught> for Ending {
    fn from(Caught { signal, typed }: Caught) -> Self {
        if typed { Self::Interrupted(signal) } else { Self::Cancelled(signal) }
    }
}

impl Ledger {
    /// Acquires, runs the command and releases, giving each line to `say` as it happens. It takes over this
    /// process's handling of signals and of children, so it is for a program that does nothing else.
    pub fn with(&self, wrapped: Wrapped, say: &mut dyn FnMut(Line)) -> Result<Ending> {
        let Wrapped { mut claim, ttl, renew, wait, mut command } = wrapped;
        let renews = renew || ttl.is_none();
        claim.replace = false;
        claim.tether = (!self.is_remote()).then_some(if renews { Tether::Command } else { Tether::Ttl });
        claim.ttl = match self.is_remote() && renews {
            true => ttl.unwrap_or(REMOTE_LEASE).max(SHORTEST_REMOTE_LEASE),
            false => ttl.unwrap_or_default(),
        };
        let (tenure, claims) = (Tenure::new(self, &claim, renews), std::slice::from_ref(&claim));
        signal::catch().map_err(|error| Error::write(format!("cannot catch signals: {error}")))?;

        let (mut beacon, mut planned): (Option<File>, bool) = (None, false);
        let granted = self.claim_and(claims, wait, say, &mut || {
            planned = true;
            if beacon.is_none() && claim.tether.is_some() {
                beacon = Some(self.beacons.light(&claim.acquisition)?);
            }
            Ok(())
        });
        let lines = match granted {
            Ok(lines) => lines,
            Err(error) => {
                tenure.put_out_beacon();
                let caught = signal::take().ok_or(error)?;
                if planned && self.is_remote() {
                    // The signal may have cut short a push that the server had already taken.
                    let _ = tenure.finish();
                }
                return Ok(caught.into());
            }
        };
        let refusal = match lines.iter().any(|line| matches!(line, Line::MissingSemaphore(_))) {
            true => Some(Ending::Missing),
            false => lines.iter().any(Line::is_refusal).then_some(Ending::Refused),
        };
        describe(&lines, &mut command);
        lines.into_iter().for_each(&mut *say);
        if let Some(refusal) = refusal {
            return Ok(signal::take().map_or(refusal, Ending::from));
        }

        let mut outcome = Outcome::default();
        let keeper = outcome.run(&tenure, command, beacon.as_ref());
        outcome.release(&tenure, say);
        if let Some(keeper) = keeper {
            keeper.join();
        }
        Ok(outcome.report(&claim, say))
    }
}

/// Tells the command what it holds.
fn describe(granted: &[Line], command: &mut Command) {
    for line in granted {
        let lease = match line {
            Line::Claimed { reservation, .. } => &reservation.job.lease,
            Line::Acquired { slot, .. } => {
                command.env("GIT_LOCKS_SLOT", slot.number.to_string());
                &slot.lease
            }
            _ => continue,
        };
        command.env("GIT_LOCKS_JOB", lease.job.as_str()).env("GIT_LOCKS_HOLDER", lease.holder.as_str());
        command
            .env("GIT_LOCKS_ACQUISITION", lease.acquisition.as_str())
            .env("GIT_LOCKS_FENCE", lease.fence.to_string());
    }
}
