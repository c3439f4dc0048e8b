//! Processes that run while a test looks on. Their commands end when standard input closes.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process, kill_process_group, setsid};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::common::{Ran, Sandbox, wait_until};

/// A shell script that says it has begun, and runs until it is let go.
pub const HOLD: &str = "echo ready $$; cat";
/// The same, with a child, and neither ends on SIGTERM.
pub const STUBBORN: &str = "trap '' TERM; sleep 600 & echo ready $$ $!; cat";

/// Starts `command` with no terminal and no signal ignored, however the tests were started.
pub fn isolate(command: &mut Command) -> &mut Command {
    unsafe extern "C" {
        fn signal(number: i32, handler: usize) -> usize;
    }
    let prepare = || {
        // SAFETY: a handler of 0 is SIG_DFL.
        (1..32).for_each(|number| _ = unsafe { signal(number, 0) });
        Ok(setsid().map(drop)?)
    };
    // SAFETY: between fork and exec the closure only makes system calls.
    unsafe { command.pre_exec(prepare) }
}

pub fn pid(number: i32) -> Pid {
    Pid::from_raw(number).unwrap()
}

pub fn send(number: i32, signal: Signal) {
    kill_process(pid(number), signal).unwrap();
}

/// A field of a process's status: 0 is its state, and 1 its parent.
fn stat(pid: i32, field: usize) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit(')').next()?.split_whitespace().nth(field).map(str::to_owned)
}

pub fn is_running(pid: i32) -> bool {
    stat(pid, 0).is_some_and(|state| state != "Z")
}

pub fn is_stopped(pid: i32) -> bool {
    stat(pid, 0).is_some_and(|state| state == "T")
}

pub fn parent_of(pid: i32) -> i32 {
    stat(pid, 1).unwrap().parse().unwrap()
}

/// The only child of `parent`.
pub fn child_of(parent: i32) -> i32 {
    let entries = fs::read_dir("/proc").unwrap();
    let pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children: Vec<i32> = pids.filter(|&pid| stat(pid, 1) == Some(parent.to_string())).collect();
    assert_eq!(children.len(), 1, "the children of {parent}: {children:?}");
    children[0]
}

pub fn numbers(text: &str) -> Vec<i32> {
    text.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

#[track_caller]
pub fn assert_gone(pids: &[i32]) {
    assert!(!pids.is_empty() && !pids.iter().any(|&pid| is_running(pid)), "one of {pids:?} still runs");
}

/// One field of each line, as text.
pub fn column(lines: &[Value], field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    lines.iter().map(|line| text(&line[field])).collect()
}

/// Asserts that `line` has these fields, whatever else it has.
#[track_caller]
pub fn assert_has(line: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(line[name], *value, "{name} in {line}");
    }
}

pub struct Running {
    child: Child,
    output: [NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(output[0].reopen().unwrap()).stderr(output[1].reopen().unwrap());
        Self { child: isolate(command).spawn().unwrap(), output }
    }

    pub fn id(&self) -> i32 {
        self.child.id().cast_signed()
    }

    fn printed(&self) -> [Vec<u8>; 2] {
        self.output.each_ref().map(|file| fs::read(file).unwrap())
    }

    /// What follows `start` on a whole line that it has printed.
    pub fn line_after(&self, start: &str) -> Option<String> {
        let text = String::from_utf8(self.printed().concat()).unwrap();
        text.split_inclusive('\n')
            .find_map(|line| Some(line.strip_prefix(start)?.strip_suffix('\n')?.to_owned()))
    }

    #[track_caller]
    pub fn says(&self, start: &str) -> String {
        wait_until(&format!("it prints {start}"), || {
            let running = is_running(self.id());
            let said = self.line_after(start).is_some();
            assert!(said || running, "it ended without {start}: {:?}", self.printed().map(String::from_utf8));
            said
        });
        self.line_after(start).unwrap()
    }

    /// Waits for the `ready` line, and gives the process ids on it.
    #[track_caller]
    pub fn ready(&self) -> Vec<i32> {
        numbers(&self.says("ready"))
    }

    pub fn signal(&self, signal: Signal) {
        send(self.id(), signal);
    }

    pub fn suspend(&self) {
        self.signal(Signal::STOP);
        wait_until("it has stopped", || is_stopped(self.id()));
    }

    pub fn tell(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn ended(&mut self) -> Ran {
        wait_until("it has ended", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.printed();
        Output { status: self.child.try_wait().unwrap().unwrap(), stdout, stderr }.into()
    }

    /// Closes its standard input, and waits for it to end.
    #[track_caller]
    pub fn let_go(&mut self) -> Ran {
        self.child.stdin = None;
        self.ended()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process_group(pid(self.id()), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

impl Sandbox {
    /// `with` around a shell script.
    pub fn wrap(&self, words: &str, script: &str) -> Command {
        let mut command = self.locks(&format!("with {words} -- sh -c"));
        command.arg(script);
        command
    }

    pub fn with(&self, words: &str, script: &str) -> Running {
        Running::start(&mut self.wrap(words, script))
    }

    /// A `with` whose command has begun.
    #[track_caller]
    pub fn holding(&self, words: &str) -> Running {
        let running = self.with(words, HOLD);
        running.ready();
        running
    }

    /// Claims for a job whose holder has the same name.
    #[track_caller]
    pub fn take(&self, job: &str, words: &str) -> Value {
        self.run(&format!("claim --job {job} --holder {job} {words}")).ok().one()
    }

    /// A claim like that, which has begun to wait, for longer than any test lasts.
    #[track_caller]
    pub fn waiter(&self, job: &str, words: &str) -> Running {
        queued(&mut self.locks(&format!("claim --job {job} --holder {job} --wait 600 {words}")))
    }

    #[track_caller]
    pub fn release(&self, job: &str) {
        assert_eq!(self.run(&format!("release --job {job}")).ok().one()["event"], "released");
    }

    #[track_caller]
    pub fn state_of(&self, path: &str) -> String {
        column(&self.run(&format!("check {path}")).out(), "state").concat()
    }

    /// Waits until `list --waiting` shows these jobs. It leaves out a waiter that a busy machine has not run lately.
    #[track_caller]
    pub fn await_queue(&self, jobs: &[&str]) {
        let listed = || column(&self.run("list --waiting").ok().out(), "job");
        wait_until(&format!("the queue is {jobs:?}"), || listed() == jobs);
    }

    /// Asserts that there is no reservation, and that no holder or waiter has left a file.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.jobs(), [""; 0]);
        let runtime = self.store().join("git-locks");
        assert!(runtime.is_dir());
        let directories = ["live", "queue", "bells"].map(|name| fs::read_dir(runtime.join(name)));
        let left: Vec<_> = directories.into_iter().flatten().flatten().collect();
        assert!(left.is_empty(), "{left:?}");
    }

    /// Runs a script as process 1 of a new PID namespace, which ends when `unshare` does.
    pub fn container(&self, options: &[&str], script: &str) -> Running {
        let mut unshare = self.command("unshare");
        unshare.args((!geteuid().is_root()).then_some("--map-root-user"));
        Running::start(unshare.args(["--pid", "--kill-child"]).args(options).args(["sh", "-c", script]))
    }
}

/// Starts a command, and returns once it is in the queue.
#[track_caller]
pub fn queued(command: &mut Command) -> Running {
    let running = Running::start(command);
    running.says(r#"{"event":"waiting""#);
    running
}
