//! The keeper: the command's parent, in a process group of its own. It outlives a wrapper that is killed, to
//! stop the command, and it does not touch the store while the command runs, so nothing can hold it up.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, getppid, setpgid, setsid, waitpid};

use super::descendants::Descendants;
use crate::sys::{self, process, signal};

/// What outlasts the first process gets this long to finish or to call `setsid`.
const LINGER: Duration = Duration::from_millis(200);
/// The keeper looks at the clock this often, since a sleep does not count time that the machine slept.
const TICK: Duration = Duration::from_millis(250);

/// What wrapper and keeper say to each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Message {
    /// To the keeper: stop the command, starting with this signal.
    Stop(i32),
    /// To the keeper: stop the command at this uptime, unless told a later one.
    StopAt(Duration),
    /// To the keeper: the release has been seen to.
    Released,
    /// From the keeper, where the wrapper could not find the command without it: its process group.
    Started(i32),
    /// From the keeper: the time to stop has come.
    OutOfTime,
    /// From the keeper, once the last process has gone: how the first ended.
    Exited(u8),
    Killed(i32),
    /// From the keeper: the command could not be started, with this `errno`.
    NotStarted(i32),
}

/// One end of the line between the two.
pub(super) struct Channel(UnixStream);

impl Channel {
    /// If the other end has gone, the next `receive` says so.
    pub fn send(&self, message: Message) {
        let words: [i64; 2] = match message {
            Message::Stop(signal) => [0, signal.into()],
            Message::StopAt(time) => [1, time.as_millis().try_into().unwrap_or(i64::MAX)],
            Message::OutOfTime => [2, 0],
            Message::Exited(code) => [3, code.into()],
            Message::Killed(signal) => [4, signal.into()],
            Message::Released => [5, 0],
            Message::Started(group) => [6, group.into()],
            Message::NotStarted(errno) => [7, errno.into()],
        };
        let _ = (&self.0).write_all(words.map(i64::to_ne_bytes).as_flattened());
    }

    /// The next message, or `None` if a signal or `timeout` came first. An error if the other end has gone.
    pub fn receive(&self, timeout: Duration) -> io::Result<Option<Message>> {
        if sys::sleep_on([self.0.as_fd()], timeout) != [true] {
            return Ok(None);
        }
        let mut words = [[0; 8]; 2];
        (&self.0).read_exact(words.as_flattened_mut())?;
        Ok(Some(match words.map(i64::from_ne_bytes) {
            [0, signal] => Message::Stop(signal as i32),
            [1, time] => Message::StopAt(Duration::from_millis(time as u64)),
            [2, _] => Message::OutOfTime,
            [3, code] => Message::Exited(code as u8),
            [4, signal] => Message::Killed(signal as i32),
            [5, _] => Message::Released,
            [6, group] => Message::Started(group as i32),
            [_, errno] => Message::NotStarted(errno as i32),
        }))
    }
}

/// The wrapper's handle on its keeper.
pub(super) struct Keeper {
    pub channel: Channel,
    pid: i32,
}

impl Keeper {
    /// Starts the keeper, which starts `command`. If the wrapper dies, the keeper ends by calling `orphaned`.
    pub fn start(
        mut command: Command,
        beacon: Option<&File>,
        stop_at: Duration,
        orphaned: impl FnOnce(),
    ) -> io::Result<Self> {
        // Should the keeper itself be killed, the command becomes the wrapper's to stop.
        sys::adopt_orphans()?;
        let job = process::has_terminal().then(Job::new);
        let (ours, theirs) = UnixStream::pair()?;
        let mut ours = Some(ours);
        let pid = process::fork(|| {
            drop(ours.take());
            let channel = Channel(theirs);
            match launch(&mut command, beacon, job.is_some(), &channel) {
                Ok(mut descendants) => {
                    keep(&mut descendants, &channel, stop_at, job);
                    if is_orphaned(&descendants, &channel) {
                        orphaned();
                    }
                }
                Err(error) => channel.send(Message::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL))),
            }
        })?;
        Ok(Self { channel: Channel(ours.expect("only the child takes it")), pid })
    }

    /// Lets the keeper go, and collects it.
    pub fn join(&self) {
        self.channel.send(Message::Released);
        let _ = waitpid(Pid::from_raw(self.pid), WaitOptions::empty());
    }
}

