//! The Bash tool's entries, which are refs in its first layout and paths in one tree in its second.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Finding, highest_first, or_damage};
use crate::error::{Error, Result};
use crate::names::SemName;
use crate::state::record::{Origin, Record};
use crate::store::Objects;
use crate::store::object::{Kind, Object};
use crate::store::oid::Oid;
use crate::tree::tree_entries;

/// What an old store holds, and what is wrong with it.
#[derive(Default)]
pub(super) struct Legacy {
    records: Vec<Record>,
    /// The blob of each record that was read from an entry.
    blobs: Vec<Oid>,
    /// The entries below `paths/`.
    index: BTreeMap<String, Oid>,
    findings: Vec<Finding>,
}

/// Whether an entry only served to make two of that tool's transactions collide. It outlives their locks.
pub(super) fn is_token(name: &str) -> bool {
    matches!(name.split('/').collect::<Vec<&str>>()[..], ["dirs", _] | ["sem", _, "gen"])
}

impl Legacy {
    pub fn of(objects: &dyn Objects, entries: &[(String, Oid)]) -> Result<Self> {
        let mut old = Self::default();
        entries.iter().try_for_each(|(name, id)| old.add(objects, name, *id))?;
        Ok(old)
    }

    pub fn of_tree(objects: &dyn Objects, tree: Oid) -> Result<Self> {
        let mut old = Self::default();
        old.add_tree(objects, "", tree)?;
        Ok(old)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.findings.is_empty()
    }

    fn add_tree(&mut self, objects: &dyn Objects, at: &str, tree: Oid) -> Result<()> {
        let object = match or_damage(objects.read(tree, Kind::Tree))? {
            Ok(object) => object,
            Err(error) => {
                self.findings.push(Finding::new("tree", at, error.without_advice()));
                return Ok(());
            }
        };
        // `sem/NAME/slots/` is as deep as the layout goes.
        let listed = tree_entries(object.body(), tree.hash()).filter(|_| at.matches('/').count() <= 3);
        let foreign = || Error::read(format!("the tree {tree} is not in the Bash tool's layout"));
        listed.ok_or_else(foreign)?.into_iter().try_for_each(|entry| {
            let name = format!("{at}{}", String::from_utf8_lossy(entry.name));
            match entry.is_tree {
                true => self.add_tree(objects, &(name + "/"), entry.id),
                false => self.add(objects, &name, entry.id),
            }
        })
    }

    fn add(&mut self, objects: &dyn Objects, name: &str, id: Oid) -> Result<()> {
        if let Some(hash) = name.strip_prefix("paths/") {
            self.index.insert(hash.to_owned(), id);
        } else if !is_token(name) {
            let blob = objects.read(id, Kind::Blob);
            match or_damage(blob.and_then(|blob| Record::parse(id, blob.body(), Origin::Bash)))? {
                Ok(record) if old_name(&record) == name => {
                    self.records.push(record);
                    self.blobs.push(id);
                }
                Ok(record) => {
                    let detail = format!("it holds the record of {}", old_name(&record));
                    self.findings.push(Finding::new("record", name, detail));
                }
                Err(error) => self.findings.push(Finding::new("record", name, error.without_advice())),
            }
        }
        Ok(())
    }

    /// Adds a finding wherever `paths/` and the jobs disagree. What cannot be read is no evidence of that.
    pub fn with_index_checked(mut self) -> Self {
        let all_read = self.findings.is_empty();
        for (record, &id) in self.records.iter().zip(&self.blobs) {
            let Record::Job(_, paths) = record else { continue };
            for path in paths.iter() {
                let hash = Object::new(Kind::Blob, path.as_str().as_bytes()).id(id.hash()).to_string();
                if self.index.get(&hash) == Some(&id) {
                    self.index.remove(&hash);
                } else {
                    let detail = format!("it lists '{path}', and paths/{hash} does not lead to it");
                    self.findings.push(Finding::new("index-missing", old_name(record), detail));
                }
            }
        }
        for hash in self.index.keys().filter(|_| all_read) {
            let detail = "it leads to no job that lists this path";
            self.findings.push(Finding::new("index-stray", format_args!("paths/{hash}"), detail));
        }
        self
    }

    /// Adds the records of an earlier import whose entries are gone.
    pub fn over(mut self, imported: Vec<Record>) -> Self {
        let names: HashSet<String> = self.records.iter().map(old_name).collect();
        self.records.extend(imported.into_iter().filter(|record| !names.contains(&old_name(record))));
        self
    }

    /// The records, with fences in the order of claiming. The lowest slot numbers go to the slots that last
    /// longest, which puts the live ones first.
    pub fn numbered(mut self) -> (Vec<Record>, Vec<Finding>) {
        highest_first(&mut self.records, |lease| (lease.expires, u64::MAX - lease.claimed));
        let mut next: HashMap<SemName, u64> = HashMap::new();
        for record in &mut self.records {
            if let Record::Slot(slot) = record {
                let next = next.entry(slot.semaphore.clone()).or_default();
                slot.number = std::mem::replace(next, *next + 1);
            }
        }
        highest_first(&mut self.records, |lease| (lease.claimed, 0));
        let leases = self.records.iter_mut().rev().filter_map(|record| match record {
            Record::Job(job, _) => Some(&mut job.lease),
            Record::Slot(slot) => Some(&mut slot.lease),
            Record::Semaphore(_) => None,
        });
        leases.zip(1..).for_each(|(lease, fence)| lease.fence = fence);
        (self.records, self.findings)
    }
}

fn old_name(record: &Record) -> String {
    match record {
        Record::Job(job, _) => format!("jobs/{}", job.lease.job),
        Record::Semaphore(semaphore) => format!("sem/{}/meta", semaphore.name),
        Record::Slot(slot) => format!("sem/{}/slots/{}", slot.semaphore, slot.lease.job),
    }
}
