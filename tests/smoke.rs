//! The main job, through each way of calling it.

mod common;

use common::Sandbox;

#[test]
fn every_interface_claims_refuses_checks_and_releases() {
    let sandbox = Sandbox::new();
    for call in ["git locks ", "git-locks ", "git-locks-"] {
        let run = |words: &str| sandbox.sh(&format!("{call}{words}"));
        assert_eq!(run("claim --job a --holder alice src/").ok().one()["event"], "claimed");
        assert_eq!(run("claim --job b --holder bob src/x").exits(1).one()["holder"], "alice");
        assert_eq!(run("check src/x").exits(1).one()["via"], "src/");
        assert_eq!(run("release --job a").ok().one()["paths"], 1);
        assert_eq!(run("check src/x").ok().one()["state"], "free");
    }
    sandbox.assert_healthy();
}
