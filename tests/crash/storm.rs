//! Sixteen processes of random commands under random SIGKILL, with `git gc` and readers beside them.
//!
//! Two things are checked apart: what the receipts promise as they arrive, and the history afterwards.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::common::{Ran, Sandbox};
use crate::dice::Dice;
use crate::model::{self, CAPACITY, Holders, SHARED, STALE, WITH, text};
use crate::store::Store;

const WORKERS: usize = 16;
const KILLED: i32 = 137;

struct Storm<'a> {
    store: Store<'a>,
    /// For each step at which a writer writes, the option that makes strace kill it there.
    aims: Vec<String>,
    /// Those who have a receipt, and have not begun to release.
    believed: Mutex<Holders>,
    receipts: Mutex<Vec<Value>>,
    commands: AtomicUsize,
    kills: AtomicUsize,
}

struct Worker<'a> {
    storm: &'a Storm<'a>,
    number: usize,
    dice: Dice,
    jobs: usize,
    /// How long its last command took, which is the span in which to kill the next.
    pace: Duration,
}

impl Worker<'_> {
    /// Gives nothing if the command was killed. Some are killed at a random time; since few of those would be
    /// writing just then, as many are killed at a random step.
    fn run(&mut self, words: &str) -> Option<Ran> {
        let Storm { store, commands, aims, .. } = self.storm;
        commands.fetch_add(1, Relaxed);
        let lot = self.dice.below(8);
        let mut command = match lot {
            0 => store.under_strace(&["--output=/dev/null", self.dice.pick(aims)], words),
            _ => store.locks(words),
        };
        if words.contains(STALE) {
            command.env("GIT_LOCKS_NOW", "1");
        }
        let (started, mut child) = (Instant::now(), command.spawn().unwrap());
        if lot == 1 {
            thread::sleep(self.pace * self.dice.below(1000) as u32 / 1000);
            child.kill().unwrap();
        }
        let ran = Ran::from(child.wait_with_output().unwrap());
        self.pace = if lot > 1 { started.elapsed() } else { self.pace };
        assert!([0, 1, KILLED].contains(&ran.code), "{command:?}: {ran:#?}");
        let lines = [ran.out(), ran.err()].concat().into_iter();
        let granted = lines.filter(|line| line["event"] == "claimed" || line["event"] == "acquired");
        self.storm.receipts.lock().unwrap().extend(granted);
        self.storm.kills.fetch_add(usize::from(ran.code == KILLED), Relaxed);
        (ran.code != KILLED).then_some(ran)
    }

    fn job(&mut self, kind: &str) -> String {
        self.jobs += 1;
        format!("{kind}-{}-{}", self.number, self.jobs)
    }

    /// The names are long enough for the state to need several nodes.
    fn path(&mut self) -> String {
        let directory = format!("dir-{}/", self.dice.below(8));
        if self.dice.one_in(10) { directory } else { format!("{directory}{:0>200}", self.dice.below(5)) }
    }

    fn act(&mut self) {
        let kind = *self.dice.pick(&["sweep", STALE, WITH, "slot", "slot", "parent", SHARED, "sole", "sole"]);
        let job = self.job(kind);
        let paths = Vec::from_iter((0..=self.dice.below(2)).map(|_| self.path())).join(" ");
        let (who, release) = (format!("--job {job} --holder worker"), format!("release --job {job}"));
        match kind {
            "sweep" => drop(self.run("sweep").map(Ran::ok)),
            STALE => drop(self.run(&format!("claim --ttl 1 {who} {paths}"))),
            WITH => drop(self.run(&format!("with --sem gpu {who} {paths} -- true"))),
            "slot" => self.hold(&format!("sem acquire gpu {who}"), &format!("sem release gpu --job {job}")),
            "parent" => {
                let child = json!({"job": self.job("child"), "holder": "worker", "parent": job, "paths": [self.path()]});
                let parent = json!({"job": job, "holder": "worker", "paths": [self.path()]});
                self.hold(&format!("batch < {parent}\n{child}"), &release);
            }
            SHARED => self.hold(&format!("claim --shared {who} {paths}"), &release),
            _ => self.hold(&format!("claim {who} {paths}"), &release),
        }
    }

    /// Asks for something and, unless that is refused, makes sure in the end that it has been given up.
    fn hold(&mut self, request: &str, release: &str) {
        let mut is_surely_held = match self.run(request) {
            Some(refused) if refused.code == 1 => return,
            Some(granted) => {
                let (receipts, believed) = (granted.out(), &self.storm.believed);
                receipts.iter().for_each(|receipt| believed.lock().unwrap().admit(receipt));
                self.rely_on(&receipts[0]);
                receipts.iter().for_each(|receipt| believed.lock().unwrap().dismiss(receipt));
                true
            }
            None => false,
        };
        loop {
            match self.run(release) {
                Some(ran) => {
                    return assert!(ran.ok().one()["event"] == "released" || !is_surely_held, "{release}");
                }
                None => is_surely_held = false,
            }
        }
    }

    /// Every reader must see what this receipt promises.
    fn rely_on(&mut self, receipt: &Value) {
        let shows_it =
            |lines: &[Value]| lines.iter().any(|line| line["acquisition"] == receipt["acquisition"]);
        let Some(path) = model::paths(receipt).next() else {
            let Some(shown) = self.run("sem show gpu").map(|ran| ran.ok().one()) else { return };
            let slots = shown["slots"].as_array().unwrap();
            return assert!(shows_it(slots) && slots.len() <= CAPACITY, "{receipt} and {shown}");
        };
        match self.dice.below(3) {
            0 => drop(self.run(&format!("check {path}")).map(|ran| ran.exits(1))),
            1 => drop(self.run(&format!("extend --job {} --ttl 900", text(receipt, "job"))).map(Ran::ok)),
            _ => {
                let Some(listed) = self.run("list").map(|ran| ran.ok().out()) else { return };
                let mut holders = Holders::default();
                listed.iter().for_each(|line| holders.admit(line));
                assert!(shows_it(&listed), "not listed: {receipt}");
            }
        }
    }
}

