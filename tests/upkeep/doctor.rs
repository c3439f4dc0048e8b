//! Each of `doctor`'s checks fires, and nothing else with it. It writes nothing, and `repair` mends what it finds.

use std::fs;

use serde_json::json;

use crate::bash::{Layout, Old};
use crate::common::CHECKOUT;
use crate::plumbing::{NOW, STATE, Site, column};

/// Asserts exactly these findings, as `check: subject`.
#[track_caller]
pub fn finds(site: &Site, wanted: &[&str]) {
    let lines = site.untouched_by(|| site.run("doctor")).exits(1).out();
    let found = column(&lines, "check").into_iter().zip(column(&lines, "subject"));
    let mut found: Vec<String> = found.map(|(check, subject)| format!("{check}: {subject}")).collect();
    let mut wanted = wanted.to_vec();
    found.sort_unstable();
    wanted.sort_unstable();
    assert_eq!(found, wanted, "{lines:#?}");
    let verdict = lines.last().unwrap();
    assert_eq!((&verdict["healthy"], &verdict["findings"]), (&json!(false), &json!(wanted.len())));
}

/// Like [`finds`], and then `repair` makes the store healthy, with these jobs in it.
#[track_caller]
fn finds_and_repair_keeps(site: &Site, wanted: &[&str], jobs: &[&str]) {
    finds(site, wanted);
    site.run("repair --offline").ok();
    site.assert_healthy();
    assert_eq!(site.jobs(), jobs);
}

const ALL: &[&str] = &["build", "docs", "fix"];

#[test]
fn a_healthy_store_gets_one_line_that_says_what_was_examined() {
    let site = Site::new().filled();
    site.run("claim --job unsettled --holder carol a b").ok();
    let verdict = site.untouched_by(|| site.run("doctor")).ok().one();
    assert_eq!(verdict["store"], site.dir.to_str().unwrap());
    assert_eq!(verdict["basis"], json!({"refs": 13, "records": 7, "now": NOW, "root": site.tip()}));
    assert_eq!((&verdict["healthy"], &verdict["findings"]), (&json!(true), &json!(0)));
}

#[test]
fn an_absent_store_is_healthy_and_stays_absent() {
    let site = Site::new();
    assert_eq!(site.run("doctor").ok().one()["basis"], json!({"refs": 0, "records": 0, "now": NOW}));
    assert!(!site.home.join(".git-stunts").exists());
}

#[test]
fn every_check_has_a_test_here_and_a_row_in_the_docs() {
    let page = fs::read_to_string(format!("{CHECKOUT}/docs/recovery.md")).unwrap();
    for check in Site::new().run("doctor").ok().one()["checks"].as_array().unwrap() {
        let check = check.as_str().unwrap();
        assert!(include_str!("doctor.rs").contains(&format!("\"{check}: ")), "no test fires {check}");
        assert!(page.contains(&format!("| `{check}` |")), "the docs lack {check}");
    }
}

#[test]
fn a_record_that_does_not_decode() {
    let good = Site::new().filled().text("job fix");
    for bad in [
        Vec::new(),
        b"junk\n".to_vec(),
        [good.as_bytes(), b"caf\xe9\n"].concat(),
        good.replace("bob", "b\0b").into(),
        good.replace("git-locks/1", "git-locks/2").into(),
        good.replace("expires: ", "expires: 99999999999").into(),
        good.replace("holder: bob\n", "").into(),
        good.replace("holder: bob\n", "holder: bob\nholder: eve\n").into(),
        good.replace("src/", "../").into(),
        good.replace("job: fix", "job: other").into(),
    ] {
        let site = Site::new().filled();
        site.put("job fix", Some(&bad));
        // Its index entry is not called a stray: a list that cannot be read is no evidence.
        finds_and_repair_keeps(&site, &["record: job fix"], &["build", "docs"]);
    }
}

#[test]
fn a_record_without_paths() {
    let site = Site::new().filled();
    site.edit("job fix", "src/main.rs\n", "");
    let wanted = ["record: job fix", "index-stray: file.w src|main.rs fix"];
    finds_and_repair_keeps(&site, &wanted, &["build", "docs"]);
}

#[test]
fn each_damaged_object_is_named() {
    let site = Site::new().filled();
    let (job, slot) = (site.value("job fix"), site.value(&site.seat("one")));
    site.garble(&job);
    site.lose(&slot);
    let report = site.run("doctor").stdout;
    assert!(report.contains(&job) && report.contains(&slot), "{report}");
    let slot = format!("record: {}", site.seat("one"));
    finds_and_repair_keeps(&site, &["record: job fix", &slot], &["build", "docs"]);
}

#[test]
fn a_damaged_record_fails_only_the_commands_that_depend_on_it() {
    let site = Site::new().filled();
    site.garble(&site.value("job fix"));
    for words in ["check src/main.rs", "check src/", "list", "claim --job b --holder bob src/main.rs"] {
        site.run(words).fails("store-read", "git locks doctor");
    }
    site.run("check dist/a").exits(1);
    site.run("claim --job b --holder bob src/lib.rs").ok();
}

