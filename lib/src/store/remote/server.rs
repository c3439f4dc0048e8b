//! The three things that we ask of a git server, through stock git.

use std::path::PathBuf;
use std::time::Duration;

use super::Url;
use crate::error::{Error, Result};
use crate::git::{Finished, Git};
use crate::names::positive;
use crate::settings::parsed;
use crate::store::oid::Oid;
use crate::store::refs::{STATE, Tip};

const DEFAULT_TIME_LIMIT: u64 = 20;

/// Git must leave objects loose, where we read them in process, and start no work of its own.
const SETTINGS: [&str; 9] = [
    "fetch.unpackLimit=2000000000",
    "fetch.writeCommitGraph=false",
    "fetch.bundleURI=",
    "maintenance.auto=false",
    "gc.auto=0",
    "core.fsync=none",
    "core.looseCompression=0",
    "push.negotiate=false",
    "push.pushOption=",
];

pub(super) struct Server {
    pub url: Url,
    cache: PathBuf,
    settings: Vec<(String, String)>,
    pub time_limit: Duration,
}

/// Why git did not do as it was asked.
pub(super) struct Failure {
    pub kind: Fault,
    /// Git's own words, without secrets.
    pub why: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The push did not land, and never will.
    Rejected,
    /// The server's repository has the other object format.
    OtherHash,
    /// Git was cut short, by the time limit or a signal.
    Silence,
    Other,
}

impl Server {
    pub fn new(url: Url, cache: PathBuf, mut settings: Vec<(String, String)>) -> Result<Self> {
        let time_limit =
            Duration::from_secs(parsed("GIT_LOCKS_TIMEOUT", positive)?.unwrap_or(DEFAULT_TIME_LIMIT));
        settings.push(("remote.git-locks.url".to_owned(), url.with_credentials().to_owned()));
        Ok(Self { url, cache, settings, time_limit })
    }

    fn run(&self, args: &[&str]) -> std::result::Result<Vec<u8>, Failure> {
        let git = SETTINGS.into_iter().fold(Git::on_store(&self.cache), Git::set);
        let done = git.set_privately(&self.settings).args(args).over_network(self.time_limit).run(b"");
        let Finished { code, stdout, stderr } =
            done.map_err(|error| Failure { kind: Fault::Silence, why: error.detail })?;
        if code == Some(0) {
            return Ok(stdout);
        }
        let report = String::from_utf8_lossy(&stdout);
        let verdict = report
            .lines()
            .filter_map(|line| line.strip_prefix("!\t")?.split_once('\t'))
            .map(|(_, why)| why)
            .next();
        let kind = match verdict {
            Some(verdict) if verdict.contains("rejected]") => Fault::Rejected,
            _ if stderr.contains("hash algorithm") || stderr.contains("mismatched algorithms") => {
                Fault::OtherHash
            }
            _ if code.is_none() => Fault::Silence,
            _ => Fault::Other,
        };
        let why = verdict.into_iter().chain(stderr.lines()).map(str::trim).filter(|line| !line.is_empty());
        Err(Failure { kind, why: self.url.scrub(&why.collect::<Vec<&str>>().join("; ")) })
    }

    pub fn tip(&self) -> std::result::Result<Tip, Failure> {
        self.run(&["ls-remote", "git-locks", "refs/locks/*"]).map(|listing| Tip::among(&listing))
    }

    /// A pattern, unlike a name, is no error when it matches nothing.
    pub fn fetch(&self) -> std::result::Result<(), Failure> {
        let quietly = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-show-forced-updates",
        ];
        self.run(
            &[&["fetch", "--prune"][..], &quietly, &["git-locks", "+refs/locks/*:refs/locks/*"]].concat(),
        )
        .map(drop)
    }

    /// Moves the ref to `new` only if it is still at `old`: the compare-and-swap.
    pub fn push(&self, old: Option<Oid>, new: Oid) -> std::result::Result<(), Failure> {
        let lease =
            format!("--force-with-lease={STATE}:{}", old.map(|id| id.to_string()).unwrap_or_default());
        let only_this =
            ["--no-verify", "--no-follow-tags", "--no-signed", "--no-recurse-submodules", "--no-thin"];
        self.run(
            &[&["push", "--porcelain", &lease][..], &only_this, &["git-locks", &format!("{new}:{STATE}")]]
                .concat(),
        )
        .map(drop)
    }

    pub fn unreadable(&self, failure: &Failure) -> Error {
        Error::read(format!("cannot read {}: {}", self.url, failure.why))
    }

    pub fn unwritable(&self, why: &str) -> Error {
        Error::write(format!("cannot write {}: {why}", self.url))
    }
}
