//! The cache is shared by many processes, can be deleted or damaged at any time, and stays bounded.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;

use crate::common::{Ran, Sandbox};
use crate::front::Front;
use crate::site::{Running, STATE, Site, at_once, caches, files, history};

fn objects(client: &Sandbox) -> Vec<PathBuf> {
    files(&caches(client)).into_iter().filter(|file| file.iter().any(|name| name == "objects")).collect()
}

/// Eight processes of one client claim and read. The first calls `between` after each of its own commands.
fn share(rounds: usize, between: impl Fn(&Sandbox) + Sync) {
    let site = Site::new();
    let client = site.client();
    client.run("claim --job held held").ok();
    site.skip_to(250);
    at_once(8, |at| {
        for round in 0..rounds {
            for (command, code) in
                [(format!("claim --job j{at}-{round} {at}/{round}"), 0), ("check held".into(), 1)]
            {
                client.run(&command).exits(code);
                (at == 0).then(|| between(&client));
            }
        }
    });
    assert_eq!(history(&site.client()).len(), 1 + 8 * rounds);
    site.git("fsck --strict");
}

fn delete(client: &Sandbox) {
    // This fails if another process adds a file meanwhile, and half a deletion is as good a test.
    let _ = fs::remove_dir_all(caches(client));
}

#[test]
fn many_processes_share_it() {
    share(2, |_| ());
}

#[test]
fn it_is_deleted_under_many_processes() {
    share(3, delete);
}

#[test]
#[ignore = "soak"]
fn it_is_deleted_under_many_processes_again_and_again() {
    share(20, delete);
}

#[test]
fn it_is_deleted_during_a_push() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = front.client();
    for (job, answered) in [("answered", true), ("unanswered", false)] {
        let trap = front.trap();
        let claim = Running::start(&mut client.locks(&format!("claim --job {job} {job}")));
        let push = trap.push();
        delete(&client);
        if answered {
            push.serve()
        } else {
            drop(push)
        }
        claim.finish().ok();
    }
    assert_eq!(history(&client), ["claimed answered", "claimed unanswered"]);
}

#[test]
fn any_file_of_it_may_be_emptied() {
    let site = Site::new();
    let client = site.client();
    client.run("claim --job held a").ok();
    // The second is the write that needs every object, since it starts a chain.
    for (number, command, code) in [(0, "check a", 1), (255, "claim --job more b", 0)] {
        site.skip_to(number);
        let tip = site.git(&format!("rev-parse {STATE}"));
        delete(&client);
        client.run("check a").exits(1);
        for file in files(&caches(&client)) {
            site.git(&format!("update-ref {STATE} {tip}"));
            client.run("check a").exits(1);
            fs::remove_file(&file).unwrap();
            fs::write(&file, "").unwrap();
            assert_eq!(client.run(command).code, code, "{command}, with {file:?} empty");
        }
    }
}

#[test]
fn repair_drops_nothing_that_only_the_cache_has_lost() {
    let site = Site::new();
    let client = site.client();
    let record = client.run("claim --job held a").ok().one()["record"].as_str().unwrap().to_owned();
    fs::remove_file(objects(&client).iter().find(|file| file.ends_with(&record[2..])).unwrap()).unwrap();
    assert_eq!(client.run("repair --offline").ok().one()["event"], "repaired");
    assert_eq!(site.client().jobs(), ["held"]);
}

#[test]
fn a_new_chain_empties_it_for_the_writer_and_for_a_reader() {
    let site = Site::new();
    let (writer, reader) = (site.client(), site.client());
    let write = || writer.run("claim --job j a").ok();
    write();
    site.skip_to(250);
    (251..=255).for_each(|_| drop(write()));
    reader.run("list").ok();
    assert!(objects(&reader).len() > 15);
    write();
    reader.run("list").ok();
    let needed = site.git(&format!("rev-list --objects {STATE}")).lines().count();
    assert!(needed < 6);
    assert_eq!([objects(&writer).len(), objects(&reader).len()], [needed; 2]);
}

#[test]
fn writes_that_fail_and_refusals_leave_nothing_in_it() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = front.client();
    client.run("claim --job held a").ok();
    let before = files(&caches(&client)).len();
    site.git("config http.receivepack false");
    for _ in 0..2 {
        client.run("claim --job new b").exits(2);
        client.run("claim --job new a").exits(1);
    }
    assert_eq!(files(&caches(&client)).len(), before);
}

#[test]
fn a_process_that_is_stopped_does_not_hold_up_the_rest() {
    let site = Site::new();
    let front = Front::new(&site);
    let (client, trap) = (front.client(), front.trap());
    let stopped = Running::start(&mut client.locks("claim --job stopped a"));
    let push = trap.push();
    stopped.signal(Signal::STOP);
    Ran::of(client.locks("claim --job next a").env("GIT_LOCKS_TIMEOUT", "4"), "").ok();
    push.serve();
    stopped.signal(Signal::CONT);
    assert_eq!(stopped.finish().exits(1).one()["job"], "next");
}

#[test]
fn it_is_private() {
    let site = Site::new();
    let client = site.client();
    client.sh("umask 0; git locks claim --job j a").ok();
    assert_eq!(fs::metadata(caches(&client)).unwrap().permissions().mode() & 0o777, 0o700);
}
