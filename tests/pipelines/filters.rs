//! Choosing what `list` and `check` report.

use crate::common::Sandbox;
use crate::support::{NOW, columns, sandbox};

fn scene() -> Sandbox {
    let mut sandbox = sandbox();
    for claim in [
        "a alice src/a.rs README",
        "b bob src/lib/",
        "c alice --ttl 5 src/old.rs",
        "r1 alice --shared docs/",
        "r2 bob --shared docs/x.md",
    ] {
        sandbox.hold(claim);
    }
    sandbox.at(NOW + 5).set("GIT_LOCKS_HOLDER", "bob");
    sandbox
}

#[test]
fn the_filters_of_list_combine() {
    let sandbox = scene();
    for (filter, jobs) in [
        ("", "a b c r1 r2"),
        ("--holder alice", "a c r1"),
        ("--holder ali", ""),
        ("--live", "a b r1 r2"),
        ("--expired", "c"),
        ("--waiting", ""),
        ("./", "a b c r1 r2"),
        ("src/", "a b c"),
        ("src", ""),
        ("src/lib/deep/x.rs", "b"),
        ("docs/x.md README src/a.rs", "a r1 r2"),
        ("--holder alice --live src/", "a"),
    ] {
        let listed = sandbox.run(&format!("list {filter}")).ok().out();
        assert_eq!(columns(&listed, "job").join(" "), jobs, "list {filter}");
    }
    sandbox.run("list --live --expired").fails("usage", "--live and --expired");
}

#[test]
fn check_looks_past_one_holder() {
    let sandbox = scene();
    for (words, code, found) in [
        ("--except-holder alice src/a.rs", 0, "free"),
        ("--except-holder alice src/old.rs", 0, "free"),
        ("--except-holder bob src/old.rs", 0, "expired c"),
        ("--except-holder alice src/", 1, "held b src/lib/"),
        ("--except-holder alice docs/x.md", 1, "held r2 true"),
        ("--except-holder bob docs/x.md", 1, "held r1 docs/ true"),
        ("--shared docs/x.md", 0, "free"),
        ("--shared --except-holder bob src/", 1, "held a src/a.rs"),
        ("src/lib/x", 1, "held b src/lib/"),
    ] {
        let checked = sandbox.run(&format!("check {words}")).exits(code).out();
        assert_eq!(columns(&checked, "state job via shared"), [found], "check {words}");
    }
}
