//! The redo log's file. A transaction is durable once its entry here is synced; nothing else is synced for it.
//!
//! The file is reused in place, because overwriting needs half the sync time of appending. Entries of earlier
//! rounds are told apart by a random epoch, which changes each time the log is emptied.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use crate::store::object::Encoded;
use crate::store::oid::Oid;
use crate::sys;

const MAGIC: &[u8; 8] = b"gl-redo1";
/// The header has a block to itself, so that writing an entry cannot tear it.
const FIRST_ENTRY: u64 = 4096;
/// The log is settled when it passes this size.
const CAPACITY: u64 = 1 << 20;
/// The file grows by this much at a time, so that most entries land on blocks that it already has.
const GROWTH: u64 = 128 << 10;
/// An entry's epoch, length and checksum.
const FRAME: usize = 24;

/// Where the last finished transaction left the log. It is written after the sync, so it may lag but never leads.
#[derive(Clone, Copy)]
pub(super) struct Header {
    epoch: u64,
    tail: u64,
    pub root: Option<Oid>,
}

pub(super) struct Entry {
    pub old: Option<Oid>,
    pub new: Oid,
    pub written: Vec<Encoded>,
    pub replaced: Vec<Oid>,
}

/// All that can be read of the log.
#[derive(Default)]
pub(super) struct Scan {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// How many of them the header knows to have been carried out.
    pub finished: usize,
    /// The newest root that the log knows.
    pub root: Option<Oid>,
    /// What is wrong with the file, beyond a torn last entry.
    pub damage: Option<&'static str>,
}

pub(super) struct Redo(pub File);

impl Header {
    pub fn is_full(self) -> bool {
        self.tail > CAPACITY
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        Self::of_any_format(bytes).filter(|_| bytes.starts_with(MAGIC))
    }

    /// Later formats keep the header's shape, so that theirs can be told from a damaged one of ours.
    fn of_any_format(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.get(MAGIC.len()..)?);
        let header = Self { epoch: fields.number()?, tail: fields.number()?, root: fields.id()? };
        let checked = &bytes[..bytes.len() - fields.0.len()];
        (fields.number()? == checksum(checked)).then_some(header)
    }

    fn encode(self) -> Vec<u8> {
        let mut bytes = [*MAGIC, self.epoch.to_le_bytes(), self.tail.to_le_bytes()].concat();
        put_id(&mut bytes, self.root);
        bytes.extend(checksum(&bytes).to_le_bytes());
        bytes
    }
}

impl Redo {
    /// The header, if it is whole and no entry follows the last that it knows.
    pub fn settled_header(&self) -> io::Result<Option<Header>> {
        let (mut bytes, mut next) = ([0; 80], [0; 8]);
        let length = self.0.read_at(&mut bytes, 0)?;
        let Some(header) = Header::parse(&bytes[..length]) else { return Ok(None) };
        self.0.read_at(&mut next, header.tail)?;
        Ok((u64::from_le_bytes(next) != header.epoch).then_some(header))
    }

    pub fn scan(&self) -> io::Result<Scan> {
        let mut bytes = Vec::new();
        io::Seek::rewind(&mut &self.0)?;
        (&self.0).read_to_end(&mut bytes)?;
        if !bytes.starts_with(MAGIC) && Header::of_any_format(&bytes).is_some() {
            return Err(io::Error::other("it has an unknown format; a later version of git-locks wrote it"));
        }
        Ok(Scan::of(&bytes))
    }

    /// Writes and syncs one entry: the commit point. Gives the header to [`publish`](Self::publish) afterwards.
    pub fn append(&self, at: Header, entry: &Entry) -> io::Result<Header> {
        let mut bytes = entry.encode(at.epoch);
        let tail = at.tail + bytes.len() as u64;
        if tail > self.0.metadata()?.len() && tail < CAPACITY {
            bytes.resize((tail.next_multiple_of(GROWTH) - at.tail) as usize, 0);
        }
        self.0.write_all_at(&bytes, at.tail)?;
        self.sync()?;
        Ok(Header { tail, root: Some(entry.new), ..at })
    }

