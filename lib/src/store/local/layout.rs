//! The files of a local store: telling what a directory is, and creating a store in it.

use std::fs;
use std::io;
use std::io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};

use crate::error::{Error, IoContext, Result, present};
use crate::git::Git;
use crate::repo::config::Config;
use crate::store::dir::{self, Dir, Maker, names_in};
use crate::store::oid::Hash;

/// Our directory in the repository, and what it holds. The redo log is made last, so it marks a finished store.
pub(super) const RUNTIME: &str = "git-locks";
pub(super) const WRITER_LOCK: &str = "git-locks/lock";
pub(super) const REDO: &str = "git-locks/redo";
pub(super) const SCRATCH: &str = "git-locks/next";

/// The settings of a store that holds nothing but locks, so that what a transaction replaces can be deleted.
/// `git gc` must then neither prune a transaction in flight, nor pack what a container without git has to
/// read, nor index a commit that will soon be gone.
const OWN_SETTINGS: [(&str, &str, &str); 6] = [
    ("core", "repositoryformatversion", "1"),
    ("core", "bare", "true"),
    ("extensions", "preciousObjects", "true"),
    ("gc", "packRefs", "false"),
    ("gc", "writeCommitGraph", "false"),
    ("locks", "reclaim", "true"),
];

/// What a store's configuration says about writing to it.
pub(super) struct Profile {
    pub hash: Hash,
    /// Whether replaced objects are ours to delete.
    pub reclaims: bool,
}

impl Profile {
    pub fn of(dir: &Dir) -> Result<Self> {
        let config = Config::of_repository(&dir.path).map_or_else(|| ask_git(dir), Ok)?;
        let hash = if config.sha256 { Hash::Sha256 } else { Hash::Sha1 };
        Ok(Self { hash, reclaims: config.reclaim && config.bare && config.precious })
    }
}

/// The settings that a [`Profile`] needs, from a file that is not plain.
fn ask_git(dir: &Dir) -> Result<Config> {
    let listing = Git::on_store(&dir.path).args(["config", "--local", "--list", "-z"]).output()?;
    let last = |key: &[u8]| listing.rsplit(|&byte| byte == 0).find_map(|setting| setting.strip_prefix(key));
    Ok(Config {
        sha256: last(b"extensions.objectformat\n") == Some(b"sha256"),
        reclaim: last(b"locks.reclaim\n") == Some(b"true"),
        bare: last(b"core.bare\n") == Some(b"true"),
        precious: last(b"extensions.preciousobjects\n") == Some(b"true"),
        ..Config::default()
    })
}

/// Whether the directory is a repository already. If not, it must be one that a store may be created in: empty,
/// or half made by us, or one that `nests` other default stores.
pub(super) fn is_repository(dir: &Dir, nests: bool) -> Result<bool> {
    let names = names_in(&dir.path).reading(&dir.path)?;
    if dir.has("HEAD")? && dir.has("objects")? && dir.has("refs")? || dir.has(REDO)? {
        return Ok(true);
    }
    // In this order, so that a creator who is between the two is seen at one of them.
    let started =
        fs::read_dir(dir.join(RUNTIME)).is_ok_and(|mut all| all.next().is_none()) || dir.has(WRITER_LOCK)?;
    let part_of_store = |name: &str| [RUNTIME, "HEAD", "config", "objects", "refs"].contains(&name);
    let harmless = |name: &str| if part_of_store(name) { started } else { nests || name == "lost+found" };
    match names.iter().find(|name| !harmless(name)) {
        None => Ok(false),
        Some(name) => Err(Error::read(format!(
            "{} is not a bare git repository, and is not empty (it holds '{name}'); choose another store",
            dir.path.display()
        ))),
    }
}

/// Makes the files of a store that may be new durable, and every name on the way to them. Whoever made those, be
/// it `git init` or a writer that was killed, may not have.
pub(super) fn sync_new(dir: &Dir) -> Result<()> {
    for path in [REDO, RUNTIME, "HEAD", "config", "objects", ""].map(|name| dir.join(name)) {
        present(dir::sync(&path)).writing(&path)?;
    }
    // Further up are directories that we may not read, and file systems that have nothing to sync.
    let out_of_reach = [PermissionDenied, InvalidInput, ReadOnlyFilesystem, Unsupported];
    dir.path.ancestors().skip(1).try_for_each(|path| match dir::sync(path) {
        Err(error) if out_of_reach.contains(&error.kind()) => Ok(()),
        synced => synced.writing(path),
    })
}

/// Makes the writer lock's name durable, which must come before all else. It is what tells a half-made store from
/// someone else's files, and our `state.lock` from stock git's.
pub(super) fn sync_lock(dir: &Dir) -> Result<()> {
    [dir.join(RUNTIME), dir.path.clone()].iter().try_for_each(|path| dir::sync(path).writing(path))
}

/// Makes a bare repository in a directory whose writer lock we hold. It can be run again if interrupted.
pub(super) fn initialise(dir: &Dir) -> io::Result<()> {
    let maker = Maker::like(&dir.path)?;
    let config =
        OWN_SETTINGS.map(|(section, key, value)| format!("[{section}]\n\t{key} = {value}\n")).concat();
    let place = |name: &str, contents: &str| {
        maker.file(&dir.join(SCRATCH), 0o666, contents.as_bytes())?.sync_all()?;
        fs::rename(dir.join(SCRATCH), dir.join(name))?;
        dir::sync(&dir.path)
    };
    ["objects", "refs", "refs/locks"].into_iter().try_for_each(|name| maker.dir(&dir.join(name)))?;
    place("config", &config)?;
    place("HEAD", "ref: refs/heads/main\n")
}

/// Marks a repository that the Bash tool made for its locks as one of ours.
pub(crate) fn adopt(dir: &Dir) -> Result<()> {
    OWN_SETTINGS.into_iter().try_for_each(|(section, key, value)| {
        let git = Git::on_store(&dir.path).args(["config", &format!("{section}.{key}"), value]);
        git.sheltered().output().map(drop).map_err(|error| Error::write(error.detail))
    })?;
    [dir.join("config"), dir.path.clone()].iter().try_for_each(|path| dir::sync(path).writing(path))
}
