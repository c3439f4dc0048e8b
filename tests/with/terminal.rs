//! At a terminal, a command behaves as it does without `with`.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags, open};
use rustix::process::{Signal, ioctl_tiocsctty};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::common::{Sandbox, wait_until};
use crate::process::{is_running, is_stopped, isolate, numbers, parent_of, send};

const PROMPT: &str = "prompt>";
const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const CTRL_BACKSLASH: &str = "\x1c";
/// Prints its process id, and repeats one line.
const READER: &str = "echo ready $$; read line; echo got $line";

struct Terminal {
    master: File,
    leader: Child,
    /// What has been shown and not yet matched.
    screen: String,
}

impl Terminal {
    fn running(command: &mut Command) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();
        let mut modes = tcgetattr(&slave).unwrap();
        // A signal key must not discard what a test types next.
        modes.local_modes = (modes.local_modes - LocalModes::ECHO) | LocalModes::NOFLSH;
        tcsetattr(&slave, OptionalActions::Now, &modes).unwrap();
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: between fork and exec the closure makes one system call, on a descriptor that is open.
        unsafe { isolate(command).pre_exec(|| Ok(ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?)) };
        Self { master: master.into(), leader: command.spawn().unwrap(), screen: String::new() }
    }

    /// An interactive shell that has been given this line, in which `wrap SCRIPT` runs a script under `with`.
    fn shell(sandbox: &Sandbox, line: &str) -> Self {
        let mut bash = sandbox.command("bash");
        bash.args(["--norc", "--noediting", "+o", "history", "-i"]).env("PS1", PROMPT).env("TERM", "vt100");
        let mut terminal = Self::running(&mut bash);
        terminal.shows(PROMPT);
        terminal.press("alias wrap='git-locks with --quiet x -- sh -c'\n").shows(PROMPT);
        terminal.press(&format!("{line}\n"));
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, and gives what came before it.
    #[track_caller]
    fn shows(&mut self, text: &str) -> String {
        wait_until(&format!("the terminal shows {text:?}"), || {
            let mut bytes = Vec::new();
            let _ = self.master.read_to_end(&mut bytes);
            print!("{}", String::from_utf8_lossy(&bytes));
            self.screen += &String::from_utf8_lossy(&bytes);
            self.screen.contains(text)
        });
        let (before, after) =
            self.screen.split_once(text).map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
        self.screen = after;
        before
    }

    /// The process id on the `ready` line.
    #[track_caller]
    fn ready(&mut self) -> i32 {
        self.shows("ready");
        numbers(&self.shows("\n"))[0]
    }

    /// The status of the last command, once the shell has the terminal again.
    #[track_caller]
    fn status(&mut self) -> i32 {
        self.shows(PROMPT);
        self.press("echo status $?\n").shows("status");
        numbers(&self.shows(PROMPT))[0]
    }

    /// Brings [`READER`] to the foreground, and sees it through.
    #[track_caller]
    fn resume_reader(&mut self) {
        self.press("fg\nhello\n").shows("got hello");
        assert_eq!(self.status(), 0);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.leader.kill().and_then(|()| self.leader.wait());
    }
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_gives_it_the_terminal_again() {
    // In the second, the shell's job is a script, and in the third there are two wrappers.
    for line in
        ["wrap '%'", "(wrap '%'; true)", "git-locks with --quiet y -- git-locks with --quiet x -- sh -c '%'"]
    {
        let sandbox = Sandbox::new();
        let mut terminal = Terminal::shell(&sandbox, &line.replace('%', READER));
        let reader = terminal.ready();
        terminal.press(CTRL_Z);
        let job = [reader, parent_of(parent_of(reader))];
        wait_until("the command and its wrapper have stopped", || job.into_iter().all(is_stopped));
        assert_eq!(terminal.status(), 148);
        assert_eq!(sandbox.state_of("x"), "held");
        terminal.resume_reader();
        sandbox.assert_clean();
    }
}

#[test]
fn a_command_that_survives_a_key_keeps_the_terminal() {
    for (key, signal) in [(CTRL_C, "INT"), (CTRL_BACKSLASH, "QUIT"), (CTRL_Z, "TSTP")] {
        let sandbox = Sandbox::new();
        let repl = "echo ready $$; until read line; do :; done; echo got $line";
        sandbox.write("repl", format!("trap 'echo caught' {signal}; {repl}"));
        let mut terminal = Terminal::shell(&sandbox, "wrap 'exec sh repl'");
        terminal.ready();
        terminal.press(key).shows("caught");
        assert!(!terminal.press("hello\n").shows("got hello").contains("caught"), "{signal} came twice");
        assert_eq!(terminal.status(), 0, "{signal}");
    }
}

/// Git does this for `git locks`, though often so soon that the two signals merge.
#[test]
fn a_parent_that_passes_on_ctrl_c_does_not_stop_the_command() {
    let sandbox = Sandbox::new();
    let repl = "echo ready $$; until read line; do :; done; echo got $line";
    sandbox.write("repl", format!("trap 'echo caught; : >seen' INT; {repl}"));
    let start = "exec 3<&0; env --default-signal=INT git-locks with --quiet x -- sh repl <&3 &";
    let relay = "trap 'until [ -e seen ]; do :; done; kill -INT $!; echo relayed' INT";
    sandbox.write("parent", format!("{relay}; {start} wait $! || wait $!"));
    let mut terminal = Terminal::shell(&sandbox, "sh parent");
    terminal.ready();
    terminal.press(CTRL_C).shows("relayed");
    terminal.press("hello\n").shows("got hello");
    assert_eq!(terminal.status(), 0);
}

#[test]
fn a_command_that_suspends_itself_gives_the_shell_the_terminal() {
    for signal in ["TSTP", "STOP"] {
        let sandbox = Sandbox::new();
        let mut terminal = Terminal::shell(&sandbox, &format!("wrap 'kill -{signal} $$; {READER}'"));
        assert_eq!(terminal.status(), 148);
        terminal.resume_reader();
    }
}

#[test]
fn a_suspended_command_that_is_killed_is_released() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::shell(&sandbox, &format!("wrap '{READER}'"));
    let reader = terminal.ready();
    terminal.press(CTRL_Z).status();
    send(reader, Signal::KILL);
    wait_until("the path is free", || sandbox.state_of("x") == "free");
}