    /// Takes back the entry that was being appended at `at`.
    pub fn retract(&self, at: Header) -> io::Result<()> {
        self.0.write_all_at(&[0; FRAME], at.tail)?;
        self.sync()
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    pub fn publish(&self, header: Header) -> io::Result<()> {
        self.0.write_all_at(&header.encode(), 0)
    }

    /// Empties the log. All that it held must be durable elsewhere.
    pub fn reset(&self, root: Option<Oid>) -> io::Result<Header> {
        let header = Header { epoch: sys::random() as u64 | 1, tail: FIRST_ENTRY, root };
        self.publish(header)?;
        // The kernel forgets what it failed to sync, and no later entry can be found without this epoch.
        self.sync().inspect_err(|_| drop(self.publish(header)))?;
        if self.0.metadata()?.len() > CAPACITY + GROWTH {
            self.0.set_len(CAPACITY)?;
        }
        Ok(header)
    }
}

impl Scan {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let header = Header::parse(bytes);
        let from = |at: u64| Fields(bytes.get(at as usize..).unwrap_or_default());
        let epoch = header.map(|header| header.epoch).or(from(FIRST_ENTRY).number());
        let mut scan = Self { root: header.and_then(|header| header.root), ..Self::default() };
        scan.damage = (header.is_none() && !bytes.is_empty()).then_some("its header cannot be read");
        let (mut at, tail) = (FIRST_ENTRY, header.map_or(0, |header| header.tail));
        loop {
            let mut rest = from(at);
            // A write that was torn just after its epoch can lend that to an entry of an earlier round.
            let follows =
                |entry: &Entry| at < tail || entry.old.zip(scan.root).is_none_or(|(old, root)| old == root);
            if let Some(entry) = epoch.and_then(|epoch| Entry::parse(&mut rest, epoch)).filter(follows) {
                if at < tail {
                    scan.finished += 1;
                } else {
                    scan.root = Some(entry.new);
                }
                scan.entries.push(entry);
                at = (bytes.len() - rest.0.len()) as u64;
            } else if at < tail {
                // Writers go on appending without reading what is there, so the entries beyond still count.
                scan.damage = Some("an entry that was synced cannot be read");
                at = (at + 1..tail.min(bytes.len() as u64))
                    .find(|&next| from(next).number() == epoch)
                    .unwrap_or(tail);
            } else {
                return scan;
            }
        }
    }
}

impl Entry {
    pub(super) fn encode(&self, epoch: u64) -> Vec<u8> {
        let size: usize = self.written.iter().map(|object| object.file.len() + 48).sum();
        let mut bytes = Vec::with_capacity(size + 40 * self.replaced.len() + 128);
        bytes.resize(FRAME, 0);
        put_id(&mut bytes, self.old);
        put_id(&mut bytes, Some(self.new));
        bytes.extend((self.written.len() as u64).to_le_bytes());
        for object in &self.written {
            put_id(&mut bytes, Some(object.id));
            bytes.extend((object.file.len() as u64).to_le_bytes());
            bytes.extend(&object.file);
        }
        for &id in &self.replaced {
            put_id(&mut bytes, Some(id));
        }
        let frame = [epoch, (bytes.len() - FRAME) as u64, checksum(&bytes[FRAME..])];
        bytes[..FRAME].copy_from_slice(frame.map(u64::to_le_bytes).as_flattened());
        bytes
    }

    fn parse(log: &mut Fields<'_>, epoch: u64) -> Option<Self> {
        log.number().filter(|&found| found == epoch)?;
        let (length, sum) = (log.number()?, log.number()?);
        let mut body = Fields(log.take(length).filter(|body| checksum(body) == sum)?);
        let (old, new) = (body.id()?, body.id()??);
        let mut entry = Self { old, new, written: Vec::new(), replaced: Vec::new() };
        for _ in 0..body.number()? {
            let (id, length) = (body.id()??, body.number()?);
            entry.written.push(Encoded { id, file: body.take(length)?.to_vec() });
        }
        while !body.0.is_empty() {
            entry.replaced.push(body.id()??);
        }
        Some(entry)
    }
}

fn checksum(bytes: &[u8]) -> u64 {
    adler2::adler32_slice(bytes).into()
}

/// An id, after a byte that gives its length; 0 for none.
fn put_id(bytes: &mut Vec<u8>, id: Option<Oid>) {
    let raw = id.as_ref().map(Oid::as_bytes).unwrap_or_default();
    bytes.push(raw.len() as u8);
    bytes.extend(raw);
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn number(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    fn id(&mut self) -> Option<Option<Oid>> {
        match self.take(1)?[0] {
            0 => Some(None),
            length => Oid::from_bytes(self.take(length.into())?).map(Some),
        }
    }
}
