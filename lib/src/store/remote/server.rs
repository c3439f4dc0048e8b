//! What we ask of a git server, through stock git.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Url;
use super::login::{Login, Offer};
use crate::error::{Error, Result};
use crate::git::{Finished, Git};
use crate::names::positive;
use crate::settings::parsed;
use crate::store::oid::Oid;
use crate::store::refs::{STATE, Tip};

const DEFAULT_TIME_LIMIT: u64 = 20;
/// As good as none, and safe to reckon with.
const LONGEST_TIME_LIMIT: u64 = u32::MAX as u64;

/// The server's name for git.
const REMOTE: &str = "git-locks";

/// Whatever the user has set, git must move only what is new, leave it loose (where we read it in process), and
/// start no work of its own.
const SETTINGS: [&str; 13] = [
    "core.fsync=none",
    "core.looseCompression=0",
    "fetch.bundleURI=",
    "fetch.fsckObjects=false",
    "fetch.negotiationAlgorithm=default",
    "fetch.unpackLimit=2000000000",
    "fetch.writeCommitGraph=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "pack.useSparse=true",
    "push.negotiate=false",
    "push.pushOption=",
    "transfer.unpackLimit=2000000000",
];

/// What marks a line of `GIT_TRACE_PACKET`.
const PACKET: &str = "packet: ";

const WRONG_LOGIN: &str = "Authentication failed";

/// How git's last words begin when it got no further than the connection and the login.
const UNREACHED: [&str; 8] = [
    WRONG_LOGIN,
    "Could not read from remote repository",
    "could not read Password",
    "could not read Username",
    "repository '",
    "unable to access '",
    "unable to connect to",
    "unable to look up",
];

pub(super) struct Server {
    url: Url,
    cache: PathBuf,
    settings: Vec<(String, String)>,
    offer: Cell<Offer>,
    pub time_limit: Duration,
}

pub(super) type Answer<T> = std::result::Result<T, Failure>;

/// Why git did not do as it was asked.
pub(super) struct Failure {
    pub kind: Fault,
    /// Git's own words, without secrets.
    pub why: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The server is down, or did not let us in. Nothing was sent.
    Unreached,
    /// The ref was not where the lease said. Nothing was sent.
    Stale,
    /// The server's repository has the other object format. Nothing was sent.
    OtherHash,
    /// The server said no. It may have said yes first: curl and proxies repeat a request whose answer is lost.
    Refused,
    /// Git was cut short, by the time limit or a signal.
    Silence,
    Other,
}

impl Server {
    pub fn new(url: Url, cache: PathBuf, mut settings: Vec<(String, String)>) -> Result<Self> {
        let seconds = parsed("GIT_LOCKS_TIMEOUT", positive)?.unwrap_or(DEFAULT_TIME_LIMIT);
        let time_limit = Duration::from_secs(seconds.min(LONGEST_TIME_LIMIT));
        settings.push((format!("remote.{REMOTE}.url"), url.to_string()));
        if url.login.is_some() {
            // A rule that rewrites the bare URL, say to ssh, is not meant for one that brings its own login.
            settings.extend(
                ["insteadOf", "pushInsteadOf"].map(|rule| (format!("url.{url}.{rule}"), url.to_string())),
            );
        }
        Ok(Self { url, cache, settings, offer: Cell::new(Offer::Whole), time_limit })
    }

    fn git(&self, repository: &Path) -> Git {
        let git = SETTINGS.into_iter().fold(Git::on_store(repository), Git::set);
        let git = self.settings.iter().fold(git, |git, (key, value)| git.set_privately(key, value));
        self.url.login.iter().fold(git, |git, login| login.apply(git, self.offer.get()))
    }

    /// As git does, this tries a login with no password as a token first, and then as a user's name.
    fn run(&self, git: &dyn Fn() -> Git, command: &str, operand: &str) -> Answer<Finished> {
        match self.run_once(git(), command, operand) {
            Err(Failure { kind: Fault::Unreached, why })
                if why.contains(WRONG_LOGIN)
                    && self.url.login.as_ref().is_some_and(Login::lacks_password)
                    && self.offer.replace(Offer::Name) == Offer::Whole =>
            {
                self.run_once(git(), command, operand)
            }
            answer => answer,
        }
    }

