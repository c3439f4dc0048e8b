//! The hook for coding agents, with events in the shapes that their CLIs document.

use std::path::Path;

use serde_json::{Value, json};

use crate::common::{CHECKOUT, Ran, Sandbox};
use crate::guard::stopped_by;
use crate::support::{NOW, columns, sandbox};

fn event(sandbox: &Sandbox, session: &str, name: &str) -> Value {
    json!({"session_id": session, "transcript_path": null, "cwd": sandbox.repo, "hook_event_name": name})
}

fn call(sandbox: &Sandbox, session: &str, tool: &str, input: Value) -> Value {
    let mut event = event(sandbox, session, "PreToolUse");
    (event["tool_name"], event["tool_input"]) = (json!(tool), input);
    event
}

fn edit(sandbox: &Sandbox, session: &str, file: impl AsRef<Path>) -> Value {
    call(
        sandbox,
        session,
        "Edit",
        json!({"file_path": sandbox.repo.join(file), "old_string": "a", "new_string": "b"}),
    )
}

fn patch(sandbox: &Sandbox, session: &str, body: &str) -> Value {
    call(
        sandbox,
        session,
        "apply_patch",
        json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch\n")}),
    )
}

/// The hook runs outside the repository, so only the event can lead it there.
#[track_caller]
fn send(sandbox: &Sandbox, event: impl ToString, code: i32) -> Ran {
    let ran = sandbox.run_in(&sandbox.home, "hook", &event.to_string()).exits(code);
    assert!(ran.stdout.is_empty() && ran.stderr.is_empty() == (code == 0), "{ran:#?}");
    ran
}

/// Each reservation's holder and paths, in order.
fn held(sandbox: &Sandbox) -> Vec<String> {
    let mut rows = columns(&sandbox.run("list").ok().out(), "holder paths");
    rows.sort_unstable();
    rows.iter().map(|row| row.replace(['[', ']', '"'], "")).collect()
}

#[test]
fn each_editing_tool_reserves_its_file_and_denies_it_to_others() {
    let sandbox = sandbox();
    for name in ["PreToolUse", "BeforeTool"] {
        for tool in ["Edit", "MultiEdit", "Write", "NotebookEdit", "write_file", "replace"] {
            let field = if tool == "NotebookEdit" { "notebook_path" } else { "file_path" };
            let file = format!("new/{name}/{tool}");
            let mut event =
                call(&sandbox, "one", tool, json!({field: sandbox.repo.join(&file), "content": "x"}));
            event["hook_event_name"] = json!(name);
            send(&sandbox, &event, 0);
            event["session_id"] = json!("two");
            let denial = columns(&send(&sandbox, &event, 2).err(), "event path holder expires");
            assert_eq!(denial, [format!("refused {file} agent-one {}", NOW + 900)]);
        }
    }
    sandbox.assert_healthy();
}

#[test]
fn an_edit_renews_and_an_expired_claim_gives_way() {
    let mut sandbox = sandbox();
    let (mine, theirs) = (edit(&sandbox, "one", "a"), edit(&sandbox, "two", "a"));
    send(&sandbox, &mine, 0);
    let first = sandbox.run("list").one();
    sandbox.at(NOW + 100).feed("hook --ttl 60", mine.to_string()).ok();
    let second = sandbox.run("list").one();
    assert_eq!([&second["acquisition"], &second["expires"]], [&first["acquisition"], &json!(NOW + 160)]);

    send(sandbox.at(NOW + 159), &theirs, 2);
    send(sandbox.at(NOW + 160), &theirs, 0);
    send(&sandbox, &mine, 2);
    send(sandbox.at(NOW + 2000), &theirs, 0);
    assert_eq!(columns(&sandbox.run("list").out(), "holder state"), ["agent-two live"]);
}

#[test]
fn what_the_holder_reserved_in_another_way_is_untouched() {
    let mut sandbox = sandbox();
    sandbox.set("GIT_LOCKS_HOLDER", "alice");
    for claim in ["own alice a src/", "mine alice --shared docs/", "theirs bob --shared docs/b"] {
        sandbox.hold(claim);
    }
    let before = sandbox.run("log").stdout;
    for (file, code) in [("a", 0), ("src/x", 0), ("docs/a", 0), ("docs/b", 2)] {
        send(&sandbox, edit(&sandbox, "one", file), code);
    }
    send(&sandbox, event(&sandbox, "one", "SessionEnd"), 0);
    assert_eq!(sandbox.run("log").stdout, before);
}

