//! Sharing `refs/locks/state` with stock git, and with writers of ours that have died.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::common::{Ran, Sandbox};
use crate::store::{REF, Store};

const FIRST: &str = "claim --job first --holder alice a";
const SECOND: &str = "claim --job second --holder bob b";
const LOCK: &str = "refs/locks/state.lock";

#[test]
fn a_ref_lock_that_is_not_ours_is_never_touched() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox).after(&[FIRST]);
    let (before, lock) = (store.reservations(), sandbox.write(store.path.join(LOCK), ""));

    store.run(SECOND).fails("store-write", "state.lock is held by another program");
    assert!(lock.exists());
    assert_eq!(store.reservations(), before);

    fs::remove_file(lock).unwrap();
    store.after(&[SECOND]).assert_tidy();
}

#[test]
fn the_ref_lock_of_a_killed_writer_is_cleared() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox).after(&[FIRST]);
    store.kill_at_first_sync("release --job first");
    assert!(store.path.join(LOCK).exists());

    let store = store.after(&[SECOND]);
    assert!(!store.path.join(LOCK).exists());
    store.assert_tidy();
}

#[test]
fn a_writer_gives_way_while_git_holds_the_ref() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox).after(&[FIRST]);
    let root = store.git(&format!("rev-parse {REF}")).ok().stdout;
    let mut git = store.command("git");
    let mut git = git
        .env("GIT_DIR", &store.path)
        .args(["update-ref", "--stdin"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = git.stdin.take().unwrap();
    write!(input, "start\nverify {REF} {root}prepare\n").unwrap();
    let mut answers = BufReader::new(git.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(answers.any(|answer| answer == "prepare: ok"));

    store.run(SECOND).fails("store-write", "state.lock");
    writeln!(input, "commit").unwrap();
    drop(input);
    Ran::from(git.wait_with_output().unwrap()).ok();
    store.after(&[SECOND]).assert_tidy();
}

#[test]
fn a_root_that_git_puts_there_wins() {
    let sandbox = Sandbox::new();
    let (store, other) = (Store::new(&sandbox).after(&[FIRST]), Store::new(&sandbox).after(&[SECOND]));
    store.git(&format!("fetch --quiet {} +{REF}:{REF}", other.path.display())).ok();

    assert_eq!(store.reservations(), other.reservations());
    store.after(&[FIRST, "sweep"]).assert_healthy();
}

#[test]
fn a_setting_that_only_git_can_read_does_not_make_the_store_grow() {
    let sandbox = Sandbox::new();
    let store = Store::new(&sandbox).after(&[FIRST]);
    let mut config = fs::File::options().append(true).open(store.path.join("config")).unwrap();
    write!(config, "[notes]\n\tabout = on two \\\n lines\n").unwrap();

    store.after(&[SECOND, "release --job first", "sweep"]).assert_tidy();
}

#[test]
fn first_writers_that_race_share_one_store() {
    let sandbox = Sandbox::new();
    for _ in 0..5 {
        let store = Store::new(&sandbox);
        let start = |n| store.locks(&format!("claim --job job-{n} --holder h{n} prize")).spawn().unwrap();
        let racers = Vec::from_iter((0..8).map(start));
        let ran =
            Vec::from_iter(racers.into_iter().map(|racer| Ran::from(racer.wait_with_output().unwrap())));
        let mut codes = Vec::from_iter(ran.iter().map(|ran| ran.code));
        codes.sort_unstable();
        assert_eq!(codes, [0, 1, 1, 1, 1, 1, 1, 1], "{ran:#?}");
        store.assert_tidy();
    }
}

#[test]
fn files_that_are_written_over_are_never_anyone_elses() {
    let mut sandbox = Sandbox::new();
    let churn = "for n in 1 2 3; do git locks claim --job c --holder h c && git locks release --job c; done";
    sandbox.run(FIRST).ok();
    sandbox.sh(churn).ok();
    let store = sandbox.store();
    sandbox.set("STORE", &store);

    // A copy made of hard links, and symlinks in the place of spares.
    let sums = "find ../copy ../target -type f ! -name redo | sort | xargs cksum";
    let link = "cp -al $STORE ../copy && echo mine >../target && cd $STORE/git-locks && \
                for name in spare0 next; do test -f $name && ln -sf $OLDPWD/../target $name || exit; done";
    sandbox.sh(link).ok();
    let before = sandbox.sh(sums).ok().stdout;
    sandbox.sh(churn).ok();
    assert_eq!(sandbox.sh(sums).ok().stdout, before);
    sandbox.assert_healthy();
}
