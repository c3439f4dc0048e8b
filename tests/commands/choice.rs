//! Which store is chosen. Two processes that choose differently exclude no one, so git is the judge.

use std::path::Path;

use crate::common::{Ran, Sandbox};
use crate::contents;

/// Whether the answer must come without starting git.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    InProcess,
    ThroughGit,
}
use Route::{InProcess, ThroughGit};

const COMMIT: &str = "git commit -q --allow-empty -m first";
const LINKED: &str = "git commit -q --allow-empty -m first; git worktree add -q ../linked; cd ../linked";
const SUBMODULE: &str = "git init -q ../lib; git -C ../lib commit -q --allow-empty -m first
    git -c protocol.file.allow=always submodule -q add \"$PWD/../lib\" lib; cd lib";

/// Runs `scene`, which may change directory and export variables. Then our store, and the key of the directory,
/// must follow from git's own answers there.
#[track_caller]
fn agrees_with_git(route: Route, scene: &str) {
    let sandbox = Sandbox::new();
    let path = if route == InProcess { "/nowhere" } else { "$PATH" };
    let ran = sandbox.sh(&format!(
        r#"set -e; {scene}
        set +e; ours=$(command -v git-locks)
        echo "$(git rev-parse --path-format=absolute --git-common-dir || pwd -P)"
        echo "$(git config --get locks.store)"
        echo "$(test "$(git rev-parse --is-inside-work-tree)" = true && echo "./$(git rev-parse --show-prefix)")"
        echo "$(PATH={path} "$ours" check --resolve .)"
        PATH={path} "$ours" store"#
    ));
    let [common, setting, here, checked, chosen] = ran.stdout.lines().collect::<Vec<&str>>()[..] else {
        panic!("{scene}: {ran:#?}")
    };
    let anchor = common.strip_suffix("/.git").unwrap_or(common);
    let (store, source) = match setting {
        "" => (sandbox.home.join(format!(".git-stunts/locks{anchor}")), "default"),
        "self" => (common.into(), "config"),
        _ => (Path::new(anchor).join(setting), "config"),
    };
    assert_eq!(crate::common::line(chosen), serde_json::json!({"store": store, "source": source}), "{scene}");
    if !here.is_empty() {
        let key = here.strip_prefix("./").filter(|key| !key.is_empty()).unwrap_or(here);
        assert_eq!(crate::common::line(checked)["path"], key, "{scene}");
    }
}

#[test]
fn ordinary_layouts_are_found_without_git() {
    for scene in [
        "true",
        "mkdir -p a/b; cd a/b",
        "cd .git/refs",
        "cd ..",
        "git init -q inner; cd inner",
        "mkdir -p inner/.git; cd inner",
        "mkdir a; ln -s repo/a ../link; cd ../link",
        "mv .git ../moved; ln -s ../moved .git",
        "git init -q --separate-git-dir ../apart.git",
        "git init -q --bare ../bare.git; cd ../bare.git/objects",
        "git init -q --bare ../hidden/.git; cd ../hidden",
        "git init -q --ref-format=reftable --object-format=sha256 ../new; cd ../new",
        "mkdir a; export GIT_CEILING_DIRECTORIES=$PWD; cd a",
        "mkdir a; export GIT_CEILING_DIRECTORIES=$PWD/a; cd a",
        "git config core.worktree ../..",
        &format!("{COMMIT}; git checkout -q --detach"),
        LINKED,
        &format!("{LINKED}; mkdir a; cd a"),
        &format!("{LINKED}; cd ../repo/.git/worktrees/linked"),
        &format!("{COMMIT}; git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../w; cd ../w"),
        SUBMODULE,
        &format!("{SUBMODULE}; git worktree add -q ../../w; cd ../../w"),
    ] {
        agrees_with_git(InProcess, scene);
    }
}

#[test]
fn gits_variables_select_the_repository() {
    for (route, scene) in [
        (InProcess, "export GIT_DIR=$PWD/.git; cd ../home"),
        (InProcess, "mkdir a; cd a; export GIT_DIR=../.git/"),
        (InProcess, &format!("{LINKED}; export GIT_DIR=$(git rev-parse --absolute-git-dir)")),
        (ThroughGit, &format!("{LINKED}; export GIT_DIR=$PWD/.git")),
        (ThroughGit, "mkdir a; export GIT_DIR=$PWD/.git GIT_WORK_TREE=$PWD; cd a"),
        (ThroughGit, "git init -q ../other; export GIT_COMMON_DIR=$PWD/../other/.git"),
        (ThroughGit, "cd ..; export GIT_DISCOVERY_ACROSS_FILESYSTEM=1"),
    ] {
        agrees_with_git(route, scene);
    }
}

