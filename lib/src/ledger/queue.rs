//! The waiters of one machine, as files beside the store.
//!
//! A waiter keeps a numbered ticket locked and touched, and sleeps on a FIFO, its bell. Whoever frees something
//! rings only the first of those that want the same thing, so a release wakes one process however many wait.
//! (inotify would wake them all, allows a user 128 instances, and takes milliseconds to close.)
//!
//! Nothing here is needed for safety, and waiters also look on their own now and then. So a ticket that cannot
//! be read or a bell that cannot be rung is passed over.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::{IoContext, Result};
use crate::rules::turn::Wish;
use crate::store::dir::{Maker, names_in};
use crate::store::oid::Hash;
use crate::sys;
use crate::sys::lock::{in_background, is_locked};

/// How often a waiter touches its ticket.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(400);
/// A waiter whose ticket is older is taken to be stopped.
const STALE: Duration = Duration::from_secs(1);
/// A ticket is written under a name that starts with this, and numbered once it is locked.
const DRAFT: char = '.';
/// A change wakes this many waiters that compete with each other. Only one can win, so the rest look later.
const RIVALS_WOKEN: usize = 3;

/// How long it is until all waiters next wake. Waking together costs them far less than waking one by one.
pub(crate) fn next_heartbeat() -> Duration {
    HEARTBEAT - Duration::from_nanos_u128(sys::uptime().as_nanos() % HEARTBEAT.as_nanos())
}

/// What a bell says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ring {
    /// It may be your turn.
    Now,
    /// Something has changed, but others come first.
    Later,
}

pub(crate) struct Queue {
    runtime: PathBuf,
}

/// A ticket's name: `NUMBER-NONCE-CLASS`. Names sort in order of arrival, and waiters that want the same thing
/// have the same class.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(String);

/// Our own place in the queue, given up when dropped.
pub(crate) struct Ticket<'q> {
    queue: &'q Queue,
    pub place: Place,
    wish: Wish,
    file: File,
    bell: Option<File>,
}

impl Place {
    pub fn class(&self) -> &str {
        self.0.rsplit('-').next().unwrap_or_default()
    }
}

impl Queue {
    pub fn new(runtime: PathBuf) -> Self {
        Self { runtime }
    }

    fn ticket(&self, name: &str) -> PathBuf {
        self.runtime.join("queue").join(name)
    }

    fn bell(&self, name: &str) -> PathBuf {
        self.runtime.join("bells").join(name)
    }

    /// Every place, in order, whether its waiter is there or not.
    pub fn places(&self) -> io::Result<Vec<Place>> {
        let names = names_in(&self.ticket(""))?.into_iter().filter(|name| !name.starts_with(DRAFT));
        let mut places: Vec<Place> = names.map(Place).collect();
        places.sort_unstable();
        Ok(places)
    }

    /// The ticket, if its waiter is running. With `clear`, that of a dead one is removed.
    fn attended(&self, place: &Place, clear: bool) -> Option<File> {
        let file = File::open(self.ticket(&place.0)).ok()?;
        if !is_locked(&file).ok()? {
            clear.then(|| self.remove(&place.0));
            return None;
        }
        let age = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        (age < STALE).then_some(file)
    }

    pub fn is_attended(&self, place: &Place) -> bool {
        self.attended(place, true).is_some()
    }

    /// What the waiter at `place` wants, if it is running.
    pub fn wish(&self, place: &Place, clear: bool) -> Option<Wish> {
        let mut text = String::new();
        self.attended(place, clear)?.read_to_string(&mut text).ok()?;
        serde_json::from_str(&text).ok()
    }

    fn remove(&self, name: &str) {
        let _ = [self.bell(name), self.ticket(name)].map(fs::remove_file);
    }

    /// Wakes the first running waiter of each class that is `concerned`.
    pub fn ring(&self, concerned: &dyn Fn(&Wish) -> bool) {
        let (places, mut seen) = (self.places().unwrap_or_default(), HashSet::new());
        let mut woken: Vec<Wish> = Vec::new();
        for place in &places {
            if seen.contains(place.class()) {
                continue;
            }
            let Some(wish) = self.wish(place, true) else {
                // If it is only stopped, it hears this when it goes on.
                self.wake(place, Ring::Now);
                continue;
            };
            seen.insert(place.class());
            if concerned(&wish) {
                let crowded = woken.iter().filter(|rival| rival.competes_with(&wish)).nth(RIVALS_WOKEN - 1);
                let ring = if crowded.is_some() { Ring::Later } else { Ring::Now };
                self.wake(place, ring);
                woken.extend((ring == Ring::Now).then_some(wish));
            }
        }
    }