#[test]
fn a_file_is_judged_in_its_own_repository_by_its_real_name() {
    let sandbox = sandbox();
    sandbox.commit(&["src/a"]);
    sandbox.hold("j alice src/a odd/");
    sandbox.sh("ln -s src/a link; ln -s repo ../alias; git init --quiet inner").ok();
    sandbox.worktree("../linked");
    sandbox.worktree("trees/within");
    for file in
        ["link", "../alias/src/a", "new/../src/a", "../linked/src/a", "trees/within/src/a", "odd/a\nb"]
    {
        assert_eq!(send(&sandbox, edit(&sandbox, "one", file), 2).one()["holder"], "alice", "{file}");
    }
    let mut relative = call(&sandbox, "one", "Write", json!({"file_path": "a"}));
    relative["cwd"] = json!(sandbox.repo.join("src"));
    send(&sandbox, relative, 2);

    let inner = edit(&sandbox, "one", "inner/src/a").to_string();
    Ran::of(sandbox.locks("hook").env("GIT_DIR", sandbox.repo.join(".git")), inner).ok();
    assert_eq!(sandbox.run_in("inner", "check src/a", "").exits(1).one()["holder"], "agent-one");
    assert_eq!(sandbox.jobs(), ["j"]);
}

#[test]
fn a_patch_reserves_all_its_files_or_none() {
    let sandbox = sandbox();
    sandbox.commit(&["file"]);
    sandbox.git(&["init", "--quiet", "../other"]);
    let body = "*** Add File: ../other/x\n+*** Add File: added text\n*** Delete File: file\n*** Add File: file/a b\r\n+x\n\
                *** Update File: old\n*** Move to: new\n@@\n *** Update File: context\n-a\n+b";
    for file in ["file", "old", "new", "file/"] {
        sandbox.hold(&format!("j alice {file}"));
        assert_eq!(send(&sandbox, patch(&sandbox, "one", body), 2).one()["job"], "j");
        assert_eq!(sandbox.jobs(), ["j"]);
        sandbox.run_in("../other", "check x", "").ok();
    }
    sandbox.run("release --job j").ok();
    send(&sandbox, patch(&sandbox, "one", body), 0);
    assert_eq!(held(&sandbox), ["file", "file/a b", "new", "old"].map(|file| format!("agent-one {file}")));
    sandbox.run_in("../other", "check x", "").exits(1);

    let as_words = call(&sandbox, "two", "apply_patch", json!({"command": ["apply_patch", body]}));
    send(&sandbox, as_words, 2);
}

#[test]
fn the_end_of_a_session_releases_only_its_own_claims() {
    let sandbox = sandbox();
    send(&sandbox, edit(&sandbox, "two", "theirs"), 0);
    sandbox.hold("manual agent-one by-hand");
    for (name, dir) in [("SessionEnd", "."), ("Stop", "since/removed")] {
        send(&sandbox, patch(&sandbox, "one", "*** Add File: a\n*** Add File: b"), 0);
        assert_eq!(held(&sandbox).len(), 4);
        let mut end = event(&sandbox, "one", name);
        end["cwd"] = json!(sandbox.repo.join(dir));
        send(&sandbox, end, 0);
        assert_eq!(held(&sandbox), ["agent-one by-hand", "agent-two theirs"]);
    }
}

#[test]
fn anything_else_does_nothing() {
    let sandbox = sandbox();
    let mut after = edit(&sandbox, "one", "a");
    after["hook_event_name"] = json!("PostToolUse");
    for event in [
        after,
        call(&sandbox, "one", "Read", json!({"file_path": sandbox.repo.join("a")})),
        call(&sandbox, "one", "Bash", json!({"command": "*** Add File: a"})),
        call(&sandbox, "one", "mcp__files__list", json!({"file_path": [1]})),
        call(&sandbox, "one", "custom", json!("text")),
        edit(&sandbox, "one", "../home/notes"),
        edit(&sandbox, "one", ".git/config"),
        event(&sandbox, "one", "SessionStart"),
        event(&sandbox, "one", "SubagentStop"),
        event(&sandbox, "one", "SessionEnd"),
    ] {
        send(&sandbox, event, 0);
    }
    assert!(sandbox.has_no_store());
}

