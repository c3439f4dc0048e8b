//! A store on a git server. A read asks for the ref; a write pushes it with a lease, which is a compare-and-swap.

mod cache;
mod server;
mod url;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::cache::Cache;
use self::server::{Failure, Fault, Server};
pub(crate) use self::url::Url;
use super::commit::{Access, CHAIN_LENGTH, Commit, Link};
use super::dir::Dir;
use super::object::Kind;
use super::oid::{Hash, Oid};
use super::refs::Tip;
use super::{Change, Flaw, Objects, Snapshot, Store};
use crate::error::{Reason, Result};
use crate::sys::{self, signal};

/// How often a push is sent while the ref stays where it was.
const PUSHES: u32 = 4;
/// How long a client goes on losing races before it gives up.
const RACING: Duration = Duration::from_secs(120);

pub(crate) struct Remote {
    server: Server,
    cache: Cache,
}

/// What became of a push.
enum Push {
    Landed,
    /// It never will land; this is where the ref is now.
    Lost(Tip),
}

impl Remote {
    pub fn new(url: Url, caches: &Path, settings: Vec<(String, String)>) -> Result<Self> {
        let cache = Cache::new(caches.join(Hash::Sha1.digest(url.to_string().as_bytes()).to_string()));
        Ok(Self { server: Server::new(url, cache.repo.path.clone(), settings)?, cache })
    }

    fn snapshot(&self, tip: Tip) -> Snapshot<'_> {
        let hash = tip.id().map_or_else(|| self.cache.hash(), Oid::hash);
        Snapshot { tip, objects: &self.cache.loose, hash, access: Access::Url, exclusive: true }
    }

    fn cached(&self) -> Option<Oid> {
        self.cache.exists().then(|| self.cache.refs.read().ok()?.id())?
    }

    fn link(&self, id: Oid) -> Option<Link> {
        Commit::parse(id, self.cache.loose.read(id, Kind::Commit).ok()?.body()).ok()?.link
    }

    fn chain(&self, id: Option<Oid>) -> Option<u64> {
        Some(self.link(id?)?.number / CHAIN_LENGTH)
    }

    /// Brings the cache up to date. Hold its lock.
    fn fetch(&self) -> Result<Tip> {
        if !self.cache.exists() {
            self.cache.reset(Hash::Sha1)?;
        }
        match self.server.fetch() {
            // No ref may mean a cache that is being deleted, so only the server can say that the store is empty.
            Ok(()) if let Ok(tip @ Tip::At(_)) = self.cache.refs.read() => Ok(tip),
            Err(failure) if failure.kind == Fault::Silence => Err(self.server.unreadable(&failure)),
            _ => self.refetch(),
        }
    }

    /// Fetches into a new cache, if the server answers and so the fault may be the old cache's.
    fn refetch(&self) -> Result<Tip> {
        if !self.cache.exists() {
            self.cache.reset(Hash::Sha1)?;
        }
        let tip = self.server.tip().map_err(|failure| self.server.unreadable(&failure))?;
        self.cache.reset(tip.id().map_or_else(|| self.cache.hash(), Oid::hash))?;
        if tip.id().is_none() {
            return Ok(tip);
        }
        self.server.fetch().map_err(|failure| self.server.unreadable(&failure))?;
        // With the cache deleted under us, a missing ref would read as an empty store.
        self.cache
            .refs
            .read()?
            .id()
            .map(Tip::At)
            .ok_or_else(|| crate::Error::read("the cache was deleted during a fetch"))
    }

    /// Runs `work` on the server's state, and again on a new cache if this one lets it down.
    fn on_fetched<T>(&self, tip: Tip, work: &mut dyn FnMut(&Snapshot<'_>) -> Result<T>) -> Result<(Tip, T)> {
        match work(&self.snapshot(tip)) {
            Err(error) if error.reason == Reason::StoreRead => {
                let tip = self.refetch()?;
                Ok((tip, work(&self.snapshot(tip))?))
            }
            done => Ok((tip, done?)),
        }
    }

    /// Runs `work` under the cache's lock, and keeps the cache bounded: a new chain shares nothing with the old.
    fn locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _lock = self.cache.lock()?;
        let before = self.chain(self.cached());
        let done = work();
        if before.is_some() && before != self.chain(self.cached()) {
            let _ = self.cache.reset(self.cache.hash());
        }
        done
    }

    fn publish(&self, base: Tip, mut change: Change) -> Result<Push> {
        let previous = base.id();
        let number = previous.and_then(|id| self.link(id)).map_or(0, |link| link.number + 1);
        let commit = Commit::encode(&change, Some(Link { number, previous }))?;
        let new = commit.id;
        change.objects.push(commit);
        let Ok(created) = self.cache.add(&change.objects) else { return self.refetch().map(Push::Lost) };

        let mut in_doubt = false;
        for attempt in 1..=PUSHES {
            let Err(failure) = self.server.push(previous, new) else {
                let _ = self.cache.remember(new);
                return Ok(Push::Landed);
            };
            if failure.kind == Fault::OtherHash && previous.is_none() {
                self.cache.reset(if new.hash() == Hash::Sha1 { Hash::Sha256 } else { Hash::Sha1 })?;
                return self.fetch().map(Push::Lost);
            }
            in_doubt |= failure.kind != Fault::Rejected;
            let last = attempt == PUSHES || failure.kind == Fault::Silence || signal::pending();
            match self.fetch() {
                Ok(tip) if tip != base && in_doubt => return self.fate(tip, new, number, &failure),
                Ok(tip) if tip != base => return Ok(self.discard(&created, tip)),
                // The fault may have been a cache that is now gone; the same commit goes again.
                Ok(_) => drop(self.cache.add(&change.objects)),
                Err(_) => {}
            }
            if last {
                return Err(self.gave_up(&failure, in_doubt));
            }
            sys::sleep_on([], sys::jitter(Duration::from_millis(50) * attempt * attempt));
        }
        unreachable!("the last attempt returns")
    }

    /// Removes the commit of a lost race. Its other objects may be the winner's too, and go with the chain.
    fn discard(&self, created: &[Oid], tip: Tip) -> Push {
        let _ = created.last().map(|&commit| self.cache.loose.remove(commit));
        Push::Lost(tip)
    }

    /// Looks for our commit, the `number`th, behind a ref that has moved since a push that got no answer.
    fn fate(&self, tip: Tip, ours: Oid, number: u64, failure: &Failure) -> Result<Push> {
        let mut at = tip.id();
        while let Some(id) = at.filter(|&id| id != ours) {
            let link = self.link(id).ok_or_else(|| self.gave_up(failure, true))?;
            at = link.previous.filter(|&previous| link.number > number + 1 || previous == ours);
        }
        Ok(if at.is_some() { Push::Landed } else { Push::Lost(tip) })
    }

    fn gave_up(&self, failure: &Failure, in_doubt: bool) -> crate::Error {
        let doubt = if in_doubt { " (if the push reached the server, it may have taken effect)" } else { "" };
        self.server.unwritable(&format!("{}{doubt}", failure.why))
    }
}

