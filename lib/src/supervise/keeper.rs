//! The keeper: the command's parent, in a process group of its own. It outlives a wrapper that is killed, to
//! stop the command, and it does not touch the store while the command runs, so nothing can hold it up.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, getppid, setpgid, waitpid};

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
    /// From the keeper: that time has come.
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
            Message::NotStarted(errno) => [5, errno.into()],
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
    pub fn start(mut command: Command, stop_at: Duration, orphaned: impl FnOnce()) -> io::Result<Self> {
        // Should the keeper itself be killed, the command becomes the wrapper's to stop.
        sys::adopt_orphans()?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut ours = Some(ours);
        let pid = process::fork(|| {
            drop(ours.take());
            let channel = Channel(theirs);
            let wrapper_lives = match launch(&mut command) {
                Ok(descendants) => keep(descendants, &channel, stop_at),
                Err(error) => {
                    channel.send(Message::NotStarted(error.raw_os_error().unwrap_or(libc::EINVAL)));
                    true
                }
            };
            if !wrapper_lives {
                orphaned();
            }
        })?;
        Ok(Self { channel: Channel(ours.expect("only the child takes it")), pid })
    }

    /// Collects the keeper, which has sent its last message.
    pub fn join(self) {
        let _ = waitpid(Pid::from_raw(self.pid), WaitOptions::empty());
    }
}

/// At a terminal the command stays in the caller's process group, so that job control needs no help from us.
/// Without one it gets a group of its own, so that a signal to the caller's reaches it once, through us.
fn launch(command: &mut Command) -> io::Result<Descendants> {
    signal::catch()?;
    sys::adopt_orphans()?;
    let own_group = !process::has_terminal();
    if own_group {
        setpgid(None, None)?;
        command.process_group(0);
    }
    let first = command.spawn()?.id().cast_signed();
    let _ = setpgid(None, None);
    Ok(Descendants::new(Some(first), own_group.then_some(first)))
}

/// Sees the command to its end. Returns whether the wrapper is still there.
fn keep(mut descendants: Descendants, channel: &Channel, mut stop_at: Duration) -> bool {
    let wrapper = getppid();
    let signal = loop {
        descendants.reap();
        if descendants.status.is_some() {
            break (!descendants.end_within(LINGER)).then_some(libc::SIGTERM);
        }
        // A program that reads Ctrl-Z itself may suspend only its own process, and the shell watches the wrapper.
        if std::mem::take(&mut descendants.suspended) && process::has_terminal() && getppid() == wrapper {
            wrapper.map(|wrapper| process::kill(wrapper.as_raw_pid(), libc::SIGTSTP));
        }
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
    let status = descendants.status.expect("the first process is among those that have gone");
    channel.send(
        status
            .terminating_signal()
            .map_or_else(|| Message::Exited(status.exit_status().unwrap_or(0) as u8), Message::Killed),
    );
    std::iter::repeat_with(|| channel.receive(Duration::ZERO))
        .find(|heard| !matches!(heard, Ok(Some(_))))
        .is_some_and(|heard| heard.is_ok())
}
