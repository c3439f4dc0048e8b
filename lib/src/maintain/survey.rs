//! Reading all of a state without trusting any of it.

use std::collections::{HashMap, HashSet};

use super::Finding;
use crate::error::{Error, Result};
use crate::state::history::Page;
use crate::state::record::{Origin, Record};
use crate::state::{State, index_keys, keys, nothing, read_record};
use crate::store::Snapshot;
use crate::store::object::Kind;
use crate::store::oid::Oid;
use crate::store::refs::STATE;
use crate::tree::{Met, Tree};

#[derive(Default)]
pub(super) struct Survey {
    pub records: Vec<Record>,
    /// The history, from the last hole in it on.
    pub pages: Vec<Page>,
    /// The newest events and the counter, unless they are lost.
    recent: Option<Page>,
    /// What could not be read, or does not fit.
    pub findings: Vec<Finding>,
    /// Whether every node was read.
    pub complete: bool,
    pub entries: usize,
    index: Vec<Vec<u8>>,
    /// Jobs whose records could not be read.
    unreadable: HashSet<String>,
}

impl Survey {
    pub fn of(snapshot: &Snapshot<'_>) -> Result<Self> {
        let mut survey = Self::default();
        let opened = snapshot.commit().and_then(|commit| {
            commit.map(|commit| Ok((commit.tree, State::message(&commit)?.0))).transpose()
        });
        let Some(opened) = survey.note("tree", STATE, opened)? else { return Ok(survey) };
        let (root, recent) = opened.unzip();
        (survey.recent, survey.complete) = (Some(recent.unwrap_or_default()), true);

        let (mut entries, mut damage) = (Vec::new(), Vec::new());
        root.inspect(|&root| {
            Tree::walk(snapshot.objects, root, &mut |met| match met {
                Met::Entry(key, id) => entries.push((key.to_vec(), id)),
                Met::Damage(id, error) => damage.push((id, error)),
            });
        });
        for (id, error) in damage {
            survey.complete = false;
            survey.note::<()>("tree", id, Err(error))?;
        }
        survey.read_entries(snapshot, entries)?;
        survey.check_history();
        survey.check_fences();
        Ok(survey)
    }