#[test]
fn a_key_of_no_known_kind() {
    let site = Site::new().filled();
    site.put("README", Some(b"hello\n"));
    finds_and_repair_keeps(&site, &["record: README"], ALL);
}

#[test]
fn the_value_of_the_index_entries() {
    let site = Site::new().filled();
    let empty = site.value("kid build docs");
    site.lose(&empty);
    finds_and_repair_keeps(&site, &[&format!("record: {empty}")], ALL);
}

#[test]
fn a_head_that_disagrees_with_its_record() {
    let site = Site::new();
    site.script("seq 1000 | git locks claim --job big --holder alice --stdin");
    site.edit("job big head", "alice", "eve");
    finds_and_repair_keeps(&site, &["record: job big head"], &["big"]);
    assert_eq!(site.run("check 7").exits(1).one()["holder"], "alice");
}

#[test]
fn an_index_entry_that_is_missing() {
    let site = Site::new().filled();
    site.put("dir.w dist| build", None);
    site.put("kid build docs", None);
    finds_and_repair_keeps(
        &site,
        &["index-missing: dir.w dist| build", "index-missing: kid build docs"],
        ALL,
    );
    site.run("check dist/a").exits(1);
    assert_eq!(site.run("release --job build").ok().one()["cascaded"], json!(["docs"]));
}

#[test]
fn an_index_entry_that_no_record_calls_for() {
    let site = Site::new().filled();
    for key in ["file.w other fix", "file.r x nobody", "kid build fix"] {
        site.put(key, Some(b""));
    }
    let wanted =
        ["index-stray: file.w other fix", "index-stray: file.r x nobody", "index-stray: kid build fix"];
    finds_and_repair_keeps(&site, &wanted, ALL);
}

#[test]
fn a_parent_that_is_missing() {
    let site = Site::new().filled();
    site.force("orphan", 1, Some("nobody"), "x");
    finds_and_repair_keeps(&site, &["parent-missing: job orphan"], ALL);
}

#[test]
fn a_parent_with_another_holder() {
    let site = Site::new().filled();
    site.edit("job docs", "alice", "eve");
    finds_and_repair_keeps(&site, &["parent-holder: job docs"], &["build", "fix"]);
}

#[test]
fn a_parent_that_has_expired_is_for_sweep() {
    let mut site = Site::new().filled();
    site.run("extend --job build --ttl 10").ok();
    site.at(NOW + 10);
    finds(&site, &["parent-expired: job docs"]);
    site.run("sweep").ok();
    site.assert_healthy();
}

#[test]
fn parents_in_a_circle() {
    let site = Site::new().filled();
    for (job, fence, parent) in [("a", 1, "b"), ("b", 2, "a"), ("below", 3, "a"), ("own", 4, "own")] {
        site.force(job, fence, Some(parent), job);
    }
    let wanted = ["family-cycle: job a", "family-cycle: job b", "family-cycle: job own"];
    finds_and_repair_keeps(&site, &wanted, ALL);
}

#[test]
fn two_live_jobs_that_overlap() {
    let site = Site::new().filled();
    site.force("same", 2, None, "src/main.rs");
    site.force("under", 0, None, "dist/a.js");
    finds_and_repair_keeps(&site, &["conflict: job same", "conflict: job under"], ALL);
}

#[test]
fn overlaps_that_the_rules_allow_are_no_finding() {
    let site = Site::new().filled();
    site.script("for job in r1 r2; do git locks claim --job $job --holder $job --shared lib/ lib/a; done");
    site.force("over", 5, None, "src/main.rs");
    site.edit("job over", "expires: 18", "expires: 17");
    site.assert_healthy();
}

#[test]
fn slots_without_a_semaphore() {
    let site = Site::new().filled();
    site.put("sem gpu", None);
    finds_and_repair_keeps(
        &site,
        &["semaphore-missing: slot gpu one", "semaphore-missing: slot gpu two"],
        ALL,
    );
}

#[test]
fn more_live_slots_than_the_capacity() {
    let site = Site::new().filled();
    let seat = site.seat("one");
    let third = site.text(&seat).replace("job: one", "job: three").replace("fence: 5", "fence: 4");
    site.put(&seat.replace("one", "three"), Some(third.as_bytes()));
    finds_and_repair_keeps(&site, &["capacity: slot gpu three"], ALL);
    assert_eq!(site.run("sem show gpu").ok().one()["live"], 2);
}

#[test]
fn a_slot_number_that_is_taken_or_too_high() {
    for number in [1, 2] {
        let site = Site::new().filled();
        let seat = site.seat("one");
        let record = site.text(&seat).replace("slot: 0", &format!("slot: {number}"));
        site.put(&seat, None);
        site.put(&seat.replace(" 0 ", &format!(" {number} ")), Some(record.as_bytes()));
        finds_and_repair_keeps(&site, &["slot-number: slot gpu one"], ALL);
    }
}

