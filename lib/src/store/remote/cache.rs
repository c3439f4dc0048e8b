//! The private repository through which a server's objects pass. It holds no truth, and may vanish at any time.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use crate::error::{IoContext, Result, present};
use crate::repo::config::Config;
use crate::store::LOCK_WAIT;
use crate::store::dir::Dir;
use crate::store::loose::{Loose, Put};
use crate::store::object::Encoded;
use crate::store::oid::{Hash, Oid};
use crate::store::refs::Refs;
use crate::sys::lock::lock_within;

pub(super) struct Cache {
    /// Holds the repository, its lock and this machine's queue.
    pub home: PathBuf,
    pub repo: Dir,
    pub loose: Loose,
    pub refs: Refs,
}

impl Cache {
    pub fn new(home: PathBuf) -> Self {
        let repo = Dir { path: home.join("repo") };
        Self { home, loose: Loose::new(repo.clone()), refs: Refs::new(repo.clone()), repo }
    }

    /// Processes of one machine take turns to change the cache, which also saves them from racing at the server.
    pub fn lock(&self) -> Result<File> {
        let path = self.home.join("lock");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.home);
        made.and_then(|()| lock_within(File::create(&path)?, LOCK_WAIT)).reading(&path)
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

    /// Starts again with an empty repository.
    pub fn reset(&self, hash: Hash) -> Result<()> {
        let format = if hash == Hash::Sha256 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n\tobjectformat = {format}\n"
        );
        let make = || -> io::Result<()> {
            // HEAD goes first and comes last, so that half a cache is never taken for one.
            present(fs::remove_file(self.repo.join("HEAD")))?;
            present(fs::remove_dir_all(&self.repo.path))?;
            ["objects", "refs"].into_iter().try_for_each(|name| fs::create_dir_all(self.repo.join(name)))?;
            fs::write(self.repo.join("config"), config)?;
            fs::write(self.repo.join("HEAD"), "ref: refs/heads/main\n")
        };
        make().reading(&self.repo.path)
    }

    /// Adds objects, and gives the ids of those that are new.
    pub fn add(&self, objects: &[Encoded]) -> Result<Vec<Oid>> {
        let (maker, mut created) = (self.repo.maker().writing(&self.repo.path)?, Vec::new());
        for object in objects {
            if self.loose.put(maker, object.id, &object.file)? == Put::Created {
                created.push(object.id);
            }
        }
        Ok(created)
    }

    pub fn remember(&self, root: Oid) -> Result<()> {
        self.refs.overwrite(self.repo.maker().writing(&self.repo.path)?, &self.repo.join("next"), root)
    }
}
