//! Stores that the caller may not write, and stores that several Unix users share.
//!
//! Root runs these as other users. Anyone else runs them as themselves, under the same modes and umasks.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::bash::{LAYOUTS, Old, assert_imported};
use crate::common::{GIT_LOCKS, Ran, wait_until};
use crate::plumbing::{STATE, Site, column, walk};

const GROUP: u32 = 61_000;
const ANN: u32 = 61_001;
const BEN: u32 = 61_002;

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A site that any user can enter, with a copy of the tool that they can run.
fn open_site() -> Site {
    let site = Site::named("store");
    site.script(&format!("cp '{GIT_LOCKS}' ../git-locks; chmod -R a+rX .."));
    site
}

/// Runs the tool as `user`, with a umask that shares nothing.
fn run_as(site: &Site, user: u32, words: &str) -> Ran {
    let setpriv = format!("setpriv --reuid {user} --regid {user} --groups {GROUP}");
    let script = format!("umask 077; exec {} ./git-locks {words}", if is_root() { &setpriv } else { "" });
    Ran::of(site.command("sh").args(["-c", &script]).current_dir(&site.root), "")
}

/// Runs `work` while the store's modes are changed by `change`. They are then opened, so that it can be removed.
fn restricted(site: &Site, change: &str, work: impl FnOnce()) {
    site.script(&format!("cd \"$STORE\"; chmod -R a+rX .; {change}"));
    work();
    site.script("chmod -R u+rwX \"$STORE\"");
}

const READ_ONLY: &str = "chmod -R a-w .";

#[test]
fn a_read_only_store_answers_reads_and_refuses_writes() {
    let site = open_site().filled();
    site.run("claim --job unsettled --holder carol x").ok();
    let reads =
        ["check x dist/a y", "list", "show --job fix", "ttl --job fix", "sem list", "log", "doctor", "store"];
    let wanted = reads.map(|words| site.run(words)).map(|ran| (ran.code, ran.stdout));
    restricted(&site, READ_ONLY, || {
        site.untouched_by(|| {
            assert_eq!(
                reads.map(|words| run_as(&site, ANN, words)).map(|ran| (ran.code, ran.stdout)),
                wanted
            );
            for words in [
                "claim --job a --holder h a",
                "claim --job a --holder h --wait 60 a",
                "extend --job fix --ttl 5",
                "release --job fix",
                "sem create a --capacity 1",
                "sem release gpu --job one",
                "with a -- echo ran",
                "sweep",
                "repair --offline",
                "migrate --offline",
            ] {
                run_as(&site, ANN, words).fails("store-write", site.dir.to_str().unwrap());
            }
        });
    });
}

#[test]
fn a_reader_who_cannot_settle_sees_what_only_the_redo_log_has() {
    let site = open_site().filled();
    let before = site.tip();
    site.run("claim --job last --holder carol x").ok();
    site.lose(&site.value("job last"));
    site.write(site.dir.join(STATE), before + "\n");
    restricted(&site, READ_ONLY, || {
        assert_eq!(site.untouched_by(|| run_as(&site, ANN, "check x")).exits(1).one()["job"], "last");
    });
}

#[test]
fn an_old_store_that_is_read_only_is_not_migrated() {
    for layout in LAYOUTS {
        let site = open_site();
        site.script("git init -q --bare \"$STORE\"");
        Old::sample().write(&site, layout);
        restricted(&site, READ_ONLY, || {
            site.untouched_by(|| run_as(&site, ANN, "migrate --offline"))
                .fails("store-write", "cannot write");
        });
    }
}

#[test]
fn a_file_that_may_not_be_read_is_no_damage_and_is_not_dropped() {
    for commit_is_lost in [false, true] {
        let site = open_site().filled();
        let record = site.file_of(&site.value("job fix"));
        if commit_is_lost {
            site.lose(&site.tip());
        }
        restricted(&site, &format!("chmod -R a+w .; chmod 0 '{}'", record.display()), || {
            run_as(&site, ANN, "check src/main.rs").exits(2);
            run_as(&site, ANN, "doctor").exits(2);
            run_as(&site, ANN, "repair --offline").fails("store-read", "Permission denied");
        });
        site.run("repair --offline").ok();
        assert_eq!(site.jobs(), ["build", "docs", "fix"]);
    }
}

