//! A server that is down, says no or says nothing gives an error: never a free path, nor the cache's answer.

use rustix::process::Signal;

use crate::common::{Ran, Sandbox, wait_until};
use crate::front::{Front, Mood};
use crate::servers::Server;
use crate::site::{Running, Site, client};

/// Asserts that reads and writes all fail, and say why.
#[track_caller]
pub fn all_fail(client: &Sandbox, why: &str) {
    for command in
        ["check free", "list", "log", "store", "claim --job new --wait 100 free", "release --job held"]
    {
        let ran = client.run(command).exits(2);
        let reason = ran.one()["reason"].as_str().unwrap().to_owned();
        assert!(reason.starts_with("store-"), "{ran:#?}");
        ran.fails(&reason, why);
    }
    assert_ne!(client.run("with free -- touch ran").code, 0);
    assert!(!client.repo.join("ran").exists());
}

#[test]
fn a_server_that_is_down() {
    let site = Site::new();
    let mut server = Server::daemon(&site);
    let (warm, cold) = (client(&server.url), client(&server.url));
    warm.run("claim --job held a").ok();
    server.kill();
    all_fail(&warm, "Connection refused");
    all_fail(&cold, "Connection refused");
    warm.run("check a").fails("store-read", &server.url);
    warm.run("claim --job new b").fails("store-write", &server.url);
    warm.sh("echo >a; git add a; git locks guard").fails("store-read", "Connection refused");
    server.start();
    assert_eq!(warm.jobs(), ["held"]);
}

#[test]
fn a_server_that_is_failing() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = front.client();
    client.run("claim --job held a").ok();
    front.set(Mood::Failing);
    all_fail(&client, "503");
}

#[test]
fn a_web_page_is_not_an_empty_store() {
    let site = Site::new();
    let front = Front::new(&site);
    let [cold, seen_empty, warm] = [(); 3].map(|()| front.client());
    seen_empty.run("check a").ok();
    warm.run("claim --job held a").ok();
    front.set(Mood::Paging);
    for client in [cold, seen_empty, warm] {
        client.run("check a").fails("store-read", "smart protocol");
        client.run("release --job held").exits(2);
    }
}

#[test]
fn a_repository_that_is_not_there() {
    let site = Site::new();
    let (server, front) = (Server::daemon(&site), Front::new(&site));
    all_fail(&client(&format!("{}.not", server.url)), "not exported");
    all_fail(&client(&format!("{}.not", front.url())), "not found");
    all_fail(&client(&format!("{}.not", site.file_url())), "does not appear to be a git repository");
}

#[test]
fn a_server_that_rejects_the_ref() {
    let site = Site::new();
    let client = site.client();
    client.run("claim --job held a").ok();
    site.hook("pre-receive", "echo only branches here >&2; exit 1");
    let ran = client.run("claim --job new b").fails("store-write", "only branches here");
    assert!(!ran.stderr.contains("may have taken effect"), "{ran:#?}");
    assert_eq!(client.jobs(), ["held"]);
}

#[test]
fn a_server_that_takes_no_pushes() {
    let site = Site::new();
    let front = Front::new(&site);
    site.git("config http.receivepack false");
    front.client().run("claim --job new b").fails("store-write", "403");
}

#[test]
fn a_server_that_hangs_meets_the_time_limit_and_git_is_ended() {
    let site = Site::new();
    let front = Front::new(&site);
    let mut client = front.client();
    client.run("claim --job held a").ok();
    front.set(Mood::Silent);
    client.set("GIT_LOCKS_TIMEOUT", "1");
    client.run("check b").fails("store-read", "GIT_LOCKS_TIMEOUT");
    client.run("claim --job new b").fails("store-write", "GIT_LOCKS_TIMEOUT");
    wait_until("git has hung up", || !front.ignored().contains(&true));
}

#[test]
fn a_signal_ends_a_with_that_is_waiting_for_a_hung_server() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = front.client();
    front.set(Mood::Silent);
    let with = Running::start(&mut client.locks("with a -- true"));
    wait_until("git has asked", || !front.ignored().is_empty());
    front.set(Mood::Failing);
    with.signal(Signal::TERM);
    with.finish().exits(143);
    wait_until("git has hung up", || !front.ignored().contains(&true));
}

#[test]
fn the_time_limit_leaves_no_lock_file_in_a_repository_on_this_machine() {
    let site = Site::new();
    let client = site.client();
    site.hook("reference-transaction", r#"[ "$1" != prepared ] || ! mkdir once || sleep 100"#);
    Ran::of(client.locks("claim --job slow a").env("GIT_LOCKS_TIMEOUT", "4"), "").ok();
    assert!(site.repo.join("once").exists());
}

#[test]
fn the_time_limit_is_a_positive_number() {
    let mut client = Site::new().client();
    for bad in ["0", "soon", "-1"] {
        client.set("GIT_LOCKS_TIMEOUT", bad).run("check a").fails("usage", "GIT_LOCKS_TIMEOUT");
    }
    client.set("GIT_LOCKS_TIMEOUT", i64::MAX.to_string()).run("check a").fails("store-read", "locks.git");
}

#[test]
fn without_git_the_error_says_so() {
    let site = Site::new();
    site.client().set("PATH", "/nowhere").run("claim --job j a").fails("store-read", "needs git");
}
