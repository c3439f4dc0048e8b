//! What the store remembers of a job, a semaphore and a slot, and the text that it keeps each as.

use std::fmt::{Display, Write};
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result, quoted};
use crate::names::{Acquisition, Holder, JobId, Note, SemName, number, positive, utf8};
use crate::path::{PathKey, PathSet};
use crate::store::oid::Oid;

const JOB_SCHEMA: &str = "git-locks/1";
const SEMAPHORE_SCHEMA: &str = "git-locks-sem/1";
const SLOT_SCHEMA: &str = "git-locks-slot/1";

/// Whether others may hold the same paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Mode {
    /// Nobody may.
    #[default]
    Exclusive,
    /// Other shared reservations may.
    Shared,
}

impl Mode {
    /// The mode that a `shared` flag asks for.
    pub fn shared_if(shared: bool) -> Self {
        if shared { Self::Shared } else { Self::Exclusive }
    }

    /// Whether two reservations in these modes conflict where their paths overlap.
    pub(crate) fn excludes(self, other: Self) -> bool {
        self == Self::Exclusive || other == Self::Exclusive
    }
}

/// How a lease that `with` took in a local store depends on its processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tether {
    /// It is live exactly as long as they run.
    Command,
    /// It ends with them or with its TTL, whichever comes first.
    Ttl,
}

/// What a reservation of paths and a slot have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The caller's name for it.
    pub job: JobId,
    /// Who holds it.
    pub holder: Holder,
    /// Why.
    pub note: Option<Note>,
    /// When it was granted, in seconds since the epoch.
    pub claimed: u64,
    /// When it ends.
    pub expires: u64,
    /// This lifetime of it.
    pub acquisition: Acquisition,
    /// Higher than that of every earlier acquisition in the store.
    pub fence: u64,
    pub(crate) tether: Option<Tether>,
}

/// A reservation without its paths, which may be many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Who holds it, and until when.
    pub lease: Lease,
    /// The job that it lives and dies with.
    pub parent: Option<JobId>,
    /// Whether it is shared.
    pub mode: Mode,
}

/// A value, with the id of the blob that holds it.
#[derive(Debug, PartialEq, Eq)]
pub struct Stored<T> {
    /// The blob's id.
    pub record: Oid,
    value: Arc<T>,
}

/// A stored job and its paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// Everything but the paths.
    pub job: Stored<Job>,
    /// What it holds.
    pub paths: PathSet,
}

/// A named resource with a number of slots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Semaphore {
    /// Its name.
    pub name: SemName,
    /// How many slots may be live at once.
    pub capacity: u64,
    pub(crate) created: u64,
}

/// One holder's share of a semaphore.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Who holds it, and until when.
    pub lease: Lease,
    /// What it is a slot of.
    pub semaphore: SemName,
    /// Which slot it is, from 0.
    pub number: u64,
}

impl<T> Stored<T> {
    pub(crate) fn new(record: Oid, value: T) -> Self {
        Self { record, value: Arc::new(value) }
    }
}

impl<T> Clone for Stored<T> {
    fn clone(&self) -> Self {
        Self { record: self.record, value: Arc::clone(&self.value) }
    }
}

impl<T> std::ops::Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Any of the three.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record {
    Job(Job, PathSet),
    Semaphore(Semaphore),
    Slot(Slot),
}

/// Whose record it is. The Bash tool's have no fence or slot number, and its oldest have no acquisition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Ours,
    Bash,
}

/// `key: value` lines, being written.
struct Text(String);

impl Text {
    fn put(&mut self, key: &str, value: impl Display) -> &mut Self {
        let _ = writeln!(self.0, "{key}: {value}");
        self
    }

    fn maybe(&mut self, key: &str, value: Option<impl Display>) -> &mut Self {
        if let Some(value) = value { self.put(key, value) } else { self }
    }

    fn lease(&mut self, lease: &Lease) -> &mut Self {
        let tether = lease.tether.map(|tether| if tether == Tether::Command { "command" } else { "ttl" });
        self.put("job", &lease.job).put("holder", &lease.holder);
        self.put("claimed", lease.claimed).put("expires", lease.expires);
        self.put("acquisition", &lease.acquisition).put("fence", lease.fence);
        self.maybe("tether", tether).maybe("note", lease.note.as_ref())
    }
}

impl Job {
    pub(crate) fn encode(&self, paths: &[PathKey]) -> String {
        let mut text = Text(String::with_capacity(256));
        text.put("schema", JOB_SCHEMA).lease(&self.lease).maybe("parent", self.parent.as_ref());
        text.maybe("shared", (self.mode == Mode::Shared).then_some(true)).0.push_str("paths:\n");
        text.0.extend(paths.iter().flat_map(|path| [path.as_str(), "\n"]));
        text.0
    }
}

