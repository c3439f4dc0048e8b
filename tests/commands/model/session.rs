//! Takes each step in the program and in the model, and compares every byte that is printed.

use std::collections::{BTreeSet, HashMap};
use std::process::Command;

use serde_json::{Value, json};

use super::naive::{Answer, Guarded, Model};
use super::step::{Ask, Name, Step, Target};
use crate::Reach;
use crate::common::{Ran, Sandbox};

/// Matches no lease, in the model and in the program.
const UNKNOWN_ID: &str = "0000";

/// A command line, and its standard input.
struct Call(Command, String);

impl Call {
    fn flag(mut self, name: &str, value: Option<impl ToString>) -> Self {
        self.0.args(value.map(|value| format!("{name}={}", value.to_string())));
        self
    }

    fn switch(self, name: &str, given: bool) -> Self {
        self.words(given.then_some(name).as_slice())
    }

    fn words(mut self, words: &[&str]) -> Self {
        self.0.args(words);
        self
    }

    fn lease(self, ask: &Ask) -> Self {
        let call = self.flag("--job", Some(ask.job)).flag("--holder", Some(ask.holder));
        call.flag("--note", ask.note).flag("--ttl", Some(ask.ttl))
    }

    fn input(self, lines: impl Iterator<Item = Value>) -> Self {
        let without_nulls = |mut line: Value| {
            line.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            format!("{line}\n")
        };
        Self(self.0, lines.map(without_nulls).collect())
    }
}

pub struct Session {
    pub sandbox: Sandbox,
    model: Model,
    /// What each of the model's symbols has turned out to be.
    ids: HashMap<String, String>,
    /// The receipts of each job and slot, oldest first.
    receipts: Vec<Value>,
    highest_fence: u64,
    /// The kinds of line that have been printed.
    pub seen: BTreeSet<String>,
}

impl Session {
    pub fn new(reach: Reach) -> Self {
        let (sandbox, model) = (reach.sandbox(), Model::new(reach.margin()));
        Self {
            sandbox,
            model,
            ids: HashMap::new(),
            receipts: Vec::new(),
            highest_fence: 0,
            seen: BTreeSet::new(),
        }
    }

