//! The wrapper from the grant onwards: watching the command and the lease, and saying how both ended.

use std::fs::File;
use std::io;
use std::process::Command;
use std::time::Duration;

use super::Ending;
use super::descendants::Descendants;
use super::keeper::{Keeper, Message};
use super::tenure::{Losses, Tenure};
use crate::error::{Error, Result};
use crate::line::{Line, Loss, Step};
use crate::rules::Claim;
use crate::sys::{self, signal};

/// What became of the command and the lease, as far as is known.
#[derive(Default)]
pub(super) struct Outcome {
    status: Option<u8>,
    signalled: Option<Ending>,
    not_started: Option<Ending>,
    losses: Losses,
    failures: Vec<(Step, String)>,
}

impl Outcome {
    /// While no command runs, every signal is meant for us. Returns whether there was one.
    fn take_signals(&mut self) -> bool {
        let caught = std::iter::from_fn(signal::take).reduce(|first, _| first);
        self.signalled = self.signalled.or(caught.map(Ending::from));
        caught.is_some()
    }

    /// Starts the command if all is still well, and returns when the last of it has gone.
    pub fn run(&mut self, tenure: &Tenure<'_>, command: Command, beacon: Option<&File>) -> Option<Keeper> {
        let sighting = tenure.keep_up();
        if self.take_signals() {
            return None;
        }
        let sighting = sighting.map_err(|error| self.failures.push((Step::Verify, error.detail))).ok()?;
        self.losses = sighting.losses;
        if self.losses.is_empty() && sighting.stop_at <= sys::uptime() {
            self.losses = tenure.all_lost(Loss::Expired);
        }
        if !self.losses.is_empty() {
            return None;
        }
        let program = command.get_program().to_string_lossy().into_owned();
        let orphaned = || Self::default().release(tenure, &mut drop);
        let (keeper, error) = match Keeper::start(command, beacon, sighting.stop_at, orphaned) {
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
        let (mut trouble, mut group) = (None, None);
        loop {
            // A signal that came during a look has used up its alarm.
            let until = if signal::pending() { Duration::ZERO } else { next_look };
            let heard = keeper.channel.receive(until.saturating_sub(sys::uptime()));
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
                Ok(Some(Message::Started(leader))) => group = Some(leader),
                Ok(Some(Message::NotStarted(errno))) => {
                    self.signalled = self.signalled.or(typed.map(Ending::Interrupted));
                    return self.signalled.map(drop).ok_or(io::Error::from_raw_os_error(errno));
                }
                Ok(Some(Message::OutOfTime)) => {
                    self.losses = tenure.all_lost(Loss::Expired);
                    self.failures.extend(trouble.take().map(|error: Error| (Step::Verify, error.detail)));
                }
                Ok(_) => {}
                Err(_) => {
                    // Its children are ours only once it has gone.
                    keeper.join();
                    Descendants::new(None, group).stop(libc::SIGTERM);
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

    pub fn release(&mut self, tenure: &Tenure<'_>, say: &mut dyn FnMut(Line)) {
        // A signal cuts a wait for the store short. It must not cost the release.
        self.take_signals();
        let mut finished = tenure.finish();
        if finished.is_err() && self.take_signals() {
            finished = tenure.finish();
        }
        tenure.put_out_beacon();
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

    pub fn report(mut self, claim: &Claim, say: &mut dyn FnMut(Line)) -> Ending {
        self.take_signals();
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