#[test]
fn a_slot_whose_key_disagrees_with_its_record() {
    let site = Site::new().filled();
    let seat = site.seat("one");
    site.edit(&seat, "expires: 1", "expires: 2");
    site.run("sem show gpu").fails("store-read", "it belongs under");
    finds_and_repair_keeps(&site, &[&format!("record: {seat}")], ALL);
}

#[test]
fn a_fence_above_the_counter() {
    let site = Site::new().filled();
    site.edit("job fix", "fence: 3", "fence: 7");
    finds_and_repair_keeps(&site, &["fence: job fix"], ALL);
}

#[test]
fn history_that_cannot_be_read() {
    let site = Site::new().filled();
    site.reword("\"claimed\"", "\"stolen\"");
    finds_and_repair_keeps(&site, &[&format!("history: {STATE}")], ALL);
    assert_eq!(site.next_fence(), 7);
}

#[test]
fn a_hole_in_the_history() {
    let site = Site::new().crowded();
    let pages: Vec<String> = site.keys().into_keys().filter(|key| key.starts_with("log ")).collect();
    site.garble(&site.value(&pages[1]));
    finds(&site, &[&format!("history: {}", pages[0]), &format!("history: {}", pages[1])]);
    site.run("repair --offline").ok();
    site.assert_healthy();
    let kept = pages[1]["log ".len()..].parse::<u64>().unwrap() + 1..=200;
    assert_eq!(
        column(&site.run("log").ok().out(), "seq"),
        kept.map(|seq| seq.to_string()).collect::<Vec<_>>()
    );
}

#[test]
fn a_lost_leaf_of_the_index_makes_no_other_finding() {
    let site = Site::new().crowded();
    let leaf = site.leaf("file.w src|0000.rs j0000");
    site.garble(&leaf);
    finds(&site, &[&format!("tree: {leaf}")]);
}

#[test]
fn a_tree_whose_shape_is_wrong() {
    let site = Site::new().filled();
    let (message, keys) = (site.message(), site.keys());
    let leaf = |wanted: fn(&str) -> bool| {
        site.node(keys.iter().filter(|(key, _)| wanted(key)).map(|(key, (id, _))| (&**key, &**id)))
    };
    let branch = |lower: &str, upper: &str| {
        site.id("mktree", format!("040000 tree {lower}\t000 \n040000 tree {upper}\t001 k\n"))
    };
    let (lower, upper) = (leaf(|key| key < "k"), leaf(|key| key >= "k"));
    site.commit(&branch(&lower, &upper), &message);
    site.assert_healthy();

    let uneven = branch(&site.id("mktree", format!("040000 tree {lower}\t000 \n")), &upper);
    site.commit(&uneven, &message);
    finds(&site, &[&format!("tree: {uneven}")]);

    let overflowing = leaf(|key| key >= "k" || key == "job fix");
    site.commit(&branch(&lower, &overflowing), &message);
    finds_and_repair_keeps(&site, &[&format!("tree: {overflowing}"), "record: job fix"], ALL);
}

#[test]
fn a_ref_that_is_gone_with_the_redo_log() {
    let site = Site::new().filled();
    site.script(&format!("cd \"$STORE\"; rm -r git-locks {STATE}"));
    finds_and_repair_keeps(&site, &[&format!("tree: {STATE}")], ALL);
}

#[test]
fn what_the_redo_log_can_mend_is_reported_and_left_for_sweep() {
    let site = Site::new().filled();
    let record =
        site.run("claim --job new --holder carol new").ok().one()["record"].as_str().unwrap().to_owned();
    site.garble(&record);
    fs::write(site.dir.join(STATE), "junk\n").unwrap();
    finds(&site, &[&format!("redo-log: {record}"), &format!("redo-log: {STATE}")]);
    site.run("sweep").ok();
    site.assert_healthy();
    assert_eq!(site.jobs(), ["build", "docs", "fix", "new"]);
}

#[test]
fn a_damaged_redo_log() {
    // In the header, and in the first entry.
    for offset in [20, 4200] {
        let site = Site::new().filled();
        site.run("claim --job new --holder carol new").ok();
        let mut log = fs::read(site.dir.join("git-locks/redo")).unwrap();
        log[offset] ^= 1;
        fs::write(site.dir.join("git-locks/redo"), log).unwrap();
        finds_and_repair_keeps(&site, &["redo-log: git-locks/redo"], &["build", "docs", "fix", "new"]);
    }
}

#[test]
fn a_bash_client_that_came_after_the_migration() {
    let site = Site::new().filled();
    Old::default().entry("jobs/late", "a record").write(&site, Layout::PerRef);
    finds(&site, &["old-refs: refs/locks/jobs/late"]);
    // The ref is not ours to drop, and must not be left without its blob.
    site.run("repair --offline").ok();
    assert_eq!(site.plumb("cat-file blob refs/locks/jobs/late", ""), "a record");
}

#[test]
fn a_store_with_no_readable_state_is_an_error_that_names_the_object() {
    let site = Site::new().filled();
    let commit = site.tip();
    site.garble(&commit);
    site.untouched_by(|| site.run("doctor"))
        .fails("store-read", &commit)
        .fails("store-read", "repair --offline");
}
