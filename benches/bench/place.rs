//! Where the benchmark works: a HOME of its own, and repositories whose default stores hold what a case needs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::measure::time;

/// The store that the targets are stated for, and the large one.
pub const USUAL: usize = 500;
pub const LARGE: usize = 100_000;

pub struct Bench {
    dir: TempDir,
    /// Holds the separate executables.
    pub release: PathBuf,
    pub static_file: PathBuf,
    /// A static Rust program that does nothing, linked as ours is.
    pub empty: PathBuf,
}

/// A repository with a HOME of its own.
pub struct Place<'a> {
    pub bench: &'a Bench,
    dir: TempDir,
    pub repo: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().expect("a temporary directory");
        let built = Path::new(env!("CARGO_BIN_EXE_git-locks")).parent().expect("a directory");
        let (source, empty) = (dir.path().join("empty.rs"), dir.path().join("empty"));
        fs::write(&source, "fn main() {}").expect("a source file");
        let flags = [
            "opt-level=3",
            "panic=abort",
            "lto",
            "strip=symbols",
            "target-feature=+crt-static",
            "relocation-model=static",
        ];
        time(
            Command::new("rustc")
                .args(flags.map(|flag| format!("-C{flag}")))
                .arg(&source)
                .arg("-o")
                .arg(&empty),
            0,
        );
        // A file that a linker has just written starts more slowly than a copy of it, and users run copies.
        let install = |file: &Path, place: &str| {
            let copy = dir.path().join(place).join(file.file_name().expect("a name"));
            fs::create_dir_all(dir.path().join(place))
                .and_then(|()| fs::copy(file, &copy))
                .map(|_| copy)
                .unwrap_or_else(|error| panic!("{}: {error}; run `make bench`", file.display()))
        };
        let static_file = install(&built.with_file_name("static/git-locks"), "static");
        let tools = Command::new(&static_file).arg("--list").output().expect("the tools' names").stdout;
        for name in String::from_utf8_lossy(&tools).lines().chain(["git-locks"]) {
            install(&built.join(name), "release");
        }
        Self { release: dir.path().join("release"), empty: install(&empty, "static"), static_file, dir }
    }

    pub fn place(&self) -> Place<'_> {
        let dir = tempfile::tempdir_in(&self.dir).expect("a temporary directory");
        let place = Place { bench: self, repo: dir.path().join("repo"), dir };
        fs::create_dir(&place.repo).expect("a directory");
        place.write(
            "../.gitconfig",
            "[user]\n\tname = Bench\n\temail = bench@localhost\n[init]\n\tdefaultBranch = main\n",
        );
        place.git("init --quiet");
        place
    }

    /// A place whose store holds `count` paths, each for a job of its own.
    pub fn holding(&self, count: usize) -> Place<'_> {
        let place = self.place();
        place.fill(&jobs(0..count, 1, path));
        place
    }
}

/// The `number`th path: a hundred files in each directory, a hundred directories in each crate.
pub fn path(number: usize) -> String {
    format!("crates/c{}/src/module{}/file{number}.rs", number / 10_000, number / 100 % 100)
}

/// A batch's record. `more` is any further fields, each after a comma.
pub fn record(job: &str, paths: &[String], more: &str) -> String {
    format!("{{\"job\":\"{job}\",\"holder\":\"crowd\",\"paths\":{paths:?}{more}}}\n")
}

/// A batch that holds the paths with these numbers, `each` for a job.
pub fn jobs(numbers: Range<usize>, each: usize, path: impl Fn(usize) -> String) -> String {
    numbers
        .step_by(each)
        .map(|first| record(&format!("job-{first}"), &Vec::from_iter((first..first + each).map(&path)), ""))
        .collect()
}

/// A number that moves all over `0..count` from round to round.
pub fn scattered(round: usize, count: usize) -> usize {
    round * 7919 % count.max(1)
}

impl Place<'_> {
    /// Any program, in the repository, with its output thrown away. It is looked up here, off the clock.
    pub fn command(&self, program: impl AsRef<OsStr>, words: &str) -> Command {
        let search = format!("{}:/usr/local/bin:/usr/bin:/bin", self.bench.release.display());
        let everywhere = format!("{search}:{}", std::env::var("PATH").unwrap_or_default());
        let found = std::env::split_paths(&everywhere)
            .map(|dir| dir.join(program.as_ref()))
            .find(|file| file.is_file());
        let mut command =
            Command::new(found.unwrap_or_else(|| panic!("{} is not installed", program.as_ref().display())));
        command.args(words.split_whitespace()).env_clear().env("PATH", search).env("HOME", self.dir.path());
        command.current_dir(&self.repo).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// The static executable.
    pub fn locks(&self, words: &str) -> Command {
        self.command(&self.bench.static_file, words)
    }

    pub fn run(&self, words: &str) {
        time(self.locks(words).stderr(Stdio::inherit()), 0);
    }

    pub fn git(&self, words: &str) -> String {
        output(self.command("git", words))
    }

    /// Writes a file, by its name from the repository.
    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.repo.join(name);
        fs::write(&path, contents).expect("a file");
        path
    }

    /// `contents`, as a command's standard input.
    pub fn input(&self, contents: &str) -> File {
        File::open(self.write("../input", contents)).expect("a file")
    }

    /// Claims a batch, and lets the disk catch up so that no later sync pays for it.
    pub fn fill(&self, batch: &str) {
        self.run("store");
        if !batch.is_empty() {
            time(self.locks("batch").stdin(self.input(batch)).stderr(Stdio::inherit()), 0);
        }
        rustix::fs::sync();
    }

    pub fn store(&self) -> String {
        let line: serde_json::Value = serde_json::from_str(&output(self.locks("store"))).expect("a line");
        line["store"].as_str().expect("a store").to_owned()
    }

    /// Runs our static executable under time(1), and gives its milliseconds and its peak resident megabytes.
    /// Measured from here, the peak would include this process's own.
    pub fn weigh(&self, words: &str, input: &str, code: i32) -> (f64, f64) {
        let (mut command, log) = (self.command("time", "--quiet -f %M -o"), self.write("../peak", ""));
        let taken = time(
            command
                .arg(&log)
                .arg(&self.bench.static_file)
                .args(words.split_whitespace())
                .stdin(self.input(input)),
            code,
        );
        (
            taken,
            fs::read_to_string(log).ok().and_then(|peak| peak.trim().parse::<f64>().ok()).expect("a size")
                * 1024.0
                / 1e6,
        )
    }
}

/// The output of a command that must succeed.
pub fn output(mut command: Command) -> String {
    let output = command.stdout(Stdio::piped()).stderr(Stdio::piped()).output().expect("a command");
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}