impl Semaphore {
    pub(crate) fn encode(&self) -> String {
        let mut text = Text(String::new());
        text.put("schema", SEMAPHORE_SCHEMA).put("semaphore", &self.name);
        text.put("capacity", self.capacity).put("created", self.created);
        text.0
    }
}

impl Slot {
    pub(crate) fn encode(&self) -> String {
        let mut text = Text(String::with_capacity(256));
        text.put("schema", SLOT_SCHEMA)
            .put("semaphore", &self.semaphore)
            .lease(&self.lease)
            .put("slot", self.number);
        text.0
    }
}

/// `key: value` lines, being read. Each is taken once; any left over are a fault.
struct Fields<'a> {
    left: Vec<(&'a str, &'a str)>,
    origin: Origin,
}

impl Fields<'_> {
    fn maybe<T>(&mut self, key: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
        let value = self.left.iter().position(|(name, _)| *name == key).map(|at| self.left.swap_remove(at).1);
        value.filter(|value| !value.is_empty()).map(parse).transpose().map_err(|error| error.at(key))
    }

    fn take<T>(&mut self, key: &str, parse: fn(&str) -> Result<T>) -> Result<T> {
        self.maybe(key, parse)?.ok_or_else(|| Error::usage(format!("it has no {key}")))
    }

    /// A field that only our own records are sure to have.
    fn newer<T>(&mut self, key: &str, parse: fn(&str) -> Result<T>, otherwise: fn() -> T) -> Result<T> {
        match self.origin {
            Origin::Ours => self.take(key, parse),
            Origin::Bash => Ok(self.maybe(key, parse)?.unwrap_or_else(otherwise)),
        }
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease {
            job: self.take("job", str::parse)?,
            holder: self.take("holder", str::parse)?,
            note: self.maybe("note", str::parse)?,
            claimed: self.take("claimed", number)?,
            expires: self.take("expires", number)?,
            acquisition: self.newer("acquisition", str::parse, Acquisition::fresh)?,
            fence: self.newer("fence", number, || 0)?,
            tether: self
                .maybe("tether", |text| one_of(text, [("command", Tether::Command), ("ttl", Tether::Ttl)]))?,
        })
    }
}

fn one_of<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Result<T> {
    let chosen = choices.into_iter().find(|(name, _)| *name == text);
    chosen.map(|(_, value)| value).ok_or_else(|| Error::usage(format!("{} is not known", quoted(text))))
}

impl Record {
    pub fn lease(&self) -> Option<&Lease> {
        match self {
            Self::Job(Job { lease, .. }, _) | Self::Slot(Slot { lease, .. }) => Some(lease),
            Self::Semaphore(_) => None,
        }
    }

    pub fn parse(id: Oid, bytes: &[u8], origin: Origin) -> Result<Self> {
        utf8(bytes)
            .map_err(|_| Error::usage("it is not valid UTF-8"))
            .and_then(|text| Self::from_text(text, origin))
            .map_err(|error| Error::damaged(format_args!("record {id}"), error))
    }

    fn from_text(text: &str, origin: Origin) -> Result<Self> {
        let mut lines = text.split_terminator('\n');
        let header = lines.by_ref().take_while(|&line| line != "paths:").map(|line| {
            let field = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")));
            field.ok_or_else(|| Error::usage(format!("{} is not a field", quoted(line))))
        });
        let mut fields = Fields { left: header.collect::<Result<_>>()?, origin };
        let paths =
            lines.filter(|line| !line.is_empty()).map(PathKey::from_str).collect::<Result<Vec<PathKey>>>()?;
        let record = match fields.take("schema", |text| Ok(text.to_owned()))?.as_str() {
            JOB_SCHEMA => {
                fields.maybe("family", number)?;
                let (lease, parent) = (fields.lease()?, fields.maybe("parent", str::parse)?);
                let mode = fields
                    .maybe("shared", |text| one_of(text, [("true", Mode::Shared)]))?
                    .unwrap_or_default();
                Self::Job(Job { lease, parent, mode }, paths.into())
            }
            SEMAPHORE_SCHEMA => Self::Semaphore(Semaphore {
                name: fields.take("semaphore", str::parse)?,
                capacity: fields.take("capacity", positive)?,
                created: fields.take("created", number)?,
            }),
            SLOT_SCHEMA => Self::Slot(Slot {
                lease: fields.lease()?,
                semaphore: fields.take("semaphore", str::parse)?,
                number: fields.newer("slot", number, || 0)?,
            }),
            other => return Err(Error::usage(format!("the schema {} is not known", quoted(other)))),
        };
        match fields.left.first() {
            Some((key, _)) => Err(Error::usage(format!("the field {} is unknown or repeated", quoted(key)))),
            None => Ok(record),
        }
    }
}