    /// Turns damage into a finding. Any other failure says nothing of the store, and stays an error.
    fn note<T>(
        &mut self,
        check: &'static str,
        subject: impl ToString,
        result: Result<T>,
    ) -> Result<Option<T>> {
        match result {
            Err(error) if error.damage => {
                self.findings.push(Finding::new(check, subject, error.without_advice()));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn read_entries(&mut self, snapshot: &Snapshot<'_>, entries: Vec<(Vec<u8>, Oid)>) -> Result<()> {
        let (blob, empty) = (|id: Oid| snapshot.objects.read(id, Kind::Blob), nothing().id(snapshot.hash));
        for (key, id) in entries {
            self.entries += usize::from(!key.starts_with(keys::LOG.as_bytes()));
            if keys::is_index(&key) && id == empty {
                self.index.push(key);
                continue;
            }
            let name = String::from_utf8_lossy(&key);
            if name.starts_with(keys::LOG) {
                let page = blob(id).and_then(|blob| Page::from_blob(id, blob.body())).and_then(|page| {
                    match page.events(0) {
                        Ok(_) if keys::log(page.seq) != name => {
                            Err(Error::damaged(format_args!("history {id}"), "it is under another number"))
                        }
                        events => events.map(|_| page),
                    }
                });
                let page = self.note("history", &name, page)?;
                self.pages.extend(page);
            } else if keys::is_head(&key) {
                // It comes straight after the record that it is the head of.
                let owner = &name[..name.len() - keys::HEAD.len()];
                let head = blob(id).and_then(|blob| {
                    match (read_record(owner.as_bytes(), id, &blob)?, self.records.last()) {
                        (Record::Job(head, _), Some(Record::Job(job, _))) if head == *job => Ok(()),
                        _ if self.unreadable.contains(keys::last_word(owner.as_bytes())) => Ok(()),
                        _ => Err(Error::damaged(
                            format_args!("record {id}"),
                            "it disagrees with the job's full record",
                        )),
                    }
                });
                self.note("record", &name, head)?;
            } else {
                match self.note("record", &name, blob(id).and_then(|blob| read_record(&key, id, &blob)))? {
                    Some(record) => self.records.push(record),
                    None => self.unreadable.extend(name.strip_prefix(keys::JOBS).map(str::to_owned)),
                }
            }
        }
        if !self.index.is_empty() {
            self.note("record", empty, blob(empty))?;
        }
        Ok(())
    }

    fn check_history(&mut self) {
        let Some(recent) = &mut self.recent else { return };
        let mut next = match recent.events(0) {
            Ok(events) => recent.seq - events.len() as u64,
            Err(error) => {
                self.findings.push(Finding::new("history", STATE, error.without_advice()));
                *recent = Page::empty_at(recent.seq);
                recent.seq
            }
        };
        for (at, page) in self.pages.iter().enumerate().rev() {
            if page.seq != next {
                let detail = format!("the events up to here are not followed by event {}", page.seq + 1);
                self.findings.push(Finding::new("history", keys::log(page.seq), detail));
                self.pages.drain(..=at);
                return;
            }
            next -= page.events(0).map_or(0, |events| events.len() as u64);
        }
    }

    fn check_fences(&mut self) {
        let seq = self.recent.as_ref().map_or(u64::MAX, |recent| recent.seq);
        for (record, lease) in self.records.iter().filter_map(|record| Some((record, record.lease()?))) {
            if lease.fence > seq {
                let detail = format!(
                    "its fence {} is above the counter, {seq}, and could be given again",
                    lease.fence
                );
                self.findings.push(Finding::new("fence", keys::of(record), detail));
            }
        }
    }

    /// The newest events, with a counter that no fence is above. A lost counter restarts from `microseconds`.
    pub fn counter(&mut self, microseconds: u64) -> Page {
        let highest =
            self.records.iter().filter_map(Record::lease).map(|lease| lease.fence).max().unwrap_or(0);
        match self.recent.take() {
            Some(recent) if recent.seq >= highest => recent,
            recent => {
                // The counter jumps, and the history may have no holes.
                self.findings.push(Finding::new(
                    "history",
                    "history",
                    "the event counter had to be raised, so earlier events are not kept",
                ));
                self.pages.clear();
                Page::empty_at(if recent.is_some() { highest } else { highest.max(microseconds) })
            }
        }
    }

    /// Where the indexes and the records disagree. What is lost with a node or a record is no evidence of that.
    pub fn index_findings(&self) -> Vec<Finding> {
        if !self.complete {
            return Vec::new();
        }
        let mut unclaimed: HashMap<&[u8], bool> =
            self.index.iter().map(|key| (key.as_slice(), true)).collect();
        let mut findings = Vec::new();
        for record in &self.records {
            let Record::Job(job, paths) = record else { continue };
            for key in index_keys(job, paths) {
                match unclaimed.get_mut(key.as_slice()) {
                    Some(flag) => *flag = false,
                    None => findings.push(Finding::new(
                        "index-missing",
                        String::from_utf8_lossy(&key),
                        format_args!("the record of {} calls for this entry", job.lease.job),
                    )),
                }
            }
        }
        let strays = self
            .index
            .iter()
            .filter(|key| unclaimed[key.as_slice()] && !self.unreadable.contains(keys::last_word(key)));
        findings.extend(strays.map(|key| {
            Finding::new("index-stray", String::from_utf8_lossy(key), "no job's record calls for this entry")
        }));
        findings
    }

    /// Adds the records among `stored` that the tree no longer leads to, the newest of each name.
    pub fn salvage(&mut self, snapshot: &Snapshot<'_>, stored: &[Oid]) {
        let blobs = stored.iter().filter_map(|&id| Some((id, snapshot.objects.read(id, Kind::Blob).ok()?)));
        let whole = |record: &Record| !matches!(record, Record::Job(_, paths) if paths.is_empty());
        let mut found: Vec<Record> = blobs
            .filter_map(|(id, blob)| Record::parse(id, blob.body(), Origin::Ours).ok())
            .filter(whole)
            .collect();
        found.sort_by_key(|record| {
            std::cmp::Reverse(record.lease().map(|lease| (lease.fence, lease.expires)))
        });
        let mut names: HashSet<String> = self.records.iter().map(keys::of).collect();
        self.records.extend(found.into_iter().filter(|record| names.insert(keys::of(record))));
    }
}
