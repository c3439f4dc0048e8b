//! Asking for paths and slots, and waiting in turn for those that are taken.

use std::collections::HashSet;
use std::time::Duration;

use crate::error::{Error, IoContext, Result};
use crate::ledger::Ledger;
use crate::ledger::queue::{HEARTBEAT, Place, Ticket};
use crate::line::{Line, Refusal};
use crate::names::{Acquisition, later};
use crate::rules::turn::{Turn, Want, Wish};
use crate::rules::{Claim, Filter, Watch, World};
use crate::sys::{self, signal};

/// The first of a class looks this often unasked, in case a writer was killed before it could ring.
const LOCAL_LOOK: Duration = Duration::from_secs(3);
/// A server cannot ring, so it is asked again after pauses that grow from the first of these to the second.
const REMOTE_LOOKS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));
/// A waiter hears at once of the death of this many holders, and of the rest at its next look.
const WATCHED_HOLDERS: usize = 16;

/// One request on its way to a grant or a refusal.
struct Request<'a> {
    ledger: &'a Ledger,
    claims: &'a [Claim],
    wish: Wish,
    deadline: Duration,
    /// Runs under the writer lock, just before a grant is committed.
    prepare: &'a mut dyn FnMut() -> Result<()>,
}

/// Why an attempt has to be made again.
struct Setback {
    waiting: Line,
    /// What the reservations in the way depend on. `None` if only the queue is in the way.
    watch: Option<Watch>,
    /// Whether a later waiter for the same thing may be free to go although we are not.
    personal: bool,
}

impl Ledger {
    /// Grants all of `claims` or none, waiting for up to `wait` seconds for what others hold. Gives the receipts
    /// or the refusals. If a wait begins, `waiting` is called once, with the line that says so.
    pub fn claim(&self, claims: &[Claim], wait: u64, waiting: &mut dyn FnMut(Line)) -> Result<Vec<Line>> {
        self.claim_and(claims, wait, waiting, &mut || Ok(()))
    }

    pub(crate) fn claim_and(
        &self,
        claims: &[Claim],
        wait: u64,
        waiting: &mut dyn FnMut(Line),
        prepare: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Line>> {
        let (since, started) = (self.clock.now()?, sys::uptime());
        Claim::check_all(claims, since)?;
        later(since, wait, "--wait")?;
        let wants = claims.iter().take_while(|_| wait > 0).map(Want::of).collect();
        let wait = Duration::from_secs(wait);
        let wish = Wish { wants, since, patient_until: started + wait / 2 };
        Request { ledger: self, claims, wish, deadline: started + wait, prepare }.run(waiting)
    }

    /// The requests in the queue that `filter` keeps, in turn.
    pub fn waiters(&self, filter: &Filter) -> Result<Vec<Line>> {
        // A store that cannot be read has no answer, not an empty one.
        self.read(|_| Ok(()))?;
        let places = self.queue.places().reading(&self.store.runtime())?;
        let kept = |want: &Want| {
            filter.holder.as_ref().is_none_or(|holder| *holder == want.holder)
                && (filter.paths.is_empty() || filter.paths.iter().any(|path| want.paths.overlaps(path)))
        };
        let lines = places.iter().filter_map(|place| self.queue.wish(place, false)).flat_map(
            |Wish { wants, since, .. }| {
                let line = move |Want { job, holder, paths, semaphore, .. }| Line::Queued {
                    job,
                    holder,
                    since,
                    paths,
                    semaphore,
                };
                wants.into_iter().filter(kept).map(line)
            },
        );
        Ok(lines.collect())
    }

    /// The running waiters, in order: all, or those before `end`.
    fn wishes(&self, end: Option<&Place>) -> (Vec<Place>, Vec<Wish>) {
        let places = self
            .queue
            .places()
            .unwrap_or_default()
            .into_iter()
            .take_while(|place| end.is_none_or(|end| place < end));
        places.filter_map(|place| self.queue.wish(&place, true).map(|wish| (place, wish))).unzip()
    }
}

impl Request<'_> {
    fn run(mut self, waiting: &mut dyn FnMut(Line)) -> Result<Vec<Line>> {
        let setback = match self.attempt(None)? {
            Ok(lines) => return Ok(lines),
            Err(setback) => setback,
        };
        let ticket = self.ledger.queue.join(self.wish.clone())?;
        waiting(setback.waiting);
        let (mut watched, mut pause) = (HashSet::new(), REMOTE_LOOKS.0);
        // The first round also catches a release from before we had a bell.
        loop {
            let predecessor = ticket.predecessor();
            let setback = match self.attempt(Some(&ticket.place))? {
                Ok(lines) => return Ok(lines),
                Err(setback) => setback,
            };
            let mut wake_at = [self.wish.patient_until, self.deadline]
                .into_iter()
                .find(|&at| at > sys::uptime())
                .unwrap_or_default();
            if predecessor.is_none() {
                let look = if self.ledger.is_remote() { sys::jitter(pause) } else { LOCAL_LOOK };
                pause = (pause * 3 / 2).min(REMOTE_LOOKS.1);
                wake_at = wake_at.min(sys::uptime() + look.min(self.lead(&ticket, setback, &mut watched)?));
            }
            self.sleep(&ticket, predecessor.as_ref(), wake_at)?;
        }
    }