#[test]
fn plain_settings_are_read_without_git() {
    for scene in [
        "git config locks.store self",
        "git config locks.store \"$HOME/a store\"",
        "git config locks.store shared; mkdir a; cd a",
        &format!("git config locks.store shared; {LINKED}"),
        &format!("git config locks.store self; {LINKED}"),
        &format!("git config locks.store outer; {SUBMODULE}"),
        "git config --global locks.store user",
        "git config --global locks.store user; cd ..",
        "git config --global locks.store user; git config locks.store own",
        "git config --global locks.store user; git config locks.store ''",
        "git config locks.store first; git config --add locks.store last",
        "git config locks.other.store other",
        "mkdir -p ~/.config/git; git config -f ~/.config/git/config locks.store xdg",
        "git config -f ~/other locks.store other; export GIT_CONFIG_GLOBAL=~/other",
        "git config -f ~/more locks.store more; git config --global include.path more",
        "git config -f ~/more locks.store more; git config include.path '~/more'; git config locks.store last",
        "git config -f ~/more user.name x; git config --global 'includeIf.gitdir:repo/.path' more",
        "git config include.path absent",
        &format!(
            "{LINKED}; git config extensions.worktreeConfig true; git config --worktree locks.store here"
        ),
        r"printf '[LOCKS]\r\n  STORE\t=  a  b \r\n' >> .git/config",
        r"printf '[locks]\nother = a\\\nstore = continued\n' >> .git/config",
        r"printf '[locks]\nother = a # \\\nstore = not-continued\n' >> .git/config",
        r##"printf '[alias]\nx = "!f() { \\\n echo \\"#\\"; \\\n}; f"\n[locks]\nstore = after\n' >> ~/.gitconfig"##,
        r"printf '[locks]\nstore = feed\f\n' >> .git/config",
        r#"export GIT_CONFIG_PARAMETERS="'color.ui'='never'""#,
    ] {
        agrees_with_git(InProcess, scene);
    }
}

#[test]
fn all_other_settings_are_left_to_git() {
    for scene in [
        "git config locks.store 'a#b'",
        r"printf '[locks] store = inline\n' >> .git/config",
        r"printf '[locks]\nstore = a ; why\n' >> .git/config",
        r"printf '[locks]\nstore = first\nstore = a\\\nb\n' >> .git/config",
        "git config -f ~/more locks.store more; git config --global 'includeIf.gitdir:repo/.path' more",
        "git config -f ~/more locks.store more; git config --global 'includeIf.gitdir:other/.path' more",
        "git config -f .git/more locks.store more; git config includeIf.onbranch:main.path more",
        "git config -f ~/system locks.store system; unset GIT_CONFIG_NOSYSTEM; export GIT_CONFIG_SYSTEM=~/system",
        "export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=Locks.Store GIT_CONFIG_VALUE_0=counted",
        "git init -q --bare ../bare.git; cd ../bare.git; git config locks.store 'a#b'",
    ] {
        agrees_with_git(ThroughGit, scene);
    }
}

#[test]
fn the_system_file_of_a_git_under_another_prefix_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("../prefix/etc/gitconfig", "[locks]\n\tstore = self\n");
    let git = r#"#!/bin/sh\nGIT_CONFIG_SYSTEM=${0%%/bin/git}/etc/gitconfig exec %s "$@"\n"#;
    let install = format!(
        "mkdir ../prefix/bin; cd ../prefix/bin; printf '{git}' $(command -v git) > git; chmod +x git"
    );
    let ran = sandbox.sh(&format!(
        "{install}; PATH=$PWD:$PATH; cd ../../repo; unset GIT_CONFIG_NOSYSTEM; git-locks store"
    ));
    assert_eq!(ran.ok().one()["source"], "config");
}

#[test]
fn the_variable_comes_before_the_command_line_and_that_before_the_files() {
    let sandbox = Sandbox::new();
    sandbox.git(&["config", "locks.store", "../file"]);
    for (call, store, source) in [
        ("GIT_LOCKS_STORE= git locks", "file", "config"),
        ("git -c locks.store=../flag locks", "flag", "config"),
        ("GIT_LOCKS_STORE=../variable git -c locks.store=../flag locks", "variable", "env"),
        ("mkdir a; cd a; GIT_LOCKS_STORE=../variable/ git locks", "variable", "env"),
        ("cd ../home; git -C ../repo locks", "file", "config"),
        ("cd ../home; git --git-dir ../repo/.git locks", "file", "config"),
        ("GIT_LOCKS_STORE='~/locks' git locks", "home/locks", "env"),
        ("GIT_LOCKS_STORE=self git locks", "repo/.git", "env"),
    ] {
        let wanted =
            format!("{{\"store\":\"{}/{store}\",\"source\":\"{source}\"}}\n", sandbox.root.display());
        assert_eq!(sandbox.sh(&format!("{call} store")).ok().stdout, wanted, "{call}");
    }
}