    pub fn wake(&self, place: &Place, ring: Ring) {
        ring_bell(&self.bell(&place.0), ring);
    }

    /// Removes what dead waiters left.
    pub fn sweep(&self) {
        for name in names_in(&self.ticket("")).unwrap_or_default() {
            // A young draft may be about to be locked.
            let age =
                fs::metadata(self.ticket(&name)).and_then(|meta| meta.modified()).map(|time| time.elapsed());
            if !name.starts_with(DRAFT) || age.is_ok_and(|age| age.is_ok_and(|age| age > STALE * 60)) {
                self.attended(&Place(name), true);
            }
        }
    }

    /// With `named`, only waiters with the same job ids are of its class.
    pub fn join(&self, wish: Wish, named: bool) -> Result<Ticket<'_>> {
        let nonce = sys::random() as u32;
        let draft = self.ticket(&format!("{DRAFT}{nonce:08x}"));
        let join = || -> io::Result<Ticket<'_>> {
            let maker = Maker::like(&self.runtime)?;
            let file = maker.file(&draft, 0o666, &serde_json::to_vec(&wish)?)?;
            file.lock()?;
            let things = wish.wants.iter().map(|want| (want.thing(), named.then_some(&want.job)));
            let class = Hash::Sha1.digest(&serde_json::to_vec(&Vec::from_iter(things))?);
            let last = self.places()?.pop().and_then(|last| last.0.split('-').next()?.parse::<u64>().ok());
            let place = Place(format!(
                "{:019}-{nonce:08x}-{:.16}",
                last.map_or(0, |last| last + 1),
                class.to_string()
            ));
            fs::rename(&draft, self.ticket(&place.0))?;
            // Where the file system has no FIFOs, the waiter looks at each heartbeat instead.
            let path = self.bell(&place.0);
            let bell = maker.fifo(&path).and_then(|()| open_bell(&path)).ok();
            Ok(Ticket { queue: self, place, wish, file, bell })
        };
        join().inspect_err(|_| drop(fs::remove_file(&draft))).writing(&draft)
    }
}

/// Opened both ways, a FIFO never blocks an open, reports an end or raises SIGPIPE.
fn open_bell(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)
}

fn ring_bell(path: &Path, ring: Ring) {
    let _ = open_bell(path).and_then(|mut bell| bell.write(&[ring as u8]));
}

impl Ticket<'_> {
    /// The nearest running waiter before us that wants the same thing.
    pub fn predecessor(&self) -> Option<Place> {
        let earlier = self.queue.places().ok()?.into_iter().rev().filter(|place| *place < self.place);
        earlier
            .filter(|place| place.class() == self.place.class())
            .find(|place| self.queue.is_attended(place))
    }

    /// Something for another thread to wake us with.
    pub fn waker(&self) -> impl FnOnce() + Send + 'static {
        let path = self.queue.bell(&self.place.0);
        move || ring_bell(&path, Ring::Now)
    }

    /// Goes on touching the ticket from another thread, for a waiter whose attempts take long.
    pub fn keep_fresh(&self) {
        let Ok(file) = self.file.try_clone() else { return };
        let _ = in_background(move || {
            while file.metadata().is_ok_and(|meta| meta.nlink() > 0) {
                touch(&file);
                std::thread::sleep(HEARTBEAT);
            }
        });
    }

    /// Shows that we are running, and sleeps until we are rung, or for `timeout` at most.
    pub fn sleep(&self, timeout: Duration) -> Option<Ring> {
        touch(&self.file);
        let Some(mut bell) = self.bell.as_ref() else {
            sys::sleep_on([], timeout);
            return Some(Ring::Now);
        };
        if sys::sleep_on([bell.as_fd()], timeout) != [true] {
            return None;
        }
        touch(&self.file);
        let mut rings = [0; 256];
        let count = bell.read(&mut rings).ok()?;
        Some(if rings[..count].contains(&(Ring::Now as u8)) { Ring::Now } else { Ring::Later })
    }
}

fn touch(ticket: &File) {
    let _ = ticket.set_modified(SystemTime::now());
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.queue.remove(&self.place.0);
        let same = |other: &Wish| self.wish.wants_the_same_as(other);
        self.queue.ring(&|other| same(other) || self.wish.competes_with(other));
    }
}