fn weather(store: Store<'_>, commands: usize) -> Store<'_> {
    let store = store.after(&[&format!("sem create gpu --capacity {CAPACITY}")]);
    let (_, steps) = store.copy().steps("claim --job a --holder a a");
    let aims = steps.iter().filter(|(call, _)| call.writes());
    let storm = Storm {
        aims: aims
            .map(|(call, number)| format!("--inject={}:signal=KILL:when={number}", call.name()))
            .collect(),
        store,
        believed: Mutex::default(),
        receipts: Mutex::default(),
        commands: AtomicUsize::new(0),
        kills: AtomicUsize::new(0),
    };
    let (mut events, mut rounds) = (Vec::new(), 0);
    let mut follow = || {
        let mut news = storm.store.run(&format!("log --since {}", events.len())).ok().out();
        events.append(&mut news);
    };
    thread::scope(|scope| {
        let storm = &storm;
        let work = move |number| {
            let mut worker = Worker { storm, number, dice: Dice::new(number), jobs: 0, pace: Duration::ZERO };
            while storm.commands.load(Relaxed) < commands {
                worker.act();
            }
        };
        let workers = Vec::from_iter((0..WORKERS).map(|number| scope.spawn(move || work(number))));
        while !workers.iter().all(ScopedJoinHandle::is_finished) {
            storm.store.git("gc --quiet").ok();
            storm.store.run("doctor").ok();
            follow();
            rounds += 1;
        }
    });
    storm.store.run("sweep").ok();
    follow();

    let receipts = storm.receipts.into_inner().unwrap();
    let left = model::replay(&events, &receipts);
    assert!(left.0.is_empty() && storm.store.reservations().is_empty(), "never released: {:?}", left.0);
    let (ran, kills) = (storm.commands.into_inner(), storm.kills.into_inner());
    let grants = events.iter().filter(|event| event["action"] == "claimed" || event["action"] == "acquired");
    let unacknowledged = grants.count() - receipts.len();
    println!(
        "{ran} commands, {kills} killed, {} events, {} receipts, {unacknowledged} grants to the killed, {rounds} runs of gc",
        events.len(),
        receipts.len()
    );
    assert!(kills > ran / 100 && receipts.len() > ran / 20, "the storm was too mild to show anything");
    storm.store
}

#[test]
fn in_a_store_of_our_own() {
    weather(Store::new(&Sandbox::new()), 800).assert_tidy();
}

#[test]
fn in_a_repository_that_git_repacks() {
    weather(Store::made_by_git(&Sandbox::new()), 400).assert_healthy();
}

#[test]
#[ignore = "soak"]
fn for_a_hundred_thousand_commands() {
    weather(Store::new(&Sandbox::new()), 100_000).assert_tidy();
}

#[test]
#[ignore = "soak"]
fn for_longer_in_a_repository_that_git_repacks() {
    weather(Store::made_by_git(&Sandbox::new()), 10_000).assert_healthy();
}