/// At a terminal the shell watches the wrapper, so the wrapper has to stop and go on when the command does.
struct Job {
    wrapper: Pid,
    was_stopped: bool,
}

impl Job {
    /// The command decides what Ctrl-Z means: it may ignore it, tidy the screen first, or read it as a key.
    fn new() -> Self {
        signal::pass_over_typed_suspend();
        Self { wrapper: rustix::process::getpid(), was_stopped: false }
    }

    fn follow(&mut self, descendants: &mut Descendants) {
        let change = descendants.paused_or_resumed.take();
        self.was_stopped |= change.is_some();
        let signal = match change {
            _ if descendants.status.is_some() && self.was_stopped => libc::SIGCONT,
            Some(libc::SIGCONT) => libc::SIGCONT,
            Some(libc::SIGTSTP | libc::SIGSTOP) => signal::PLEASE_SUSPEND,
            // The terminal sends the other two to the whole group.
            _ => return,
        };
        if getppid() == Some(self.wrapper) {
            process::kill(self.wrapper.as_raw_pid(), signal);
        }
    }
}

/// At a terminal the command stays in the caller's process group, so that it can read, and keys reach it.
/// Without one it gets a group of its own, so that a signal to the caller's reaches it once, through us.
fn launch(
    command: &mut Command,
    beacon: Option<&File>,
    at_terminal: bool,
    channel: &Channel,
) -> io::Result<Descendants> {
    signal::new_alarm()?;
    sys::adopt_orphans()?;
    if !at_terminal {
        setpgid(None, None)?;
        command.process_group(0);
    }
    if signal::pending() {
        return Err(io::Error::from_raw_os_error(libc::EINTR));
    }
    let first = process::start(command, beacon, at_terminal)?;
    let descendants = Descendants::new(Some(first), (!at_terminal).then_some(first));
    if at_terminal {
        // A parent in another group of the same session passes for a shell that can resume the job. The kernel
        // would then obey Ctrl-Z where there is no shell, and not hang up on a stopped job whose shell has died.
        let _ = setsid();
    } else if !sys::ADOPTS_ORPHANS {
        channel.send(Message::Started(first));
    }
    Ok(descendants)
}

/// Sees the command to its end, and says how it ended.
fn keep(descendants: &mut Descendants, channel: &Channel, mut stop_at: Duration, mut job: Option<Job>) {
    let mut follow = |descendants: &mut Descendants| job.iter_mut().for_each(|job| job.follow(descendants));
    let signal = loop {
        descendants.reap();
        if descendants.status.is_some() {
            break (!descendants.end_within(LINGER)).then_some(libc::SIGTERM);
        }
        follow(descendants);
        let Some(left) = stop_at.checked_sub(sys::uptime()) else {
            channel.send(Message::OutOfTime);
            break Some(libc::SIGTERM);
        };
        match channel.receive(left.min(TICK)) {
            Ok(Some(Message::StopAt(time))) => stop_at = time,
            Ok(Some(Message::Stop(signal))) => break Some(signal),
            Ok(_) => {}
            Err(_) => break Some(libc::SIGTERM),
        }
    };
    if let Some(signal) = signal {
        descendants.stop(signal);
    }
    follow(descendants);
    let status = descendants.status.expect("the first process is among those that have gone");
    channel.send(
        status
            .terminating_signal()
            .map_or_else(|| Message::Exited(status.exit_status().unwrap_or(0) as u8), Message::Killed),
    );
}

/// Whether the wrapper has died without releasing. If it dies later the beacon goes out, unless a daemon has
/// inherited it, so with a daemon we stay to the end.
fn is_orphaned(descendants: &Descendants, channel: &Channel) -> bool {
    loop {
        match channel.receive(if descendants.childless { Duration::ZERO } else { Duration::MAX }) {
            Err(_) => return true,
            Ok(Some(Message::Released)) => return false,
            Ok(None) if descendants.childless => return false,
            Ok(_) => {}
        }
    }
}