#[test]
fn what_is_broken_is_an_error_and_never_another_store() {
    let distrusted = "git init -q --bare ../bare.git; cd ../bare.git; git config locks.store own
        git config --global safe.bareRepository explicit; git config --global locks.store 'a#b'";
    for (scene, mention) in [
        ("echo '[locks' >> .git/config", "bad config"),
        ("echo 'not a setting' >> ~/.gitconfig", "bad config"),
        ("cd ..; echo '[locks' >> ~/.gitconfig", "bad config"),
        (r"printf '[a]\nb = c\\ \nd = e\n' >> .git/config", "bad config"),
        (r"printf '[locks]\nstore\n' >> .git/config", "locks.store has no value"),
        ("echo '[' > .git/more; git config include.path more", "bad config"),
        ("git config include.path config", "include depth"),
        ("git config core.repositoryFormatVersion 9", "version"),
        ("echo nonsense > .git/HEAD", "not a valid git repository"),
        ("git init -q inner; cd inner; rm -r .git/objects", "inner/.git is not a valid git repository"),
        (&format!("{LINKED}; rm -r ../repo/.git/worktrees"), "linked/.git is not a valid git repository"),
        ("export GIT_DIR=absent", "absent"),
        ("export GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0"),
        ("git config locks.store 'a#b'; PATH=${PATH%%:*}", "needs git"),
        (distrusted, "safe.bareRepository"),
    ] {
        for words in ["claim --job a --holder h x", "check x"] {
            let sandbox = Sandbox::new();
            sandbox.sh(&format!("set -e; {scene}\ngit-locks {words}")).fails("store-read", mention);
            assert!(!sandbox.home.join(".git-stunts").exists(), "{scene}");
        }
    }
}

#[test]
fn a_hook_in_a_linked_worktree_uses_the_same_store_and_leaves_the_project_alone() {
    let sandbox = Sandbox::new();
    sandbox.sh(LINKED).ok();
    let project = sandbox.repo.join(".git");
    let before = contents(&project);
    let mut claim = sandbox.locks("claim --job a --holder h x");
    claim.current_dir(sandbox.root.join("linked")).env("GIT_DIR", project.join("worktrees/linked"));
    Ran::of(claim.env("GIT_OBJECT_DIRECTORY", project.join("objects")).env("GIT_NAMESPACE", "n"), "").ok();
    assert_eq!(sandbox.jobs(), ["a"]);
    assert_eq!(contents(&project), before);
}

/// Not even with a directory on the PATH beside which nothing can be read.
#[test]
fn an_ordinary_call_starts_no_process() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.root.join("records"), "job: b\nholder: h\npaths:\ny\n");
    let calls = "claim --job a --holder h x,batch,check z,list,show --job a,ttl --job a,\
        extend --job a --ttl 60,release --job a,sweep,store";
    for call in calls.split(',') {
        let trace = "strace -f -qq -e trace=%process -e signal=none -o ../trace";
        let system = "unset GIT_CONFIG_NOSYSTEM; mkdir -p ~/etc/gitconfig; PATH=$PATH:~/bin";
        sandbox.sh(&format!("{system}; {trace} git-locks {call} < ../records")).ok();
        let trace = std::fs::read_to_string(sandbox.root.join("trace")).unwrap();
        let names: Vec<&str> = trace.lines().map(|line| line.split_whitespace().nth(1).unwrap()).collect();
        assert!(matches!(names[..], [ours, "exit_group(0)"] if ours.starts_with("execve(")), "{trace}");
    }
}

#[test]
fn a_server_is_reached_with_the_settings_that_git_would_use_in_the_project() {
    let mut sandbox = crate::Reach::Url.sandbox();
    let server = sandbox.git(&["config", "locks.store"]);
    sandbox.git(&[
        "config",
        "--file",
        "../home/work",
        &format!("url.{server}.insteadOf"),
        "file:///work.git",
    ]);
    sandbox.git(&["config", "--global", "includeIf.gitdir:repo/.path", "work"]);
    sandbox.run("claim --job a --holder h x").ok();
    assert_eq!(sandbox.set("GIT_LOCKS_STORE", "file:///work.git").jobs(), ["a"]);
    sandbox.git(&["config", "--global", "protocol.file.allow", "never"]);
    sandbox.git(&["config", "--file", "../home/work", "protocol.file.allow", "always"]);
    sandbox.run("list").fails("store-read", "not allowed");
}

/// As in a container that mounts a checkout. strace stands in for a second user, so that the test needs no root.
#[test]
fn another_users_repository_chooses_the_store_only_if_git_trusts_it() {
    let mut sandbox = Sandbox::new();
    let as_stranger = |sandbox: &Sandbox| {
        sandbox.sh("strace -f -o /dev/null -e trace=geteuid -e inject=geteuid:retval=4242 git-locks store")
    };
    assert_eq!(as_stranger(&sandbox).ok().one()["source"], "default");
    sandbox.git(&["config", "--file", "../home/work", "locks.store", "work"]);
    sandbox.git(&["config", "--global", "includeIf.gitdir:repo/.path", "work"]);
    as_stranger(&sandbox).fails("store-read", "safe.directory");

    sandbox.git(&["config", "--global", "--unset", "includeIf.gitdir:repo/.path"]);
    sandbox.git(&["config", "locks.store", "self"]);
    as_stranger(&sandbox).fails("store-read", "safe.directory");
    assert_eq!(as_stranger(sandbox.set("GIT_LOCKS_STORE", "self")).ok().one()["source"], "env");
    sandbox.git(&["config", "--global", "safe.directory", "*"]);
    assert_eq!(as_stranger(sandbox.set("GIT_LOCKS_STORE", "")).ok().one()["source"], "config");
}
