//! The keys of the state, which are also names in git trees. Words are divided by a space, which sorts before
//! every other byte that a key can hold.
//!
//! | Key | Value |
//! | --- | --- |
//! | `dir.r PATH JOB`, `dir.w`, `file.r`, `file.w` | nothing: JOB holds a prefix or a file, shared or exclusive |
//! | `job JOB` | its record |
//! | `job JOB head` | its record without the paths, if they are many |
//! | `kid PARENT CHILD` | nothing |
//! | `log SEQ` | the events up to SEQ |
//! | `sem NAME` | its record |
//! | `slot NAME JOB NUMBER EXPIRES` | its record; EXPIRES is `-` if its liveness depends on more than the time |
//!
//! Prefixes and shared holds are few, so with a range each they mostly share one leaf, and looking at all of a
//! path's ancestors reads just that.

use super::record::{Mode, Record, Slot};
use crate::names::{JobId, SemName, number};
use crate::path::PathKey;
use crate::store::oid::Hash;

/// `git fsck --strict` refuses a name of more than 4096 bytes, so a path is cut here, and its hash added.
const LONGEST_PATH: usize = 3600;
/// Comes before that hash. No escaped path has it.
const CUT: &[u8] = b"%~";

pub(crate) const JOBS: &str = "job ";
pub(crate) const LOG: &str = "log ";
pub(crate) const SEMAPHORES: &str = "sem ";
pub(crate) const HEAD: &str = " head";

pub(crate) fn job(job: &JobId) -> String {
    [JOBS, job.as_str()].concat()
}

pub(crate) fn head(job: &JobId) -> String {
    [JOBS, job.as_str(), HEAD].concat()
}

pub(crate) fn children(parent: &JobId) -> String {
    ["kid ", parent.as_str(), " "].concat()
}

pub(crate) fn child(parent: &JobId, child: &JobId) -> String {
    children(parent) + child.as_str()
}

pub(crate) fn log(seq: u64) -> String {
    format!("{LOG}{seq:019}")
}

pub(crate) fn semaphore(name: &SemName) -> String {
    [SEMAPHORES, name.as_str()].concat()
}

pub(crate) fn slots(name: &SemName) -> String {
    ["slot ", name.as_str(), " "].concat()
}

pub(crate) fn slot(name: &SemName, job: &JobId) -> String {
    slots(name) + job.as_str()
}

/// What the key of a slot says, which is enough to count a semaphore's slots without reading their records.
pub(crate) struct Seat {
    pub job: JobId,
    pub number: u64,
    /// Unless it is tethered.
    pub expires: Option<u64>,
}

impl Seat {
    pub fn parse(key: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(key).ok()?.split(' ').skip(2);
        let (job, place, expires) = (words.next()?.parse().ok()?, number(words.next()?).ok()?, words.next()?);
        let expires = if expires == "-" { None } else { Some(number(expires).ok()?) };
        Some(Self { job, number: place, expires })
    }
}

pub(crate) fn seat(Slot { lease, semaphore, number }: &Slot) -> String {
    let expires = if lease.tether.is_some() { "-".to_owned() } else { lease.expires.to_string() };
    format!("{} {number} {expires}", slot(semaphore, &lease.job))
}

/// The key that a record belongs under.
pub(crate) fn place_of(record: &Record) -> String {
    if let Record::Slot(slot) = record { seat(slot) } else { name_of(record) }
}

/// What no two records may share: the key, up to the name.
pub(crate) fn name_of(record: &Record) -> String {
    match record {
        Record::Job(found, _) => job(&found.lease.job),
        Record::Semaphore(found) => semaphore(&found.name),
        Record::Slot(found) => slot(&found.semaphore, &found.lease.job),
    }
}

/// One of the four ranges of held paths.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub prefixes: bool,
    pub mode: Mode,
}

impl Range {
    pub fn of(path: &PathKey, mode: Mode) -> Self {
        Self { prefixes: path.is_prefix(), mode }
    }

    fn name(self) -> &'static [u8] {
        match (self.prefixes, self.mode) {
            (true, Mode::Shared) => b"dir.r ",
            (true, Mode::Exclusive) => b"dir.w ",
            (false, Mode::Shared) => b"file.r ",
            (false, Mode::Exclusive) => b"file.w ",
        }
    }

    /// The name and the escaped path, and whether that had to be cut. Escaping goes byte by byte, so the key of
    /// a prefix starts the keys of all that it covers.
    fn escape(self, stem: &str) -> (Vec<u8>, bool) {
        let mut key = Vec::with_capacity(stem.len() + 48);
        key.extend(self.name());
        for &byte in stem.as_bytes() {
            match byte {
                b'/' => key.push(b'|'),
                // Git takes `\` for a separator when it looks for `.git`.
                ..=b' ' | b'%' | b'\\' | b'|' => key.extend(format!("%{byte:02X}").bytes()),
                _ => key.push(byte),
            }
        }
        let limit = self.name().len() + LONGEST_PATH;
        let cut = key.len() > limit;
        key.truncate(limit);
        (key, cut)
    }

    /// What starts the key of every path that starts with `stem`, and perhaps, if it is very long, of others.
    pub fn under(self, stem: &str) -> Vec<u8> {
        self.escape(stem).0
    }

    /// What starts the key of every holder of exactly this path.
    pub fn holders(self, stem: &str) -> Vec<u8> {
        let (mut key, cut) = self.escape(stem);
        if cut {
            key.extend(CUT);
            key.extend(Hash::Sha1.digest(stem.as_bytes()).to_string().bytes());
        }
        key.push(b' ');
        key
    }
}

pub(crate) fn path(path: &PathKey, mode: Mode, job: &JobId) -> Vec<u8> {
    let mut key = Range::of(path, mode).holders(path.stem());
    key.extend(job.as_str().bytes());
    key
}

/// Whether this is a key with nothing for its value.
pub(crate) fn is_index(key: &[u8]) -> bool {
    [&b"dir."[..], b"file.", b"kid "].iter().any(|range| key.starts_with(range))
}

/// The last word of a key: the job in most.
pub(crate) fn last_word(key: &[u8]) -> &str {
    key.rsplit(|&byte| byte == b' ').next().and_then(|word| str::from_utf8(word).ok()).unwrap_or_default()
}

/// The path in the key of a held path, unless it was cut.
pub(crate) fn path_in(key: &[u8]) -> Option<PathKey> {
    let mut escaped = key.split(|&byte| byte == b' ').nth(1).filter(|path| path.len() <= LONGEST_PATH)?;
    let mut stem = Vec::with_capacity(escaped.len());
    while let Some(&byte) = escaped.split_off_first() {
        stem.push(match byte {
            b'|' => b'/',
            b'%' => u8::from_str_radix(str::from_utf8(escaped.split_off(..2)?).ok()?, 16).ok()?,
            _ => byte,
        });
    }
    PathKey::from_stem(str::from_utf8(&stem).ok()?).ok()
}

/// Whether this is the key of a record without its paths, and not of a job that is called `head`.
pub(crate) fn is_head(key: &[u8]) -> bool {
    key.strip_prefix(JOBS.as_bytes()).is_some_and(|rest| rest.ends_with(HEAD.as_bytes()))
}
