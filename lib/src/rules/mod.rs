//! What may be claimed, renewed and released: functions of the state and the time, with no I/O of their own.

mod claim;
mod end;
mod liveness;
pub(crate) mod reach;
mod renew;
mod report;
mod semaphore;
pub(crate) mod turn;

pub use self::claim::Claim;
pub(crate) use self::liveness::{MAX_DEPTH, Moment, Watch};
use self::reach::Part;
pub use self::renew::Target;
pub use self::report::Filter;
use crate::names::SemName;
use crate::path::PathSet;
use crate::state::State;
use crate::state::history::{Action, Event};
use crate::state::record::{Lease, Mode};

/// The state at one moment. [`Ledger::read`](crate::Ledger::read) and
/// [`Ledger::transact`](crate::Ledger::transact) lend it; its methods are the commands.
pub struct World<'a> {
    pub(crate) state: State<'a>,
    pub(crate) moment: Moment<'a>,
    /// What this transaction has ended or shortened, which someone may be waiting for.
    pub(crate) loosened: Vec<Loosened>,
}

pub(crate) struct Loosened {
    pub lease: Option<Lease>,
    semaphore: Option<SemName>,
    paths: PathSet,
}

impl Loosened {
    /// Exclusive whatever it was, since waking a waiter too many does no harm.
    pub fn part(&self) -> Part<'_> {
        let job = self.lease.as_ref().map(|lease| &lease.job);
        Part { job, paths: &self.paths, mode: Mode::Exclusive, semaphore: self.semaphore.as_ref() }
    }
}

impl<'a> World<'a> {
    pub(crate) fn new(state: State<'a>, moment: Moment<'a>) -> Self {
        Self { state, moment, loosened: Vec::new() }
    }

    /// Adds an event to the history. Every change has one.
    fn happened(
        &mut self,
        action: Action,
        lease: Option<&Lease>,
        semaphore: Option<&SemName>,
        paths: &PathSet,
    ) {
        self.state.record(Event::new(self.moment.now, action, lease, semaphore, paths));
        if !matches!(action, Action::Created | Action::Claimed) {
            self.loosened.push(Loosened {
                lease: lease.cloned(),
                semaphore: semaphore.cloned(),
                paths: paths.clone(),
            });
        }
    }
}
