//! Finding a repository in the ordinary layouts, by the rules of git's `setup.c`.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::config::Config;
use super::{Repository, Scope, is_ours};
use crate::error::present;
use crate::settings::variable;

/// With any of these set, git does the looking.
const UNUSUAL: [&str; 4] =
    ["GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_DISCOVERY_ACROSS_FILESYSTEM"];

pub(super) enum Found {
    Repository(Repository),
    Nothing,
    /// This is meant to be a repository, and is not one. Git would pass over it and take the next.
    Broken(PathBuf),
}

/// Looks upward from the physical directory `start`. `None` means that git must be asked.
pub(super) fn discover(start: &Path, scope: Scope) -> Option<Found> {
    if scope == Scope::Environment {
        if UNUSUAL.iter().any(|name| env::var_os(name).is_some()) {
            return None;
        }
        if let Some(named) = env::var_os("GIT_DIR") {
            let git_dir = fs::canonicalize(start.join(&named)).ok().filter(|_| !named.is_empty())?;
            let implied = env::var_os("GIT_IMPLICIT_WORK_TREE").is_none_or(|value| value != "0");
            let meta = fs::metadata(&git_dir).ok().filter(Metadata::is_dir)?;
            return open(git_dir, implied.then_some(start), &meta);
        }
    }
    let ceilings = ceilings();
    let mut device = None;
    for dir in start.ancestors() {
        if dir != start {
            let device = *device.get_or_insert(fs::metadata(start).ok()?.dev());
            if ceilings.iter().any(|ceiling| ceiling == dir) || fs::metadata(dir).ok()?.dev() != device {
                break;
            }
        }
        let dot_git = dir.join(".git");
        match present(fs::symlink_metadata(&dot_git)).ok()? {
            Some(meta) if meta.is_dir() => match open(dot_git, Some(dir), &meta)? {
                Found::Broken(path) if fs::read_dir(&path).ok()?.next().is_none() => {}
                found => return Some(found),
            },
            Some(meta) => return follow(&dot_git, dir, &meta),
            None => {}
        }
        if has_head(dir) && has_contents(&common_dir(dir)?) {
            return open(dir.to_owned(), None, &fs::metadata(dir).ok()?);
        }
    }
    Some(Found::Nothing)
}

fn ceilings() -> Vec<PathBuf> {
    let list = variable("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    let mut resolve = true;
    let absolute = |dir: PathBuf| {
        // An empty entry tells git that those after it hold no symlinks.
        resolve &= !dir.as_os_str().is_empty();
        dir.is_absolute().then(|| if resolve { fs::canonicalize(&dir).ok() } else { Some(dir) })?
    };
    env::split_paths(&list).filter_map(absolute).collect()
}

/// Follows a `.git` that is a symlink, or a file that says `gitdir: ...`.
fn follow(dot_git: &Path, worktree: &Path, meta: &Metadata) -> Option<Found> {
    let target =
        if dot_git.is_dir() { Some(dot_git.to_owned()) } else { pointer(dot_git, b"gitdir: ", worktree) };
    match target.and_then(|target| fs::canonicalize(target).ok()) {
        Some(git_dir) => open(git_dir, Some(worktree), meta),
        None => Some(Found::Broken(dot_git.to_owned())),
    }
}

fn pointer(file: &Path, label: &[u8], base: &Path) -> Option<PathBuf> {
    let text = fs::read(file).ok()?;
    let end = text.iter().rposition(|byte| !b"\r\n".contains(byte))?;
    Some(base.join(OsStr::from_bytes(text[..=end].strip_prefix(label)?)))
}

fn common_dir(git_dir: &Path) -> Option<PathBuf> {
    let file = git_dir.join("commondir");
    if !fs::exists(&file).ok()? {
        return Some(git_dir.to_owned());
    }
    fs::canonicalize(pointer(&file, b"", git_dir)?).ok()
}

fn has_head(git_dir: &Path) -> bool {
    let (file, mut head) = (git_dir.join("HEAD"), [0; 64]);
    let length = fs::File::open(&file).and_then(|mut file| file.read(&mut head)).unwrap_or(0);
    match head[..length].strip_prefix(b"ref:") {
        Some(name) => name.trim_ascii_start().starts_with(b"refs/"),
        None if head[..40].iter().all(u8::is_ascii_hexdigit) => true,
        None => fs::read_link(&file).is_ok_and(|target| target.starts_with("refs")),
    }
}

fn has_contents(common: &Path) -> bool {
    common.join("objects").is_dir() && common.join("refs").is_dir()
}

fn open(git_dir: PathBuf, beside: Option<&Path>, meta: &Metadata) -> Option<Found> {
    let common = common_dir(&git_dir)?;
    if !has_head(&git_dir) || !has_contents(&common) {
        return Some(Found::Broken(git_dir));
    }
    let mut config = Config::of_repository(&common)?;
    if config.worktree_config {
        config.add(&git_dir.join("config.worktree"))?;
    }
    let shares_layout = git_dir == common || config.worktree_config;
    let worktree = match &config.worktree {
        _ if shares_layout && config.bare => None,
        Some(path) if shares_layout => Some(fs::canonicalize(git_dir.join(path)).ok()?),
        _ => beside.map(Path::to_owned),
    };
    // Whether another user's repository may choose our store is for `safe.directory` to say.
    let config = Some(config).filter(|config| config.store.is_none() || is_ours(meta));
    Some(Found::Repository(Repository { common, worktree, config }))
}
