//! The hooks, and many paths through a pipe.

use std::fs::File;
use std::process::Command;

use crate::measure::{Report, Samples, time};
use crate::place::{Bench, LARGE, Place, USUAL, jobs, path, scattered};

pub fn run(bench: &Bench, report: &mut Report) {
    for files in [1, 10_000] {
        hook(bench, files, report);
    }
    guard(bench, report);
    for each in [LARGE, 10, 1] {
        check(bench, each, report);
    }
}

/// An agent's event for `tool`, whose input has this one field.
pub fn event(place: &Place<'_>, tool: &str, field: &str, value: &str) -> File {
    let cwd = &place.repo;
    let event = serde_json::json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "cwd": cwd, "tool_name": tool, "tool_input": { field: value },
    });
    place.input(&event.to_string())
}

fn hook(bench: &Bench, files: usize, report: &mut Report) {
    let place = bench.holding(USUAL);
    let patch: String = (0..files).map(|number| format!("*** Add File: {}.first\n", path(number))).collect();
    time(place.locks("hook").stdin(event(&place, "apply_patch", "command", &patch)), 0);
    let edit = |file: &str| -> Command {
        let mut hook = place.locks("hook");
        hook.stdin(event(&place, "Edit", "file_path", &place.repo.join(file).to_string_lossy()));
        hook
    };
    let samples = Samples::collect(300, |round, number| {
        let near = path(scattered(number, USUAL));
        round.time("hook, a new file", &mut edit(&format!("{near}.agent")));
        round.time(
            "hook, a file that it holds",
            &mut edit(&format!("{}.first", path(scattered(number, files)))),
        );
        round.time(
            "claim",
            place.locks(&format!("claim --job mine-{number} --holder me {near}.mine")).stdin(place.input("")),
        );
    })
    .print(&format!("an agent that starts with {files} files"));
    for side in ["hook, a new file", "hook, a file that it holds"] {
        report.at_most(&format!("{side} / claim, from {files} files"), samples.ratio(side, "claim"), 1.2);
    }
}

fn guard(bench: &Bench, report: &mut Report) {
    let place = bench.holding(USUAL);
    let stage = |files: usize, text: &str| {
        (0..files).for_each(|number| {
            drop(place.write(&format!("file{number}.rs"), &format!("{number}: {text}\n")))
        });
        place.git("add .");
    };
    stage(1000, "old");
    place.git("commit --quiet --message first");
    stage(10, "new");
    let samples = Samples::collect(300, |round, _| {
        round.time("guard", &mut place.locks("guard"));
        round.time("git diff --cached --name-only", &mut place.command("git", "diff --cached --name-only"));
        round.time("check", &mut place.locks("check file1.rs"));
    })
    .print("10 of 1,000 files staged");
    let allowed = samples.median("git diff --cached --name-only") + 2.0 * samples.median("check");
    report.at_most("guard / (git diff --cached + two checks)", samples.median("guard") / allowed, 1.0);
}

fn check(bench: &Bench, each: usize, report: &mut Report) {
    let place = bench.place();
    place.fill(&jobs(0..LARGE, each, path));
    let paths: String = (0..LARGE).map(|number| path(number) + "\n").collect();
    let printed = File::create(place.write("../checked", "")).expect("a file");
    time(place.locks("check --stdin").stdin(place.input(&paths)).stdout(printed), 1);
    let samples = Samples::collect(5, |round, _| {
        round.time_no("check --stdin", place.locks("check --stdin").stdin(place.input(&paths)));
        round.time("jq -c .", &mut place.command("jq", "-c . ../checked"));
    })
    .print(&format!("100,000 paths against 100,000 held by {} jobs", LARGE / each));
    report.at_most(
        &format!("check --stdin / jq -c ., {} jobs", LARGE / each),
        samples.ratio("check --stdin", "jq -c ."),
        1.0,
    );
}
