//! Crowds.

use std::thread;

use rustix::process::Signal;

use crate::common::{Ran, Sandbox, wait_until};
use crate::process::{HOLD, Running, column, is_running};

/// Adds one to a counter in two steps, and leaves a mark if it is ever not alone.
const INCREMENT: &str =
    "mkdir inside || touch overlap; read n < count; echo $((n + 1)) > count; rmdir inside";

#[test]
fn three_of_twenty_win_three_slots() {
    let mut sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 3").ok();
    let gates: Vec<_> = (0..20).map(|number| sandbox.root.join(format!("gate-{number}"))).collect();
    let mut racers = Vec::new();
    for (number, gate) in gates.iter().enumerate() {
        sandbox.set("GIT_LOCKS_PAUSE_BEFORE_COMMIT", gate);
        racers
            .push(Running::start(&mut sandbox.locks(&format!("sem acquire gpu --job j{number} --holder h"))));
    }
    wait_until("all are at the gate", || gates.iter().all(|gate| gate.with_extension("ready").exists()));
    gates.iter().for_each(|gate| drop(sandbox.write(gate, "")));
    let (won, lost): (Vec<Ran>, Vec<Ran>) =
        racers.iter_mut().map(Running::ended).partition(|ran| ran.code == 0);
    let mut slots = column(&Vec::from_iter(won.iter().map(Ran::one)), "slot");
    slots.sort_unstable();
    assert_eq!(slots, ["0", "1", "2"]);
    lost.into_iter().for_each(|ran| assert_eq!(ran.exits(1).one()["reason"], "capacity"));
    sandbox.assert_healthy();
}

#[test]
fn three_of_twenty_commands_run() {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 3").ok();
    let mut racers = [(); 20].map(|()| sandbox.with("--sem gpu", HOLD));
    let settled = |racer: &Running| racer.line_after("ready").is_some() || !is_running(racer.id());
    wait_until("each has won or lost", || racers.iter().all(settled));
    let mut codes = racers.each_mut().map(|racer| racer.let_go().code);
    codes.sort_unstable();
    assert_eq!(codes.split_at(3), (&[0; 3][..], &[1; 17][..]));
}

/// Runs sixteen workers, each for this many turns.
fn contend(turns: usize, turn: impl Fn(usize) + Sync) {
    let turn = &turn;
    thread::scope(|scope| {
        for worker in 0..16 {
            scope.spawn(move || (0..turns).for_each(|_| turn(worker)));
        }
    });
}

fn no_update_is_lost(turns: usize) {
    let sandbox = Sandbox::new();
    sandbox.write("count", "0\n");
    contend(turns, |worker| {
        let paths = ["data/count", "data/", "data/count other", "./"][worker % 4];
        sandbox.with(&format!("--wait 600 {paths}"), INCREMENT).ended().ok();
    });
    assert_eq!(sandbox.sh("cat count; ls").stdout, format!("{}\ncount\n", 16 * turns));
    sandbox.assert_clean();
    sandbox.assert_healthy();
}

#[test]
fn sixteen_workers_lose_no_update() {
    no_update_is_lost(8);
}

#[test]
#[ignore = "soak"]
fn sixteen_workers_lose_no_update_for_long() {
    no_update_is_lost(500);
}

#[test]
fn no_two_commands_have_one_slot_number() {
    let sandbox = Sandbox::new();
    sandbox.run("sem create gpu --capacity 3").ok();
    let script = "[ $GIT_LOCKS_SLOT -lt 3 ] && mkdir $GIT_LOCKS_SLOT && rmdir $GIT_LOCKS_SLOT";
    contend(4, |_| drop(sandbox.with("--wait 600 --sem gpu", script).ended().ok()));
}

#[test]
fn commands_never_overlap_while_wrappers_are_killed() {
    let sandbox = Sandbox::new();
    // The kernel's own lock is the witness: it is held for as long as any process of a command runs.
    let script = "exec 9> witness; flock -n 9 || touch overlap; sleep 600 & echo ready; wait";
    contend(2, |worker| {
        let mut with = sandbox.with("--wait 600 x", script);
        with.ready();
        with.signal([Signal::KILL, Signal::TERM][worker % 2]);
        with.ended();
    });
    sandbox.run("with --wait 600 x -- flock -n witness test ! -e overlap").ok();
}
