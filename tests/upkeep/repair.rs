//! `repair` keeps all that it can reach, names all that it drops, and never lowers the fence.

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::plumbing::{NOW, STATE, Site, column};

/// Repairs the store, and gives what was dropped.
#[track_caller]
fn repair(site: &Site) -> Vec<String> {
    let lines = site.run("repair --offline").ok().out();
    assert_eq!(lines.last().unwrap()["root"], site.tip());
    let verdict = site.run("doctor").ok().one();
    assert_eq!(lines.last().unwrap()["entries"], verdict["basis"]["records"]);
    let mut dropped = column(&lines, "subject");
    dropped.sort_unstable();
    dropped
}

fn contents(site: &Site) -> String {
    site.script("git locks list; git locks sem list")
}

fn microseconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as u64
}

#[test]
fn both_tools_need_offline() {
    let site = Site::new();
    site.run("repair").fails("usage", "--offline");
    site.run("migrate").fails("usage", "--offline");
    assert!(!site.dir.exists());
}

#[test]
fn a_healthy_store_keeps_every_record_and_event() {
    let mut site = Site::new().filled().crowded();
    site.script("seq 1000 | git locks claim --job big --holder alice --ttl 5 --note why --shared --stdin");
    site.at(NOW + 5);
    let before = (contents(&site), site.run("log").ok().stdout);
    assert_eq!(repair(&site), [""; 0]);
    assert_eq!((contents(&site), site.run("log").ok().stdout), before);
    assert_eq!(site.next_fence(), 208);
    assert_eq!(site.plumb("fsck --strict --unreachable", ""), "");
}

#[test]
fn everything_that_goes_is_named() {
    let site = Site::new().filled();
    site.put("file.w stray fix", Some(b""));
    site.lose(&site.value("job build"));
    site.garble(&site.value("sem gpu"));
    let wanted = ["file.w stray fix", "job build", "job docs", "sem gpu", "slot gpu one", "slot gpu two"];
    assert_eq!(repair(&site), wanted);
    assert_eq!(site.jobs(), ["fix"]);
    site.run("check dist/ docs/ stray").ok();
    site.assert_healthy();
    assert_eq!(site.next_fence(), 7);
}

#[test]
fn what_the_redo_log_has_is_not_dropped() {
    let site = Site::new();
    site.run("claim --job a --holder alice a").ok();
    site.lose(&site.value("job a"));
    assert_eq!(repair(&site), [""; 0]);
    assert_eq!(site.jobs(), ["a"]);
}

#[test]
fn of_two_in_conflict_the_later_grant_stays_with_its_family() {
    let site = Site::new().filled();
    site.force("top", 1, None, "top");
    site.force("late", 6, Some("top"), "src/main.rs");
    assert_eq!(repair(&site), ["job fix"]);
    assert_eq!(site.run("check src/main.rs").exits(1).one()["job"], "late");
}

#[test]
fn in_our_own_store_records_outlive_their_nodes() {
    let site = Site::new().filled().crowded();
    let before = contents(&site);
    for is_root in [false, true] {
        let node = if is_root { site.root_node() } else { site.leaf("job j0100") };
        site.garble(&node);
        site.run("list").fails("store-read", &node);
        assert!(repair(&site).contains(&node));
        assert_eq!(contents(&site), before);
        site.assert_healthy();
    }
    assert_eq!(site.next_fence(), 207);
}

#[test]
fn a_leftover_file_does_not_bring_back_a_released_job() {
    let site = Site::new().filled().crowded();
    let record = site.text("job j0199");
    site.script("git locks release --job j0199; git locks sweep");
    site.blob(record);
    let leaf = site.leaf("file.w src|0000.rs j0000");
    site.lose(&leaf);
    assert_eq!(repair(&site), [leaf]);
    site.run("show --job j0199").exits(1);
}

#[test]
fn in_a_project_the_jobs_of_a_lost_node_are_named() {
    let site = Site::in_project("").crowded();
    let (leaf, mut before) = (site.leaf("job j0100"), site.jobs());
    site.lose(&leaf);
    let (dropped, after) = (repair(&site), site.jobs());
    before.retain(|job| !after.contains(job));
    assert!(before.contains(&"j0100".to_owned()));
    assert_eq!(dropped.iter().filter_map(|subject| subject.strip_prefix("job ")).collect::<Vec<_>>(), before);
}

#[test]
fn a_lost_counter_restarts_from_the_time() {
    let losses: [fn(&Site); 5] = [
        |site| site.garble(&site.tip()),
        |site| site.lose(&site.tip()),
        |site| site.reword("seq: ", "seq: x"),
        |site| drop(site.script(&format!("cd \"$STORE\"; rm git-locks/redo; echo junk > {STATE}"))),
        |site| drop(site.script(&format!("cd \"$STORE\"; rm git-locks/redo {STATE}"))),
    ];
    for lose in losses {
        let site = Site::new().filled();
        let (before, started) = (contents(&site), microseconds());
        lose(&site);
        assert!(repair(&site).contains(&"history".to_owned()));
        assert_eq!(contents(&site), before);
        assert!((started..=microseconds()).contains(&site.next_fence()));
        assert_eq!(column(&site.run("log --since 0").ok().out(), "event"), ["gap", "log"]);
        site.assert_healthy();
    }
}

#[test]
fn a_store_that_was_deleted_gives_no_fence_again() {
    let site = Site::new().filled();
    fs::remove_dir_all(&site.dir).unwrap();
    let started = microseconds();
    assert_eq!(repair(&site), ["history"]);
    assert!(site.next_fence() > started);
}

#[test]
fn a_fence_beyond_the_clock_is_not_given_again() {
    let site = Site::new().filled();
    site.edit("job fix", "fence: 3", "fence: 9000000000000000");
    assert_eq!(repair(&site), ["history"]);
    assert_eq!(site.next_fence(), 9_000_000_000_000_001);
}

#[test]
fn a_counter_that_is_too_low_vouches_for_no_ended_lease() {
    let site = Site::new().filled();
    let ended = site.next_fence();
    site.run("release --job next").ok();
    site.commit(&site.root_node(), "git-locks-state/1\n\naccess: path\nseq: 0\n");
    repair(&site);
    assert!(site.next_fence() > ended);
}

#[test]
fn a_store_on_a_server_is_examined_and_repaired() {
    let mut site = Site::named("server.git");
    site.script("git init -q --bare \"$STORE\"");
    let url = format!("file://{}", site.dir.display());
    site.set("GIT_LOCKS_STORE", url);
    let site = site.filled();
    site.edit("job fix", "expires: ", "expires: x");
    assert_eq!(column(&site.run("doctor").exits(1).out(), "subject"), ["job fix"]);
    assert_eq!(repair(&site), ["job fix"]);
    assert_eq!(site.jobs(), ["build", "docs"]);
    site.run("migrate --offline").fails("usage", "URL");
}
