//! The work of `doctor`, `repair` and `migrate` grows no faster than the store, and starts no git for each entry.

use std::fs;

use crate::bash::{LAYOUTS, Old};
use crate::common::{GIT_LOCKS, Ran};
use crate::plumbing::Site;

/// Families, prefixes and slots, `count` of each.
fn old_store(count: usize) -> Old {
    (0..count).fold(Old::default().semaphore("pool", count as u64), |old, n| {
        old.lock(&format!("top-{n}"), "h", 9, "", &[&format!("src/{n}/")])
            .lock(&format!("below-{n}"), "h", 5, &format!("parent: top-{n}\n"), &[&format!("docs/{n}.md")])
            .slot("pool", &format!("job-{n}"), "h", 1, "")
    })
}

/// How many processes the command starts, and how many times it opens a file or writes to one.
fn work(site: &Site, words: &str) -> (usize, usize) {
    let trace = site.root.join("trace");
    let mut strace = site.command("strace");
    strace
        .args(["-e", "trace=%process,openat,write", "-o"])
        .arg(&trace)
        .arg(GIT_LOCKS)
        .args(words.split(' '));
    Ran::of(&mut strace, "").ok();
    let trace = fs::read_to_string(trace).unwrap();
    let count =
        |calls: &[&str]| trace.lines().filter(|line| calls.iter().any(|call| line.starts_with(call))).count();
    (count(&["clone", "fork", "vfork"]), count(&["openat", "write"]))
}

#[test]
fn ten_times_the_entries_take_no_more_processes_and_at_most_twelve_times_the_calls() {
    for layout in LAYOUTS {
        let [small, large] = [20, 200].map(|count| {
            let site = Site::in_project("");
            old_store(count).write(&site, layout);
            ["migrate --offline", "doctor", "repair --offline"].map(|words| {
                site.plumb("gc --quiet --prune=now", "");
                work(&site, words)
            })
        });
        for (small, large) in small.into_iter().zip(large) {
            assert!(small.0 > 0 && large.0 == small.0 && large.1 <= 12 * small.1, "{small:?}, {large:?}");
        }
    }
}
