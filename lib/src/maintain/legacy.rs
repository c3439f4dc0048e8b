//! The Bash tool's entries, which are refs in its first layout and paths in one tree in its second.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::Finding;
use crate::error::{Error, Result};
use crate::names::SemName;
use crate::state::record::{Origin, Record};
use crate::store::Objects;
use crate::store::object::{Kind, Object};
use crate::store::oid::Oid;
use crate::tree::tree_entries;

/// Adds every file below `tree` to `entries`.
pub(super) fn list_tree(
    objects: &dyn Objects,
    tree: Oid,
    at: &str,
    entries: &mut Vec<(String, Oid)>,
) -> Result<()> {
    let object = objects.read(tree, Kind::Tree)?;
    // `sem/NAME/slots/` is as deep as the layout goes.
    let listed = tree_entries(object.body(), tree.hash()).filter(|_| at.matches('/').count() <= 3);
    for entry in
        listed.ok_or_else(|| Error::read(format!("the tree {tree} is not in the Bash tool's layout")))?
    {
        let name = format!("{at}{}", String::from_utf8_lossy(entry.name));
        if entry.is_tree {
            list_tree(objects, entry.id, &format!("{name}/"), entries)?;
        } else {
            entries.push((name, entry.id));
        }
    }
    Ok(())
}

/// The records that `entries` hold, with fences and slot numbers, and what is wrong with them.
pub(super) fn read(objects: &dyn Objects, entries: &[(String, Oid)]) -> Result<(Vec<Record>, Vec<Finding>)> {
    let (mut records, mut findings) = (Vec::new(), Vec::new());
    let mut path_entries: BTreeMap<&str, Oid> = BTreeMap::new();
    let mut listed = Vec::new();
    for (name, id) in entries {
        match name.split('/').collect::<Vec<&str>>()[..] {
            ["dirs", _] | ["sem", _, "gen"] => {}
            ["paths", hash] => drop(path_entries.insert(hash, *id)),
            _ => match objects
                .read(*id, Kind::Blob)
                .and_then(|blob| Record::parse(*id, blob.body(), Origin::Bash))
            {
                Ok(record) if old_name(&record) == *name => {
                    if let Record::Job(_, paths) = &record {
                        listed.push((name, *id, paths.clone()));
                    }
                    records.push(record);
                }
                Ok(record) => findings.push(Finding::new(
                    "record",
                    name,
                    format_args!("it holds the record of {}", old_name(&record)),
                )),
                Err(error) if error.damage => {
                    findings.push(Finding::new("record", name, error.without_advice()))
                }
                Err(error) => return Err(error),
            },
        }
    }
    let all_read = findings.is_empty();
    for (name, id, paths) in listed {
        for path in paths.iter() {
            let hash = Object::new(Kind::Blob, path.as_str().as_bytes()).id(id.hash()).to_string();
            if path_entries.remove(hash.as_str()) != Some(id) {
                findings.push(Finding::new(
                    "index-missing",
                    name,
                    format_args!("it lists '{path}', and paths/{hash} does not lead to it"),
                ));
            }
        }
    }
    let strays = path_entries.into_keys().filter(|_| all_read);
    findings.extend(
        strays
            .map(|hash| Finding::new("index-stray", format_args!("paths/{hash}"), "no job lists this path")),
    );
    number(&mut records);
    Ok((records, findings))
}

fn old_name(record: &Record) -> String {
    match record {
        Record::Job(job, _) => format!("jobs/{}", job.lease.job),
        Record::Semaphore(semaphore) => format!("sem/{}/meta", semaphore.name),
        Record::Slot(slot) => format!("sem/{}/slots/{}", slot.semaphore, slot.lease.job),
    }
}

/// Gives fences in the order of claiming, and the lowest slot numbers to the slots that last longest, which
/// puts the live ones first.
fn number(records: &mut [Record]) {
    records.sort_by_key(|record| Reverse(record.lease().map(|lease| lease.expires)));
    let mut next: HashMap<SemName, u64> = HashMap::new();
    for record in records.iter_mut() {
        if let Record::Slot(slot) = record {
            let next = next.entry(slot.semaphore.clone()).or_default();
            slot.number = std::mem::replace(next, *next + 1);
        }
    }
    records.sort_by_key(|record| record.lease().map(|lease| lease.claimed));
    let leases = records.iter_mut().filter_map(|record| match record {
        Record::Job(job, _) => Some(&mut job.lease),
        Record::Slot(slot) => Some(&mut slot.lease),
        Record::Semaphore(_) => None,
    });
    leases.zip(1..).for_each(|(lease, fence)| lease.fence = fence);
}
