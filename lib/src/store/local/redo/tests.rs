use super::*;
use crate::store::fuzz::{fuzz, id};

const EPOCH: u64 = 0x1234_5678_9abc_def1;

fn root(number: usize) -> Oid {
    id(&number.to_string())
}

/// The transaction that leads to the root of this number.
fn entry(number: usize) -> Entry {
    let written = vec![Encoded { id: root(number), file: vec![number as u8; 30] }];
    Entry { old: Some(root(number - 1)), new: root(number), written, replaced: vec![root(number - 1)] }
}

/// A log of `count` entries, whose header knows the first `finished`.
fn log(count: usize, finished: usize) -> Vec<u8> {
    let mut bytes =
        Header { epoch: EPOCH, tail: start(finished + 1) as u64, root: Some(root(finished)) }.encode();
    bytes.resize(FIRST_ENTRY as usize, 0);
    bytes.extend((1..=count).flat_map(|number| entry(number).encode(EPOCH)));
    bytes
}

fn start(number: usize) -> usize {
    FIRST_ENTRY as usize + (number - 1) * entry(1).encode(EPOCH).len()
}

fn roots(scan: &Scan) -> Vec<Oid> {
    scan.entries.iter().map(|entry| entry.new).collect()
}

#[test]
fn a_torn_last_entry_never_happened() {
    let whole = log(3, 1);
    assert_eq!(Scan::of(&whole).root, Some(root(3)));
    for length in start(3)..whole.len() {
        let scan = Scan::of(&whole[..length]);
        assert_eq!((scan.root, scan.finished, scan.damage), (Some(root(2)), 1, None));
    }
}

#[test]
fn a_torn_write_does_not_revive_an_entry_of_an_earlier_round() {
    let mut bytes = log(2, 2);
    bytes.extend(entry(9).encode(!EPOCH));
    bytes[start(3)..][..8].copy_from_slice(&EPOCH.to_le_bytes());
    assert_eq!(Scan::of(&bytes).root, Some(root(2)));
}

#[test]
fn a_damaged_entry_does_not_hide_those_after_it() {
    for at in start(2)..start(3) {
        let mut bytes = log(4, 3);
        bytes[at] ^= 1;
        let scan = Scan::of(&bytes);
        assert_eq!((roots(&scan), scan.root), ([1, 3, 4].map(root).to_vec(), Some(root(4))));
        assert!(scan.damage.is_some());
    }
}

#[test]
fn a_spoilt_log_gives_only_entries_that_were_written() {
    let whole = log(4, 2);
    // The padding after the header would soak up most edits.
    let (header, entries) = (&whole[..64], &whole[FIRST_ENTRY as usize..]);
    fuzz(&[[header, entries].concat()], |bytes| {
        let (header, entries) = bytes.split_at(bytes.len().min(64));
        let scan = Scan::of(&[header, &vec![0; FIRST_ENTRY as usize - header.len()], entries].concat());
        for found in &scan.entries {
            assert!((1..=4).any(|number| entry(number).encode(EPOCH) == found.encode(EPOCH)));
        }
        scan.entries.len() == 4
    });
}

/// Behind a checksum that fits, so that the fields themselves are reached.
#[test]
fn a_spoilt_entry_is_refused_or_read_as_it_is() {
    fuzz(&[&entry(1).encode(EPOCH)[FRAME..]], |body| {
        let frame = [EPOCH, body.len() as u64, checksum(body)].map(u64::to_le_bytes);
        let bytes = [frame.as_flattened(), body].concat();
        Entry::parse(&mut Fields(&bytes), EPOCH).map(|entry| assert_eq!(entry.encode(EPOCH), bytes)).is_some()
    });
}

#[test]
fn a_later_format_is_not_taken_for_damage() {
    let scan = |bytes: &[u8]| {
        let redo = Redo(tempfile::tempfile().unwrap());
        redo.0.write_all_at(bytes, 0).unwrap();
        assert!(redo.settled_header().unwrap().is_none());
        redo.scan()
    };
    let mut bytes = log(0, 0);
    bytes[MAGIC.len() - 1] = b'2';
    assert!(scan(&bytes).unwrap().damage.is_some());

    let checked = MAGIC.len() + 2 * 8 + 1 + root(0).as_bytes().len();
    let sum = checksum(&bytes[..checked]);
    bytes[checked..][..8].copy_from_slice(&sum.to_le_bytes());
    assert!(scan(&bytes).is_err_and(|error| error.to_string().contains("unknown format")));
}
