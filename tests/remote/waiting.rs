//! `--wait` and `log --follow` see what other machines do.

use std::fs::{self, File};

use crate::common::{Sandbox, wait_until};
use crate::servers::Server;
use crate::site::{Running, Site, Trace, caches, client, lines_in};

/// Starts a claim of `a`, and returns once it is waiting.
fn waiter(client: &Sandbox, job: &str) -> Running {
    let said = client.root.join(job);
    let mut claim = client.locks(&format!("claim --job {job} --holder {job} --wait 600 a"));
    let running = Running::start(claim.stderr(File::create(&said).unwrap()));
    wait_until("it waits", || lines_in(&said).iter().any(|line| line["event"] == "waiting"));
    running
}

#[test]
fn the_waiters_of_one_machine_are_served_in_order() {
    let site = Site::new();
    let server = Server::daemon(&site);
    let (holder, waiters) = (client(&server.url), client(&server.url));
    holder.run("claim --job holder a").ok();
    let (first, second) = (waiter(&waiters, "first"), waiter(&waiters, "second"));
    assert_eq!(waiters.run("list --waiting").ok().out().len(), 2);
    holder.run("release --job holder").ok();
    first.finish().ok();
    holder.run("release --job first").ok();
    second.finish().ok();
}

#[test]
fn waiters_outlast_the_deletion_of_the_cache() {
    let site = Site::new();
    let (holder, waiters) = (site.client(), site.client());
    holder.run("claim --job holder a").ok();
    let mut both = [waiter(&waiters, "first"), waiter(&waiters, "second")];
    let _ = fs::remove_dir_all(caches(&waiters));
    holder.run("release --job holder").ok();
    wait_until("one is granted", || both.iter_mut().any(Running::has_ended));
    holder.run(&format!("release --job {}", holder.jobs()[0])).ok();
    for waiter in both {
        waiter.finish().ok();
    }
}

#[test]
fn a_wait_backs_off_and_ends_in_a_refusal() {
    let site = Site::new();
    site.client().run("claim --job holder a").ok();
    let mut waiter = site.client();
    let trace = Trace::of(&mut waiter);
    assert_eq!(waiter.run("claim --job late --wait 3 a").exits(1).err().last().unwrap()["event"], "refused");
    // Without backoff there would be thirty or more.
    assert!(trace.commands().len() <= 16, "{:?}", trace.commands());
}

#[test]
fn follow_prints_each_event_once_and_ends_with_an_error_if_the_server_goes() {
    let site = Site::new();
    let mut server = Server::daemon(&site);
    let (writer, reader) = (client(&server.url), client(&server.url));
    let printed = reader.root.join("printed");
    writer.run("claim --job j a").ok();
    site.skip_to(254);
    let follow = Running::start(reader.locks("log --follow").stdout(File::create(&printed).unwrap()));
    for (count, command) in
        (1..).zip(["extend --job j --ttl 60", "release --job j", "claim --job k a", "list"])
    {
        wait_until("the event is printed", || lines_in(&printed).len() >= count);
        writer.run(command).ok();
    }
    assert_eq!(lines_in(&printed), writer.run("log").ok().out());
    server.kill();
    follow.finish().fails("store-read", &server.url);
}