    pub fn take(&mut self, step: &Step) {
        if let Step::Tick(seconds) = step {
            self.model.now += seconds;
            return;
        }
        let Call(mut command, input) = self.call(step);
        let answer = self.answer(step);
        let ran = Ran::of(command.env("GIT_LOCKS_NOW", self.model.now.to_string()), input);
        let context = format!("at {}, {step:?}\nwanted {answer:#?}\ngot {ran:#?}", self.model.now);
        let (printed, silent) =
            if answer.is_ok() { (&ran.stdout, &ran.stderr) } else { (&ran.stderr, &ran.stdout) };
        let negative = answer.is_err() || printed.contains(r#""state":"held""#);
        assert!(silent.is_empty() && ran.code == i32::from(negative), "{context}");

        let mut lines: Vec<&str> = printed.lines().collect();
        let in_order = answer.is_ok();
        let (Ok(mut wanted) | Err(mut wanted)) = answer;
        if !in_order {
            wanted.sort_by_key(Vec::len);
        }
        for choices in wanted {
            let candidates = if in_order { 1 } else { lines.len() };
            let fits = |line: &&str| choices.iter().any(|choice| self.matches(choice, line));
            let at = lines.iter().take(candidates).position(fits).unwrap_or_else(|| panic!("{context}"));
            self.note(crate::common::line(lines.remove(at)));
        }
        assert!(lines.is_empty(), "{context}");
    }

    fn note(&mut self, line: Value) {
        let words =
            ["event", "state", "reason", "detail"].into_iter().filter_map(|field| line[field].as_str());
        let marks =
            ["semaphore", "via", "cascaded", "replaced"].into_iter().filter(|mark| line.get(mark).is_some());
        self.seen.insert(words.chain(marks).collect::<Vec<&str>>().join(" "));
        if line.get("event").and(line.get("record")).is_some() {
            self.receipts.push(line);
        }
    }

    /// Whether `line` is `wanted`, with each symbol standing for an id of its own, and each new fence the highest.
    fn matches(&mut self, wanted: &str, line: &str) -> bool {
        let Some((start, rest)) = wanted.split_once("\"<") else { return wanted == line };
        let (symbol, rest) = rest.split_once(">\"").unwrap();
        let Some(line) = line.strip_prefix(start) else { return false };
        let (id, line) = line.split_at(line.find([',', '}']).unwrap());
        let (symbol, id) = (format!("<{symbol}>"), id.trim_matches('"').to_owned());
        if !self.ids.contains_key(&symbol) {
            assert!(self.ids.values().all(|other| *other != id), "{symbol} is not new: {id}");
            if symbol.starts_with("<fence") {
                let fence = id.parse().unwrap();
                assert!(
                    fence > std::mem::replace(&mut self.highest_fence, fence),
                    "the fence fell to {fence}"
                );
            }
        }
        *self.ids.entry(symbol).or_insert(id.clone()) == id && self.matches(rest, line)
    }

    /// The value of a guard: `field` of the receipt that came `back` before the target's newest.
    fn guard(&self, target: &Target, field: &str, back: Option<usize>) -> Option<&str> {
        let own = |line: &&Value| line["job"] == target.job && line["semaphore"] == json!(target.semaphore);
        let receipt = self.receipts.iter().rev().filter(own).nth(back?);
        Some(receipt.map_or(UNKNOWN_ID, |line| line[field].as_str().unwrap()))
    }

    fn call(&self, step: &Step) -> Call {
        let call = |words: &str| Call(self.sandbox.locks(words), String::new());
        let guarded = |call: Call, target: &Target| {
            let call = call.flag("--job", Some(target.job));
            let call = call.flag("--record", self.guard(target, "record", target.record));
            call.flag("--acquisition", self.guard(target, "acquisition", target.acquisition))
        };
        let receipt = |target: &Target| {
            let acquisition = self.guard(target, "acquisition", target.acquisition);
            json!({"job": target.job, "semaphore": target.semaphore, "acquisition": acquisition})
        };
        let record = |Ask { job, holder, note, ttl, parent, shared, paths }: &Ask| json!({"job": job, "holder": holder, "note": note, "ttl": ttl, "parent": parent, "shared": shared, "paths": paths});
        match step {
            Step::Tick(_) => unreachable!("it is no command"),
            Step::Claim { asks, replace } => match &asks[..] {
                [ask] => call("claim")
                    .lease(ask)
                    .flag("--parent", ask.parent)
                    .switch("--shared", ask.shared)
                    .words(&ask.paths),
                _ => call("batch").input(asks.iter().map(record)),
            }
            .switch("--no-replace", !replace),
            Step::Check { paths, shared, except } => {
                call("check").switch("--shared", *shared).flag("--except-holder", *except).words(paths)
            }
            Step::List { paths, holder, live } => {
                let live = live.map(|live| if live { "--live" } else { "--expired" });
                call("list").flag("--holder", *holder).words(live.as_slice()).words(paths)
            }
            Step::Show(job) => call("show --job").words(&[job]),
            Step::Ttl(job) => call("ttl --job").words(&[job]),
            Step::Extend(targets, ttl) => match &targets[..] {
                [target @ Target { semaphore: None, .. }] => {
                    guarded(call("extend"), &Target { record: None, ..*target })
                }
                _ => call("extend --stdin").input(targets.iter().map(receipt)),
            }
            .flag("--ttl", Some(ttl)),
            Step::Release(targets) => match (named_semaphore(targets), by_flags(targets)) {
                (Some(name), _) => guarded(call("sem release").words(&[name]), &targets[0]),
                (_, true) => targets.iter().fold(call("release"), guarded),
                (_, false) => call("release --stdin").input(targets.iter().map(receipt)),
            },
            Step::Sweep => call("sweep"),
            Step::Create(name, capacity) => {
                call("sem create").words(&[name]).flag("--capacity", Some(capacity))
            }
            Step::Delete(name) => call("sem delete").words(&[name]),
            Step::Acquire { semaphore, ask, replace } => {
                call("sem acquire").words(&[semaphore]).lease(ask).switch("--no-replace", !replace)
            }
            Step::Semaphores => call("sem list"),
        }
    }

    /// The targets in the model's terms. Only flags can name a record.
    fn guarded(&self, targets: &[Target], records: bool) -> Vec<Guarded> {
        let symbol =
            |id: &str| self.ids.iter().find(|(_, known)| *known == id).map_or(id, |found| found.0).to_owned();
        let guarded = |target: &Target| Guarded {
            semaphore: target.semaphore,
            job: target.job,
            acquisition: self.guard(target, "acquisition", target.acquisition).map(symbol),
            record: self.guard(target, "record", target.record).filter(|_| records).map(symbol),
        };
        targets.iter().map(guarded).collect()
    }

    fn answer(&mut self, step: &Step) -> Answer {
        let guarded = match step {
            Step::Extend(targets, _) => self.guarded(targets, false),
            Step::Release(targets) => self.guarded(targets, by_flags(targets)),
            _ => Vec::new(),
        };
        self.model.transact(|model| match step {
            Step::Tick(_) => unreachable!("it is no command"),
            Step::Claim { asks, replace } => model.claim(asks, *replace),
            Step::Check { paths, shared, except } => {
                Ok(paths.iter().map(|path| model.check(path, *shared, *except)).collect())
            }
            Step::List { paths, holder, live } => model.list(paths, *holder, *live),
            Step::Show(job) => model.show(job),
            Step::Ttl(job) => model.ttl(job),
            Step::Extend(_, ttl) => model.extend(&guarded, *ttl),
            Step::Release(targets) => {
                named_semaphore(targets).map(|name| model.capacity(name)).transpose()?;
                model.release(&guarded)
            }
            Step::Sweep => model.sweep(),
            Step::Create(name, capacity) => model.create(name, *capacity),
            Step::Delete(name) => model.delete(name),
            Step::Acquire { semaphore, ask, replace } => model.acquire(semaphore, ask, *replace),
            Step::Semaphores => model.semaphores(),
        })
    }
}

/// A slot that is released alone goes through `sem release`.
fn named_semaphore(targets: &[Target]) -> Option<Name> {
    targets[0].semaphore.filter(|_| targets.len() == 1)
}

fn by_flags(targets: &[Target]) -> bool {
    targets.len() == 1 || targets.iter().all(|target| target.semaphore.is_none())
}