#[test]
fn an_event_is_read_however_it_is_laid_out_and_whatever_the_edit_holds() {
    let sandbox = sandbox();
    sandbox.hold("j alice a");
    let event = edit(&sandbox, "one", "a");
    send(&sandbox, format!("\u{feff}{event:#}\n").replace('\n', "\r\n"), 2);
    let deep = "[".repeat(500) + &"]".repeat(500);
    for text in [r#""half a pair: \ud83d""#, "1e999", &deep] {
        send(&sandbox, event.to_string().replace(r#""b""#, text), 2);
    }
}

#[test]
fn a_fault_of_the_set_up_blocks_nothing() {
    let sandbox = sandbox();
    let without = |field: &str| {
        let mut event = edit(&sandbox, "one", "a");
        event.as_object_mut().unwrap().remove(field);
        event.to_string()
    };
    for (input, why) in [
        (String::new(), "not a hook event"),
        ("{".to_owned(), "not a hook event"),
        (without("hook_event_name"), "hook_event_name"),
        (without("session_id"), "session_id"),
        (without("tool_name"), "tool_name"),
        (without("tool_input"), "file_path"),
        (call(&sandbox, "one", "apply_patch", json!({})).to_string(), "command"),
    ] {
        let error = send(&sandbox, input, 1).one();
        assert!(error["detail"].as_str().unwrap().contains(why), "{error}");
    }
    for flags in ["--ttl 0", "--bogus", "extra"] {
        let ran = sandbox.feed(&format!("hook {flags}"), edit(&sandbox, "one", "a").to_string());
        assert_eq!(ran.exits(1).one()["reason"], "usage");
    }
    assert!(sandbox.has_no_store());
}

#[test]
fn what_cannot_be_read_denies_an_edit_but_not_the_end_of_a_session() {
    let sandbox = sandbox();
    sandbox.hold("j alice other");
    sandbox.sh("ln -s loop loop").ok();
    send(&sandbox, patch(&sandbox, "one", "*** Update File: other\n*** Update File: loop"), 2);
    sandbox.ruin_store();
    assert_eq!(send(&sandbox, edit(&sandbox, "one", "a"), 2).one()["event"], "error");
    for name in ["SessionEnd", "Stop"] {
        assert_eq!(send(&sandbox, event(&sandbox, "one", name), 1).one()["reason"], "store-read");
    }
}

#[test]
fn of_racing_agents_one_gets_the_file_and_only_it_may_commit() {
    let sandbox = sandbox();
    sandbox.commit(&["a"]);
    sandbox.run("guard --install").ok();
    let attempt =
        |session: usize| sandbox.feed("hook", edit(&sandbox, &session.to_string(), "a").to_string()).code;
    let codes = std::thread::scope(|scope| {
        [0, 1, 2, 3, 4, 5]
            .map(|session| scope.spawn(move || attempt(session)))
            .map(|racer| racer.join().unwrap())
    });
    let winner = codes.iter().position(|&code| code == 0).unwrap();
    assert_eq!(codes.iter().filter(|&&code| code == 2).count(), 5, "{codes:?}");

    let commit = |session: usize| format!("echo x >> a; CLAUDE_CODE_SESSION_ID={session} git commit -a");
    assert_eq!(stopped_by(&sandbox, &commit(winner + 1)), ["a"]);
    assert!(stopped_by(&sandbox, &commit(winner)).is_empty());
}

#[test]
fn the_settings_in_the_docs_reserve_for_each_tool_and_release_at_the_end() {
    let (sandbox, page) = (sandbox(), std::fs::read_to_string(format!("{CHECKOUT}/docs/hooks.md")).unwrap());
    let mut tools = 0;
    for block in page.split("```json\n").skip(1) {
        let settings: Value = serde_json::from_str(block.split("```").next().unwrap()).unwrap();
        // By name, the end of a session comes after what precedes a tool.
        for (name, entries) in settings["hooks"].as_object().unwrap() {
            for tool in entries[0]["matcher"].as_str().unwrap_or_default().split('|') {
                let input = json!({"file_path": tool, "command": format!("*** Add File: {tool}")});
                let mut event = call(&sandbox, "one", tool, input);
                event["hook_event_name"] = json!(name);
                let command = entries[0]["hooks"][0]["command"].as_str().unwrap();
                Ran::of(sandbox.command("sh").args(["-c", command]), event.to_string()).ok();
                if !tool.is_empty() {
                    sandbox.run(&format!("check {tool}")).exits(1);
                    tools += 1;
                }
            }
        }
        assert!(sandbox.jobs().is_empty(), "{settings}");
    }
    assert_eq!(tools, 7);
}
