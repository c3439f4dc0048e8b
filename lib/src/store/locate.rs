//! Choosing the store. Two processes that choose differently exclude no one, so every rule is here.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::Store;
use super::local::Local;
use super::remote::{Remote, Url};
use crate::error::{Error, Reason, Result};
use crate::names::{one_line, utf8};
use crate::repo::{Project, physical};
use crate::settings::{parsed, variable};

/// Names that git or we may use at the top of a store.
const OWN_ENTRIES: [&str; 28] = [
    "FETCH_HEAD",
    "HEAD",
    "ORIG_HEAD",
    "branches",
    "commondir",
    "config",
    "config.lock",
    "config.worktree",
    "description",
    "gc.log",
    "gc.pid",
    "gc.pid.lock",
    "git-daemon-export-ok",
    "git-locks",
    "gitdir",
    "hooks",
    "index",
    "info",
    "logs",
    "objects",
    "packed-refs",
    "packed-refs.lock",
    "packed-refs.new",
    "refs",
    "reftable",
    "rr-cache",
    "shallow",
    "worktrees",
];

/// What chose the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// `GIT_LOCKS_STORE`, or the calling program.
    Env,
    /// Git's `locks.store`.
    Config,
    /// Neither.
    Default,
}

pub(crate) struct Located {
    pub store: Box<dyn Store>,
    /// Its path or its URL, without any password.
    pub name: String,
    pub source: Source,
}

pub(crate) fn locate(project: &Project) -> Result<Located> {
    if let Some(choice) = parsed("GIT_LOCKS_STORE", |text| Ok(text.to_owned()))? {
        return chosen(project, &choice, Source::Env);
    }
    match project.configured_store()? {
        Some(choice) => chosen(project, &choice, Source::Config),
        None => local(default_store(&home(project)?.join("locks"), project.anchor()?), Source::Default),
    }
}

pub(crate) fn chosen(project: &Project, choice: &str, source: Source) -> Result<Located> {
    if let Some(url) = Url::recognise(choice)? {
        let name = url.to_string();
        let store = Remote::new(url, &home(project)?.join("cache"), project.transport_settings()?)?;
        return Ok(Located { store: Box::new(store), name, source });
    }
    one_line("store", 4096, choice)?;
    let path = match choice {
        "self" => match project.repository()? {
            Some(repository) => repository.common.clone(),
            None => {
                return Err(Error::usage("the store 'self' needs a git repository, and there is none here"));
            }
        },
        _ => anchored(project, Path::new(choice))?,
    };
    local(path, source)
}

fn local(path: PathBuf, source: Source) -> Result<Located> {
    let name = utf8(path.as_os_str().as_bytes()).map_err(|error| error.at("the store's path"))?.to_owned();
    Ok(Located { store: Box::new(Local::new(path, source == Source::Default)), name, source })
}

fn anchored(project: &Project, path: &Path) -> Result<PathBuf> {
    // A shell leaves `~` alone in quotes and in git's configuration; it cannot be meant as a directory's name.
    if let Ok(rest) = path.strip_prefix("~") {
        let home = variable("HOME")
            .ok_or_else(|| Error::usage("the store's path starts with '~', and HOME is not set"))?;
        return Ok(Path::new(&home).join(rest).components().collect());
    }
    if path.is_absolute() {
        return Ok(path.components().collect());
    }
    physical(project.anchor()?, path).map_err(|error| Error::new(Reason::StoreRead, error.detail))
}

fn home(project: &Project) -> Result<PathBuf> {
    let home = variable("GIT_LOCKS_HOME").map(PathBuf::from);
    match home.or_else(|| Some(Path::new(&variable("HOME")?).join(".git-stunts"))) {
        Some(home) => anchored(project, &home),
        None => Err(Error::usage(
            "HOME is not set: set GIT_LOCKS_STORE to a directory or to 'self', or set GIT_LOCKS_HOME",
        )),
    }
}

/// Default stores nest as their repositories do, so a segment must not be taken for part of the store around it.
fn default_store(stores: &Path, anchor: &Path) -> PathBuf {
    let segments =
        || anchor.components().filter(|part| matches!(part, Component::Normal(_))).map(Component::as_os_str);
    let plain = stores.join(segments().collect::<PathBuf>());
    let escaped = stores.join(segments().map(escape).collect::<PathBuf>());
    // A store at `%config` is that of a repository called `config`.
    let is_anothers = || segments().any(|name| name.as_bytes().starts_with(b"%") && escape(name) != name);
    if escaped != plain && !is_anothers() && !is_store(&escaped) && is_store(&plain) {
        plain
    } else {
        escaped
    }
}

/// `HEAD` alone is not enough: the store around this one may keep a reflog of that name in its `logs`.
fn is_store(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir()
}

/// `config` becomes `%config`, and so `%config` must become `%%config`.
fn escape(segment: &OsStr) -> OsString {
    match segment.to_str().filter(|name| OWN_ENTRIES.contains(&name.trim_start_matches('%'))) {
        Some(name) => format!("%{name}").into(),
        None => segment.to_owned(),
    }
}