fn shared_site() -> Site {
    let site = open_site();
    site.script("umask 077; git init -q --bare --shared \"$STORE\"");
    if is_root() {
        site.script(&format!(
            "chown -R {ANN}:{GROUP} \"$STORE\"; find \"$STORE\" -type d -exec chmod g+s {{}} +"
        ));
    }
    site
}

/// Asserts that the group may do with each file what its owner may.
#[track_caller]
fn assert_shared(site: &Site) {
    let group = fs::metadata(&site.dir).unwrap().gid();
    for path in ["objects", "refs", "git-locks"].into_iter().flat_map(|dir| walk(&site.dir.join(dir))) {
        let meta = fs::metadata(&path).unwrap();
        assert_eq!((meta.mode() >> 3 & 7, meta.gid()), (meta.mode() >> 6 & 7, group), "{path:?}");
    }
}

#[test]
fn users_with_strict_umasks_share_a_store() {
    let site = shared_site();
    run_as(&site, ANN, "claim --job a --holder ann src/").ok();
    assert_eq!(
        run_as(&site, BEN, "claim --job b --holder ben --wait 1 src/a").exits(1).err()[1]["holder"],
        "ann"
    );
    run_as(&site, BEN, "sem create gpu --capacity 1").ok();
    // Enough objects that each user meets directories that the other made.
    for (n, user) in (0..20).zip([ANN, BEN].into_iter().cycle()) {
        run_as(&site, user, &format!("with --sem gpu file-{n} -- true")).ok();
    }
    assert_shared(&site);
    site.script("umask 077; git --git-dir \"$STORE\" gc --quiet");
    for (user, words) in
        [(BEN, "extend --job a --ttl 9"), (ANN, "sweep"), (BEN, "repair --offline"), (ANN, "doctor")]
    {
        run_as(&site, user, words).ok();
    }
    assert_eq!(run_as(&site, BEN, "release --job a").ok().one()["paths"], 1);
    assert_shared(&site);
    site.assert_healthy();
}

#[test]
fn one_user_sees_that_another_s_command_is_alive_and_waits_for_it() {
    let mut site = shared_site();
    site.script("mkdir -m 777 ../signs");
    site.set("GIT_LOCKS_NOW", "1000");
    std::thread::scope(|scope| {
        let hold =
            "with --holder ann x -- sh -c 'touch signs/held; until [ -e signs/done ]; do sleep 0.02; done'";
        let holder = scope.spawn(|| run_as(&site, ANN, hold));
        wait_until("ann holds it", || site.root.join("signs/held").exists() || holder.is_finished());
        // Long after the lease's expiry, only the holder's beacon says that it is live.
        let seen = run_as(&site, BEN, "with --holder ben y -- env GIT_LOCKS_NOW=999999 ./git-locks check x");
        let waiter = scope.spawn(|| run_as(&site, BEN, "claim --job b --holder ben --wait 600 x"));
        let waiting = || column(&run_as(&site, ANN, "list --waiting").out(), "holder") == ["ben"];
        wait_until("ben waits", || waiter.is_finished() || waiting());
        site.write("../signs/done", "");
        assert_eq!(column(&seen.exits(1).out(), "state"), ["held"]);
        holder.join().unwrap().ok();
        assert_eq!(column(&waiter.join().unwrap().ok().err(), "event"), ["waiting"]);
    });
    assert_shared(&site);
}

#[test]
fn one_user_migrates_a_shared_store_and_another_uses_it() {
    for layout in LAYOUTS {
        let site = shared_site();
        Old::sample().write(&site, layout);
        run_as(&site, ANN, "migrate --offline").ok();
        run_as(&site, BEN, "with other -- true").ok();
        assert_shared(&site);
        assert_imported(&site);
    }
}
