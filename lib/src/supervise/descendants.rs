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
    /// How the first process ended.
    pub status: Option<WaitStatus>,
    /// Whether it has been suspended as by Ctrl-Z since this was last cleared.
    pub suspended: bool,
    childless: bool,
}

impl Descendants {
    pub fn new(first: Option<i32>, group: Option<i32>) -> Self {
        Self { first, group, status: None, suspended: false, childless: false }
    }

    /// Collects every child that has ended.
    pub fn reap(&mut self) {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if Some(pid.as_raw_pid()) == self.first => {
                    match status.stopping_signal() {
                        Some(signal) => self.suspended = signal == libc::SIGTSTP,
                        None => (self.first, self.status) = (None, Some(status)),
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
        let group_gone = || self.group.is_none_or(|group| !kill(-group, 0));
        // A process that forks and exits during one look can hide its child from it, so there are two.
        self.first.is_none()
            && group_gone()
            && (self.childless || (running().is_empty() && running().is_empty()))
    }

    /// Waits for up to `limit` for all of them to go, and says whether they have.
    pub fn end_within(&mut self, limit: Duration) -> bool {
        let deadline = sys::uptime() + limit;
        while !self.are_gone() {
            let Some(left) = deadline.checked_sub(sys::uptime()) else { return false };
            sys::sleep_on([], left.min(LOOK));
        }
        true
    }

    /// Sends `signal` to each of them once, and wakes those that are stopped so that they can take it.
    fn signal(&mut self, signal: i32) {
        let send = |target: i32| [signal, libc::SIGCONT].map(|signal| kill(target, signal));
        // Listed first, while each still has the parent that shows it to be ours.
        let listed = sys::process_table().map(below_us);
        self.group.map(|group| send(-group));
        let outside_group = |pid: &i32| self.group != Some(group_of(*pid));
        let first = self.first.filter(outside_group).inspect(|&first| _ = send(first));
        let (known, group) = (first.or(self.first), self.group);
        let rest = listed.unwrap_or_else(|| if self.end_within(LOOK) { Vec::new() } else { children() });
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

fn running() -> Vec<Process> {
    sys::process_table().map_or_else(children, below_us)
}

fn below_us(table: Vec<Process>) -> Vec<Process> {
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
    let session = session_of(0);
    found.retain(|process| process.session == session);
    found
}

/// With no process table, our own children can still be found by trying every id. Theirs become ours as they go.
fn children() -> Vec<Process> {
    let (session, parent) = (session_of(0), std::process::id().cast_signed());
    let look_only = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let is_child =
        |&pid: &i32| Pid::from_raw(pid).is_some_and(|pid| waitid(WaitId::Pid(pid), look_only).is_ok());
    let pids = (2..PID_LIMIT).filter(|&pid| session_of(pid) == session).filter(is_child);
    pids.map(|pid| Process { pid, parent, group: group_of(pid), session }).collect()
}
