//! `git-locks --install DIR`: a link to this executable under each tool's name, as busybox makes them.

use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use git_locks_cli::Exit;
use git_locks_core::{Error, Result};

use crate::tools::executables;

pub(crate) fn install(program: &Path, dir: &Path) -> Result<Exit> {
    let linked = locate(program).and_then(|program| link_all(&program, dir));
    linked
        .map(|()| Exit::DONE)
        .map_err(|error| Error::usage(format!("cannot install into {}: {error}", dir.display())))
}

/// This executable. A bare container has no `/proc` to ask, so there it is found as the shell found it.
fn locate(program: &Path) -> io::Result<PathBuf> {
    env::current_exe().or_else(|_| match program.components().count() {
        1 => fs::canonicalize(on_path(program).ok_or(ErrorKind::NotFound)?),
        _ => fs::canonicalize(program),
    })
}

/// The first file of this name on the PATH.
pub(crate) fn on_path(name: &Path) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|file| file.is_file())
}

fn link_all(program: &Path, dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let dir = fs::canonicalize(dir)?;
    // Links beside the executable are relative, so that the directory can be moved or staged.
    let target = program.strip_prefix(&dir).unwrap_or(program);
    let names = executables().chain(["git-locks".to_owned()]);
    let links: Vec<PathBuf> = names.map(|name| dir.join(name)).filter(|link| link != program).collect();
    if let Some(file) = links.iter().find(|link| link.exists() && !link.is_symlink()) {
        return Err(io::Error::new(
            ErrorKind::AlreadyExists,
            format!("{} is there, and is not a link; remove it first", file.display()),
        ));
    }
    // A link that is right already may be in use, and must not be missing even for a moment.
    links.iter().filter(|link| !fs::read_link(link).is_ok_and(|old| old == target)).try_for_each(|link| {
        if link.is_symlink() {
            fs::remove_file(link)?;
        }
        symlink(target, link)
    })
}
