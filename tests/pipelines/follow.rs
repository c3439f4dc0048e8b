//! `log --follow`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::thread;

use rustix::process::{Pid, Signal, kill_process_group};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::Value;

use crate::common::{Sandbox, line, wait_until};
use crate::support::{columns, many_jobs, sandbox};

/// A process group that ends with the test.
struct Background(Child);

impl Background {
    fn start(command: &mut Command) -> Self {
        Self(command.process_group(0).spawn().unwrap())
    }

    /// Prints to the file `name`, in the repository.
    fn follow(sandbox: &Sandbox, name: &str, flags: &str) -> Self {
        let file = File::create(sandbox.repo.join(name)).unwrap();
        Self::start(
            sandbox.locks(&format!("log --follow {flags}")).stdout(file.try_clone().unwrap()).stderr(file),
        )
    }

    fn end(&mut self) -> ExitStatus {
        wait_until("the follower ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}

/// The lines of the file `name`, once there are `count`.
fn printed(sandbox: &Sandbox, name: &str, count: usize) -> Vec<Value> {
    let read = || fs::read_to_string(sandbox.repo.join(name)).unwrap();
    wait_until(&format!("{name} has {count} lines"), || read().matches('\n').count() >= count);
    read().lines().map(line).collect()
}

#[test]
fn no_event_is_missed_or_repeated_under_concurrent_writers() {
    let sandbox = sandbox();
    let _early = Background::follow(&sandbox, "early", "");
    let _late = thread::scope(|scope| {
        for writer in ["a", "b", "c", "d"] {
            let sandbox = &sandbox;
            scope.spawn(move || {
                for round in 0..20 {
                    let receipts = sandbox.feed("batch", many_jobs(writer, 1 + round % 2 * 8)).ok().stdout;
                    sandbox.feed("release --stdin", receipts).ok();
                }
            });
        }
        wait_until("the first follower prints", || sandbox.repo.join("early").metadata().unwrap().len() > 0);
        Background::follow(&sandbox, "late", "--since 30")
    });
    let history = sandbox.run("log").ok().out();
    assert!(history.iter().map(|event| event["seq"].as_u64().unwrap()).eq(1..=800));
    assert_eq!(printed(&sandbox, "early", 800), history);
    assert_eq!(printed(&sandbox, "late", 770), history[30..]);
}

#[test]
fn jq_shows_each_release_as_it_happens() {
    let sandbox = sandbox();
    // At a terminal, where jq does not hold its output back.
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    unlockpt(&screen).unwrap();
    let terminal = ioctl_tiocgptpeer(&screen, flags).unwrap();
    let pipeline = r#"git locks log --follow | jq -r 'select(.action == "released") | .job'"#;
    let _shell = Background::start(sandbox.command("sh").args(["-c", pipeline]).stdout(terminal));

    rustix::io::ioctl_fionbio(&screen, true).unwrap();
    let mut screen = BufReader::new(File::from(screen));
    for job in ["first", "second"] {
        sandbox.feed("release --stdin", sandbox.hold(&format!("{job} h x")).stdout).ok();
        let mut shown = String::new();
        wait_until("jq prints a line", || screen.read_line(&mut shown).is_ok());
        assert_eq!(shown.trim_end(), job);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly_even_if_nothing_happens() {
    let sandbox = sandbox();
    sandbox.hold("j h x");
    let errors = sandbox.repo.join("errors");
    let mut follower =
        Background::start(sandbox.locks("log --follow").stderr(File::create(&errors).unwrap()));
    let first = BufReader::new(follower.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(line(&first)["seq"], 1);
    assert_eq!(follower.end().signal(), Some(Signal::PIPE.as_raw()));
    assert_eq!(fs::read_to_string(errors).unwrap(), "");
    sandbox.sh("git locks log --follow > /dev/full").fails("output", "standard output");
}

#[test]
fn a_store_that_is_taken_away_ends_it_with_an_error() {
    let sandbox = sandbox();
    sandbox.hold("j h x");
    let mut follower = Background::follow(&sandbox, "seen", "");
    printed(&sandbox, "seen", 1);
    fs::rename(sandbox.store(), sandbox.root.join("elsewhere")).unwrap();
    assert_eq!(follower.end().code(), Some(2));
    assert_eq!(columns(&printed(&sandbox, "seen", 2), "event reason"), ["log", "error store-read"]);
}
