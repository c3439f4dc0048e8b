//! The private repository through which a server's objects pass. It holds no truth, and may vanish at any time.

use std::cell::Cell;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{IoContext, Result, present};
use crate::git::Git;
use crate::repo::config::Config;
use crate::store::commit::{Access, CHAIN_LENGTH, Commit, Link};
use crate::store::dir::Dir;
use crate::store::drafts::Drafts;
use crate::store::loose::{Loose, Put};
use crate::store::object::{Encoded, Kind, Object};
use crate::store::oid::{Hash, Oid};
use crate::store::refs::{Refs, STATE, Tip};
use crate::store::{Objects, Snapshot};
use crate::sys;

/// Where a fetch leaves its answer.
const INBOXES: &str = "refs/fetched";
/// Exists if another machine had written between the last two writes of this one.
const RIVALS: &str = "rivals";

pub(super) struct Cache {
    /// Holds the repository, its lock and this machine's queue.
    pub home: PathBuf,
    pub repo: Dir,
    loose: Loose,
    refs: Refs,
}

/// The cache's objects, and whether one that was asked for was missing or damaged.
struct Watched<'a> {
    loose: &'a Loose,
    failed: Cell<bool>,
}

impl Objects for Watched<'_> {
    fn find(&self, id: Oid) -> Result<Option<Object>> {
        let found = self.loose.find(id);
        self.failed.update(|failed| failed || !matches!(found, Ok(Some(_))));
        found
    }
}

impl Cache {
    pub fn new(home: PathBuf) -> Self {
        let repo = Dir { path: home.join("repo") };
        Self { home, loose: Loose::new(repo.clone()), refs: Refs::new(repo.clone()), repo }
    }

    pub fn hash(&self) -> Hash {
        match Config::of_repository(&self.repo.path) {
            Some(config) if config.sha256 => Hash::Sha256,
            _ => Hash::Sha1,
        }
    }

    pub fn exists(&self) -> bool {
        self.repo.join("HEAD").exists()
    }

    /// Where the server's ref was when we last knew, if we ever did.
    pub fn tip(&self) -> Option<Tip> {
        self.exists().then(|| self.refs.read().ok())?
    }

    pub fn root(&self) -> Option<Oid> {
        self.tip()?.id()
    }

    /// How long ago the root was set.
    pub fn age(&self) -> Option<Duration> {
        fs::metadata(self.repo.join(STATE)).ok()?.modified().ok()?.elapsed().ok()
    }

    pub fn link(&self, id: Oid) -> Option<Link> {
        Commit::parse(id, self.loose.read(id, Kind::Commit).ok()?.body()).ok()?.link
    }

    /// What `work` makes of the state at `tip`, or `None` if the cache let it down. Even a success is void then:
    /// `repair` goes on past damage, and would drop from the server what only the cache has lost.
    pub fn lend<T>(&self, tip: Tip, work: &mut dyn FnMut(&Snapshot<'_>) -> T) -> Option<T> {
        let objects = Watched { loose: &self.loose, failed: Cell::new(false) };
        let hash = tip.id().map_or_else(|| self.hash(), Oid::hash);
        let done = work(&Snapshot { tip, objects: &objects, hash, access: Access::Url, exclusive: true });
        (!objects.failed.get()).then_some(done)
    }

    /// Starts again with an empty repository.
    pub fn reset(&self, hash: Hash) -> Result<()> {
        let format = if hash == Hash::Sha256 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n\tobjectformat = {format}\n"
        );
        let make = || -> io::Result<()> {
            // HEAD goes first and comes last, so that half a cache is never taken for one.
            let _ = fs::remove_file(self.repo.join("HEAD"));
            present(fs::remove_dir_all(&self.repo.path))?;
            ["objects", "refs"].into_iter().try_for_each(|name| make_dir(&self.repo.join(name)))?;
            fs::write(self.repo.join("config"), &config)?;
            fs::write(self.repo.join("HEAD"), "ref: refs/heads/main\n")
        };
        persevere(make).reading(&self.repo.path)
    }

    /// Runs `push` with `objects` in the cache. They stay only if it succeeds, so failures leave nothing.
    pub fn offer<E>(
        &self,
        objects: &[Encoded],
        push: impl FnOnce() -> std::result::Result<(), E>,
    ) -> Result<std::result::Result<(), E>> {
        let drafts = Drafts::new(&self.repo, self.repo.maker().writing(&self.repo.path)?, false);
        let mut created = Vec::new();
        let added = objects.iter().try_for_each(|object| {
            let put = self.loose.put(&drafts, object.id, &object.file)?;
            created.extend((put == Put::Created).then_some(object.id));
            Ok(())
        });
        let pushed = added.map(|()| push());
        if !matches!(pushed, Ok(Ok(()))) {
            created.into_iter().for_each(|id| drop(self.loose.remove(&drafts, id)));
        }
        pushed
    }

    /// Runs `fetch` into a ref that no other process knows, and so can have set to an older state. Gives the
    /// ref's value, which is now the root; there is none if the server has none, or the cache was deleted.
    pub fn receive<E>(
        &self,
        fetch: impl FnOnce(&str) -> std::result::Result<(), E>,
    ) -> std::result::Result<Option<Oid>, E> {
        let inbox = format!("{INBOXES}/{:032x}", sys::random());
        fetch(&inbox)?;
        let root = fs::read(self.repo.join(inbox)).ok().and_then(|text| Oid::from_hex(text.trim_ascii_end()));
        let _ = fs::remove_dir_all(self.repo.join(INBOXES));
        Ok(root.inspect(|&root| self.remember(root)))
    }

    /// Sets the root, which is only a hint, and drops the old chain when a new one has begun.
    pub fn remember(&self, root: Oid) {
        let (old, Ok(maker)) = (self.root(), self.repo.maker()) else { return };
        let chain = |id| Some(self.link(id)?.number / CHAIN_LENGTH);
        let restarted = old.is_some_and(|old| chain(old) != chain(root));
        let scratch = self.repo.join("next");
        let moved = self.refs.overwrite(maker, &scratch, root);
        // Readers of the cache have no log to check the ref against, so its file is not written a second time.
        let _ = fs::remove_file(scratch);
        if moved.is_ok() && restarted {
            let _ = Git::on_store(&self.repo.path).args(["prune", "--expire=now"]).run(b"");
        }
    }

    /// Whether the last write found the cache behind the server, so that the next probably will.
    pub fn has_rivals(&self) -> bool {
        self.home.join(RIVALS).exists()
    }

    pub fn note_rivals(&self, rivals: bool) {
        let mark = self.home.join(RIVALS);
        let _ = if rivals { fs::write(mark, "") } else { fs::remove_file(mark) };
    }
}

pub(super) fn make_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Making files can fail while somebody deletes the directories around them.
pub(super) fn persevere<T>(make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    make().or_else(|_| make()).or_else(|_| make())
}
