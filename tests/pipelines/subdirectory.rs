//! From a typed name to a key: ambiguity, `--from-root` and `--resolve`.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::common::Sandbox;
use crate::support::{columns, sandbox};

fn scene() -> Sandbox {
    let sandbox = sandbox();
    sandbox.commit(&["src/main.rs", "src/net/tcp.rs", "docs/a.md"]);
    for (link, target) in
        [("guide", "../docs"), ("dangling", "../docs/new.md"), ("out", "../../home"), ("loop", "loop")]
    {
        symlink(target, sandbox.repo.join("src").join(link)).unwrap();
    }
    symlink("repo", sandbox.root.join("alias")).unwrap();
    sandbox
}

#[test]
fn whatever_takes_a_path_refuses_an_ambiguous_one_and_takes_either_flag() {
    let sandbox = scene();
    sandbox.hold("file h src/main.rs");
    sandbox.hold("key h main.rs");
    for (command, input) in [
        ("claim FLAG --job j --holder h main.rs", ""),
        ("claim FLAG --job j --holder h --stdin", "main.rs\n"),
        ("check FLAG main.rs", ""),
        ("check FLAG --stdin -z", "main.rs\0"),
        ("list FLAG main.rs", ""),
        ("with FLAG main.rs -- true", ""),
        ("batch FLAG", "job: j\nholder: h\npaths:\nmain.rs\n"),
        ("batch FLAG", r#"{"job":"j","holder":"h","paths":["main.rs"]}"#),
    ] {
        let run = |flag: &str| sandbox.run_in("src", &command.replace("FLAG", flag), input);
        run("").fails("usage", "--resolve for 'src/main.rs', or --from-root for 'main.rs'");
        run("--resolve --from-root").fails("usage", "cannot be used together");
        assert_eq!(run("--resolve").one()["job"], "file", "{command}");
        assert_eq!(run("--from-root").one()["job"], "key", "{command}");
    }
}

#[test]
fn only_a_first_segment_that_exists_here_is_ambiguous() {
    let sandbox = scene();
    for (typed, local) in
        [("./", "src/"), ("net", "src/net/"), ("./net/new.rs", "src/net/new.rs"), ("dangling", "docs/new.md")]
    {
        sandbox
            .run_in("src", &format!("check {typed}"), "")
            .fails("usage", &format!("--resolve for '{local}'"));
    }
    let checked = sandbox.run_in("src", "check src/main.rs docs/ new.rs", "").ok().out();
    assert_eq!(columns(&checked, "path"), ["src/main.rs", "docs/", "new.rs"]);
    sandbox.run_in(&sandbox.root, "check home", "").ok();
}

#[test]
fn our_own_lines_hold_keys_wherever_they_are_read() {
    let sandbox = scene();
    let receipt = sandbox.hold("j h main.rs").stdout;
    for flag in ["", "--resolve"] {
        assert_eq!(
            sandbox.run_in("src", &format!("check --stdin {flag}"), &receipt).exits(1).one()["path"],
            "main.rs"
        );
        assert_eq!(
            sandbox.run_in("src", &format!("batch {flag}"), &receipt).ok().one()["paths"],
            json!(["main.rs"])
        );
    }
}

#[test]
fn resolve_reads_a_file_name() {
    let sandbox = scene();
    let through_alias = format!("{}/alias/docs/a.md", sandbox.root.display());
    for (name, key) in [
        ("main.rs", "src/main.rs"),
        ("../docs/a.md", "docs/a.md"),
        (&through_alias, "docs/a.md"),
        ("guide/a.md", "docs/a.md"),
        ("guide/../x", "x"),
        ("dangling", "docs/new.md"),
        ("new/deep/file", "src/new/deep/file"),
        ("main.rs/mod.rs", "src/main.rs/mod.rs"),
        ("net", "src/net/"),
        ("guide", "docs/"),
        ("new/", "src/new/"),
        ("new/.", "src/new/"),
        (".", "src/"),
        ("..", "./"),
    ] {
        let checked = sandbox.run_in("../alias/src", "check --resolve --stdin", name).ok().one();
        assert_eq!(checked["path"], key, "{name}");
    }
    for name in ["../..", "../../repo2/x", "out/x", "/"] {
        sandbox.run_in("src", "check --resolve --stdin", name).fails("usage", "outside the worktree");
    }
    sandbox.run_in("src", "check --resolve loop", "").fails("usage", "cannot resolve 'loop'");
    sandbox.run_in(&sandbox.home, "check --resolve x", "").fails("usage", "outside the worktree");
}

#[test]
fn a_file_has_one_key_in_all_worktrees() {
    let sandbox = scene();
    sandbox.hold("j h src/main.rs");
    for worktree in ["../beside", "trees/within"] {
        let src = sandbox.worktree(worktree).join("src");
        assert_eq!(sandbox.run_in(&src, "check --resolve main.rs", "").exits(1).one()["job"], "j");
        sandbox.run_in(&src, "check main.rs", "").fails("usage", "ambiguous");
        sandbox.run(&format!("check --resolve {worktree}/src/main.rs")).fails("usage", "worktree");
    }
    sandbox.git(&["init", "--quiet", "--separate-git-dir=../module.git", "module"]);
    assert_eq!(sandbox.run("check --resolve module/x").ok().one()["path"], "module/x");
}
