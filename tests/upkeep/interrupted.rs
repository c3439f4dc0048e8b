//! However `migrate` is cut short, nothing reads as free meanwhile, and running it again finishes the job.

use crate::bash::{LAYOUTS, Layout, Old, assert_imported};
use crate::common::{GIT_LOCKS, Ran};
use crate::plumbing::Site;

const KILLED: i32 = 128 + 9;

/// Runs `attempt(1)`, `attempt(2)`, ... each on the store as it is now, until one is not killed. Gives how many were.
fn kill_at_each(site: &Site, attempt: impl Fn(usize) -> Ran) -> usize {
    site.script("cp -a \"$STORE\" ../pristine");
    let mut killed = 0;
    loop {
        let ran = attempt(killed + 1);
        if ran.code == KILLED {
            let seen = site.run("check dist/a.js");
            assert!(seen.code == 1 || seen.stderr.contains("git locks migrate --offline"), "{seen:#?}");
            site.run("migrate --offline").ok();
        }
        assert_imported(site);
        assert_eq!(site.id("config locks.reclaim", ""), "true");
        site.script("rm -rf \"$STORE\"; cp -a ../pristine \"$STORE\"");
        if ran.code != KILLED {
            site.script("rm -rf ../pristine");
            return killed;
        }
        killed += 1;
    }
}

#[test]
fn killed_at_each_step_that_changes_a_file() {
    for layout in LAYOUTS {
        let site = Old::sample().site(layout);
        // Strace counts each system call by itself, and those that a name with `?` lacks on some machines are none.
        for calls in ["pwrite64", "?rename,?renameat", "renameat2", "?unlink,unlinkat", "fdatasync"] {
            let killed = kill_at_each(&site, |nth| {
                let inject = format!("inject={calls}:signal=KILL:when={nth}");
                let args = ["-o", "/dev/null", "-e", &inject, GIT_LOCKS, "migrate", "--offline"];
                Ran::of(site.command("strace").args(args), "")
            });
            assert!(killed > 0 || calls.contains("rename"), "{calls}");
        }
    }
}

#[test]
fn killed_after_each_git_that_it_starts() {
    for layout in LAYOUTS {
        let mut site = Old::sample().site(layout);
        site.wrap_git(
            r#"[ -n "${NTH-}" ] || exec "$GIT" "$@"
            "$GIT" "$@" || exit
            echo >> "$HOME/calls-$NTH"
            [ "$(wc -l < "$HOME/calls-$NTH")" -lt "$NTH" ] || kill -KILL "$PPID""#,
        );
        let attempt = |nth: usize| Ran::of(site.locks("migrate --offline").env("NTH", nth.to_string()), "");
        assert!(kill_at_each(&site, attempt) > 1);
    }
}

/// A store whose migration failed at the old refs, because a git that was killed left one of them locked.
fn half_migrated() -> Site {
    let site = Old::sample().site(Layout::PerRef);
    let stale = site.write(site.dir.join("refs/locks/jobs/build.lock"), "");
    site.run("migrate --offline").fails("store-write", "build.lock");
    std::fs::remove_file(stale).unwrap();
    site
}

#[test]
fn some_of_the_old_refs_were_gone_already() {
    let site = half_migrated();
    site.assert_refused("git locks migrate --offline");
    site.script(
        "cd \"$STORE\"/refs/locks; rm jobs/build sem/gpu/meta sem/gpu/slots/train-1 $(ls paths/* | head -3)",
    );
    site.run("migrate --offline").ok();
    assert_imported(&site);
}

#[test]
fn locks_that_old_clients_took_after_the_interruption_are_kept() {
    let site = half_migrated();
    Old::default().lock("later", "dan", 1, "", &["later"]).write(&site, Layout::PerRef);
    site.run("migrate --offline").ok();
    assert_eq!(site.run("check later").exits(1).one()["holder"], "dan");
    site.run("release --job later").ok();
    assert_imported(&site);
}
