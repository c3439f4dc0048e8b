//! A store on a git server. A read asks for the ref; a write pushes it with a lease, which is a compare-and-swap.

mod cache;
mod login;
mod push;
mod server;
mod turn;
mod url;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::cache::Cache;
use self::push::{Draft, Push};
use self::server::{Fault, Server};
use self::turn::Turns;
pub(crate) use self::url::Url;
use super::dir::Dir;
use super::oid::{Hash, Oid};
use super::refs::Tip;
use super::{Change, Flaw, Snapshot, Store};
use crate::error::Result;
use crate::sys::{self, signal};

/// How many caches are tried, each made afresh, before the fault is taken to be real.
const CACHES: u32 = 4;
const CACHE_LOST: &str = "its cache was deleted or damaged again and again";
/// A client gives up when it has lost races for this long, and this many of them: a slow server holds few.
const RACING: Duration = Duration::from_secs(120);
const RACES: u32 = 100;
/// A client that writes without a break stands back after one write in this many, for this many round trips.
const STREAK: u64 = 32;
const BREAK: u32 = 4;
/// The limits of that break and of the pause after a lost race, should a round trip have been very slow.
const LONGEST_BREAK: Duration = Duration::from_secs(4);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(crate) struct Remote {
    server: Server,
    cache: Cache,
    turns: Turns,
}

type Work<'a, T> = &'a mut dyn FnMut(&Snapshot<'_>) -> Result<T>;

impl Remote {
    pub fn new(url: Url, caches: &Path, settings: Vec<(String, String)>) -> Result<Self> {
        let cache = Cache::new(caches.join(Hash::Sha1.digest(url.to_string().as_bytes()).to_string()));
        let server = Server::new(url, cache.repo.path.clone(), settings)?;
        Ok(Self { turns: Turns::new(cache.home.clone(), server.time_limit), server, cache })
    }

    /// Starts again with an empty cache.
    fn reset(&self, hash: Hash) -> Result<()> {
        self.turns.keep()?;
        self.cache.reset(hash)
    }

    /// Brings the cache up to date.
    fn fetch(&self) -> Result<Tip> {
        let mut why = CACHE_LOST.to_owned();
        for _ in 0..CACHES {
            self.turns.keep()?;
            if !self.cache.exists() {
                self.cache.reset(Hash::Sha1)?;
            }
            match self.cache.receive(|inbox| self.server.fetch(inbox)) {
                Ok(Some(root)) => return Ok(Tip::At(root)),
                Ok(None) => {}
                Err(failure) if matches!(failure.kind, Fault::Unreached | Fault::Silence) => {
                    return Err(self.server.unreadable(&failure.why));
                }
                Err(failure) => why = failure.why,
            }
            // Only the server can say that the store is empty. If it says otherwise, suspect the cache.
            let tip = self.server.tip()?;
            self.reset(tip.id().map_or_else(|| self.cache.hash(), Oid::hash))?;
            if tip.id().is_none() {
                return Ok(tip);
            }
        }
        Err(self.server.unreadable(&why))
    }

    /// Runs `work` on the state that was just fetched, and again on a new cache if this one lets it down.
    fn on_fetched<T>(&self, mut tip: Tip, work: Work<'_, T>) -> Result<T> {
        for _ in 0..CACHES {
            if let Some(done) = self.cache.lend(tip, work) {
                return done;
            }
            self.reset(tip.id().map_or(Hash::Sha1, Oid::hash))?;
            tip = self.fetch()?;
        }
        Err(self.server.unreadable(CACHE_LOST))
    }

    /// Pushes a change that was planned on the cache alone: the lease tests it.
    fn venture(&self, draft: &Draft) -> Result<Push> {
        let (idle, started) = (self.cache.age(), sys::uptime());
        let push = self.publish(draft)?;
        // A rival needs a fetch and a push between two of our pushes, and cannot tell us that it is starving.
        let room = LONGEST_BREAK.min((sys::uptime() - started) * BREAK);
        if matches!(push, Push::Landed)
            && draft.number % STREAK == STREAK - 1
            && idle.is_some_and(|idle| idle < room)
        {
            pause(room);
        }
        Ok(push)
    }

    /// Plans on `tip`, and again on each state that gets in first.
    fn race(&self, mut tip: Tip, draft: Work<'_, Option<Draft>>) -> Result<()> {
        let deadline = sys::uptime() + RACING;
        for losses in (0..).take_while(|&losses| losses < RACES || sys::uptime() < deadline) {
            if signal::pending() {
                return Err(self.server.unwritable("interrupted"));
            }
            let started = sys::uptime();
            let Some(draft) = self.on_fetched(tip, draft)? else { return Ok(()) };
            let Push::Lost(latest) = self.publish(&draft)? else { return Ok(()) };
            tip = latest;
            // From the second loss on, rivals spread out over a round trip.
            if losses > 0 {
                pause(sys::jitter(LONGEST_PAUSE.min(sys::uptime() - started)));
                tip = self.fetch()?;
            }
        }
        Err(self.server.unwritable("other clients kept changing it first"))
    }
}

/// Sleeps, unless a signal asks us to stop. The end of a child does not cut it short.
fn pause(length: Duration) {
    let until = sys::uptime() + length;
    while sys::uptime() < until && !signal::pending() {
        sys::sleep_on([], until.saturating_sub(sys::uptime()));
    }
}

impl Store for Remote {
    fn read(&self, look: Work<'_, ()>) -> Result<()> {
        // Asking for the ref costs less than a fetch that finds nothing new, and needs no turn.
        if let Some(known) = self.cache.tip()
            && self.server.is_at(known)?
            && let Some(seen) = self.cache.lend(known, look)
        {
            return seen;
        }
        let _turn = self.turns.take()?;
        self.on_fetched(self.fetch()?, look)
    }

    fn update(&self, plan: Work<'_, Option<Change>>) -> Result<()> {
        let _turn = self.turns.take()?;
        let draft: Work<'_, Option<Draft>> =
            &mut |snapshot| plan(snapshot)?.map(|change| Draft::new(snapshot, change)).transpose();
        // Only a change can be planned on the cache: a refusal, or an error, must rest on the server's state.
        let cached = self.cache.root().map(Tip::At);
        let hopeful =
            cached.filter(|_| !self.cache.has_rivals()).and_then(|tip| self.cache.lend(tip, draft)?.ok()?);
        let tip = match hopeful.map(|draft| self.venture(&draft)).transpose()? {
            Some(Push::Landed) => return Ok(()),
            Some(Push::Lost(tip)) => tip,
            None => self.fetch()?,
        };
        self.cache.note_rivals(cached.is_some_and(|cached| cached != tip));
        self.race(tip, draft)
    }

    fn inspect(&self, look: &mut dyn FnMut(&Snapshot<'_>, &[Flaw]) -> Result<()>) -> Result<()> {
        // A new cache, so that it is the server's objects that are examined.
        let _turn = self.turns.take()?;
        self.reset(self.cache.hash())?;
        self.on_fetched(self.fetch()?, &mut |snapshot| look(snapshot, &[]))
    }

    /// The repository is the server's to create, so this only proves that it can be used.
    fn create(&self) -> Result<()> {
        self.read(&mut |snapshot| snapshot.commit().map(drop))
    }

    /// All that a killed client leaves is in the cache, and goes with the chain.
    fn tidy(&self) -> Result<()> {
        Ok(())
    }

    fn runtime(&self) -> PathBuf {
        self.cache.home.clone()
    }

    fn directory(&self) -> Option<Dir> {
        None
    }
}
