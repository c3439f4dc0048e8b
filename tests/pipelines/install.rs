//! `guard --install`.

use std::fs;

use crate::common::{Ran, Sandbox};
use crate::guard::stopped_by;
use crate::support::sandbox;

const COMMIT: &str = "echo x >> sub/held; git commit -a";

fn scene() -> Sandbox {
    let sandbox = sandbox();
    sandbox.commit(&["sub/held"]);
    sandbox.hold("j alice sub/held");
    sandbox
}

#[test]
fn the_hook_goes_where_git_looks_for_it() {
    for (hooks_path, worktree, hooks) in [
        (None, "repo", "repo/.git/hooks"),
        (None, "linked", "repo/.git/hooks"),
        (Some("tools/hooks"), "repo", "repo/tools/hooks"),
        (Some("tools/hooks"), "linked", "linked/tools/hooks"),
        (Some("~/hooks"), "linked", "home/hooks"),
    ] {
        let sandbox = scene();
        sandbox.worktree("../linked");
        hooks_path.inspect(|path| drop(sandbox.git(&["config", "core.hooksPath", path])));
        let installed = sandbox.run_in(format!("../{worktree}/sub"), "guard --install", "").ok().one();
        assert_eq!(installed["hook"], sandbox.root.join(hooks).join("pre-commit").to_str().unwrap());
        assert_eq!(stopped_by(&sandbox, &format!("cd ../{worktree}; {COMMIT}")), ["sub/held"]);
    }
}

#[test]
fn our_own_hook_is_rewritten_and_keeps_any_holder_as_text() {
    let mut sandbox = scene();
    let holder = r#"-o'Neil "$(touch oops)" \"#;
    Ran::of(sandbox.locks("claim --job j sub/held --holder").arg(holder), "").ok();
    sandbox.run("guard --install").ok();
    Ran::of(sandbox.locks("guard --install --holder").arg(holder), "").ok();
    assert!(stopped_by(&sandbox, COMMIT).is_empty());
    assert!(!sandbox.repo.join("oops").exists());

    sandbox.set("GIT_LOCKS_HOLDER", holder).run("guard --install").ok();
    assert_eq!(stopped_by(sandbox.set("GIT_LOCKS_HOLDER", ""), COMMIT), ["sub/held"]);
}

#[test]
fn another_hook_is_left_alone_and_the_line_to_add_works() {
    let sandbox = scene();
    let hook = sandbox.repo.join(".git/hooks/pre-commit");
    sandbox.run("guard --install --holder bob").ok();
    let ours = fs::read_to_string(&hook).unwrap();
    let mut advice = String::new();
    for script in
        [format!("{ours}make lint\n"), format!("{} && echo 'done'\n", ours.trim_end()), String::new()]
    {
        fs::write(&hook, &script).unwrap();
        let refused = sandbox.run("guard --install").fails("usage", hook.to_str().unwrap()).one();
        assert_eq!(fs::read_to_string(&hook).unwrap(), script);
        advice = refused["detail"].as_str().unwrap().rsplit(": ").next().unwrap().to_owned();
    }
    fs::write(&hook, format!("#!/bin/sh\n{advice}\ntrue\n")).unwrap();
    assert_eq!(stopped_by(&sandbox, COMMIT), ["sub/held"]);

    sandbox.sh("ln -sf ../../absent .git/hooks/pre-commit").ok();
    sandbox.run("guard --install").fails("usage", "not ours");
    assert!(hook.is_symlink() && !hook.exists());
}
