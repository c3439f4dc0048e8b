//! What a client whose clock is minutes wrong can do to the others, and what it cannot.

use crate::site::{Running, Site, now, number};

const WRONG: u64 = 600;

#[test]
fn a_takeover_waits_out_the_margin() {
    let site = Site::new();
    let (mut first, mut second) = (site.client(), site.client());
    first.at(1000).run("claim --job first --ttl 60 a").ok();
    second.at(1064).run("claim --job second a").exits(1);
    assert_eq!(second.run("check a").exits(1).one()["remaining"], 0);
    assert_eq!(second.run("sweep").ok().stdout, "");
    second.at(1065).run("claim --job second a").ok();
}

#[test]
fn a_wrong_clock_does_not_spread() {
    let site = Site::new();
    let (mut right, mut wrong, now) = (site.client(), site.client(), now());
    right.at(now).run("claim --job long --ttl 3600 long").ok();
    let mut fence = 0;
    for time in [now + WRONG, now - WRONG] {
        wrong.at(time).run("claim --job rival long").exits(1);
        let theirs = wrong.run("claim --job wrong --ttl 60 theirs").ok().one();
        let ours = right.run("claim --job right --ttl 60 ours").ok().one();
        assert_eq!(number(&ours, "expires"), now + 60);
        assert!(fence < number(&theirs, "fence") && number(&theirs, "fence") < number(&ours, "fence"));
        fence = number(&ours, "fence");
    }
}

#[test]
fn a_lease_from_the_far_future_can_be_released_by_anyone() {
    let site = Site::new();
    let right = site.client();
    site.client().at(now() * 2).run("claim --job stuck --ttl 60 a").ok();
    right.run("claim --job next a").exits(1);
    right.run("release --job stuck").ok();
    right.run("claim --job next a").ok();
}

#[test]
fn a_lease_that_is_taken_early_stops_its_command_and_loses_by_its_fence() {
    for (holder_at, taker_at) in [(now(), now() + WRONG), (now() - WRONG, now())] {
        let site = Site::new();
        let (mut holder, mut taker) = (site.client(), site.client());
        let with = Running::holding(holder.at(holder_at), "--job holder --ttl 12 --renew a", "");
        let taken = taker.at(taker_at).run("claim --job taker a").ok().one();
        let lines = with.finish().exits(125).err();
        assert!(number(&lines[0], "fence") < number(&taken, "fence"));
        assert_eq!(lines.last().unwrap()["event"], "lost");
        assert_eq!(taker.jobs(), ["taker"]);
    }
}
