//! Reading all of a state without trusting any of it.

use std::collections::{HashMap, HashSet};

use super::{Finding, highest_first, or_damage};
use crate::error::{Error, Result};
use crate::state::history::Page;
use crate::state::record::{Origin, Record};
use crate::state::{State, index_keys, keys, nothing, read_record};
use crate::store::Snapshot;
use crate::store::object::{Kind, Object};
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
    /// For each node that was lost, in order, the last key before it and the first after it.
    gaps: Vec<(Vec<u8>, Option<Vec<u8>>)>,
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
        // With no commit, every key may have been lost, and the counter too.
        let Some((root, recent)) = survey.note("tree", STATE, opened)?.flatten() else {
            survey.gaps.push((Vec::new(), None));
            return Ok(survey);
        };
        survey.recent = Some(recent);

        let (mut entries, mut damage) = (Vec::new(), Vec::new());
        Tree::walk(snapshot.objects, root, &mut |met| match met {
            Met::Entry(key, id) => entries.push((key.to_vec(), id)),
            Met::Damage(id, error) => damage.push((id, error, entries.len())),
        });
        for (id, error, at) in damage {
            let key = |entry: &(Vec<u8>, Oid)| entry.0.clone();
            survey.gaps.push((entries[..at].last().map(key).unwrap_or_default(), entries.get(at).map(key)));
            survey.note::<()>("tree", id, Err(error))?;
        }
        survey.read_entries(snapshot, entries)?;
        survey.check_history();
        Ok(survey)
    }

    /// Turns damage into a finding.
    fn note<T>(
        &mut self,
        check: &'static str,
        subject: impl ToString,
        result: Result<T>,
    ) -> Result<Option<T>> {
        let found = |error: Error| self.findings.push(Finding::new(check, subject, error.without_advice()));
        Ok(or_damage(result)?.map_err(found).ok())
    }

    /// Whether `key`, if the state had it, was in a node that is lost.
    fn is_in_gap(&self, key: &[u8]) -> bool {
        let before = &self.gaps[..self.gaps.partition_point(|(start, _)| **start < *key)];
        before.last().is_some_and(|(_, end)| end.as_deref().is_none_or(|end| key < end))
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

    /// The leases whose fences the counter could give again.
    pub fn fence_findings(&self) -> Vec<Finding> {
        let seq = self.recent.as_ref().map_or(u64::MAX, |recent| recent.seq);
        let finding = |record: &Record| {
            let fence = record.lease().map(|lease| lease.fence).filter(|&fence| fence > seq)?;
            let detail = format!("its fence {fence} is above the counter, {seq}, and could be given again");
            Some(Finding::new("fence", keys::name_of(record), detail))
        };
        self.records.iter().filter_map(finding).collect()
    }

    /// The newest events, with a counter that no fence has been above. One that is lost, or that a record proves
    /// wrong, says nothing of the leases that have ended, so it restarts from `microseconds`.
    pub fn counter(&mut self, microseconds: u64) -> Page {
        let highest =
            self.records.iter().filter_map(Record::lease).map(|lease| lease.fence).max().unwrap_or(0);
        match self.recent.take() {
            Some(recent) if recent.seq >= highest => recent,
            _ => {
                // The counter jumps, and the history may have no holes.
                let restart = highest.max(microseconds);
                let detail = format!("the event counter restarts from {restart}, without any earlier event");
                self.findings.push(Finding::new("history", "history", detail));
                self.pages.clear();
                Page::empty_at(restart)
            }
        }
    }

    /// Where the indexes and the records disagree. What is lost with a node or a record is no evidence of that,
    /// but the indexes do tell which jobs a lost node held.
    pub fn index_findings(&self) -> Vec<Finding> {
        let mut unclaimed: HashMap<&[u8], bool> =
            self.index.iter().map(|key| (key.as_slice(), true)).collect();
        let (mut findings, mut readable) = (Vec::new(), HashSet::new());
        for record in &self.records {
            let Record::Job(job, paths) = record else { continue };
            readable.insert(job.lease.job.as_str());
            for key in index_keys(job, paths) {
                match unclaimed.get_mut(key.as_slice()) {
                    Some(flag) => *flag = false,
                    None if self.is_in_gap(&key) => {}
                    None => findings.push(Finding::new(
                        "index-missing",
                        String::from_utf8_lossy(&key),
                        format_args!("the record of {} calls for this entry", job.lease.job),
                    )),
                }
            }
        }
        let mut lost: HashSet<&str> = self.unreadable.iter().map(String::as_str).collect();
        for key in self.index.iter().filter(|key| unclaimed[key.as_slice()]) {
            let job = keys::last_word(key);
            let record = [keys::JOBS, job].concat();
            if !readable.contains(job) && self.is_in_gap(record.as_bytes()) && lost.insert(job) {
                findings.push(Finding::new("tree", record, "its entry was in a node that cannot be read"));
            } else if !lost.contains(job) {
                let detail = "no job's record calls for this entry";
                findings.push(Finding::new("index-stray", String::from_utf8_lossy(key), detail));
            }
        }
        findings
    }

    /// Adds the records among `stored` that belong where a node is lost, the newest of each name. One whose key
    /// a sound node lacks has ended, and only its file is left.
    pub fn salvage(&mut self, snapshot: &Snapshot<'_>, stored: &[Oid]) -> Result<()> {
        if self.gaps.is_empty() {
            return Ok(());
        }
        let mut found: Vec<Record> = Vec::new();
        for &id in stored {
            let blob = whole(snapshot, id, Kind::Blob)?;
            match blob.and_then(|blob| Record::parse(id, blob.body(), Origin::Ours).ok()) {
                Some(Record::Job(_, paths)) if paths.is_empty() => {}
                record => {
                    found.extend(record.filter(|record| self.is_in_gap(keys::name_of(record).as_bytes())))
                }
            }
        }
        highest_first(&mut found, |lease| (lease.fence, lease.expires));
        let mut names: HashSet<String> = self.records.iter().map(keys::name_of).collect();
        self.records.extend(found.into_iter().filter(|record| names.insert(keys::name_of(record))));
        Ok(())
    }

    /// Whether a commit is among `stored`.
    pub fn has_commit(snapshot: &Snapshot<'_>, stored: &[Oid]) -> Result<bool> {
        stored.iter().try_fold(false, |found, &id| Ok(found || whole(snapshot, id, Kind::Commit)?.is_some()))
    }
}

/// The object, unless it is damaged or of another kind.
fn whole(snapshot: &Snapshot<'_>, id: Oid, kind: Kind) -> Result<Option<Object>> {
    or_damage(snapshot.objects.read(id, kind)).map(Result::ok)
}
