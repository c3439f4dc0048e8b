//! Records and their indexes, over the ordered map. This layer keeps them in step, and judges nothing.

pub(crate) mod history;
mod index;
pub(crate) mod keys;
pub(crate) mod record;
mod semaphores;

use std::cell::RefCell;
use std::collections::HashMap;
use std::str::FromStr;

use self::history::{Event, Page};
pub use self::index::Overlap;
use self::record::{Job, Origin, Record, Reservation, Stored};
use crate::error::{Error, Result};
use crate::names::JobId;
use crate::path::PathSet;
use crate::store::commit::Commit;
use crate::store::object::{Kind, Object};
use crate::store::oid::{Hash, Oid};
use crate::store::{Change, Objects, Snapshot};
use crate::tree::Tree;

/// A larger record gets a copy without its paths, so that a question about one path never reads them all.
const LARGE_RECORD: usize = 2048;

/// Starts the message of a state that `migrate` has imported and not yet finished with.
const MIGRATING: &str = "migrating: true\n";

/// A job that has been read, with its paths if those have been too.
type Known = (Stored<Job>, Option<PathSet>);

/// One version of the state, and the edits made to it since.
pub(crate) struct State<'a> {
    objects: &'a dyn Objects,
    hash: Hash,
    tree: Tree<'a>,
    pub migrating: bool,
    recent: Page,
    events: Vec<Event>,
    fences: u64,
    /// Blobs that are not stored yet, and stored ones that are no longer used.
    fresh: HashMap<Oid, Object>,
    replaced: Vec<Oid>,
    /// The value of every index entry.
    nothing: Oid,
    jobs: RefCell<HashMap<JobId, Known>>,
}

impl<'a> State<'a> {
    pub fn open(snapshot: &Snapshot<'a>) -> Result<Self> {
        let Some(commit) = snapshot.commit()? else { return Ok(Self::blank(snapshot, Page::default())) };
        let (recent, migrating) = Self::message(&commit)?;
        let tree = Tree::open(snapshot.objects, snapshot.hash, Some(commit.tree));
        Ok(Self { tree, migrating, ..Self::blank(snapshot, recent) })
    }

    /// The newest events, and whether a migration is under way.
    pub fn message(commit: &Commit) -> Result<(Page, bool)> {
        let unmarked = commit.body.strip_prefix(MIGRATING);
        let recent = Page::parse(unmarked.unwrap_or(&commit.body));
        Ok((
            recent.ok_or_else(|| Error::damaged("the state's commit", "it has no event counter"))?,
            unmarked.is_some(),
        ))
    }

    /// A state with no entries, whatever the snapshot holds.
    pub fn blank(snapshot: &Snapshot<'a>, recent: Page) -> Self {
        let &Snapshot { objects, hash, .. } = snapshot;
        Self {
            objects,
            hash,
            tree: Tree::open(objects, hash, None),
            migrating: false,
            recent,
            events: Vec::new(),
            fences: 0,
            fresh: HashMap::new(),
            replaced: Vec::new(),
            nothing: nothing().id(hash),
            jobs: RefCell::default(),
        }
    }

    /// Every edit records an event.
    pub fn is_changed(&self) -> bool {
        !self.events.is_empty()
    }

    pub fn into_change(mut self) -> Result<Change> {
        self.close_history()?;
        let mut objects = self.fresh.values().map(|blob| blob.encode(self.hash)).collect();
        let tree = self.tree.flush(&mut objects, &mut self.replaced);
        let body = [if self.migrating { MIGRATING } else { "" }, &self.recent.encode()].concat();
        Ok(Change { tree, body, objects, replaced: self.replaced })
    }

    /// Makes `key` hold `text`, or removes it. Gives the new blob's id.
    fn set(&mut self, key: &[u8], text: Option<&str>) -> Result<Option<Oid>> {
        let blob = text.map(|text| Object::new(Kind::Blob, text.as_bytes()));
        let new = blob.as_ref().map(|blob| blob.id(self.hash));
        if new.is_none() && self.tree.get(key)?.is_none() {
            return Ok(None);
        }
        // Every blob names its own key, so no other entry can be using the old one.
        let old = self.tree.put(key, new)?;
        self.replaced.extend(old.filter(|old| self.fresh.remove(old).is_none()));
        self.fresh.extend(new.zip(blob));
        Ok(new)
    }

    fn store<T>(&mut self, key: &str, text: &str, value: T) -> Result<Stored<T>> {
        Ok(Stored::new(self.set(key.as_bytes(), Some(text))?.expect("a blob was given"), value))
    }

    /// The record that the entry `key` names, which must be that key's own.
    fn read(&self, key: &[u8], id: Oid) -> Result<Record> {
        match self.fresh.get(&id) {
            Some(blob) => read_record(key, id, blob),
            None => read_record(key, id, &self.objects.read(id, Kind::Blob)?),
        }
    }

