//! A push whose answer does not come takes effect once or not at all, and the client says which.

use crate::common::Sandbox;
use crate::front::{Front, Mood, Request};
use crate::site::{Running, Site, history};

/// `claim --job ours a`, caught on its way to the server.
struct Scene {
    claim: Running,
    other: Sandbox,
    front: Front,
    _client: Sandbox,
    site: Site,
}

impl Scene {
    /// The push would make the commit after the `newest`th.
    fn new(newest: u64, time_limit: u64) -> (Self, Request) {
        let site = Site::new();
        let (front, other) = (Front::new(&site), site.client());
        other.run("claim --job first z").ok();
        site.skip_to(newest);
        let (client, trap) = (front.client(), front.trap());
        let claim = Running::start(
            client.locks("claim --job ours a").env("GIT_LOCKS_TIMEOUT", time_limit.to_string()),
        );
        (Self { claim, other, front, _client: client, site }, trap.push())
    }

    /// Asserts that the claim succeeds, and what has happened since the first.
    #[track_caller]
    fn assert_granted(self, events: &[&str]) {
        let receipt = self.claim.finish().ok().one();
        assert!(receipt.get("replaced").is_none(), "{receipt}");
        assert_eq!(history(&self.other)[1..], *events);
        let log = self.other.run("log").ok().out();
        assert_eq!(
            log.iter().find(|event| event["job"] == "ours").unwrap()["acquisition"],
            receipt["acquisition"]
        );
        self.site.git("fsck --strict");
    }
}

#[test]
fn a_push_lands_and_its_answer_is_lost() {
    let (scene, push) = Scene::new(0, 120);
    push.deliver();
    drop(push);
    scene.assert_granted(&["claimed ours"]);
}

#[test]
fn a_push_lands_and_its_answer_never_comes() {
    let (scene, push) = Scene::new(0, 5);
    push.deliver();
    scene.assert_granted(&["claimed ours"]);
}

#[test]
fn a_push_is_lost_on_its_way() {
    let (scene, push) = Scene::new(0, 120);
    drop(push);
    scene.assert_granted(&["claimed ours"]);
}

#[test]
fn a_push_that_others_have_undone_is_not_made_again_even_if_a_new_chain_hides_it() {
    for newest in [0, 253] {
        let (scene, push) = Scene::new(newest, 120);
        push.deliver();
        scene.other.run("release --job ours").ok();
        scene.other.run("claim --job second b").ok();
        scene.other.run("claim --job third c").ok();
        drop(push);
        scene.assert_granted(&["claimed ours", "released ours", "claimed second", "claimed third"]);
    }
}

#[test]
fn a_proxy_repeats_a_push_and_passes_on_the_refusal_of_the_second() {
    let (scene, push) = Scene::new(0, 120);
    push.deliver();
    scene.other.run("claim --job second b").ok();
    push.serve();
    scene.assert_granted(&["claimed ours", "claimed second"]);
}

#[test]
fn a_push_arrives_late_and_gets_in_before_its_repeat() {
    let (scene, push) = Scene::new(0, 120);
    let trap = scene.front.trap();
    let late = push.hang_up();
    let repeat = trap.push();
    late.deliver();
    repeat.serve();
    scene.assert_granted(&["claimed ours"]);
}

#[test]
fn a_lost_push_is_planned_again_on_what_got_in_first() {
    let (scene, push) = Scene::new(0, 120);
    scene.other.run("claim --job rival a").ok();
    let late = push.hang_up();
    assert_eq!(scene.claim.finish().exits(1).one()["job"], "rival");
    late.deliver();
    assert_eq!(history(&scene.other), ["claimed first", "claimed rival"]);
}

#[test]
fn a_server_that_goes_away_during_a_push_leaves_an_error_that_admits_the_doubt() {
    let (scene, push) = Scene::new(0, 5);
    push.deliver();
    scene.front.set(Mood::Failing);
    drop(push);
    scene.claim.finish().fails("store-write", "may have taken effect");
}
