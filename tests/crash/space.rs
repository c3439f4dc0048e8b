//! A full disk, and a store that stays small.

use crate::common::{Sandbox, line};
use crate::store::{Store, output};

/// On a small file system of its own, it fills the disk and then gives back a block at a time.
const FILL: &str = r#"
set -eu
mount -t tmpfs -o size=1m none "$DISK"
git-locks claim --job before --holder alice a >/dev/null
[ -z "$SETTLE" ] || git-locks sweep
git-locks list >listed
cat /dev/zero >"$DISK/ballast" 2>/dev/null || true

if git-locks with --job during --holder bob b -- touch ran; then exit 1; fi
until git-locks claim --job after --holder bob $PATHS >/dev/null; do
    git-locks list | cmp - listed
    truncate -s -4096 "$DISK/ballast"
done

rm "$DISK/ballast"
git-locks list
git-locks doctor >/dev/null
git --git-dir "$GIT_LOCKS_STORE" fsck --strict --unreachable 2>/dev/null
"#;

#[test]
fn a_full_disk_refuses_writes_and_answers_reads_until_there_is_room() {
    // The larger claim also has to make the log grow.
    for (settle, paths) in [("", 1), ("yes", 20)] {
        let sandbox = Sandbox::new();
        let store = Store::new(&sandbox);
        let paths = Vec::from_iter((0..paths).map(|n| format!("{n}{}", "p".repeat(3000)))).join(" ");
        let mut script = store.command("unshare");
        script.args(["--map-root-user", "--mount", "sh", "-c", FILL]);
        let ran =
            output(script.env("DISK", store.disk.path()).env("SETTLE", settle).env("PATHS", paths)).ok();

        assert!(!sandbox.repo.join("ran").exists());
        assert!(ran.err().len() > 2);
        for error in ran.err() {
            assert_eq!(error["reason"], "store-write");
            assert!(error["detail"].as_str().unwrap().contains("No space left"), "{error}");
        }
        assert_eq!(
            Vec::from_iter(ran.stdout.lines().map(|text| line(text)["job"].clone())),
            ["after", "before"]
        );
    }
}

/// Gives the store's greatest size.
fn cycle(times: usize) -> u64 {
    let sandbox = Sandbox::new();
    let (store, mut largest) = (Store::new(&sandbox), 0);
    for n in 1..=times {
        for words in
            [format!("claim --job job-{n} --holder alice src/{n}.rs"), format!("release --job job-{n}")]
        {
            assert!(store.locks(&words).output().unwrap().status.success());
        }
        if n % 100 == 0 {
            largest = largest.max(store.bytes_on_disk());
        }
    }
    store.assert_tidy();
    println!("at most {largest} bytes on disk in {times} cycles");
    largest
}

#[test]
fn claims_and_releases_leave_nothing_but_history() {
    assert!(cycle(200) < 3_000_000);
}

#[test]
fn a_large_record_is_not_kept_as_a_spare() {
    let sandbox = Sandbox::new();
    let paths = String::from_iter((0..2000).map(|n| format!("src/file-{n}.rs\n")));
    sandbox.feed("claim --job large --holder alice --stdin", paths).ok();
    sandbox.run("extend --job large --ttl 5").ok();
    let spares =
        sandbox.sh(&format!("stat -c %s '{}'/git-locks/spare*", sandbox.store().display())).ok().stdout;
    assert!(spares.lines().all(|size| size.parse::<u64>().unwrap() < 10_000), "{spares}");
}

#[test]
#[ignore = "soak"]
fn ten_thousand_cycles_stay_under_four_megabytes() {
    assert!(cycle(10_000) < 4_000_000);
}
