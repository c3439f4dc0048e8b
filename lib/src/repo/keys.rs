//! From what the user typed to a path key.

use std::fs;
use std::io::ErrorKind::{InvalidInput, NotADirectory, NotFound};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::Project;
use crate::error::{Error, Result, quoted};
use crate::names::{one_line, utf8};
use crate::path::PathKey;

/// As many symlinks as Linux follows in one name.
const MAX_SYMLINKS: u8 = 40;

/// How a typed path is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// A key, unless it could also be a name in the current subdirectory.
    Plain,
    /// A key.
    FromRoot,
    /// A file name.
    Resolve,
}

/// Reads typed paths in one project, in one way.
pub struct Keys<'a> {
    project: &'a Project,
    reading: Reading,
}

impl<'a> Keys<'a> {
    /// A reader for paths typed in `project`'s directory.
    pub fn new(project: &'a Project, reading: Reading) -> Self {
        Self { project, reading }
    }

    /// The key that `text` stands for.
    pub fn key(&self, text: &str) -> Result<PathKey> {
        match self.reading {
            Reading::FromRoot => text.parse(),
            Reading::Plain => self.unambiguous(text.parse()?),
            Reading::Resolve => self.resolve(text),
        }
    }

    fn unambiguous(&self, key: PathKey) -> Result<PathKey> {
        let here = self.project.dir();
        let below = self.project.worktree()?.and_then(|root| here.strip_prefix(root).ok());
        let Some(below) = below.filter(|below| !below.as_os_str().is_empty()) else { return Ok(key) };
        let first = key.as_str().split('/').next().unwrap_or_default();
        if fs::symlink_metadata(here.join(first)).is_err() {
            return Ok(key);
        }
        let lexical = |_| format!("{}/{}", below.display(), key.stem());
        let local = self.resolve(key.as_str()).map_or_else(lexical, |local| local.to_string());
        let (key, local) = (quoted(key.as_str()), quoted(&local));
        Err(Error::usage(format!(
            "path {key} is ambiguous in this subdirectory: use --resolve for {local}, or --from-root for {key}"
        )))
    }

    fn resolve(&self, text: &str) -> Result<PathKey> {
        one_line("path", 4096, text)?;
        let file = physical(self.project.dir(), Path::new(text))?;
        let refuse = |place: &str| {
            Err(Error::usage(format!(
                "path {} is {place}, so --resolve has no key for it here",
                quoted(text)
            )))
        };
        let Some(inside) = self.project.worktree()?.and_then(|root| file.strip_prefix(root).ok()) else {
            return refuse("outside the worktree");
        };
        // Those who work in a worktree that lies within this one know the file by another key.
        for dir in file.ancestors().take(inside.iter().count()).skip(1) {
            if dir.join(".git").is_file()
                && Project::around(dir.to_owned()).anchor()? == self.project.anchor()?
            {
                return refuse(&format!("in another worktree ({})", dir.display()));
            }
        }
        let inside = utf8(inside.as_os_str().as_bytes())?;
        let directory = matches!(text.rsplit('/').next(), Some("" | "." | "..")) || file.is_dir();
        let slash = if directory && !inside.is_empty() { "/" } else { "" };
        PathKey::from_stem(&format!("{inside}{slash}"))
    }
}

/// `name` as seen from the physical directory `base`, with no symlink, `.` or `..` left. It need not exist.
pub(crate) fn physical(base: &Path, name: &Path) -> Result<PathBuf> {
    let (mut path, mut links) = (base.to_owned(), 0);
    descend(&mut path, name, &mut links)
        .map_err(|why| Error::usage(format!("cannot resolve {}: {why}", quoted(&name.to_string_lossy()))))?;
    Ok(path)
}

fn descend(path: &mut PathBuf, name: &Path, links: &mut u8) -> std::io::Result<()> {
    for component in name.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(path.pop()),
            Component::RootDir | Component::Prefix(_) => path.push(component),
            Component::Normal(segment) => {
                path.push(segment);
                match fs::read_link(&path) {
                    Ok(_) if *links == MAX_SYMLINKS => return Err(rustix::io::Errno::LOOP.into()),
                    Ok(target) => {
                        *links += 1;
                        path.pop();
                        descend(path, &target, links)?;
                    }
                    // Not a symlink, not created yet, or below a file that is yet to become a directory.
                    Err(error) if matches!(error.kind(), InvalidInput | NotFound | NotADirectory) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
    Ok(())
}
