//! The guard, met by real commits.

use crate::common::Sandbox;
use crate::support::{NOW, columns, sandbox};

/// Alice holds `held.md` and `area/`.
fn scene() -> Sandbox {
    let sandbox = sandbox();
    sandbox.commit(&["held.md", "free.md", "area/a", "sub/b"]);
    sandbox.run("guard --install").ok();
    sandbox.hold("j alice held.md area/");
    sandbox
}

/// Runs a script that ends in `git commit`, and gives the paths that stopped it.
#[track_caller]
pub fn stopped_by(sandbox: &Sandbox, script: &str) -> Vec<String> {
    let commits = || sandbox.git(&["rev-list", "--all", "--reflog"]);
    let (before, ran) = (commits(), sandbox.sh(&format!("{script} --quiet --message change")));
    let paths = columns(&ran.err(), "path");
    assert_eq!([ran.code == 0, commits() != before], [paths.is_empty(); 2], "{ran:#?}");
    paths
}

#[test]
fn a_commit_is_stopped_by_exactly_the_held_paths_in_it() {
    let sandbox = scene();
    let edit = "echo x >> held.md; echo x >> free.md;";
    for (script, paths) in [
        ("EDIT git add . && git commit", "held.md"),
        ("EDIT git commit -a", "held.md"),
        ("EDIT git commit -a --amend", "held.md"),
        ("EDIT git commit held.md", "held.md"),
        ("EDIT git add free.md && git commit --include held.md", "held.md"),
        ("EDIT git add free.md && git commit", ""),
        ("EDIT git add . && git commit free.md", ""),
        ("EDIT cd sub && git -c diff.relative=true commit -a", "held.md"),
        ("git mv held.md moved.md && git commit", "held.md"),
        ("git mv free.md area/new && git commit", "area/new"),
        ("git mv held.md area/new && git -c diff.renames=copies commit", "area/new held.md"),
        ("git rm --quiet held.md && git commit", "held.md"),
        ("rm area/a && git commit -a", "area/a"),
        ("chmod +x held.md && git commit -a", "held.md"),
        ("echo > area/café && git add . && git commit", "area/café"),
        (r#"echo > "$(printf 'area/a\nb\377')" && git add . && git commit"#, "area/a\u{fffd}b\u{fffd}"),
        (r#"echo > "$(printf 'a\nb\377')" && git add . && git commit"#, ""),
        ("git commit --allow-empty", ""),
        ("EDIT git commit -a --no-verify", ""),
    ] {
        assert_eq!(stopped_by(&sandbox, &script.replace("EDIT", edit)).join(" "), paths, "{script}");
        sandbox.git(&["reset", "--quiet", "--hard"]);
    }
}

#[test]
fn the_holder_may_commit() {
    let sandbox = scene();
    sandbox.hold("s agent-s1 sub/b");
    for (file, variables, passes) in [
        ("held.md", "GIT_LOCKS_HOLDER=alice", true),
        ("held.md", "GIT_LOCKS_HOLDER=bob", false),
        ("held.md", "GIT_LOCKS_HOLDER=alice CLAUDE_CODE_SESSION_ID=s1", true),
        ("sub/b", "GIT_LOCKS_HOLDER= CLAUDE_CODE_SESSION_ID=s1", true),
        ("sub/b", "CLAUDE_CODE_SESSION_ID=s2", false),
        ("free.md", "git locks with --quiet free.md --", true),
    ] {
        let script = format!("echo x >> {file}; {variables} git commit {file}");
        assert_eq!(stopped_by(&sandbox, &script).is_empty(), passes, "{script}");
    }
    sandbox
        .sh("echo x >> held.md; git add held.md; GIT_LOCKS_HOLDER=bob git locks guard --holder alice")
        .ok();
    let refusal = sandbox.run_in("sub", "guard --holder bob", "").exits(1);
    assert_eq!(columns(&refusal.err(), "event path holder job"), ["refused held.md alice j"]);
}

#[test]
fn a_reader_stops_a_commit_until_it_expires() {
    let mut sandbox = scene();
    sandbox.hold("mine bob --shared free.md");
    sandbox.hold("theirs carol --shared --ttl 5 free.md");
    let script = "echo x >> free.md; GIT_LOCKS_HOLDER=bob git commit -a";
    assert_eq!(stopped_by(&sandbox, script), ["free.md"]);
    assert!(stopped_by(sandbox.at(NOW + 5), script).is_empty());
}

#[test]
fn the_first_commit_is_guarded() {
    let sandbox = sandbox();
    sandbox.run("guard --install").ok();
    sandbox.hold("j alice a");
    assert_eq!(stopped_by(&sandbox, "touch a b && git add . && git commit"), ["a"]);
    assert!(stopped_by(&sandbox, "git commit b").is_empty());
}

#[test]
fn a_linked_worktree_is_guarded_whichever_way_the_store_is_chosen() {
    for choice in ["", "self", "../store"] {
        let sandbox = scene();
        sandbox.git(&["config", "locks.store", choice]);
        sandbox.hold("k alice sub/");
        sandbox.worktree("../linked");
        // Only git can read packed objects, and it must not take the hook's GIT_DIR for the store.
        sandbox.store_git(&["repack", "-a", "--quiet"]);
        sandbox.store_git(&["prune-packed"]);
        let edit = "cd ../linked; echo x >> sub/b; echo x >> free.md; git commit";
        assert_eq!(stopped_by(&sandbox, &format!("{edit} -a")), ["sub/b"], "{choice}");
        assert!(stopped_by(&sandbox, &format!("{edit} free.md")).is_empty(), "{choice}");
    }
}

#[test]
fn no_store_passes_and_an_unreadable_one_fails() {
    let sandbox = sandbox();
    sandbox.run("guard --install").ok();
    sandbox.commit(&["a"]);
    assert!(sandbox.has_no_store());

    sandbox.hold("j alice other");
    sandbox.ruin_store();
    let commit = sandbox.sh("echo x >> a; git commit --quiet -a --message change").exits(1);
    assert_eq!(commit.one()["reason"], "store-read");
    sandbox.sh("git add a; git locks guard").fails("store-read", "");
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]), "1");
}

#[test]
fn without_a_staged_list_it_fails() {
    let sandbox = scene();
    sandbox.run_in(&sandbox.home, "guard", "").fails("usage", "worktree");
    sandbox.write(".git/index", "not an index");
    sandbox.run("guard").fails("store-read", "index");
}

#[test]
fn a_claim_from_a_hook_in_a_linked_worktree_goes_to_the_one_store() {
    let sandbox = sandbox();
    sandbox.commit(&["a"]);
    sandbox.worktree("../linked");
    let script = "#!/bin/sh -e\ntest -n \"$GIT_DIR\"\ngit diff --cached --name-only > ../staged\n\
                  find ../repo/.git -type f -exec cksum {} + > ../before\n\
                  git locks claim --job j --holder h --stdin < ../staged\n\
                  find ../repo/.git -type f -exec cksum {} + | cmp ../before\n";
    sandbox.write(".git/hooks/pre-commit", script);
    sandbox.sh("chmod +x .git/hooks/pre-commit; cd ../linked; echo x >> a; git commit -a --message a").ok();
    assert_eq!(sandbox.run("check a").exits(1).one()["job"], "j");
    sandbox.assert_healthy();
}
