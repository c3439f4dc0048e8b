//! The commands that reserve paths, from outside: their rules, their errors, and the store that they choose.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod choice;
mod defaults;
mod model;
mod output;
mod races;
mod schema;
mod text;
mod transcripts;
mod variables;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use common::Sandbox;

/// How a test reaches its store.
#[derive(Clone, Copy, Debug)]
enum Reach {
    Path,
    Url,
}

impl Reach {
    fn sandbox(self) -> Sandbox {
        let sandbox = Sandbox::new();
        if let Self::Url = self {
            let server = sandbox.root.join("server.git");
            sandbox.git(&["init", "--quiet", "--bare", "--template=", server.to_str().unwrap()]);
            sandbox.git(&["config", "locks.store", &format!("file://{}", server.display())]);
        }
        sandbox
    }

    /// For how many seconds past its expiry a lease still counts as live.
    fn margin(self) -> u64 {
        match self {
            Self::Path => 0,
            Self::Url => 5,
        }
    }

    #[track_caller]
    fn assert_healthy(self, sandbox: &Sandbox) {
        match self {
            Self::Path => sandbox.assert_healthy(),
            Self::Url => drop(sandbox.sh("git-locks doctor && git -C ../server.git fsck --strict").ok()),
        }
    }
}

/// Every name below `dir` and what it holds, to show that nothing changed.
fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            all.append(&mut contents(&path));
        }
        all.insert(path.clone(), if path.is_file() { fs::read(path).unwrap() } else { Vec::new() });
    }
    all
}
