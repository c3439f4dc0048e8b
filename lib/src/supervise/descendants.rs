//! "The command": its first process, and every descendant that has not left our session.
//!
//! They are found from a process that adopts orphans, so none can slip away by losing its parent.

use std::collections::HashMap;
use std::time::Duration;

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, WaitStatus, wait, waitid};

use crate::sys::process::{Process, group_of, kill, session_of};
use crate::sys::{self, PID_LIMIT};

/// The time between a request to stop and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);
/// Only our own children announce their end, so the rest are looked for this often.
const LOOK: Duration = Duration::from_millis(20);

pub(super) struct Descendants {
    /// The first process, until it has been reaped.
    first: Option<i32>,
    /// The command's process group, if it has one of its own.
    group: Option<i32>,
    /// The session that the command began in.
    session: i32,
    /// How the first process ended.
    pub status: Option<WaitStatus>,
    /// The signal that last stopped or continued it, until this is cleared.
    pub paused_or_resumed: Option<i32>,
    /// Whether we have no child at all, not even a daemon.
    pub childless: bool,
}

impl Descendants {
    pub fn new(first: Option<i32>, group: Option<i32>) -> Self {
        let session = session_of(0);
        Self { first, group, session, status: None, paused_or_resumed: None, childless: false }
    }

    /// Collects every child that has ended.
    pub fn reap(&mut self) {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((pid, status))) if Some(pid.as_raw_pid()) == self.first => {
                    match status.stopping_signal().or(status.continued().then_some(libc::SIGCONT)) {
                        None => (self.first, self.status) = (None, Some(status)),
                        signal => self.paused_or_resumed = signal,
                    }
                }
                Ok(Some(_)) => {}
                rest => return self.childless = rest.is_err(),
            }
        }
    }

    /// Whether the last of them has gone.
    fn are_gone(&mut self) -> bool {
        self.reap();
        // A process that forks and exits during one look can hide its child from it, so there are two.
        self.first.is_none()
            && self.group.is_none_or(has_ended)
            && (self.childless || (self.running().is_empty() && self.running().is_empty()))
    }

    fn running(&self) -> Vec<Process> {
        sys::process_table().map_or_else(|| children(self.session), |table| below_us(table, self.session))
    }

    /// Waits for up to `limit` for all of them to go, and says whether they have.
    pub fn end_within(&mut self, limit: Duration) -> bool {
        let deadline = sys::uptime() + limit;
        while !self.are_gone() {
            let Some(left) = deadline.checked_sub(sys::uptime()) else { return false };
            sys::sleep_on([], left.min(LOOK));
        }
        // Those that ended during the last look would be left to a process 1 that may never collect them.
        self.reap();
        true
    }

    /// Sends `signal` to each of them once, and wakes those that are stopped so that they can take it.
    fn signal(&mut self, signal: i32) {
        let send = |target: i32| [signal, libc::SIGCONT].map(|signal| kill(target, signal));
        // Listed first, while each still has the parent that shows it to be ours.
        let listed = sys::process_table().map(|table| below_us(table, self.session));
        self.group.map(|group| send(-group));
        let outside_group = |pid: &i32| self.group != Some(group_of(*pid));
        let first = self.first.filter(outside_group).inspect(|&first| _ = send(first));
        let (known, group) = (first.or(self.first), self.group);
        let rest =
            listed.unwrap_or_else(|| if self.end_within(LOOK) { Vec::new() } else { children(self.session) });
        rest.iter()
            .filter(|other| Some(other.pid) != known && Some(other.group) != group)
            .for_each(|other| _ = send(other.pid));
    }

    /// Sends `signal`, then SIGKILL after the grace, and returns when the last of them has gone.
    pub fn stop(&mut self, signal: i32) {
        self.signal(signal);
        let mut limit = GRACE;
        while !self.end_within(limit) {
            self.signal(libc::SIGKILL);
            limit = LOOK;
        }
    }
}

/// A zombie keeps its group in being, and its parent may be a daemon that never collects it.
fn has_ended(group: i32) -> bool {
    !kill(-group, 0)
        || sys::process_table().is_some_and(|mut table| {
            table.retain(|process| process.group == group);
            !table.is_empty() && table.iter().all(|process| process.zombie)
        })
}

fn below_us(table: Vec<Process>, session: i32) -> Vec<Process> {
    let mut by_parent: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in table {
        by_parent.entry(process.parent).or_default().push(process);
    }
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id().cast_signed()]);
    while let Some(parent) = parents.pop() {
        let children = by_parent.remove(&parent).unwrap_or_default();
        parents.extend(children.iter().map(|child| child.pid));
        found.extend(children);
    }
    found.retain(|process| process.session == session && !process.zombie);
    found
}

/// With no process table, our own children can still be found by trying every id. Theirs become ours as they go.
fn children(session: i32) -> Vec<Process> {
    let parent = std::process::id().cast_signed();
    let look_only = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let is_child =
        |&pid: &i32| Pid::from_raw(pid).is_some_and(|pid| waitid(WaitId::Pid(pid), look_only).is_ok());
    let pids = (2..PID_LIMIT).filter(|&pid| session_of(pid) == session).filter(is_child);
    pids.map(|pid| Process { pid, parent, group: group_of(pid), session, zombie: false }).collect()
}