#[test]
fn a_background_job_stops_when_it_reads() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::shell(&sandbox, &format!("wrap '{READER}' & wait $!"));
    assert_eq!(terminal.status(), 128 + Signal::TTIN.as_raw());
    terminal.resume_reader();
}

#[test]
fn ctrl_c_releases_and_stops_a_calling_loop() {
    let sandbox = Sandbox::new();
    let with = "git-locks with x -- sh -c 'sleep 600 & echo ready $!; read line'";
    sandbox.write("loop", format!("for turn in 1 2; do {with}; touch went-on; done"));
    let mut terminal = Terminal::shell(&sandbox, "bash loop");
    let child = terminal.ready();
    assert_eq!(terminal.press(CTRL_C).status(), 130);
    assert!(!sandbox.repo.join("went-on").exists() && !is_running(child));
    sandbox.assert_clean();
}

#[test]
fn ctrl_c_ends_a_wait() {
    let sandbox = Sandbox::new();
    sandbox.take("alice", "x");
    let mut terminal = Terminal::shell(&sandbox, "git-locks with --wait 600 x -- touch ran; touch ran");
    terminal.shows("waiting");
    assert_eq!(terminal.press(CTRL_C).status(), 130);
    assert!(!sandbox.repo.join("ran").exists());
}

#[test]
fn a_pager_has_the_keyboard_while_the_command_runs() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::shell(&sandbox, "wrap 'seq 1000000' | less -P keys");
    terminal.shows("keys");
    assert_eq!(sandbox.state_of("x"), "held");
    terminal.press(" ").shows("40");
    assert_eq!(terminal.press("q").status(), 0);
    sandbox.assert_clean();
}

#[test]
fn with_no_shell_to_resume_it_ctrl_z_does_nothing() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::running(&mut sandbox.wrap("x", READER));
    terminal.ready();
    terminal.press(CTRL_Z).press("hello\n").shows("got hello");
    terminal.shows("released");
}

#[test]
fn a_job_does_not_outlast_its_shell() {
    for suspended in [false, true] {
        let sandbox = Sandbox::new();
        let mut terminal = Terminal::shell(&sandbox, "wrap 'echo ready $$; exec sleep 600'");
        let command = terminal.ready();
        suspended.then(|| terminal.press(CTRL_Z).status());
        terminal.leader.kill().unwrap();
        wait_until("the path is free", || sandbox.state_of("x") == "free");
        assert!(!is_running(command));
    }
}

#[test]
fn killing_the_job_stops_what_has_left_its_group() {
    let sandbox = Sandbox::new();
    let script = "set -m; sleep 600 & echo ready $!; wait";
    let mut terminal =
        Terminal::shell(&sandbox, &format!("git-locks with x -- bash -c '{script}' </dev/null &>out &"));
    let printed = || std::fs::read_to_string(sandbox.repo.join("out")).unwrap_or_default();
    wait_until("it has begun", || printed().contains("ready"));
    let child = numbers(printed().split_once("ready").unwrap().1);
    let mut successor = sandbox.successor(&child);
    terminal.press("kill -KILL %1\n");
    successor.ended().ok();
}
