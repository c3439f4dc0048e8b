//! What has happened. The newest events ride in the commit's message and older ones in blobs of the state, so
//! history is atomic with the state and the same on a server.

use super::record::Lease;
use super::{State, keys};
use crate::error::{Error, Result};
use crate::names::{Acquisition, Holder, JobId, MAX_NUMBER, SemName, number};
use crate::path::PathKey;
use crate::store::object::Kind;
use crate::store::oid::Oid;

/// At least this many events are kept.
const KEPT: u64 = 10_000;
/// Events move to a blob when they pass this many bytes, so that it and the commit each fit a disk block.
const PAGE: usize = 3600;
const PATHS_SHOWN: usize = 16;

/// What an event did. Those that end a lease come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Its holder, or anyone, gave it up.
    Released,
    /// A claim under the same job id took its place while it was live.
    Replaced,
    /// It had expired, and was in the way.
    Evicted,
    /// It had expired, and `sweep` removed it.
    Swept,
    /// A semaphore was deleted.
    Deleted,
    /// A semaphore was created.
    Created,
    /// Paths were granted.
    Claimed,
    /// A slot was granted or refreshed.
    Acquired,
    /// A lease got a new expiry.
    Extended,
}

/// One thing that happened to one job or semaphore. Its fields are those of a `log` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub(crate) at: u64,
    pub(crate) action: Action,
    pub(crate) job: Option<JobId>,
    pub(crate) holder: Option<Holder>,
    pub(crate) semaphore: Option<SemName>,
    pub(crate) acquisition: Option<Acquisition>,
    pub(crate) paths: Vec<PathKey>,
    pub(crate) more: usize,
}

impl Event {
    pub(crate) fn new(
        at: u64,
        action: Action,
        lease: Option<&Lease>,
        semaphore: Option<&SemName>,
        paths: &[PathKey],
    ) -> Self {
        let (shown, more) = paths.split_at(paths.len().min(PATHS_SHOWN));
        Self {
            at,
            action,
            job: lease.map(|lease| lease.job.clone()),
            holder: lease.map(|lease| lease.holder.clone()),
            semaphore: semaphore.cloned(),
            acquisition: lease.map(|lease| lease.acquisition.clone()),
            paths: shown.to_vec(),
            more: more.len(),
        }
    }

    /// A JSON array on one line: field names would double the history's size.
    fn encode(&self) -> String {
        let Self { at, action, job, holder, semaphore, acquisition, paths, more } = self;
        let row = (at, action, job, holder, semaphore, acquisition, paths, more);
        serde_json::to_string(&row).expect("text and numbers always serialise") + "\n"
    }

    fn parse(line: &str) -> serde_json::Result<Self> {
        let (at, action, job, holder, semaphore, acquisition, paths, more) = serde_json::from_str(line)?;
        Ok(Self { at, action, job, holder, semaphore, acquisition, paths, more })
    }
}

/// A run of events, one a line, after the number of the last: the form of both a message and a blob.
#[derive(Clone, Default)]
pub(crate) struct Page {
    pub seq: u64,
    lines: String,
}

impl Page {
    /// No events, and none to come below `seq`.
    pub fn empty_at(seq: u64) -> Self {
        Self { seq, lines: String::new() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (seq, lines) = text.strip_prefix("seq: ")?.split_once('\n')?;
        Some(Self { seq: number(seq).ok()?, lines: lines.to_owned() })
    }

    pub fn from_blob(id: Oid, bytes: &[u8]) -> Result<Self> {
        let page = str::from_utf8(bytes).ok().and_then(Self::parse);
        page.ok_or_else(|| Error::damaged(format_args!("history {id}"), "it has no number"))
    }

    pub fn encode(&self) -> String {
        format!("seq: {}\n{}", self.seq, self.lines)
    }

    /// The events after `since`, each with its number.
    pub fn events(&self, since: u64) -> Result<Vec<(u64, Event)>> {
        let damaged =
            |why: &dyn std::fmt::Display| Error::damaged(format_args!("the history up to {}", self.seq), why);
        let lines: Vec<&str> = self.lines.split_terminator('\n').collect();
        let before =
            self.seq.checked_sub(lines.len() as u64).ok_or_else(|| damaged(&"it has too many events"))?;
        let wanted = (before + 1..).zip(lines).filter(|&(seq, _)| seq > since);
        wanted.map(|(seq, line)| Ok((seq, Event::parse(line).map_err(|error| damaged(&error))?))).collect()
    }
}

impl State<'_> {
    /// The number of the newest event.
    pub(crate) fn seq(&self) -> u64 {
        self.recent.seq
    }

    pub(crate) fn record(&mut self, event: Event) {
        self.events.push(event);
    }

    /// A fence for a new acquisition, which must also record an event: that keeps the counter above all fences.
    pub(crate) fn next_fence(&mut self) -> u64 {
        self.fences += 1;
        self.seq() + self.fences
    }

    /// The kept events after `since`, oldest first.
    pub(crate) fn events_since(&self, since: u64) -> Result<Vec<(u64, Event)>> {
        if since >= self.seq() {
            return Ok(Vec::new());
        }
        let mut events = Vec::new();
        for entry in self.tree.scan_from(keys::LOG.as_bytes(), keys::log(since + 1).as_bytes()) {
            let (_, id) = entry?;
            events
                .append(&mut Page::from_blob(id, self.objects.read(id, Kind::Blob)?.body())?.events(since)?);
        }
        events.append(&mut self.recent.events(since)?);
        Ok(events)
    }

    pub(crate) fn put_page(&mut self, page: &Page) -> Result<()> {
        self.set(keys::log(page.seq).as_bytes(), Some(&page.encode())).map(drop)
    }

    /// Numbers this transaction's events, removals first, and moves full pages into the tree.
    pub(super) fn close_history(&mut self) -> Result<()> {
        let (events, mut added) = (std::mem::take(&mut self.events), 0);
        if events.len() as u64 > MAX_NUMBER - self.seq() {
            return Err(Error::write("the store's event counter is at its limit"));
        }
        let forgettable = keys::log(self.seq().saturating_sub(KEPT));
        let is_removal = |event: &&Event| event.action <= Action::Swept;
        for event in events.iter().filter(is_removal).chain(events.iter().filter(|event| !is_removal(event)))
        {
            self.recent.seq += 1;
            self.recent.lines.push_str(&event.encode());
            if self.recent.lines.len() > PAGE {
                let next = Page::empty_at(self.seq());
                let full = std::mem::replace(&mut self.recent, next);
                self.put_page(&full)?;
                added += 1;
            }
        }
        // Old pages go a few at a time, so that no small transaction pays for an earlier large one.
        for _ in 0..added * 8 {
            match self.tree.scan(keys::LOG.as_bytes()).next().transpose()?.map(|(key, _)| key.to_vec()) {
                Some(oldest) if *oldest <= *forgettable.as_bytes() => self.set(&oldest, None)?,
                _ => break,
            };
        }
        Ok(())
    }
}
