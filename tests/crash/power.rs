//! Power loss at each moment of a series of commands. Nothing that was acknowledged may be lost.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::common::Sandbox;
use crate::dice::Dice;
use crate::disk::{Disk, Luck};
use crate::store::{Store, Trying, highest_fence};
use crate::strace::{CHANGES, Call, OPENS, SYNCS, set};

const LUCKS: [Luck; 4] = [Luck::Nothing, Luck::Some, Luck::Names, Luck::Most];

/// What befalls a command before the power goes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Finishes,
    /// It is killed after this many changes to the files.
    KilledAfter(usize),
    /// This call of `fsync` fails.
    SyncFails(usize),
}

/// A store, and all that its disk might hold.
struct Machine<'a> {
    store: Store<'a>,
    disk: Disk,
    dice: Dice,
    /// The state that was last acknowledged, and those that killed commands have made since.
    allowed: Vec<Vec<Value>>,
    /// The highest fence that was acknowledged.
    fence: u64,
    /// How many power losses are tried after each change to the files.
    tries: usize,
    losses: usize,
}

impl<'a> Machine<'a> {
    /// With all that is in `store` durable.
    fn new(store: Store<'a>, tries: usize, stream: usize) -> Self {
        let (mut disk, state) = (Disk::new(store.disk.path()), store.copy().reservations());
        disk.sync(None, true);
        let fence = highest_fence(&state);
        Self { store, disk, dice: Dice::new(stream), allowed: vec![state], fence, tries, losses: 0 }
    }

    /// Runs a command, stopping it after each call that may change a file. Gives the disk as it was after each
    /// change, and at the first sign of success if there was one.
    fn watch(&mut self, words: &str, fate: Fate) -> (Vec<Disk>, Option<Disk>) {
        let mut options = vec![format!("--inject={}:signal=STOP", set(&[CHANGES, OPENS]))];
        if let Fate::SyncFails(number) = fate {
            options.push(format!("--inject=fsync:error=EIO:when={number}"));
        }
        let options = Vec::from_iter(options.iter().map(String::as_str));
        let mut child = self.store.under_strace(&options, words).process_group(0).spawn().unwrap();
        let group = Pid::from_child(&child);
        let signal = |signal| kill_process_group(group, signal).unwrap();
        let (mut moments, mut acknowledged, mut may_have_written) = (Vec::new(), None, false);
        let mut stdout = child.stdout.take().unwrap();
        std::thread::spawn(move || stdout.read_to_end(&mut Vec::new()));
        for call in BufReader::new(child.stderr.take().unwrap()).lines().map(|line| Call(line.unwrap())) {
            if call.is_among(SYNCS) {
                let file = (call.name() != "syncfs").then(|| Path::new(call.file()));
                self.disk.sync(file, call.0.ends_with("= 0"));
            } else if call.0.starts_with("write(1<") || call.0 == "+++ exited with 0 +++" {
                acknowledged.get_or_insert_with(|| self.disk.clone());
            } else if call.0.starts_with("--- stopped by SIGSTOP") {
                if std::mem::take(&mut may_have_written) && self.disk.look() {
                    moments.push(self.disk.clone());
                }
                signal(if fate == Fate::KilledAfter(moments.len()) { Signal::KILL } else { Signal::CONT });
            } else {
                may_have_written |= call.writes();
            }
        }
        let status = child.wait().unwrap();
        assert!(status.success() || fate != Fate::Finishes, "`{words}` ended with {status}");
        assert!(!self.disk.look(), "`{words}` changed a file by a call that is not watched");
        (moments, acknowledged)
    }

    /// Runs a command, with the power lost at every moment of it. Says whether it succeeded.
    fn run(&mut self, words: &str, fate: Fate) -> bool {
        let _trying = Trying(format!("`{words}`, which {fate:?}"));
        let (moments, acknowledged) = self.watch(words, fate);
        let state = self.store.copy().reservations();
        self.allowed.push(state.clone());
        for (at, disk) in moments.iter().enumerate() {
            let _trying = Trying(format!("a power loss after change {} of {}", at + 1, moments.len()));
            self.restart(disk, self.tries);
        }
        let Some(disk) = acknowledged else { return false };
        self.fence = self.fence.max(highest_fence(&state));
        self.allowed = vec![state];
        self.restart(&disk, LUCKS.len().max(self.tries));
        true
    }

    /// Like [`run`](Self::run), but the power is lost only afterwards.
    fn hurry(&mut self, words: &str, fate: Fate) -> bool {
        let tries = std::mem::take(&mut self.tries);
        let succeeded = self.run(words, fate);
        self.tries = tries;
        succeeded
    }

