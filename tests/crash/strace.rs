//! Watching a command's system calls, and tampering with them, through strace.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::common::Ran;
use crate::store::{Store, output};

/// The calls that can change a file or a directory, besides opening. Not every processor has them all.
pub const CHANGES: &str = "write writev pwrite64 pwritev pwritev2 truncate ftruncate fallocate copy_file_range \
     mkdir mkdirat rmdir link linkat symlink symlinkat rename renameat renameat2 unlink unlinkat";
pub const OPENS: &str = "open openat openat2 creat";
pub const SYNCS: &str = "fsync fdatasync syncfs";

/// A line of a trace.
pub struct Call(pub String);

impl Call {
    pub fn name(&self) -> &str {
        self.0.split_once('(').map_or("", |(name, _)| name)
    }

    pub fn is_among(&self, names: &str) -> bool {
        names.split_whitespace().any(|name| name == self.name())
    }

    /// Whether it may write to the disk.
    pub fn writes(&self) -> bool {
        self.is_among(CHANGES)
            || self.is_among(SYNCS)
            || self.0.contains("O_CREAT")
            || self.0.contains("O_TRUNC")
    }

    /// The file behind its first descriptor.
    pub fn file(&self) -> &str {
        self.0.split(['<', '>']).nth(1).unwrap()
    }

    pub fn was_tampered_with(&self) -> bool {
        self.0.ends_with("(INJECTED)") || self.0.starts_with("+++ killed")
    }
}

/// A set of calls, as strace takes it.
pub fn set(names: &[&str]) -> String {
    Vec::from_iter(names.iter().flat_map(|names| names.split_whitespace()).map(|name| format!("?{name}")))
        .join(",")
}

impl Store<'_> {
    pub fn under_strace(&self, options: &[&str], words: &str) -> Command {
        self.launch(
            &[&["strace", "-y", "-s0", "--trace=%file,%desc", "--verbose=none"], options].concat(),
            words,
        )
    }

    /// Runs a command with a fault, such as `fsync:error=EIO:when=2`, and gives its I/O calls.
    pub fn traced(&self, words: &str, fault: Option<&str>) -> (Ran, Vec<Call>) {
        let trace = self.sandbox.root.join("trace");
        let inject = fault.map(|fault| format!("--inject={fault}"));
        let options = Vec::from_iter(["-o", trace.to_str().unwrap()].into_iter().chain(inject.as_deref()));
        let ran = output(&mut self.under_strace(&options, words));
        let calls = fs::read_to_string(trace).unwrap_or_else(|error| panic!("no trace ({error}): {ran:#?}"));
        (ran, calls.lines().map(|line| Call(line.to_owned())).collect())
    }

    /// Runs a command, and gives its calls from the first that touches the store. Each has its number among
    /// the calls of that name, which is how strace is told where to strike.
    pub fn steps(&self, words: &str) -> (Ran, Vec<(Call, usize)>) {
        let (ran, calls) = self.traced(words, None);
        let (mut counts, inside) =
            (BTreeMap::<String, usize>::new(), format!("{}/", self.disk.path().display()));
        let numbered = calls.into_iter().map(|call| {
            let count = counts.entry(call.name().to_owned()).or_default();
            *count += 1;
            (call, *count)
        });
        // Nothing hangs on `close`, and `fcntl` is the standard library's check of it.
        let steps = numbered
            .skip_while(|(call, _)| !call.0.contains(&inside))
            .filter(|(call, _)| !call.name().is_empty() && !call.is_among("close fcntl"));
        (ran, steps.collect())
    }

    /// Kills a writer as it is about to make its transaction durable.
    pub fn kill_at_first_sync(&self, words: &str) {
        self.traced(words, Some(&format!("{}:signal=KILL", set(&[SYNCS])))).0.exits(137);
    }

    /// Repeats a renewal until one more would fill the redo log. Gives that command.
    pub fn fill_the_log(&self) -> &'static str {
        let paths = Vec::from_iter((0..40).map(|n| format!("{n}{}", "x".repeat(3400))));
        self.run(&format!("claim --job bulky --holder alice {}", paths.join(" "))).ok();
        self.run("sweep").ok();
        let renewals = ["extend --job bulky --ttl 100", "extend --job bulky --ttl 200"];
        let syncs =
            |words| self.copy().traced(words, None).1.iter().filter(|call| call.is_among(SYNCS)).count();
        let usual = syncs(renewals[0]);
        for words in renewals.into_iter().cycle().take(100) {
            if syncs(words) > usual {
                return words;
            }
            self.run(words).ok();
        }
        panic!("the log is never settled");
    }
}