    fn run_once(&self, git: Git, command: &str, operand: &str) -> Answer<Finished> {
        let git = git.args(command.split(' ')).args([REMOTE, operand]);
        let done = git.over_network(self.time_limit).run(b"");
        let done = done.map_err(|error| Failure { kind: Fault::Silence, why: error.detail })?;
        if done.code == Some(0) {
            return Ok(done);
        }
        let Finished { code, stdout, stderr } = done;
        let report = String::from_utf8_lossy(&stdout);
        let verdict = report.lines().find_map(|line| Some(line.strip_prefix("!\t")?.split_once('\t')?.1));
        let mut fatal = stderr.lines().filter_map(|line| line.strip_prefix("fatal: "));
        let kind = match verdict {
            Some(verdict) if verdict.starts_with("[rejected]") => Fault::Stale,
            Some(verdict) if verdict.starts_with("[remote rejected]") => Fault::Refused,
            _ if code.is_none() => Fault::Silence,
            _ if fatal.clone().any(|words| words.contains("hash algorithm")) => Fault::OtherHash,
            _ if fatal.any(|words| UNREACHED.iter().any(|start| words.starts_with(start))) => {
                Fault::Unreached
            }
            _ => Fault::Other,
        };
        let lines = verdict.into_iter().chain(stderr.lines()).map(str::trim);
        let why: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.contains(PACKET)).collect();
        Err(Failure { kind, why: self.url.login.iter().fold(why.join("; "), |why, login| login.scrub(&why)) })
    }

    /// Asked from no repository, so that the answer stands whatever state the cache is in.
    fn list(&self, traced: bool) -> Result<Tip> {
        let git = || {
            let git = self.git(Path::new("/dev/null"));
            if traced { git.env("GIT_TRACE_PACKET", "2") } else { git }
        };
        let done =
            self.run(&git, "ls-remote", "refs/locks/*").map_err(|failure| self.unreadable(&failure.why))?;
        if traced && !done.stderr.contains(PACKET) {
            return Err(self.unreadable("what answers there does not speak git's smart protocol"));
        }
        Ok(Tip::among(&done.stdout))
    }

    /// Git takes a web page without a line break, such as a proxy may send, for a "dumb" server that has no refs.
    /// Only its trace tells that from a store that is empty.
    pub fn tip(&self) -> Result<Tip> {
        self.list(true)
    }

    pub fn is_at(&self, known: Tip) -> Result<bool> {
        Ok(self.list(known == Tip::Absent)? == known)
    }

    /// Copies the ref to `inbox`. A pattern, unlike a name, is no error when it matches nothing.
    pub fn fetch(&self, inbox: &str) -> Answer<()> {
        self.download(&format!("+{STATE}*:{inbox}*"))
    }

    /// Brings what `refspec` names into the cache, and nothing else.
    pub fn download(&self, refspec: &str) -> Answer<()> {
        let fetch = "fetch --quiet --no-tags --no-prune --no-write-fetch-head --no-recurse-submodules";
        self.run(&|| self.git(&self.cache), fetch, refspec).map(drop)
    }

    /// Moves the ref to `new` only if it is still at `old`: the compare-and-swap.
    pub fn push(&self, old: Option<Oid>, new: Oid) -> Answer<()> {
        let old = old.map(|id| id.to_string()).unwrap_or_default();
        let push = format!(
            "push --porcelain --force-with-lease={STATE}:{old} \
             --no-verify --no-follow-tags --no-signed --no-recurse-submodules --no-thin"
        );
        self.run(&|| self.git(&self.cache), &push, &format!("{new}:{STATE}")).map(drop)
    }

    pub fn unreadable(&self, why: &str) -> Error {
        Error::read(format!("cannot read {}: {why}", self.url))
    }

    pub fn unwritable(&self, why: &str) -> Error {
        Error::write(format!("cannot write {}: {why}", self.url))
    }
}
