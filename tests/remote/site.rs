//! A repository to serve, and clients of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::SystemTime;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::{Ran, Sandbox, line, wait_until};

pub const STATE: &str = "refs/locks/state";
/// The name of the repository in `Site::host.root`.
pub const NAME: &str = "locks.git";

/// An empty bare repository.
pub struct Site {
    pub host: Sandbox,
    pub repo: PathBuf,
}

impl Site {
    pub fn new() -> Self {
        Self::with_format("sha1")
    }

    pub fn with_format(format: &str) -> Self {
        let host = Sandbox::new();
        let site = Self { repo: host.root.join(NAME), host };
        site.git(&format!("init --quiet --bare --template= --object-format={format}"));
        // A gc in the background would outlast the test.
        site.git("config receive.autogc false");
        site
    }

    pub fn file_url(&self) -> String {
        format!("file://{}", self.repo.display())
    }

    /// A client that needs no server process.
    pub fn client(&self) -> Sandbox {
        client(&self.file_url())
    }

    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        let words: Vec<&str> = words.split(' ').collect();
        self.host.git(&[&["--git-dir", self.repo.to_str().unwrap()], &words[..]].concat())
    }

    /// Installs one of the server's hooks.
    pub fn hook(&self, name: &str, script: &str) {
        let hook = self.host.write(self.repo.join("hooks").join(name), format!("#!/bin/sh\n{script}\n"));
        Ran::of(self.host.command("chmod").arg("+x").arg(hook), "").ok();
    }

    /// Makes the newest commit the `number`th, as if there had been that many writes. A chain has 256.
    pub fn skip_to(&self, number: u64) {
        let commit = self.git(&format!("cat-file commit {STATE}"));
        let (before, after) = commit.split_once("access: url ").unwrap();
        let commit = format!("{before}access: url {number} {}\n", after.split_once(' ').unwrap().1);
        let id =
            self.git(&format!("hash-object -t commit -w {}", self.host.write("commit", commit).display()));
        self.git(&format!("update-ref {STATE} {id}"));
    }
}

/// A machine of its own: a home, a checkout, and the store's URL.
pub fn client(url: &str) -> Sandbox {
    let mut client = Sandbox::new();
    // No test may meet the time limit just because the machine is loaded.
    client.set("GIT_LOCKS_STORE", url).set("GIT_LOCKS_TIMEOUT", "120").set("GIT_LOCKS_HOLDER", "someone");
    client
}

/// Where a client keeps the caches of all its URLs.
pub fn caches(client: &Sandbox) -> PathBuf {
    client.home.join(".git-stunts/cache")
}

/// Every file below `dir`.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// A whole number in one of our lines.
#[track_caller]
pub fn number(line: &Value, field: &str) -> u64 {
    line[field].as_u64().unwrap_or_else(|| panic!("no {field} in {line}"))
}

/// The store's history, as `action job`.
pub fn history(client: &Sandbox) -> Vec<String> {
    let brief = |event: &Value| format!("{} {}", event["action"], event["job"]).replace('"', "");
    client.run("log").ok().out().iter().map(brief).collect()
}

/// Runs `work` for each number below `count`, all at once.
pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..count).map(|at| scope.spawn(move || work(at))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A command that runs beside the test, and does not outlast it.
pub struct Running(Option<Child>);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    /// `with` around a command that makes the file `running`, then runs until there is a file `stop`.
    pub fn holding(client: &Sandbox, options: &str, prelude: &str) -> Self {
        let script = format!("{prelude}\n: >running; until [ -e stop ]; do sleep 0.05; done");
        let mut running = Self::start(client.locks(&format!("with {options} -- sh -c")).arg(script));
        wait_until("the command runs", || client.repo.join("running").exists() || running.has_ended());
        assert!(!running.has_ended(), "{:#?}", running.finish());
        running
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn finish(mut self) -> Ran {
        wait_until("a command ends", || self.has_ended());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The whole lines of ours that a command has written to `file` so far.
pub fn lines_in(file: &Path) -> Vec<Value> {
    let text = fs::read_to_string(file).unwrap();
    text.split_inclusive('\n').filter(|text| text.ends_with('\n')).map(line).collect()
}

/// Git's own record of what it does for one client.
pub struct Trace(PathBuf);

impl Trace {
    pub fn of(client: &mut Sandbox) -> Self {
        let file = client.write(client.root.join("trace"), "");
        client.set("GIT_TRACE2_EVENT", &file);
        Self(file)
    }

    pub fn clear(&self) {
        fs::write(&self.0, "").unwrap();
    }

    fn events(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(&self.0).unwrap();
        let events = text.lines().filter_map(|text| serde_json::from_str::<Value>(text).ok());
        events.filter(|event| event["event"] == name).collect()
    }

    /// The git commands that we started. Those that git starts have their parent in their session id.
    pub fn commands(&self) -> Vec<String> {
        let ours =
            self.events("cmd_name").into_iter().filter(|event| !event["sid"].as_str().unwrap().contains('/'));
        ours.map(|event| event["name"].as_str().unwrap().to_owned()).collect()
    }

    /// How many git processes have failed.
    pub fn failures(&self) -> usize {
        self.events("exit").iter().filter(|event| event["code"] != 0).count()
    }

    /// The objects that went either way, if the server is a `file://` URL and so is traced too.
    pub fn objects(&self) -> u64 {
        let packs = self.events("data").into_iter().filter(|event| event["key"] == "write_pack_file/wrote");
        packs.map(|event| event["value"].as_str().unwrap().parse::<u64>().unwrap()).sum()
    }
}
