//! Every version opens a store of the first format whole, and refuses a format that it does not know.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::common::{CHECKOUT, Ran, line};
use crate::plumbing::{Site, column};

/// A store of `git-locks-state/1` whose last three transactions are only in its redo log.
fn frozen() -> Site {
    let site = Site::named("store");
    site.script(&format!(
        "mkdir \"$STORE\"; tar -xz --no-same-owner -C \"$STORE\" -f '{CHECKOUT}/tests/upkeep/state-1/store.tar.gz'"
    ));
    site
}

/// Whether `now` says all that `then` did. A later version may add fields.
fn covers(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| covers(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| covers(now, then))
        }
        _ => now == then,
    }
}

#[track_caller]
fn assert_whole(site: &Site) {
    let now = site.script("git locks list; git locks sem list; git locks log");
    let lines = |text: &str| Value::Array(text.lines().map(line).collect());
    assert!(covers(&lines(&now), &lines(include_str!("state-1/answers.jsonl"))), "{now}");
    site.assert_healthy();
}

#[test]
fn the_frozen_store_has_every_kind_of_key_and_needs_its_redo_log() {
    let site = frozen();
    let keys = site.keys();
    let kinds: BTreeSet<&str> = keys.keys().map(|key| key.split(' ').next().unwrap()).collect();
    assert_eq!(
        Vec::from_iter(kinds),
        ["dir.r", "dir.w", "file.r", "file.w", "job", "kid", "log", "sem", "slot"]
    );
    assert!(keys.contains_key("job big head") && keys.keys().any(|key| key.contains("%~")));
    assert_ne!(site.leaf("dir.r lib| reader"), site.leaf("sem gpu"));
    assert!(keys.contains_key("job gone") && !keys.contains_key("job logged"));
}

#[test]
fn the_frozen_store_opens_whole() {
    let site = frozen();
    assert_whole(&site);

    let mut check = site.locks("check dist/a lib/a Cargo.toml generated/file-050.txt logged wrapped gone");
    check.args(["read me|100%\\.md", &format!("{:>1300}", "x")]);
    let seen = Ran::of(&mut check, "").exits(1).out();
    assert_eq!(
        column(&seen, "job"),
        ["build", "reader", "reader", "big", "logged", "wrapped", "build", "long"]
    );
    assert_eq!(column(&seen, "state")[4..7], ["held", "expired", "free"]);
    assert_eq!(site.next_fence(), 53);
    assert_eq!(site.run("release --job build").ok().one()["cascaded"][0], "child");
    assert_eq!(column(&site.run("sweep").ok().out(), "job"), ["wrapped", "wrapped"]);
    site.assert_healthy();
}

#[test]
fn the_frozen_store_loses_nothing_to_repair_or_migrate() {
    for words in ["repair --offline", "migrate --offline"] {
        let site = frozen();
        assert_eq!(site.run(words).ok().one()["entries"], 10);
        assert_whole(&site);
    }
}

#[test]
fn an_unknown_format_is_refused_by_every_command() {
    let site = Site::new().filled();
    site.reword("git-locks-state/1", "git-locks-state/2");
    for words in ["doctor", "repair --offline", "migrate --offline"] {
        site.untouched_by(|| site.run(words)).fails("store-read", "unknown format 'git-locks-state/2'");
    }
    site.assert_refused("unknown format 'git-locks-state/2'");
    site.plumb("fsck --strict", "");
}
