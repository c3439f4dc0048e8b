//! One of a test's many stores, and what must hold of it after any mishap.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{GIT_LOCKS, Ran, Sandbox};

pub const NOW: u64 = 1_800_000_000;
pub const REDO: &str = "git-locks/redo";
pub const REF: &str = "refs/locks/state";

/// The ids of the empty blob and the empty tree, which may be stored without being used.
const EMPTY: [&str; 2] =
    ["e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "4b825dc642cb6eb9a060e54bf8d69288fbee4904"];

pub struct Store<'a> {
    pub sandbox: &'a Sandbox,
    /// Holds nothing but the way to the store.
    pub disk: TempDir,
    pub path: PathBuf,
}

impl<'a> Store<'a> {
    /// A store that does not exist yet, and nor does its parent.
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self::below(&sandbox.root, sandbox)
    }

    /// The same in memory, which is much quicker for the thousands that are made and thrown away.
    pub fn in_memory(sandbox: &'a Sandbox) -> Self {
        Self::below(Path::new("/dev/shm"), sandbox)
    }

    fn below(directory: &Path, sandbox: &'a Sandbox) -> Self {
        let disk = tempfile::tempdir_in(directory.canonicalize().unwrap()).unwrap();
        Self { sandbox, path: disk.path().join("locks/store"), disk }
    }

    /// A repository that stock git made, where nothing is ever deleted, as with `self`.
    pub fn made_by_git(sandbox: &'a Sandbox) -> Self {
        let store = Self::new(sandbox);
        sandbox.git(&["init", "--quiet", "--bare", "--template=", store.path.to_str().unwrap()]);
        store
    }

    /// Keeps hard links, which is how our `state.lock` is known.
    pub fn copy(&self) -> Self {
        let copy = Self::in_memory(self.sandbox);
        let mut cp = self.sandbox.command("cp");
        output(cp.arg("-a").arg(self.disk.path().join(".")).arg(copy.disk.path())).ok();
        copy
    }

    /// Any program, with this store chosen and the clock fixed.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(program);
        command.env("GIT_LOCKS_STORE", &self.path).env("GIT_LOCKS_NOW", NOW.to_string());
        command
    }

    /// `git-locks`, started by `launcher` if there is one. The words after a `<` are its input.
    pub fn launch(&self, launcher: &[&str], words: &str) -> Command {
        let (words, input) =
            words.split_once(" < ").map_or((words, None), |(words, input)| (words, Some(input)));
        let mut argv = launcher.iter().copied().chain([GIT_LOCKS]).chain(words.split_whitespace());
        let mut command = self.command(argv.next().unwrap());
        command.args(argv);
        if let Some(input) = input {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(input.as_bytes(), 0).unwrap();
            command.stdin(file);
        }
        command
    }

    pub fn locks(&self, words: &str) -> Command {
        self.launch(&[], words)
    }

    pub fn run(&self, words: &str) -> Ran {
        output(&mut self.locks(words))
    }

    /// Runs commands that must succeed.
    #[track_caller]
    pub fn after(self, commands: &[&str]) -> Self {
        for words in commands {
            self.run(words).ok();
        }
        self
    }

    pub fn git(&self, words: &str) -> Ran {
        output(self.sandbox.command("git").env("GIT_DIR", &self.path).args(words.split_whitespace()))
    }

    /// The reservations, without what differs from one run of a command to the next.
    #[track_caller]
    pub fn reservations(&self) -> Vec<Value> {
        let mut lines = self.run("list").ok().out();
        for line in &mut lines {
            line.as_object_mut().unwrap().retain(|name, _| name != "acquisition" && name != "record");
        }
        lines
    }

    /// Claims a path that nothing else uses, and gives the fence.
    #[track_caller]
    pub fn next_fence(&self) -> u64 {
        self.run("claim --job probe --holder probe probe").ok().one()["fence"].as_u64().unwrap()
    }

    /// Asserts that `doctor` and `git fsck --strict` pass. Gives the objects that nothing uses.
    #[track_caller]
    pub fn assert_healthy(&self) -> Vec<String> {
        self.run("doctor").ok();
        let listed = self.git("fsck --strict --unreachable").ok().stdout;
        listed.lines().filter(|line| !EMPTY.iter().any(|id| line.ends_with(id))).map(str::to_owned).collect()
    }

    /// Asserts also that the store holds nothing but its state.
    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(self.assert_healthy(), [""; 0], "objects were left behind");
    }

    /// Every file and directory.
    pub fn entries(&self) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            let inside = path.is_dir().then(|| fs::read_dir(path).unwrap()).into_iter().flatten();
            inside.flat_map(|entry| below(&entry.unwrap().path())).chain([path.to_owned()]).collect()
        }
        below(&self.path)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.entries().iter().map(|path| path.metadata().unwrap().blocks() * 512).sum()
    }
}

/// Runs a command that has no input, or has been given it.
pub fn output(command: &mut Command) -> Ran {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
}

pub fn highest_fence(lines: &[Value]) -> u64 {
    lines.iter().filter_map(|line| line["fence"].as_u64()).max().unwrap_or(0)
}

/// Names the case that was being tried, if the test fails while this is alive.
pub struct Trying(pub String);

impl Drop for Trying {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("while trying {}", self.0);
        }
    }
}
