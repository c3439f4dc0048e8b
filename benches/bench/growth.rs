//! How cost grows with a command's input, and with a store's age.

use std::fmt::Write;

use git_locks_core::{Claim, Ledger, Project, Target};

use crate::measure::{Report, Samples, time};
use crate::place::{Bench, Place, jobs, output, path};

/// Except in a release, even the smaller fills the redo log, so that both pay for settling it.
const SIZES: [usize; 2] = [3_000, 30_000];
/// One job needs this many times as many paths to do the same.
const PATHS_FOR_ONE_JOB: usize = 4;
const CALLS: [&str; 8] =
    ["batch", "list", "doctor", "check --stdin", "extend --stdin", "sweep", "claim --stdin", "migrate"];
const TRANSACTIONS: usize = 100_000;

pub fn inputs(bench: &Bench, report: &mut Report) {
    let mut memory = Samples::default();
    let times = Samples::collect(3, |round, _| {
        for size in SIZES {
            every_bulk_call(bench, size, &mut |call, (taken, peak)| {
                round.add(&format!("{call}, {size}"), taken);
                memory.add(&format!("{call}, {size}"), peak);
            });
        }
    })
    .print("jobs or paths in one call");
    for call in CALLS.into_iter().chain(["release --stdin"]) {
        let [small, large] = SIZES.map(|size| format!("{call}, {size}"));
        report.at_most(&format!("{call}: time for ten times the input"), times.ratio(&large, &small), 12.0);
        let what = format!("{call}: memory for ten times the input ({:.0} MB)", memory.median(&large));
        report.at_most(&what, memory.ratio(&large, &small), 12.0);
    }
}

fn every_bulk_call(bench: &Bench, size: usize, note: &mut dyn FnMut(&str, (f64, f64))) {
    let (place, batch) = (bench.holding(0), jobs(0..size, 1, path));
    let paths = |count: usize| String::from_iter((0..count).map(|number| path(number) + "\n"));
    let receipts: String = (0..size).map(|number| format!("{{\"job\":\"job-{number}\"}}\n")).collect();
    let mut weigh = |place: &Place<'_>, call: &str, more: &str, input: &str, code: i32| {
        rustix::fs::sync();
        note(call, place.weigh(&format!("{call} {more}"), input, code));
    };
    weigh(&place, "batch", "", &batch, 0);
    weigh(&place, "list", "", "", 0);
    weigh(&place, "doctor", "", "", 0);
    weigh(&place, "check --stdin", "", &paths(size), 1);
    weigh(&place, "extend --stdin", "--ttl 600", &receipts, 0);
    weigh(&place, "release --stdin", "", &receipts, 0);
    time(place.locks("batch").env("GIT_LOCKS_NOW", "1").stdin(place.input(&batch)), 0);
    weigh(&place, "sweep", "", "", 0);
    weigh(&place, "claim --stdin", "--job all --holder me", &paths(size * PATHS_FOR_ONE_JOB), 0);
    weigh(&old_store(bench, size), "migrate", "--offline", "", 0);
}

/// A packed store in the Bash tool's state-tree layout.
fn old_store(bench: &Bench, size: usize) -> Place<'_> {
    let place = bench.place();
    place.git("init --quiet --bare ../old.git");
    place.git("config locks.store ../old.git");
    let import = |stream: &str| {
        let mut git = place.command("git", "--git-dir ../old.git fast-import --quiet");
        git.stdin(place.input(stream));
        output(git)
    };
    let blob = |text: &str| format!("data {}\n{text}\n", text.len());
    let hashes = import(&String::from_iter(
        (0..size).map(|number| format!("blob\nmark :1\n{}get-mark :1\n", blob(&path(number)))),
    ));
    let mut stream = "commit refs/heads/old\ncommitter Bench <bench@localhost> 0 +0000\ndata 0\n".to_owned();
    for (number, hash) in hashes.lines().enumerate() {
        let fields = format!(
            "job: job-{number}\nholder: crowd\nclaimed: 1\nexpires: 9999999999\nacquisition: a{number}"
        );
        let record = blob(&format!("schema: git-locks/1\n{fields}\npaths:\n{}\n", path(number)));
        let _ = write!(stream, "M 644 inline jobs/job-{number}\n{record}M 644 inline paths/{hash}\n{record}");
    }
    import(&stream);
    place.git("--git-dir ../old.git update-ref refs/locks/state old^{tree}");
    place
}

pub fn age(bench: &Bench, report: &mut Report) {
    let (old, new) = (bench.holding(0), bench.holding(0));
    wear(&old.store()).expect("transactions");
    let used = output(old.command("du", &format!("-sk {}", old.store())));
    let kilobytes: f64 = used.split_whitespace().next().and_then(|size| size.parse().ok()).expect("a size");

    let samples = Samples::collect(1000, |round, _| {
        for (name, place) in [("new", &new), ("old", &old)] {
            round.time(&format!("{name}: check"), &mut place.locks("check x"));
            round.time(&format!("{name}: claim"), &mut place.locks("claim --job mine --holder me x"));
            round.time(&format!("{name}: release"), &mut place.locks("release --job mine"));
        }
    })
    .print("an emptied store after 100,000 transactions, beside a new one");
    report.at_most("MB on disk after 100,000 transactions", kilobytes * 1024.0 / 1e6, 4.0);
    for call in ["check", "claim", "release"] {
        // "As fast" has to allow for the noise between two stores that are alike.
        report.at_most(
            &format!("{call}: old store / new"),
            samples.ratio(&format!("old: {call}"), &format!("new: {call}")),
            1.1,
        );
    }
}

/// Claims and releases through the library, which does what the tools do without starting a process for each.
fn wear(store: &str) -> git_locks_core::Result<()> {
    let ledger = Ledger::open_at(&Project::current()?, store)?;
    for number in 0..TRANSACTIONS / 2 {
        let claim =
            Claim::new(format!("job-{number}").parse()?, "crowd".parse()?, vec![path(number).parse()?]);
        let target = [Target::job(claim.job.clone())];
        ledger.claim(&[claim], 0, &mut drop)?;
        ledger.transact(|world| world.release(&target))?;
    }
    Ok(())
}
