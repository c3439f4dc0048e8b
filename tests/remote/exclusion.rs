//! Clients that share only a server exclude each other.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::common::{Ran, Sandbox, wait_until};
use crate::front::Front;
use crate::servers::Server;
use crate::site::{Running, Site, at_once, client, number};

/// Eight machines, each made by `machine`.
pub fn eight(machine: impl Fn() -> Sandbox) -> Vec<Sandbox> {
    (0..8).map(|_| machine()).collect()
}

/// All ask for one path at one moment: first in an empty store, then on caches that are all current.
pub fn one_wins(clients: &[Sandbox], rounds: usize) {
    for round in 0..rounds {
        let gate = |at: usize| clients[at].root.join(format!("gate{round}"));
        let claim = |at: usize| {
            let mut claim = clients[at].locks(&format!("claim --job j{round}-{at} prize{round}"));
            Running::start(claim.env("GIT_LOCKS_PAUSE_BEFORE_COMMIT", gate(at)))
        };
        let claims: Vec<Running> = (0..clients.len()).map(claim).collect();
        wait_until("all are ready", || {
            (0..clients.len()).all(|at| gate(at).with_extension("ready").exists())
        });
        (0..clients.len()).for_each(|at| fs::write(gate(at), "").unwrap());
        let (won, lost): (Vec<Ran>, Vec<Ran>) =
            claims.into_iter().map(Running::finish).partition(|ran| ran.code == 0);
        assert_eq!(won.len(), 1, "{won:#?} {lost:#?}");
        for refused in lost {
            assert_eq!(refused.exits(1).one()["job"], won[0].one()["job"]);
        }
    }
}

/// Each adds to a counter under `with`, in a way that loses updates unless they take turns.
pub fn count(clients: &[Sandbox], each: usize) {
    let counter = clients[0].write("counter", "0");
    let fences = clients[0].write("fences", "");
    let script = r#"n=$(cat "$0"); echo "$GIT_LOCKS_FENCE" >>"$1"; sleep 0.05; echo $((n + 1)) >"$0""#;
    at_once(clients.len(), |at| {
        for _ in 0..each {
            Ran::of(
                clients[at].locks("with --wait 600 counter -- sh -c").arg(script).args([&counter, &fences]),
                "",
            )
            .ok();
        }
    });
    assert_eq!(fs::read_to_string(counter).unwrap().trim(), (clients.len() * each).to_string());
    let fences: Vec<u64> =
        fs::read_to_string(fences).unwrap().lines().map(|fence| fence.parse().unwrap()).collect();
    assert!(fences.is_sorted_by(|earlier, later| earlier < later), "{fences:?}");
}

/// Each claims paths of its own: every claim is granted once, and history has no holes.
pub fn all_finish(clients: &[Sandbox], each: usize) {
    let fences = at_once(clients.len(), |at| {
        let claim = |n| {
            number(&clients[at].run(&format!("claim --job own{at}-{n} own/{at}/{n}")).ok().one(), "fence")
        };
        (0..each).map(claim).collect::<Vec<u64>>()
    });
    assert!(fences.iter().all(|own| own.is_sorted()), "{fences:?}");
    let mut fences = fences.concat();
    fences.sort_unstable();
    fences.dedup();
    assert_eq!(fences.len(), clients.len() * each);
    let log = clients[0].run("log").ok().out();
    assert!(log.iter().zip(1..).all(|(event, seq)| event["seq"] == seq), "{log:#?}");
    assert_eq!(
        log.iter().filter(|event| event["job"].as_str().unwrap().starts_with("own")).count(),
        fences.len()
    );
    clients[0].run("doctor").ok();
}

#[test]
fn one_of_eight_wins_on_git_daemon() {
    let site = Site::new();
    let server = Server::daemon(&site);
    one_wins(&eight(|| client(&server.url)), 3);
}

#[test]
fn one_of_eight_wins_over_http() {
    let site = Site::new();
    let front = Front::new(&site);
    one_wins(&eight(|| front.client()), 2);
}

#[test]
fn a_counter_loses_no_update_and_fences_only_rise() {
    let site = Site::new();
    let (server, front) = (Server::daemon(&site), Front::new(&site));
    count(
        &[client(&server.url), client(&server.url), client(&server.url), front.client(), front.client()],
        2,
    );
}

#[test]
fn eight_contending_clients_all_finish_across_a_new_chain() {
    let site = Site::new();
    let server = Server::daemon(&site);
    site.client().run("claim --job first first").ok();
    site.skip_to(245);
    all_finish(&eight(|| client(&server.url)), 3);
    site.git("fsck --strict");
}

#[test]
fn a_client_that_never_rests_lets_another_in() {
    let site = Site::new();
    let (busy, other, done) = (site.client(), site.client(), AtomicBool::new(false));
    busy.run("claim --job busy a").ok();
    let ran = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                busy.run("claim --job busy a").ok();
            }
        });
        let ran = other.run("claim --job other b");
        done.store(true, Ordering::Relaxed);
        ran
    });
    ran.ok();
}

#[test]
fn no_answer_comes_from_a_cache_that_is_behind() {
    let site = Site::new();
    let (first, second) = (site.client(), site.client());
    first.run("check a").ok();
    second.run("claim --job theirs a").ok();
    first.run("check a").exits(1);
    // Held in the cache, free on the server.
    second.run("release --job theirs").ok();
    first.run("claim --job ours a").ok();
    // Absent from the cache, there on the server.
    assert_eq!(second.run("release --job ours").ok().one()["event"], "released");
    // There in the cache, gone from the server.
    assert_eq!(first.run("extend --job ours --ttl 60").exits(1).one()["event"], "missing");
    // Free in the cache, held on the server.
    first.run("claim --job again a").ok();
    assert_eq!(second.run("claim --job late a").exits(1).one()["job"], "again");
}

#[test]
fn two_transactions_that_are_alike_are_not_taken_for_one() {
    let site = Site::new();
    let front = Front::new(&site);
    let (mut first, mut second) = (front.client(), site.client());
    let trap = front.trap();
    let slow = Running::start(&mut first.at(1000).locks("sem create pool --capacity 1"));
    let push = trap.push();
    second.at(1000).run("sem create pool --capacity 1").ok();
    push.serve();
    assert_eq!(slow.finish().exits(1).one()["reason"], "exists");
}
