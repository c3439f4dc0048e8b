//! Asking for paths and slots, and waiting in turn for those that are taken.

use std::collections::HashSet;
use std::time::Duration;

use crate::error::{Error, IoContext, Result};
use crate::ledger::Ledger;
use crate::ledger::queue::{HEARTBEAT, Place, Ring, Ticket, next_heartbeat};
use crate::line::{Line, Refusal};
use crate::names::{Acquisition, later};
use crate::rules::turn::{Turn, Want, Wish};
use crate::rules::{Claim, Filter, Target, Watch, World};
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

/// Why a request has to wait.
struct Setback {
    /// What the reservations in the way depend on.
    watch: Watch,
    /// The earlier waiter that comes first, if only the queue is in the way.
    behind: Option<Earlier>,
    /// Whether a job id of ours is in use.
    named: bool,
}

struct Earlier {
    place: Place,
    wish: Box<Wish>,
    /// Whether it has to wait itself.
    blocked: bool,
}

/// What one transaction came to.
enum Attempt {
    /// The receipts, or refusals that are final.
    Over(Vec<Line>),
    /// With the line that says what we wait for.
    Again(Setback, Box<Line>),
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
        let (wanted, wait) = (if wait > 0 { claims } else { &[] }, Duration::from_secs(wait));
        let wish = Wish::new(wanted, since, started + wait / 2);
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
}

impl Request<'_> {
    fn run(mut self, waiting: &mut dyn FnMut(Line)) -> Result<Vec<Line>> {
        let (Setback { named, .. }, line) = match self.attempt(None)? {
            Attempt::Over(lines) => return Ok(lines),
            Attempt::Again(setback, line) => (setback, line),
        };
        let (ticket, remote) = (self.ledger.queue.join(self.wish.clone(), named)?, self.ledger.is_remote());
        if remote {
            ticket.keep_fresh();
        }
        waiting(*line);
        let (mut watched, mut pause, mut called) = (HashSet::new(), REMOTE_LOOKS.0, false);
        let mut leads = false;
        // The first round also catches a release from before we had a bell.
        loop {
            // Whoever has been first once goes on leading, which spares each idle look a listing of the queue.
            let (predecessor, now) = (if leads { None } else { ticket.predecessor() }, sys::uptime());
            leads = predecessor.is_none();
            // Unless we were called, the answer is most likely no, which a read can give without the writer lock.
            let looks = !called && !remote && now < self.deadline;
            let setback = match if looks { self.look(&ticket.place)? } else { None } {
                Some(setback) => setback,
                None => match self.attempt(Some(&ticket.place))? {
                    Attempt::Over(lines) => return Ok(lines),
                    Attempt::Again(setback, _) => setback,
                },
            };
            let mut wake_at =
                if now < self.wish.patient_until { self.wish.patient_until } else { self.deadline };
            if leads {
                let look = if remote { sys::jitter(pause) } else { LOCAL_LOOK };
                pause = (pause * 3 / 2).min(REMOTE_LOOKS.1);
                wake_at = wake_at.min(sys::uptime() + look.min(self.lead(&ticket, &setback, &mut watched)?));
            }
            let ahead = predecessor.or(setback.behind.map(|earlier| earlier.place));
            called = self.sleep(&ticket, ahead.as_ref(), wake_at)?;
        }
    }

    /// What the first of a class does for all of it. Gives how long it may sleep.
    fn lead(
        &self,
        ticket: &Ticket<'_>,
        Setback { watch, behind, named }: &Setback,
        watched: &mut HashSet<Acquisition>,
    ) -> Result<Duration> {
        if *named || behind.is_some() {
            self.call_followers(&ticket.place)?;
        }
        for holder in watch.beacons.iter().take(WATCHED_HOLDERS) {
            if watched.insert(holder.clone()) {
                self.ledger.beacons.when_out(holder, ticket.waker());
            }
        }
        let lapse = watch.lapse.and_then(|lapse| self.ledger.clock.until(lapse)).unwrap_or(Duration::MAX);
        // A waiter whose turn it is can still lose it, without a word, to a request that does not queue.
        let unsure = behind.as_ref().is_some_and(|earlier| !earlier.blocked);
        Ok(if unsure || watch.beacons.len() > WATCHED_HOLDERS { lapse.min(HEARTBEAT) } else { lapse })
    }

    /// What holds us up may not hold up later waiters for the same thing, and nobody else rings them.
    fn call_followers(&self, ours: &Place) -> Result<()> {
        let queue = &self.ledger.queue;
        let follows = |place: &Place| place > ours && place.class() == ours.class();
        let mut places = queue.places().unwrap_or_default();
        let Some(last) = places.iter().rposition(follows) else { return Ok(()) };
        let (places, wishes): (Vec<Place>, Vec<Wish>) = places
            .drain(..=last)
            .filter_map(|place| queue.wish(&place, true).map(|wish| (place, wish)))
            .unzip();
        let turns = self.ledger.read(|world| world.turns(&wishes, sys::uptime()))?;
        let ready =
            places.iter().zip(turns).filter(|(place, turn)| matches!(turn, Turn::Now) && follows(place));
        ready.for_each(|(place, _)| queue.wake(place, Ring::Now));
        Ok(())
    }

    /// Sleeps until it is time to look again, or the waiter `ahead` has gone. Returns whether we were called.
    fn sleep(&self, ticket: &Ticket<'_>, ahead: Option<&Place>, mut until: Duration) -> Result<bool> {
        loop {
            let left = if signal::pending() { Duration::ZERO } else { until.saturating_sub(sys::uptime()) };
            match ticket.sleep(left.min(next_heartbeat())) {
                _ if signal::pending() => return Err(Error::write("interrupted")),
                Some(Ring::Now) => return Ok(true),
                Some(Ring::Later) => until = until.min(sys::uptime() + sys::jitter(HEARTBEAT)),
                None => {}
            }
            if sys::uptime() >= until || ahead.is_some_and(|place| !self.ledger.queue.is_attended(place)) {
                return Ok(false);
            }
        }
    }

    /// The setback that a transaction would meet, if a read is enough to tell.
    fn look(&self, place: &Place) -> Result<Option<Setback>> {
        self.ledger.read(|world| {
            for parent in self.claims.iter().filter_map(|claim| claim.parent.clone()) {
                if world.owned(&Target::job(parent))?.is_err() {
                    return Ok(None);
                }
            }
            let blocked = !world.blockers(&self.wish)?.is_empty();
            let behind = if blocked { None } else { self.earlier(world, Some(place))? };
            let (named, watch) = (world.is_named(&self.wish)?, world.moment.watch.borrow().clone());
            Ok((blocked || behind.is_some()).then_some(Setback { watch, behind, named }))
        })
    }

    /// One transaction. At the deadline it is judged on reservations alone, and whatever it gives is final.
    fn attempt(&mut self, place: Option<&Place>) -> Result<Attempt> {
        let last = sys::uptime() >= self.deadline;
        let mut again = None;
        let lines = self.ledger.transact(|world| {
            // The queue is read only when the reservations would let us in.
            let free = !last && world.blockers(&self.wish)?.is_empty();
            let behind = if free { self.earlier(world, place)? } else { None };
            let named = !last && world.is_named(&self.wish)?;
            let mut lines = world.grant(self.claims)?;
            let refusals: Vec<&Line> = lines.iter().filter(|line| line.is_refusal()).collect();
            let waiting = match &behind {
                _ if !refusals.is_empty() => contention(self.claims, &refusals).filter(|_| !last),
                Some(earlier) => {
                    // Any refusal cancels the transaction; this one is never shown.
                    lines = vec![Refusal::Active { job: self.claims[0].job.clone(), semaphore: None }.into()];
                    Some(giving_way(&self.wish, &earlier.wish))
                }
                None => (self.prepare)().map(|()| None)?,
            };
            again = waiting.map(|line| {
                Attempt::Again(
                    Setback { watch: world.moment.watch.borrow().clone(), behind, named },
                    line.into(),
                )
            });
            Ok(lines)
        })?;
        Ok(again.unwrap_or(Attempt::Over(lines)))
    }

    /// The waiter that comes first, among all or those before `place`.
    fn earlier(&self, world: &World<'_>, place: Option<&Place>) -> Result<Option<Earlier>> {
        let (queue, mut last_read) = (&self.ledger.queue, None);
        let places = queue.places().unwrap_or_default().into_iter();
        let mut wishes = places
            .take_while(|other| place.is_none_or(|ours| other < ours))
            .filter_map(|other| queue.wish(last_read.insert(other), true));
        let first = world.first_before(&self.wish, &mut wishes, sys::uptime())?;
        Ok(first.zip(last_read).map(|((wish, blocked), place)| Earlier { place, wish: wish.into(), blocked }))
    }
}

