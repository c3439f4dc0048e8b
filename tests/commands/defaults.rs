//! Where stores are created, and where they are not.

use std::fs;

use crate::common::{Ran, Sandbox};
use crate::contents;

const CLAIM: &str = "claim --job a --holder h x";

#[test]
fn reads_create_nothing_and_see_an_empty_store() {
    let mut sandbox = Sandbox::new();
    let empty = sandbox.root.join("empty");
    fs::create_dir(&empty).unwrap();
    let before = contents(&sandbox.root);
    for store in ["", "../absent/too", "../empty", "self"] {
        sandbox.set("GIT_LOCKS_STORE", store);
        assert_eq!(sandbox.run("check ./").ok().one()["state"], "free");
        assert!(sandbox.jobs().is_empty());
        for words in ["show --job a", "ttl --job a"] {
            assert_eq!(sandbox.run(words).exits(1).one()["event"], "missing");
        }
    }
    assert_eq!(contents(&sandbox.root), before);
}

#[test]
fn a_write_or_store_creates_a_bare_repository() {
    for words in [CLAIM, "store"] {
        let mut sandbox = Sandbox::new();
        fs::create_dir(sandbox.root.join("empty")).unwrap();
        for store in ["../absent/too", "../empty"] {
            sandbox.set("GIT_LOCKS_STORE", store).run(words).ok();
            assert_eq!(sandbox.git(&["--git-dir", store, "rev-parse", "--is-bare-repository"]), "true");
            sandbox.assert_healthy();
        }
    }
}

#[test]
fn a_place_that_holds_other_things_is_refused_untouched() {
    let mut sandbox = Sandbox::new();
    for file in ["../photos/cat.jpg", "../settings/config", "../tools/git-locks/README", "../file"] {
        sandbox.write(file, "mine");
    }
    let before = contents(&sandbox.root);
    for store in ["photos", "settings", "tools", "file", "repo"] {
        let mention = format!("{store}{}", if store == "file" { ": Not a directory" } else { " is not" });
        for words in [CLAIM, "store", "check x", "sweep"] {
            sandbox.set("GIT_LOCKS_STORE", format!("../{store}")).run(words).fails("store-read", &mention);
        }
    }
    assert_eq!(contents(&sandbox.root), before);
}

#[test]
fn without_a_home_a_store_must_be_chosen() {
    let mut sandbox = Sandbox::new();
    let homeless = |sandbox: &Sandbox, words: &str| Ran::of(sandbox.locks(words).env_remove("HOME"), "");
    homeless(&sandbox, CLAIM).fails("usage", "GIT_LOCKS_STORE");
    sandbox.set("HOME", "").set("GIT_LOCKS_HOME", "").run("check x").fails("usage", "GIT_LOCKS_STORE");

    let store = format!("{}/state/locks{}", sandbox.root.display(), sandbox.repo.display());
    assert_eq!(homeless(sandbox.set("GIT_LOCKS_HOME", "../state"), "store").ok().one()["store"], store);
    homeless(sandbox.set("GIT_LOCKS_HOME", "").set("GIT_LOCKS_STORE", "self"), CLAIM).ok();
}

#[test]
fn a_store_that_cannot_be_named_is_a_usage_error() {
    let sandbox = Sandbox::new();
    sandbox.sh("cd ..; GIT_LOCKS_STORE=self git-locks store").fails("usage", "needs a git repository");
    sandbox.sh(r"GIT_LOCKS_STORE=$(printf '/a\377') git-locks store").fails("usage", "GIT_LOCKS_STORE");
    sandbox.sh(r"git config locks.store $(printf 'a\377'); git-locks store").fails("usage", "locks.store");
}

#[test]
fn one_checkout_at_two_paths_shares_locks_through_self() {
    let mut sandbox = Sandbox::new();
    sandbox.set("GIT_LOCKS_STORE", "self").run(CLAIM).ok();
    let elsewhere = "mv ../repo ../mounted; cd ../mounted; HOME=/nowhere git-locks check x";
    assert_eq!(sandbox.sh(elsewhere).exits(1).one()["job"], "a");
}

#[test]
fn default_stores_nest_in_either_order() {
    let inner = ["lib", "config", "%config", "HEAD", "index", "objects/ab", "refs/locks/state", "git-locks"];
    for outer_first in [true, false] {
        let sandbox = Sandbox::new();
        let mut all = inner.to_vec();
        all.insert(if outer_first { 0 } else { inner.len() }, ".");
        for (at, dir) in all.iter().enumerate() {
            sandbox.git(&["init", "--quiet", "--template=", dir]);
            sandbox.git(&["-C", dir, "locks", "claim", "--job", &format!("j{at}"), "--holder", "h", "x"]);
        }
        sandbox.run("sweep").ok();
        sandbox.assert_healthy();
        for (at, dir) in all.iter().enumerate() {
            assert_eq!(sandbox.sh(&format!("git -C {dir} locks list")).ok().one()["job"], format!("j{at}"));
        }
    }
}

#[test]
fn a_segment_is_escaped_unless_a_store_is_at_the_plain_place() {
    let sandbox = Sandbox::new();
    let outer = sandbox.store();
    sandbox.write(outer.join("logs/HEAD"), "");
    sandbox.git(&["init", "--quiet", "--bare", outer.join("hooks").to_str().unwrap()]);
    for (dir, store) in
        [("refs", "%refs"), ("%refs", "%%refs"), ("%a", "%a"), ("logs", "%logs"), ("hooks", "hooks")]
    {
        let chosen = sandbox.sh(&format!("git init -q {dir}; git -C {dir} locks store")).ok().one();
        assert_eq!(chosen["store"], outer.join(store).to_str().unwrap());
    }
}
