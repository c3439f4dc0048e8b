//! `with` keeps its lease alive, and has stopped its command before anyone else can have the paths.

use std::fs;

use rustix::process::Signal;

use crate::common::{Sandbox, wait_until};
use crate::front::{Front, Mood};
use crate::servers::Server;
use crate::site::{Running, Site, Trace, client, history, number};

/// Kills the server under a `with` until that has missed it, and starts it again.
pub fn outlasts_a_restart(server: &mut Server, mut holder: Sandbox, other: &Sandbox, ttl: u64) {
    let trace = Trace::of(&mut holder);
    let with = Running::holding(&holder, &format!("--job steady --ttl {ttl} --renew steady"), "");
    server.kill();
    trace.clear();
    wait_until("`with` has missed the server", || trace.failures() > 0);
    server.start();
    trace.clear();
    wait_until("`with` pushes", || trace.commands().contains(&"push".to_owned()));
    wait_until("the lease is renewed", || history(other).contains(&"extended steady".to_owned()));
    other.run("claim --job rival steady").exits(1);
    holder.write("stop", "");
    assert_eq!(with.finish().ok().err().last().unwrap()["event"], "released");
    other.run("check steady").ok();
}

#[test]
fn the_server_is_killed_and_restarted() {
    let site = Site::new();
    let mut server = Server::daemon(&site);
    let (holder, other) = (client(&server.url), client(&server.url));
    outlasts_a_restart(&mut server, holder, &other, 24);
}

#[test]
fn cut_off_for_good_the_command_has_stopped_before_the_next_is_granted() {
    let site = Site::new();
    let front = Front::new(&site);
    let (holder, mut other) = (front.client(), site.client());
    // The command ignores TERM, and the wrapper is stuck in a call of git that outlasts the lease.
    let with = Running::holding(&holder, "--job cut --ttl 8 --renew a", "trap '' TERM; echo $$ >pid");
    front.set(Mood::Silent);
    let pid = fs::read_to_string(holder.repo.join("pid")).unwrap();
    other.set("PID", pid.trim()).sh("git locks with --wait 60 a -- test ! -e /proc/$PID").ok();
    drop(front);
    let lost = with.finish().exits(125).err().into_iter().find(|line| line["event"] == "lost").unwrap();
    assert!(lost["reason"] == "expired" && lost["command_status"] == 137, "{lost}");
}

#[test]
fn a_release_from_another_machine_stops_the_command() {
    let site = Site::new();
    let holder = site.client();
    let with = Running::holding(&holder, "--job ours --ttl 12 --renew a", "");
    site.client().run("release --job ours").ok();
    assert_eq!(with.finish().exits(125).err().last().unwrap()["reason"], "missing");
}

#[test]
fn a_lease_is_short_unless_the_user_says_otherwise() {
    let site = Site::new();
    let mut client = site.client();
    for (options, length) in [("", 60), ("--ttl 1 --renew", 5), ("--ttl 300 --renew", 300), ("--ttl 2", 2)] {
        let granted = &client.at(1000).run(&format!("with {options} a -- true")).err()[0];
        assert_eq!(number(granted, "expires"), 1000 + length, "{options}");
    }
}

#[test]
fn the_paths_of_a_wrapper_that_is_killed_are_released() {
    let site = Site::new();
    let (holder, other) = (site.client(), site.client());
    Running::holding(&holder, "--job ours --ttl 600 --renew a", "").signal(Signal::KILL);
    other.run("claim --job next --wait 60 a").ok();
}
