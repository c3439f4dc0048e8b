//! A sandbox for tests that drive the executables: its own HOME, a repository, and none of git's variables.
//! Every line of output that passes through it is validated against the schema.
#![allow(dead_code, reason = "each test executable uses its own part of this")]

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const GIT_LOCKS: &str = env!("CARGO_BIN_EXE_git-locks");
pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
pub const SCHEMA: &str = include_str!("../../schema/git-locks.schema.json");

static VALIDATOR: LazyLock<jsonschema::Validator> =
    LazyLock::new(|| jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap());

/// Parses one of our lines, and holds it to the schema.
#[track_caller]
pub fn line(text: &str) -> Value {
    let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("not JSON ({error}): {text}"));
    assert!(VALIDATOR.is_valid(&value), "not in the schema: {text}");
    value
}

/// Waits for a condition, for much longer than a loaded machine needs.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A process that has ended.
#[derive(Debug)]
pub struct Ran {
    /// As a shell shows it: 128 + the signal, if one killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap());
        let ran = Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) };
        let ours = ["{\"event\":", "{\"path\":", "{\"job\":", "{\"semaphore\":", "{\"store\":", "{\"name\":"];
        let lines = ran.stdout.split('\n').chain(ran.stderr.split('\n'));
        lines
            .filter(|text| ours.iter().any(|start| text.starts_with(start)))
            .for_each(|text| drop(line(text)));
        ran
    }
}

impl Ran {
    /// Runs `command` to its end, with `input` on its standard input.
    pub fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // A command may end without reading.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap().into()
        })
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Standard output, which must be all our lines.
    #[track_caller]
    pub fn out(&self) -> Vec<Value> {
        self.stdout.lines().map(line).collect()
    }

    /// Standard error, which must be all our lines.
    #[track_caller]
    pub fn err(&self) -> Vec<Value> {
        self.stderr.lines().map(line).collect()
    }

    /// The only line, on either stream.
    #[track_caller]
    pub fn one(&self) -> Value {
        let mut lines = [self.out(), self.err()].concat();
        assert_eq!(lines.len(), 1, "{self:#?}");
        lines.remove(0)
    }

    /// Asserts exit 2 and one error line, with this reason and a detail that contains `mention`.
    #[track_caller]
    pub fn fails(self, reason: &str, mention: &str) -> Self {
        let ran = self.exits(2);
        let error = ran.one();
        assert!(ran.stdout.is_empty() && error["reason"] == reason, "{ran:#?}");
        assert!(error["detail"].as_str().unwrap().contains(mention), "no {mention:?} in {ran:#?}");
        ran
    }
}

pub struct Sandbox {
    _dir: TempDir,
    /// Holds `home` and `repo`, and is never itself in a repository.
    pub root: PathBuf,
    pub home: PathBuf,
    /// A repository with no commits; commands run here.
    pub repo: PathBuf,
    env: Vec<(String, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let sandbox =
            Self { _dir: dir, home: root.join("home"), repo: root.join("repo"), root, env: Vec::new() };
        fs::create_dir(&sandbox.repo).unwrap();
        let config = "[user]\n\tname = Test\n\temail = test@localhost\n[init]\n\tdefaultBranch = main\n";
        sandbox.write(sandbox.home.join(".gitconfig"), config);
        sandbox.git(&["init", "--quiet", "--template="]);
        sandbox
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    /// Fixes lease time for every later command.
    pub fn at(&mut self, now: u64) -> &mut Self {
        self.set("GIT_LOCKS_NOW", now.to_string())
    }

    /// Any program, in `repo`, with our executables first on the PATH and its output captured.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let ours = Path::new(GIT_LOCKS).parent().unwrap().display();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()));
        command.env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1").envs(self.env.iter().cloned());
        command.current_dir(&self.repo).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `git-locks` with these arguments, divided at spaces. Add any others with `arg`.
    pub fn locks(&self, words: &str) -> Command {
        let mut command = self.command(GIT_LOCKS);
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Ran {
        self.feed(words, "")
    }

    pub fn feed(&self, words: &str, input: impl AsRef<[u8]>) -> Ran {
        Ran::of(&mut self.locks(words), input)
    }

    pub fn sh(&self, script: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", script]), "")
    }

    /// Runs git, which must succeed, and gives its output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.command("git").args(args), "").ok().stdout.trim_end().to_owned()
    }

    /// Writes a file, with its directories. A relative name is in `repo`.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.repo.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// The store in use, created if need be.
    pub fn store(&self) -> PathBuf {
        self.run("store").ok().one()["store"].as_str().unwrap().into()
    }

    /// Runs git on the store.
    #[track_caller]
    pub fn store_git(&self, args: &[&str]) -> String {
        self.git(&[&["--git-dir", self.store().to_str().unwrap()], args].concat())
    }

    /// The ids of the jobs that `list` shows.
    #[track_caller]
    pub fn jobs(&self) -> Vec<String> {
        self.run("list").ok().out().iter().map(|line| line["job"].as_str().unwrap().to_owned()).collect()
    }

    /// Asserts that both `doctor` and `git fsck --strict` pass on a local store.
    #[track_caller]
    pub fn assert_healthy(&self) {
        self.run("doctor").ok();
        self.store_git(&["fsck", "--strict"]);
    }
}