    /// The last words of the keys that start with `prefix`.
    fn names<T: FromStr<Err = Error>>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = Result<T>> + use<'_, 'a, T> {
        let own = self
            .tree
            .scan(prefix.as_bytes())
            .filter(|entry| !matches!(entry, Ok((key, _)) if keys::is_head(key)));
        own.map(|entry| name_in(entry?.0))
    }

    pub fn job(&self, name: &JobId) -> Result<Option<Stored<Job>>> {
        if let Some((job, _)) = self.jobs.borrow().get(name) {
            return Ok(Some(job.clone()));
        }
        let key = keys::job(name);
        let Some(record) = self.tree.get(key.as_bytes())? else { return Ok(None) };
        let head = self.tree.get(keys::head(name).as_bytes())?;
        let Record::Job(job, paths) = self.read(key.as_bytes(), head.unwrap_or(record))? else {
            unreachable!("its key is a job's")
        };
        let job = Stored::new(record, job);
        self.jobs.borrow_mut().insert(name.clone(), (job.clone(), head.is_none().then_some(paths)));
        Ok(Some(job))
    }

    /// A job that another entry names, and that must therefore be there.
    pub fn named_job(&self, name: &JobId) -> Result<Stored<Job>> {
        self.job(name)?.ok_or_else(|| {
            Error::damaged("the state", format_args!("it names the job {name}, which is not there"))
        })
    }

    pub fn paths(&self, job: &Stored<Job>) -> Result<PathSet> {
        let name = &job.lease.job;
        if let Some((_, Some(paths))) = self.jobs.borrow().get(name) {
            return Ok(paths.clone());
        }
        let Record::Job(_, paths) = self.read(keys::job(name).as_bytes(), job.record)? else {
            unreachable!("its key is a job's")
        };
        self.jobs.borrow_mut().insert(name.clone(), (job.clone(), Some(paths.clone())));
        Ok(paths)
    }

    pub fn reservation(&self, job: Stored<Job>) -> Result<Reservation> {
        Ok(Reservation { paths: self.paths(&job)?, job })
    }

    /// The jobs whose ids start with `start`, by id.
    pub fn job_ids(&self, start: &str) -> Result<Vec<JobId>> {
        self.names(&[keys::JOBS, start].concat()).collect()
    }

    pub fn children(&self, parent: &JobId) -> impl Iterator<Item = Result<JobId>> + use<'_, 'a> {
        self.names(&keys::children(parent))
    }

    /// Adds a job whose id is free.
    pub fn add_job(&mut self, job: Job, paths: PathSet) -> Result<Reservation> {
        self.fresh.entry(self.nothing).or_insert_with(nothing);
        index_keys(&job, &paths).try_for_each(|key| self.tree.put(&key, Some(self.nothing)).map(drop))?;
        self.rewrite_job(job, paths)
    }

    /// Stores a new version of a job that has the same paths, mode and parent as the last.
    pub fn rewrite_job(&mut self, job: Job, paths: PathSet) -> Result<Reservation> {
        let (name, text) = (job.lease.job.clone(), job.encode(&paths));
        self.set(
            keys::head(&name).as_bytes(),
            (text.len() > LARGE_RECORD).then(|| job.encode(&[])).as_deref(),
        )?;
        let job = self.store(&keys::job(&name), &text, job)?;
        self.jobs.get_mut().insert(name, (job.clone(), Some(paths.clone())));
        Ok(Reservation { job, paths })
    }

    pub fn remove_job(&mut self, Reservation { job, paths }: &Reservation) -> Result<()> {
        let name = &job.lease.job;
        index_keys(job, paths).try_for_each(|key| self.tree.put(&key, None).map(drop))?;
        self.jobs.get_mut().remove(name);
        [keys::job(name), keys::head(name)]
            .iter()
            .try_for_each(|key| self.set(key.as_bytes(), None).map(drop))
    }
}

/// The name that `key` ends with.
fn name_in<T: FromStr<Err = Error>>(key: &[u8]) -> Result<T> {
    keys::last_word(key).parse().map_err(|error| Error::damaged("a key of the state", error))
}

/// The empty blob.
pub(crate) fn nothing() -> Object {
    Object::new(Kind::Blob, b"")
}

/// The index entries that a job's record calls for.
pub(crate) fn index_keys<'j>(job: &'j Job, paths: &'j PathSet) -> impl Iterator<Item = Vec<u8>> + 'j {
    let kinship = job.parent.as_ref().map(|parent| keys::child(parent, &job.lease.job).into_bytes());
    paths.iter().map(|path| keys::path(path, job.mode, &job.lease.job)).chain(kinship)
}

/// Parses the blob of the entry `key`, and makes sure that it is that key's record.
pub(crate) fn read_record(key: &[u8], id: Oid, blob: &Object) -> Result<Record> {
    let record = Record::parse(id, blob.body(), Origin::Ours)?;
    match keys::place_of(&record) {
        own if own.as_bytes() == key => Ok(record),
        own => Err(Error::damaged(format_args!("record {id}"), format_args!("it belongs under '{own}'"))),
    }
}