impl Store for Remote {
    fn read(&self, look: &mut dyn FnMut(&Snapshot<'_>) -> Result<()>) -> Result<()> {
        // Asking for the ref costs less than a fetch that finds nothing new, and needs no lock.
        if let Some(cached) = self.cached() {
            match self.server.tip() {
                Ok(tip) if tip == Tip::At(cached) => match look(&self.snapshot(tip)) {
                    Err(error) if error.reason == Reason::StoreRead => {}
                    seen => return seen,
                },
                Err(failure) if failure.kind == Fault::Silence => {
                    return Err(self.server.unreadable(&failure));
                }
                _ => {}
            }
        }
        self.locked(|| self.on_fetched(self.fetch()?, look).map(drop))
    }

    fn update(&self, plan: &mut dyn FnMut(&Snapshot<'_>) -> Result<Option<Change>>) -> Result<()> {
        self.locked(|| {
            // A change planned on the cache can go at once, since the lease tests it. Nothing else can be trusted.
            let hopeful =
                self.cached().map(Tip::At).and_then(|tip| Some((tip, plan(&self.snapshot(tip)).ok()??)));
            let mut tip = match hopeful.map(|(tip, change)| self.publish(tip, change)).transpose()? {
                Some(Push::Landed) => return Ok(()),
                Some(Push::Lost(tip)) => tip,
                None => self.fetch()?,
            };
            let (deadline, mut pause) = (sys::uptime() + RACING, Duration::ZERO);
            while sys::uptime() < deadline && !signal::pending() {
                let started = sys::uptime();
                let (base, Some(change)) = self.on_fetched(tip, plan)? else { return Ok(()) };
                tip = match self.publish(base, change)? {
                    Push::Landed => return Ok(()),
                    Push::Lost(tip) if pause.is_zero() => tip,
                    Push::Lost(_) => {
                        sys::sleep_on([], sys::jitter(pause));
                        self.fetch()?
                    }
                };
                // A round trip is the natural unit: rivals spread over a few of them.
                pause = (sys::uptime() - started).min(Duration::from_secs(1));
            }
            Err(self.server.unwritable("other clients kept changing it first"))
        })
    }

    fn inspect(&self, look: &mut dyn FnMut(&Snapshot<'_>, &[Flaw]) -> Result<()>) -> Result<()> {
        // A new cache, so that no finding is the old one's fault.
        self.locked(|| look(&self.snapshot(self.refetch()?), &[]))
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
