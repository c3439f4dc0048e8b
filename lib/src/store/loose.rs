//! The objects of a repository on disk: loose ones in process, packed ones through one `git cat-file`.

use std::cell::RefCell;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};

use super::Objects;
use super::dir::{Dir, names_in};
use super::drafts::Drafts;
use super::object::{Kind, MAX_SIZE, Object};
use super::oid::Oid;
use crate::error::{Error, IoContext, Result, present};
use crate::git::Git;

pub(crate) struct Loose {
    dir: Dir,
    packed: RefCell<Option<Packed>>,
}

/// Whether a file of an object's name was there before.
#[derive(PartialEq, Eq)]
pub(crate) enum Put {
    Created,
    Existed,
}

impl Objects for Loose {
    fn find(&self, id: Oid) -> Result<Option<Object>> {
        let path = self.path(id);
        match present(fs::read(&path)).reading(&path)? {
            Some(file) => Object::decode(id, &file)
                .map(Some)
                .map_err(|why| Error::damaged(format_args!("object {id}"), why)),
            None => {
                // Git has the empty tree built in, and so may neither store nor fetch it.
                let empty = Object::new(Kind::Tree, b"").proven(id);
                empty.map_or_else(|_| self.find_packed(id), |empty| Ok(Some(empty)))
            }
        }
    }
}

impl Loose {
    pub fn new(dir: Dir) -> Self {
        Self { dir, packed: RefCell::new(None) }
    }

    pub fn path(&self, id: Oid) -> PathBuf {
        let hex = id.to_string();
        self.dir.join(format!("objects/{}/{}", &hex[..2], &hex[2..]))
    }

    /// Makes the loose file whole, without syncing it. Only one process may do this at a time.
    pub fn put(&self, drafts: &Drafts<'_>, id: Oid, file: &[u8]) -> Result<Put> {
        let path = self.path(id);
        // A whole file may be a synced one that the current state rests on, so it stays. Where
        // `git prune` may run, it is made young again, as git does.
        let found = present(fs::read(&path)).writing(&path)?;
        let whole = found.map(|found| found == file || Object::decode(id, &found).is_ok());
        if whole == Some(true) {
            if !drafts.recycles {
                let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
                let times = Timestamps { last_access: now, last_modification: now };
                let _ = utimensat(CWD, &path, &times, AtFlags::empty());
            }
            return Ok(Put::Existed);
        }
        self.write(drafts, id, file)?;
        Ok(if whole.is_none() { Put::Created } else { Put::Existed })
    }

    /// Like [`put`](Self::put), but replaces even a whole file.
    pub fn write(&self, drafts: &Drafts<'_>, id: Oid, file: &[u8]) -> Result<()> {
        let (path, draft) = (self.path(id), drafts.write(file)?);
        drafts.maker.with_parent(&path, || fs::rename(&draft, &path)).writing(&path)
    }

    /// Deletes a loose file, if it is there.
    pub fn remove(&self, drafts: &Drafts<'_>, id: Oid) -> Result<()> {
        drafts.discard(&self.path(id))
    }

    /// The id of every loose object.
    pub fn list(&self) -> Result<Vec<Oid>> {
        let (objects, mut ids) = (self.dir.join("objects"), Vec::new());
        for fan in names_in(&objects).reading(&objects)?.into_iter().filter(|name| name.len() == 2) {
            let names = names_in(&objects.join(&fan)).reading(&objects)?;
            ids.extend(names.iter().filter_map(|rest| format!("{fan}{rest}").parse::<Oid>().ok()));
        }
        Ok(ids)
    }

    fn find_packed(&self, id: Oid) -> Result<Option<Object>> {
        let mut slot = self.packed.borrow_mut();
        let packed = match &mut *slot {
            Some(packed) => packed,
            None if self.has_packs()? => slot.insert(Packed::start(&self.dir)?),
            None => return Ok(None),
        };
        let found =
            packed.ask(id).map_err(|error| Error::read(format!("git cannot read object {id}: {error}")));
        let found = found.inspect_err(|_| *slot = None)?;
        found
            .map(|object| object.proven(id).map_err(|why| Error::damaged(format_args!("object {id}"), why)))
            .transpose()
    }

    fn has_packs(&self) -> Result<bool> {
        let packs = self.dir.join("objects/pack");
        Ok(!names_in(&packs).reading(&packs)?.is_empty() || self.dir.has("objects/info/alternates")?)
    }
}

struct Packed {
    git: Child,
    answers: BufReader<ChildStdout>,
}

impl Packed {
    fn start(dir: &Dir) -> Result<Self> {
        let mut git = Git::on_store(&dir.path).args(["cat-file", "--batch"]).spawn(Stdio::null())?;
        let answers = BufReader::new(git.stdout.take().expect("`spawn` makes the pipe"));
        Ok(Self { git, answers })
    }

    fn ask(&mut self, id: Oid) -> io::Result<Option<Object>> {
        self.git.stdin.as_mut().expect("`spawn` makes the pipe").write_all(format!("{id}\n").as_bytes())?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        let (kind, size) = match line.split_ascii_whitespace().collect::<Vec<&str>>()[..] {
            [_, "missing"] => return Ok(None),
            [_, kind, size] => {
                (Kind::named(kind), size.parse().ok().filter(|&size: &usize| size <= MAX_SIZE))
            }
            _ => (None, None),
        };
        let (kind, size) = kind.zip(size).ok_or_else(|| io::Error::other("`git cat-file` failed"))?;
        let mut body = vec![0; size + 1];
        self.answers.read_exact(&mut body)?;
        Ok(Some(Object::new(kind, &body[..size])))
    }
}

impl Drop for Packed {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}