    fn restart(&mut self, disk: &Disk, tries: usize) {
        for _ in 0..tries {
            let luck = if tries < LUCKS.len() {
                *self.dice.pick(&LUCKS[1..])
            } else {
                LUCKS[self.losses % LUCKS.len()]
            };
            let _trying = Trying(format!("Luck::{luck:?}"));
            self.losses += 1;
            let store = Store::in_memory(self.store.sandbox);
            disk.lose_power(store.disk.path(), luck, &mut self.dice);

            // A reader or a writer may be the first to come.
            let fence = self.dice.one_in(2).then(|| store.next_fence());
            let mut state = store.reservations();
            state.retain(|line| line["job"] != "probe");
            assert!(self.allowed.contains(&state), "found {state:#?}, and not one of {:#?}", self.allowed);
            assert!(fence.unwrap_or_else(|| store.next_fence()) > self.fence.max(highest_fence(&state)));
            // Until a settle, only the log may have an object that no command has asked for.
            store.after(&["sweep", "doctor"]).git("fsck --connectivity-only --no-dangling").ok();
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        println!("{} power losses", self.losses);
    }
}

/// A note long enough to spread an entry over several sectors.
fn claim(job: &str) -> String {
    format!("claim --job {job} --holder alice --note {} {job}/", "n".repeat(700))
}

fn from_creation_on(store: Store<'_>, tries: usize) {
    let mut machine = Machine::new(store, tries, 0);
    let batch = "batch < job: b\nholder: bob\npaths:\nb\n\njob: c\nholder: bob\nparent: b\npaths:\nc\n";
    for words in [&claim("a"), batch, "sweep", &claim("d"), "release --job d", "release --job b", &claim("e")]
    {
        machine.run(words, Fate::Finishes);
    }
}

/// What a killed writer wrote is there for the next to see, but it is not durable.
fn after_a_kill(prepare: &[&str], victim: &str, tries: usize) {
    let sandbox = Sandbox::new();
    let start = Store::new(&sandbox).after(prepare);
    for changes in 1.. {
        let mut machine = Machine::new(start.copy(), tries, changes);
        if machine.hurry(victim, Fate::KilledAfter(changes)) {
            return assert!(changes > 1);
        }
        machine.run(&claim("next"), Fate::Finishes);
    }
}

#[test]
fn nothing_acknowledged_is_lost() {
    from_creation_on(Store::new(&Sandbox::new()), 1);
}

#[test]
fn nothing_is_lost_when_the_log_fills_and_is_used_again() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox);
    let words = store.fill_the_log();
    let mut machine = Machine::new(store, 1, 0);
    machine.run(words, Fate::Finishes);
    machine.run(&claim("a"), Fate::Finishes);
}

/// Where nothing is reclaimed, a root from before the log was emptied would pass for stock git's choice.
#[test]
fn a_reused_file_never_brings_back_an_old_root() {
    let sandbox = Sandbox::new();
    let mut machine = Machine::new(Store::made_by_git(&sandbox).after(&[&claim("a"), &claim("b")]), 0, 0);
    for words in ["sweep", &claim("c"), &claim("d"), &claim("e")] {
        machine.run(words, Fate::Finishes);
    }
}

/// A `state.lock` that outlived the writer lock's name would pass for stock git's.
#[test]
fn the_first_write_to_a_repository_of_gits_leaves_no_strange_lock() {
    Machine::new(Store::made_by_git(&Sandbox::new()), 4, 0).run(&claim("a"), Fate::Finishes);
}

#[test]
fn nothing_is_lost_after_a_killed_creation() {
    after_a_kill(&[], "store", 0);
}

#[test]
fn nothing_is_lost_while_a_killed_writers_entry_is_carried_out() {
    let sandbox = Sandbox::new();
    let mut machine = Machine::new(Store::new(&sandbox).after(&[&claim("a"), "sweep"]), 4, 0);
    assert!(!machine.hurry("release --job a", Fate::KilledAfter(2)));
    machine.run("list", Fate::Finishes);
}

#[test]
fn nothing_is_lost_when_a_sync_fails_and_the_next_does_not() {
    let sandbox = Sandbox::new();
    for number in 1.. {
        let mut machine = Machine::new(Store::in_memory(&sandbox).after(&["store"]), 0, number);
        machine.watch(&claim("a"), Fate::Finishes);
        if machine.run("sweep", Fate::SyncFails(number)) {
            return assert!(number > 1);
        }
        machine.run("sweep", Fate::Finishes);
    }
}

#[test]
#[ignore = "soak"]
fn nothing_is_lost_in_many_more_ways() {
    let sandbox = Sandbox::new();
    from_creation_on(Store::new(&sandbox), 12);
    from_creation_on(Store::made_by_git(&sandbox), 4);
    after_a_kill(&[], "store", 1);
    after_a_kill(&[&claim("a"), &claim("b")], "release --job a", 2);
    after_a_kill(&[&claim("a"), &claim("b")], "sweep", 4);
}
