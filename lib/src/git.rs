//! Stock git, for all that is not plain. No other module starts it.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::settings::variable;
use crate::sys::{self, process, signal};

/// The variables that point git at a repository or into one: `git rev-parse --local-env-vars`, and others
/// that git sets for hooks.
const REPOSITORY_VARIABLES: [&str; 18] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFERENCE_BACKEND",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
    "GIT_DEFAULT_HASH",
    "GIT_DEFAULT_REF_FORMAT",
];

/// A git command that has not started yet.
pub(crate) struct Git {
    command: Command,
    limit: Duration,
    own_group: bool,
    private_settings: usize,
}

/// What a git command left behind.
pub(crate) struct Finished {
    /// `None` if it was killed, by the time limit or otherwise.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Git {
    /// Git as the user would run it in `dir`, with their environment.
    pub fn in_project(dir: &Path) -> Self {
        let mut command = Command::new("git");
        // We read some of its messages, and `git config` alone would take GIT_CONFIG as its only file.
        command.current_dir(dir).env("LC_ALL", "C").env_remove("GIT_CONFIG");
        Self { command, limit: Duration::MAX, own_group: false, private_settings: 0 }
    }

    /// Git on a store: it inherits no repository and no `-c` setting, and runs no hook.
    pub fn on_store(store: &Path) -> Self {
        let mut git = Self::in_project(Path::new(".")).without_repository();
        git.command.env_remove("GIT_CONFIG_PARAMETERS").env_remove("GIT_CONFIG_COUNT");
        git.command.env("GIT_DIR", store).env("GIT_NO_LAZY_FETCH", "1").arg("--no-replace-objects");
        git.set("core.hooksPath=/dev/null").set("core.fsmonitor=false").set("core.logAllRefUpdates=false")
    }

    /// Finds the repository from the directory alone.
    pub fn without_repository(mut self) -> Self {
        for name in REPOSITORY_VARIABLES {
            self.command.env_remove(name);
        }
        self
    }

    pub fn set(self, setting: &str) -> Self {
        self.args(["-c", setting])
    }

    /// A setting that may hold a secret, and so stays off the command line.
    pub fn set_privately(mut self, key: &str, value: &str) -> Self {
        let at = self.private_settings;
        self.private_settings += 1;
        self.env(&format!("GIT_CONFIG_KEY_{at}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{at}"), value)
            .env("GIT_CONFIG_COUNT", &(at + 1).to_string())
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Lets git finish even if our process group is killed: killed, it would leave its lock files behind.
    pub fn sheltered(mut self) -> Self {
        self.command.process_group(0);
        self.own_group = true;
        self
    }

    /// For the network: ends git after `limit`, and lets it prompt only at a terminal.
    pub fn over_network(mut self, limit: Duration) -> Self {
        self.limit = limit;
        if !process::has_terminal() {
            self.command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
            // A desktop sets this to a dialog, which both git and ssh would open. A script says that it means it.
            if variable("SSH_ASKPASS_REQUIRE").is_none() {
                self.command.env_remove("SSH_ASKPASS").env("SSH_ASKPASS_REQUIRE", "never");
            }
            process::detach(&mut self.command);
            self.own_group = true;
        }
        self
    }

    /// Starts git with pipes for its input and output.
    pub fn spawn(&mut self, stderr: Stdio) -> Result<Child> {
        let started = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn();
        started.map_err(|error| Error::read(format!("this needs git, which cannot be run: {error}")))
    }

    /// Runs git to its end. It must read all of `input` before it prints much.
    pub fn run(mut self, input: &[u8]) -> Result<Finished> {
        let mut child = self.spawn(Stdio::piped())?;
        // If git stops reading, its exit status says why.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        self.collect(&mut child).map_err(|error| Error::read(format!("cannot read from git: {error}")))
    }

    /// Runs git and gives its output, or its complaint as an error.
    pub fn output(self) -> Result<Vec<u8>> {
        self.run(b"")?.success()
    }

    /// Ends git, and the programs through which it talks to a server. They get TERM, so that one that is asking
    /// for a password turns the echo back on, and the server's end of a `file://` URL removes its lock file.
    fn stop(&self, git: i32) {
        if self.own_group {
            process::kill(-git, libc::SIGTERM);
        } else {
            let (all, mut family) = (sys::process_table().unwrap_or_default(), vec![git]);
            while let Some(parent) = family.pop() {
                family.extend(all.iter().filter(|child| child.parent == parent).map(|child| child.pid));
                process::kill(parent, libc::SIGTERM);
            }
        }
        process::kill(git, libc::SIGKILL);
    }

    fn collect(&self, child: &mut Child) -> io::Result<Finished> {
        let (Some(mut stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take()) else {
            unreachable!("`run` asks for both pipes")
        };
        rustix::io::ioctl_fionbio(&stdout, true)?;
        rustix::io::ioctl_fionbio(&stderr, true)?;
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let deadline = sys::uptime().saturating_add(self.limit);
        // Only stdout's end is awaited: an ssh master that stays behind keeps stderr open.
        while !drain(&mut stdout, &mut out)? {
            let left = deadline.saturating_sub(sys::uptime());
            if left.is_zero() || (self.limit != Duration::MAX && signal::pending()) {
                self.stop(child.id().cast_signed());
                let late = format!("no answer within {} seconds (GIT_LOCKS_TIMEOUT)", self.limit.as_secs());
                writeln!(err, "\n{}", if left.is_zero() { &late } else { "interrupted" })?;
                break;
            }
            if drain(&mut stderr, &mut err)? {
                sys::sleep_on([stdout.as_fd()], left);
            } else {
                sys::sleep_on([stdout.as_fd(), stderr.as_fd()], left);
            }
        }
        let code = child.wait()?.code();
        drain(&mut stderr, &mut err)?;
        Ok(Finished { code, stdout: out, stderr: String::from_utf8_lossy(&err).trim().to_owned() })
    }
}

/// Reads what there is, and says whether the pipe has ended.
fn drain(pipe: &mut impl Read, into: &mut Vec<u8>) -> io::Result<bool> {
    match pipe.read_to_end(into) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        other => other.map(|_| true),
    }
}

impl Finished {
    pub fn success(self) -> Result<Vec<u8>> {
        match self.code {
            Some(0) => Ok(self.stdout),
            _ => Err(Error::read(format!("git failed: {}", self.stderr))),
        }
    }

    /// For commands that exit 1 when they find nothing.
    pub fn found(self) -> Result<Option<Vec<u8>>> {
        if self.code == Some(1) { Ok(None) } else { self.success().map(Some) }
    }
}
