//! `with`: a reservation that lasts exactly as long as a command.
//!
//! The calling process is the wrapper: it talks to the store and takes signals. Its child, the keeper, is the
//! command's parent. In a local store all three hold the beacon, so the paths are never free while any runs.

mod descendants;
mod keeper;
mod tenure;

use std::fs::File;
use std::io;
use std::process::Command;
use std::time::Duration;

use self::descendants::Descendants;
use self::keeper::{Keeper, Message};
use self::tenure::{Losses, Tenure};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::line::{Line, Loss, Step};
use crate::names::{Acquisition, Holder, JobId, Ttl};
use crate::rules::Claim;
use crate::settings::variable;
use crate::state::record::Tether;
use crate::sys::signal::{self, Caught};
use crate::sys::{self, process};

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

/// What became of the command and the lease, as far as is known.
#[derive(Default)]
struct Outcome {
    status: Option<u8>,
    signalled: Option<Ending>,
    not_started: Option<Ending>,
    losses: Losses,
    failures: Vec<(Step, String)>,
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

        let mut beacon: Option<File> = None;
        let granted = self.claim_and(claims, wait, say, &mut || {
            if beacon.is_none() && claim.tether.is_some() {
                beacon = Some(self.beacons.light(&claim.acquisition)?);
            }
            Ok(())
        });
        let lines = match granted {
            Ok(lines) => lines,
            Err(error) => {
                self.beacons.remove(&claim.acquisition);
                return signal::take().map(Ending::from).ok_or(error);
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

impl Outcome {
    /// Starts the command if all is still well, and returns when the last of it has gone.
    fn run(&mut self, tenure: &Tenure<'_>, mut command: Command, beacon: Option<&File>) -> Option<Keeper> {
        let sighting = tenure.keep_up();
        self.signalled = signal::take().map(Ending::from);
        let sighting = sighting.map_err(|error| self.failures.push((Step::Verify, error.detail))).ok()?;
        self.losses = sighting.losses;
        if self.losses.is_empty() && sighting.stop_at <= sys::uptime() {
            self.losses = tenure.all_lost(Loss::Expired);
        }
        if self.signalled.is_some() || !self.losses.is_empty() {
            return None;
        }
        let program = command.get_program().to_string_lossy().into_owned();
        let started = process::bequeath(&mut command, beacon)
            .and_then(|()| Keeper::start(command, sighting.stop_at, || drop(tenure.finish())));
        let (keeper, error) = match started {
            Ok(keeper) => match self.watch(tenure, &keeper) {
                Ok(()) => return Some(keeper),
                Err(error) => (Some(keeper), error),
            },
            Err(error) => (None, error),
        };
        self.not_started = Some(if error.kind() == io::ErrorKind::NotFound {
            Ending::NotFound
        } else {
            Ending::NotRunnable
        });
        self.failures.push((Step::Launch, format!("cannot run '{program}': {error}")));
        keeper
    }

    /// Keeps up the lease and passes on signals until the keeper's last word. Fails if the command never started.
    fn watch(&mut self, tenure: &Tenure<'_>, keeper: &Keeper) -> io::Result<()> {
        let (mut typed, mut next_look) = (None, sys::uptime() + tenure.interval());
        let mut trouble = None;
        loop {
            let heard = keeper.channel.receive(next_look.saturating_sub(sys::uptime()));
            while let Some(caught) = signal::take() {
                // The terminal has given the command its own copy, and the command decides what that means.
                if caught.typed {
                    typed = Some(caught.signal);
                } else {
                    self.signalled.get_or_insert(caught.into());
                    keeper.channel.send(Message::Stop(caught.signal));
                }
            }
            match heard {
                Ok(Some(Message::Exited(code))) => self.status = Some(code),
                Ok(Some(Message::Killed(signal))) => {
                    self.status = Some(128 + signal as u8);
                    self.signalled =
                        self.signalled.or((typed == Some(signal)).then_some(Ending::Interrupted(signal)));
                }
                Ok(Some(Message::NotStarted(errno))) => return Err(io::Error::from_raw_os_error(errno)),
                Ok(Some(Message::OutOfTime)) => {
                    self.losses = tenure.all_lost(Loss::Expired);
                    self.failures.extend(trouble.take().map(|error: Error| (Step::Verify, error.detail)));
                }
                Ok(_) => {}
                Err(_) => {
                    Descendants::new(None, None).stop(libc::SIGTERM);
                    self.failures
                        .push((Step::Verify, "the process that kept the command was killed".to_owned()));
                    return Ok(());
                }
            }
            if self.status.is_some() {
                return Ok(());
            }
            if sys::uptime() >= next_look {
                // While the store cannot be read, a local lease stands and a remote one runs out at the keeper.
                trouble = self.look(tenure, keeper).err();
                next_look = sys::uptime() + tenure.interval();
            }
        }
    }

    fn look(&mut self, tenure: &Tenure<'_>, keeper: &Keeper) -> Result<()> {
        if tenure.renews && self.losses.is_empty() {
            let sighting = tenure.keep_up()?;
            self.losses = sighting.losses;
            if !self.losses.is_empty() {
                keeper.channel.send(Message::Stop(libc::SIGTERM));
            } else if sighting.stop_at != Duration::MAX {
                keeper.channel.send(Message::StopAt(sighting.stop_at));
            }
        }
        Ok(())
    }

    fn release(&mut self, tenure: &Tenure<'_>, say: &mut dyn FnMut(Line)) {
        let mut finished = tenure.finish();
        // A signal cuts a wait for the store short. It must not cost the release.
        if let Some(caught) = signal::take().filter(|_| finished.is_err()) {
            self.signalled.get_or_insert(caught.into());
            finished = tenure.finish();
        }
        match finished {
            Ok((lines, losses)) => {
                lines.into_iter().for_each(say);
                if self.losses.is_empty() {
                    self.losses = losses;
                }
            }
            Err(error) => self.failures.push((Step::Cleanup, error.detail)),
        }
    }

    fn report(self, claim: &Claim, say: &mut dyn FnMut(Line)) -> Ending {
        let Self { status, signalled, not_started, losses, failures } = self;
        let protected = losses.is_empty() && failures.iter().all(|(step, _)| *step == Step::Launch);
        for (part, reason) in losses {
            say(Line::Lost {
                job: part.job,
                semaphore: part.semaphore,
                acquisition: claim.acquisition.clone(),
                reason,
                status,
            });
        }
        for (step, detail) in failures {
            say(Line::WithFailed { job: claim.job.clone(), step, detail, status });
        }
        signalled
            .or(not_started.or(status.map(Ending::Finished)).filter(|_| protected))
            .unwrap_or(Ending::Unprotected)
    }
}