/// The `waiting` line of a request that lets a competing one go first.
fn giving_way(wish: &Wish, earlier: &Wish) -> Line {
    let (ours, theirs) = wish.contest(earlier).expect("the two compete");
    let path = ours.contested_path(theirs).cloned();
    let semaphore = ours.semaphore.clone().filter(|_| path.is_none());
    Line::Waiting { job: ours.job.clone(), path, semaphore, holder: Some(theirs.holder.clone()) }
}

/// The `waiting` line for these refusals, if time alone could lift every one.
fn contention(claims: &[Claim], refusals: &[&Line]) -> Option<Line> {
    let passing = |line: &&Line| {
        matches!(line, Line::Refused(Refusal::Held { .. } | Refusal::Full { .. } | Refusal::Active { .. }))
    };
    let (job, path, semaphore, holder) = match refusals.first().filter(|_| refusals.iter().all(passing))? {
        Line::Refused(Refusal::Held { path, by }) => {
            let claim = claims.iter().find(|claim| claim.paths.binary_search(path).is_ok())?;
            (&claim.job, Some(path.clone()), None, Some(by.job.lease.holder.clone()))
        }
        Line::Refused(Refusal::Full { semaphore, .. }) => {
            (&claims[0].job, None, Some(semaphore.clone()), None)
        }
        Line::Refused(Refusal::Active { job, semaphore }) => (job, None, semaphore.clone(), None),
        _ => return None,
    };
    Some(Line::Waiting { job: job.clone(), path, semaphore, holder })
}
