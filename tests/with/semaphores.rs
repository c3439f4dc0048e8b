//! `sem`.

use serde_json::{Value, json};

use crate::common::{Ran, Sandbox};
use crate::process::{assert_has, column, queued};

/// A store at the time 1000, with the semaphore `gpu`.
fn gpu(capacity: u64) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let created = sandbox.at(1000).run(&format!("sem create gpu --capacity {capacity}")).ok().one();
    assert_eq!(created, json!({"event": "created", "semaphore": "gpu", "capacity": capacity}));
    sandbox
}

impl Sandbox {
    fn acquire(&self, job: &str, words: &str) -> Ran {
        self.run(&format!("sem acquire gpu --job {job} --holder h {words}"))
    }

    fn slots(&self) -> Vec<Value> {
        self.run("sem show gpu").ok().one()["slots"].as_array().unwrap().clone()
    }
}

#[test]
fn a_slot_is_acquired_shown_and_released() {
    let mut sandbox = gpu(2);
    let acquired = sandbox.acquire("j", "--ttl 60 --note why").ok();
    let [record, acquisition, fence] =
        ["record", "acquisition", "fence"].map(|field| acquired.one()[field].take());
    let lease = r#""job":"j","holder":"h","note":"why","claimed":1000,"expires":1060"#;
    let ids = format!(r#""record":{record},"acquisition":{acquisition},"fence":{fence},"slot":0"#);
    let receipt = format!(r#"{{"event":"acquired","semaphore":"gpu",{lease},"live":1,"capacity":2,{ids}}}"#);
    assert_eq!(acquired.stdout.trim_end(), receipt);
    let shown =
        format!(r#"{{"semaphore":"gpu","capacity":2,"live":1,"slots":[{{{lease},"remaining":50,{ids}}}]}}"#);
    assert_eq!(sandbox.at(1010).run("sem show gpu").ok().stdout.trim_end(), shown);

    let release = || sandbox.run("sem release gpu --job j").ok().one();
    assert_eq!(
        release(),
        json!({"event": "released", "semaphore": "gpu", "job": "j", "live": 0, "capacity": 2})
    );
    assert_eq!(release(), json!({"event": "nothing", "semaphore": "gpu", "job": "j"}));
    sandbox.assert_healthy();
}

#[test]
fn the_lowest_free_number_is_given_until_there_is_none() {
    let sandbox = gpu(3);
    let number = |job: &str| sandbox.acquire(job, "").ok().one()["slot"].take();
    assert_eq!(["c", "b", "a"].map(number), [0, 1, 2]);
    let full =
        json!({"event": "refused", "reason": "capacity", "semaphore": "gpu", "capacity": 3, "live": 3});
    assert_eq!(sandbox.acquire("d", "").exits(1).err(), [full]);
    sandbox.sh("git-locks sem release gpu --job a && git-locks sem release gpu --job c").ok();
    assert_eq!(["d", "e"].map(number), [0, 2]);
}

#[test]
fn a_refresh_keeps_the_slot_and_an_expired_one_starts_anew() {
    let mut sandbox = gpu(2);
    sandbox.acquire("other", "--ttl 20").ok();
    let first = sandbox.acquire("j", "--ttl 60").ok().one();
    let active = json!({"event": "refused", "reason": "active", "job": "j", "semaphore": "gpu"});
    assert_eq!(sandbox.acquire("j", "--no-replace").exits(1).one(), active);
    assert_eq!(sandbox.run("with --job j --sem gpu -- true").exits(1).one(), active);

    let kept = json!({"slot": 1, "acquisition": first["acquisition"], "fence": first["fence"], "live": 2});
    assert_has(&sandbox.at(1010).acquire("j", "--ttl 60 --wait 600").ok().one(), kept);
    assert_eq!(column(&sandbox.slots(), "expires"), ["1070", "1020"]);

    let anew = sandbox.at(1070).acquire("j", "--no-replace").ok().one();
    assert_has(&anew, json!({"slot": 0, "live": 1}));
    assert!(anew["acquisition"] != first["acquisition"] && anew["fence"].as_u64() > first["fence"].as_u64());
    assert_eq!(sandbox.run("sweep").ok().stdout, "");
}

#[test]
fn every_guard_must_match_its_own_field() {
    let sandbox = gpu(1);
    let identity = |ran: Ran| ["record", "acquisition"].map(|field| column(&ran.out(), field).remove(0));
    let [old, _] = identity(sandbox.acquire("j", "--ttl 5"));
    let [record, acquisition] = identity(sandbox.acquire("j", "--ttl 6"));
    let release = |guards: &str| sandbox.run(&format!("sem release gpu --job j {guards}"));
    for guards in [
        format!("--record {old}"),
        format!("--acquisition {record}"),
        format!("--record {acquisition}"),
        format!("--acquisition {acquisition} --record {old}"),
        format!("--acquisition other --record {record}"),
    ] {
        let nothing = json!({"event": "nothing", "semaphore": "gpu", "job": "j", "reason": "superseded"});
        assert_eq!(release(&guards).ok().one(), nothing, "{guards}");
    }
    release("--acquisition=").fails("usage", "--acquisition");
    assert_eq!(
        release(&format!("--record {record} --acquisition {acquisition}")).ok().one()["event"],
        "released"
    );
}

#[test]
fn a_receipt_renews_and_releases_its_slot() {
    let sandbox = gpu(1);
    let receipt = sandbox.acquire("j", "").ok().stdout;
    assert_has(
        &sandbox.feed("extend --ttl 5 --stdin", &receipt).ok().one(),
        json!({"semaphore": "gpu", "expires": 1005}),
    );
    assert_has(&sandbox.feed("release --stdin", &receipt).ok().one(), json!({"semaphore": "gpu", "live": 0}));
}

#[test]
fn sweep_removes_expired_slots_only() {
    let mut sandbox = gpu(2);
    sandbox.acquire("short", "--ttl 10").ok();
    sandbox.acquire("long", "--ttl 11").ok();
    assert_eq!(column(&sandbox.at(1010).slots(), "job"), ["long"]);
    let swept = json!({"event": "swept", "semaphore": "gpu", "job": "short", "holder": "h", "expires": 1010});
    assert_eq!(sandbox.run("sweep").ok().one(), swept);
    assert_eq!(column(&sandbox.at(1000).slots(), "job"), ["long"]);
}

#[test]
fn a_semaphore_is_created_once_and_deleted_when_idle() {
    let mut sandbox = gpu(1);
    let exists = json!({"event": "refused", "reason": "exists", "semaphore": "gpu"});
    assert_eq!(sandbox.run("sem create gpu --capacity 5").exits(1).one(), exists);
    sandbox.acquire("j", "--ttl 10").ok();
    let live = json!({"event": "refused", "reason": "live", "semaphore": "gpu", "live": 1});
    assert_eq!(sandbox.run("sem delete gpu").exits(1).one(), live);
    assert_eq!(
        sandbox.at(1010).run("sem delete gpu").ok().one(),
        json!({"event": "deleted", "semaphore": "gpu"})
    );
    for words in ["show gpu", "delete gpu", "release gpu --job j", "acquire gpu --job j --holder h"] {
        let missing = sandbox.run(&format!("sem {words}")).exits(1).err();
        assert_eq!(missing, [json!({"event": "missing", "semaphore": "gpu"})]);
    }
    sandbox.at(1000).run("sem create gpu --capacity 1").ok();
    assert!(sandbox.slots().is_empty());
    sandbox.assert_healthy();
}

#[test]
fn semaphores_share_nothing_with_each_other_or_with_paths() {
    let sandbox = gpu(1);
    for name in ["gpu.2", "gpu-2", "gp"] {
        sandbox.run(&format!("sem create {name} --capacity 9223372036854775807")).ok();
        sandbox.run(&format!("sem acquire {name} --job j --holder h")).ok();
    }
    sandbox.take("j", "gpu");
    sandbox.acquire("j", "").ok();
    sandbox.release("j");
    let listed = sandbox.run("sem list").ok().out();
    assert_eq!(column(&listed, "semaphore"), ["gp", "gpu", "gpu-2", "gpu.2"]);
    assert_eq!(column(&listed, "live"), ["1"; 4]);
}

#[test]
fn a_waiter_gets_the_slot_that_is_given_back() {
    let sandbox = gpu(2);
    ["a", "b"].into_iter().for_each(|job| drop(sandbox.acquire(job, "").ok()));
    let mut waiter = queued(&mut sandbox.locks("sem acquire gpu --job c --holder h --wait 600"));
    sandbox.run("sem release gpu --job b").ok();
    let ran = waiter.ended().ok();
    assert_eq!(ran.err(), [json!({"event": "waiting", "job": "c", "semaphore": "gpu"})]);
    assert_eq!(ran.out()[0]["slot"], 1);
}

#[test]
fn bad_arguments_and_reads_create_no_store() {
    let sandbox = Sandbox::new();
    for (words, mention) in [
        ("", "create"),
        ("grab gpu", "grab"),
        ("create --capacity 1", "name"),
        ("create gpu", "--capacity"),
        ("create gpu --capacity 0", "--capacity"),
        ("create gpu --capacity -1", "--capacity"),
        ("create gpu --capacity 9223372036854775808", "--capacity"),
        ("create a/b --capacity 1", "a/b"),
        ("create gpu more --capacity 1", "more"),
        ("acquire gpu --holder h", "--job"),
        ("acquire gpu --job j", "--holder"),
        ("acquire gpu --job j --holder h --ttl 0", "--ttl"),
        ("release gpu", "--job"),
        ("list gpu", "gpu"),
    ] {
        sandbox.run(&format!("sem {words}")).fails("usage", mention);
    }
    assert_eq!(sandbox.run("sem list").ok().stdout, "");
    sandbox.run("sem show gpu").exits(1);
    assert!(!sandbox.home.join(".git-stunts").exists());
}