    /// What the first of a class does for all of it. Gives how long it may sleep.
    fn lead(
        &self,
        ticket: &Ticket<'_>,
        setback: Setback,
        watched: &mut HashSet<Acquisition>,
    ) -> Result<Duration> {
        let ledger = self.ledger;
        if setback.personal {
            let (places, wishes) = ledger.wishes(None);
            let turns = ledger.read(|world| world.turns(&wishes, sys::uptime()))?;
            let ready = places
                .iter()
                .zip(turns)
                .filter(|(place, turn)| matches!(turn, Turn::Now) && **place > ticket.place);
            ready.for_each(|(place, _)| ledger.queue.wake(place));
        }
        // Whoever we give way to may be stopped, or stop being blocked, without a word.
        let Some(watch) = setback.watch else { return Ok(HEARTBEAT) };
        let all_watched = watch.beacons.len() <= WATCHED_HOLDERS;
        for holder in watch.beacons.into_iter().take(WATCHED_HOLDERS) {
            if watched.insert(holder.clone()) {
                ledger.beacons.when_out(&holder, ticket.waker());
            }
        }
        let lapse = watch.lapse.and_then(|lapse| ledger.clock.until(lapse)).unwrap_or(Duration::MAX);
        Ok(if all_watched { lapse } else { lapse.min(HEARTBEAT) })
    }

    fn sleep(&self, ticket: &Ticket<'_>, predecessor: Option<&Place>, until: Duration) -> Result<()> {
        loop {
            let rung = ticket.sleep(until.saturating_sub(sys::uptime()).min(HEARTBEAT));
            if signal::pending() {
                return Err(Error::write("interrupted"));
            }
            if rung
                || sys::uptime() >= until
                || predecessor.is_some_and(|place| !self.ledger.queue.is_attended(place))
            {
                return Ok(());
            }
        }
    }

    /// One transaction. At the deadline it is judged on reservations alone, and whatever it gives is final.
    fn attempt(&mut self, place: Option<&Place>) -> Result<std::result::Result<Vec<Line>, Setback>> {
        let last = sys::uptime() >= self.deadline;
        let mut setback = None;
        let lines = self.ledger.transact(|world| {
            setback = if last { None } else { self.give_way(world, place)? };
            let mut lines = world.grant(self.claims)?;
            let refusals: Vec<&Line> = lines.iter().filter(|line| line.is_refusal()).collect();
            if !refusals.is_empty() {
                setback = self.contention(&refusals, world).filter(|_| !last);
            } else if setback.is_some() {
                // Any refusal cancels the transaction; this one is never shown.
                lines = vec![Refusal::Active { job: self.claims[0].job.clone(), semaphore: None }.into()];
            } else {
                (self.prepare)()?;
            }
            Ok(lines)
        })?;
        Ok(setback.map_or(Ok(lines), Err))
    }

    /// A setback if an earlier waiter comes first.
    fn give_way(&self, world: &World<'_>, place: Option<&Place>) -> Result<Option<Setback>> {
        // The queue is read only when the reservations would let us in.
        if !world.blockers(&self.wish)?.is_empty() {
            return Ok(None);
        }
        let (_, mut queue) = self.ledger.wishes(place);
        if !queue.iter().any(|earlier| self.wish.competes_with(earlier)) {
            return Ok(None);
        }
        queue.push(self.wish.clone());
        let Some(&Turn::After(at)) = world.turns(&queue, sys::uptime())?.last() else { return Ok(None) };
        let mut pairs =
            self.wish.wants.iter().flat_map(|ours| queue[at].wants.iter().map(move |theirs| (ours, theirs)));
        Ok(pairs.find(|(ours, theirs)| ours.competes_with(theirs)).map(|(ours, theirs)| {
            let path = ours.contested_path(theirs).cloned();
            let semaphore = ours.semaphore.clone().filter(|_| path.is_none());
            let waiting =
                Line::Waiting { job: ours.job.clone(), path, semaphore, holder: Some(theirs.holder.clone()) };
            Setback { waiting, watch: None, personal: true }
        }))
    }

    /// A setback if time alone could lift every one of these refusals.
    fn contention(&self, refusals: &[&Line], world: &World<'_>) -> Option<Setback> {
        let waiting = |refusal: &&Line| match refusal {
            Line::Refused(Refusal::Held { path, by }) => {
                let job =
                    self.claims.iter().find(|claim| claim.paths.binary_search(path).is_ok())?.job.clone();
                Some(Line::Waiting {
                    job,
                    path: Some(path.clone()),
                    semaphore: None,
                    holder: Some(by.job.lease.holder.clone()),
                })
            }
            Line::Refused(Refusal::Full { semaphore, .. }) => Some(Line::Waiting {
                job: self.claims[0].job.clone(),
                path: None,
                semaphore: Some(semaphore.clone()),
                holder: None,
            }),
            Line::Refused(Refusal::Active { job, semaphore }) => Some(Line::Waiting {
                job: job.clone(),
                path: None,
                semaphore: semaphore.clone(),
                holder: None,
            }),
            _ => None,
        };
        let passing = |line: &&Line| {
            matches!(
                line,
                Line::Refused(Refusal::Held { .. } | Refusal::Full { .. } | Refusal::Active { .. })
            )
        };
        let personal = refusals.iter().any(|line| matches!(line, Line::Refused(Refusal::Active { .. })));
        let waiting = refusals.first().filter(|_| refusals.iter().all(passing)).and_then(waiting)?;
        Some(Setback { waiting, watch: Some(world.moment.watch.borrow().clone()), personal })
    }
}
