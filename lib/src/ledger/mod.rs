//! Joins the clock, the rules and the store: the one way to read, and the one way to write.

pub(crate) mod queue;

use std::cell::LazyCell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use self::queue::Queue;
use crate::clock::Clock;
use crate::error::{Error, IoContext, Result};
use crate::line::Line;
use crate::names::{Acquisition, Ttl};
use crate::repo::Project;
use crate::rules::reach::Reach;
use crate::rules::{Loosened, Moment, Target, World};
use crate::settings::variable;
use crate::state::State;
use crate::store::beacon::{Beacons, Pulse};
use crate::store::locate::{self, Located, Source};
use crate::store::{Snapshot, Store};
use crate::sys::{self, signal};

/// On a server, a lease counts as live for this many seconds past its expiry, since clocks may disagree.
const CLOCK_MARGIN: u64 = 5;

/// A store of locks. Opening it touches nothing, and it holds nothing between calls.
pub struct Ledger {
    pub(crate) store: Box<dyn Store>,
    pub(crate) name: String,
    pub(crate) source: Source,
    pub(crate) clock: Clock,
    pub(crate) beacons: Beacons,
    pub(crate) queue: Queue,
}

impl Ledger {
    /// The store that the environment and git's configuration choose for `project`.
    pub fn open(project: &Project) -> Result<Self> {
        Self::new(Clock::from_env()?, locate::locate(project)?)
    }

    /// The store at `choice`, which is read as `GIT_LOCKS_STORE` would be.
    pub fn open_at(project: &Project, choice: &str) -> Result<Self> {
        Self::new(Clock::from_env()?, locate::chosen(project, choice, Source::Env)?)
    }

    fn new(clock: Clock, Located { store, name, source }: Located) -> Result<Self> {
        let runtime = store.runtime();
        Ok(Self { store, name, source, clock, beacons: Beacons::new(&runtime), queue: Queue::new(runtime) })
    }

    /// Whether the store is on a server.
    pub fn is_remote(&self) -> bool {
        self.store.directory().is_none()
    }

    /// Lends `state` to the rules, at this moment.
    pub(crate) fn with_world<T>(
        &self,
        state: State<'_>,
        now: u64,
        work: impl FnOnce(World<'_>) -> Result<T>,
    ) -> Result<T> {
        let remote = self.is_remote();
        let pulse =
            |acquisition: &Acquisition| if remote { Pulse::Unknown } else { self.beacons.pulse(acquisition) };
        work(World::new(state, Moment::new(now, if remote { CLOCK_MARGIN } else { 0 }, &pulse)))
    }

    /// Answers from one version of the state. `look` may run more than once; its last answer counts.
    pub fn read<T>(&self, mut look: impl FnMut(&World<'_>) -> Result<T>) -> Result<T> {
        let (mut answer, started) = (None, self.clock.now()?);
        self.store.read(&mut |snapshot| {
            // Without the lock, a time from after the snapshot could expire a lease that has since been renewed.
            let now = if snapshot.exclusive && !self.is_remote() { self.clock.now()? } else { started };
            self.with_world(open_state(snapshot)?, now, |world| {
                answer = Some(look(&world)?);
                // Likewise, a holder that has gone since the snapshot may have handed over first.
                if world.moment.watch.borrow().death && !snapshot.exclusive {
                    return Err(Error::read("a holder ended during the read"));
                }
                Ok(())
            })
        })?;
        Ok(answer.expect("a read that succeeds has looked"))
    }

    /// Makes what `plan` does durable, all at once, and gives its lines. If any of them is a refusal, nothing
    /// changes and only the refusals are given. `plan` may run more than once.
    pub fn transact(&self, mut plan: impl FnMut(&mut World<'_>) -> Result<Vec<Line>>) -> Result<Vec<Line>> {
        pause_for_test()?;
        let (mut lines, mut loosened) = (Vec::new(), Vec::new());
        self.store.update(&mut |snapshot| {
            self.with_world(open_state(snapshot)?, self.clock.now()?, |mut world| {
                (lines, loosened) = (plan(&mut world)?, Vec::new());
                if lines.iter().any(Line::is_refusal) {
                    lines.retain(Line::is_refusal);
                    return Ok(None);
                }
                loosened = world.loosened;
                world.state.is_changed().then(|| world.state.into_change()).transpose()
            })
        })?;
        if !loosened.is_empty() {
            let all = LazyCell::new(|| Reach::of(loosened.iter().map(Loosened::part)));
            self.queue.ring(&|wish| wish.reach().is_touched_by(&all));
        }
        let tethered =
            loosened.iter().filter_map(|change| change.lease.as_ref()).filter(|lease| lease.tether.is_some());
        tethered.for_each(|lease| self.beacons.remove_if_out(&lease.acquisition));
        Ok(lines)
    }

    /// Makes each target expire `ttl` from now, or gives the refusals.
    pub fn extend(&self, targets: &[Target], ttl: Ttl) -> Result<Vec<Line>> {
        // A TTL that overflows must not even create the store.
        ttl.after(self.clock.now()?)?;
        self.transact(|world| world.extend(targets, ttl))
    }

    /// Removes every expired reservation and slot, and what killed processes left behind.
    pub fn sweep(&self) -> Result<Vec<Line>> {
        let lines = self.transact(|world| world.sweep())?;
        self.queue.sweep();
        // What was swept is swept, and its lines must be printed.
        self.store.tidy().or_else(|error| if lines.is_empty() { Err(error) } else { Ok(()) })?;
        Ok(lines)
    }

    /// Creates the store if it is not there, and says which it is.
    pub fn create(&self) -> Result<Line> {
        self.store.create()?;
        Ok(Line::Store { store: self.name.clone(), source: self.source })
    }
}

pub(crate) fn open_state<'a>(snapshot: &Snapshot<'a>) -> Result<State<'a>> {
    match State::open(snapshot)? {
        state if state.migrating => {
            Err(Error::read("a migration was interrupted; run `git locks migrate --offline` again"))
        }
        state => Ok(state),
    }
}

/// Lets a test hold one writer just before its transaction while others go ahead.
fn pause_for_test() -> Result<()> {
    let Some(gate) = variable("GIT_LOCKS_PAUSE_BEFORE_COMMIT").map(PathBuf::from) else { return Ok(()) };
    let ready = gate.with_added_extension("ready");
    File::create(&ready).writing(&ready)?;
    while !fs::exists(&gate).reading(&gate)? {
        if signal::pending() {
            return Err(Error::write("interrupted"));
        }
        sys::sleep_on([], Duration::from_millis(5));
    }
    Ok(())
}
