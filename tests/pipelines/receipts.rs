//! Our own lines as the input of `release` and `extend`.

use std::fs;

use serde_json::{Value, json};

use crate::common::SCHEMA;
use crate::support::{NOW, as_people_save, columns, sandbox};

const BOTH: [&str; 2] = ["release --stdin", "extend --ttl 5 --stdin"];

#[test]
fn a_diff_is_claimed_extended_and_released() {
    let sandbox = sandbox();
    sandbox.commit(&["café.md", "src/a b.rs", "gone", "same"]);
    sandbox.hold("other someone same");
    sandbox.sh("echo >> café.md; echo >> 'src/a b.rs'; rm gone").ok();

    sandbox.sh("git diff --name-only -z | git locks claim --job fmt --holder ci --stdin -z > receipt").ok();
    let receipt: Value = serde_json::from_slice(&fs::read(sandbox.repo.join("receipt")).unwrap()).unwrap();
    assert_eq!(receipt["paths"], json!(["café.md", "gone", "src/a b.rs"]));

    let extended = sandbox.sh("git locks extend --ttl 600 --stdin < receipt").ok().one();
    assert_eq!(
        (&extended["expires"], &extended["acquisition"]),
        (&json!(NOW + 600), &receipt["acquisition"])
    );

    let released = sandbox.sh("git locks list --holder ci | git locks release --stdin").ok().one();
    assert_eq!(released, json!({"event": "released", "job": "fmt", "paths": 3}));
    assert_eq!(sandbox.jobs(), ["other"]);
}

#[test]
fn receipts_of_paths_and_slots_outlast_renewal_however_they_were_saved() {
    let sandbox = sandbox();
    sandbox.run("sem create gpu --capacity 1").ok();
    for form in 0..as_people_save("").len() {
        let slot = sandbox.run("sem acquire gpu --job a --holder h").ok().stdout;
        let receipts = &as_people_save(&(slot + "\n" + &sandbox.hold("a h x").stdout))[form];
        let extended = sandbox.feed("extend --ttl 5 --stdin", receipts).ok();
        assert_eq!(columns(&extended.out(), "event semaphore job"), ["extended gpu a", "extended a"]);
        sandbox.feed("extend --ttl 6 --stdin", extended.stdout).ok();
        let released = sandbox.feed("release --stdin", receipts).ok().out();
        assert_eq!(columns(&released, "event semaphore job"), ["released gpu a", "released a"]);
    }
}

#[test]
fn an_old_receipt_cannot_touch_the_next_holder() {
    let sandbox = sandbox();
    let old = sandbox.hold("a alice x").one();
    let new = sandbox.hold("a bob x").one();
    for line in [&old, &json!({"job": "a", "record": old["record"]})] {
        assert_eq!(sandbox.feed(BOTH[0], line.to_string()).ok().one()["reason"], "superseded");
        assert_eq!(sandbox.feed(BOTH[1], line.to_string()).exits(1).one()["reason"], "superseded");
    }
    assert_eq!(sandbox.run("show --job a").ok().one()["record"], new["record"]);
    assert_eq!(sandbox.feed(BOTH[0], r#"{"job":"a"}"#).ok().one()["event"], "released");
}

#[test]
fn all_lines_make_one_transaction() {
    let sandbox = sandbox();
    let receipts = sandbox.hold("a h x").stdout + &sandbox.hold("b h y").stdout + "{\"job\":\"absent\"}\n";
    let before = sandbox.run("log").ok().stdout;
    assert_eq!(sandbox.feed(BOTH[1], &receipts).exits(1).one(), json!({"event": "missing", "job": "absent"}));
    assert_eq!(sandbox.run("log").ok().stdout, before);
    let released = sandbox.feed(BOTH[0], receipts).ok().out();
    assert_eq!(columns(&released, "event job"), ["released a", "released b", "nothing absent"]);
}

#[test]
fn a_line_that_is_no_receipt_is_refused_and_nothing_changes() {
    let sandbox = sandbox();
    sandbox.run("sem create gpu --capacity 1").ok();
    sandbox.run("sem acquire gpu --job theirs --holder bob").ok();
    sandbox.hold("theirs bob x");
    let (mine, before) = (sandbox.hold("mine alice y").stdout, sandbox.run("log").ok().stdout);
    let semaphore = sandbox.run("sem show gpu").ok().one();
    for (line, why) in [
        (sandbox.run("claim --job j --holder alice x").exits(1).stderr.as_str(), "'refused' line"),
        (&sandbox.run("check x").exits(1).stdout, "'check' line"),
        (&sandbox.run("log --since 2").ok().stdout, "'log' line"),
        (&semaphore.to_string(), "'sem show' line"),
        (&semaphore["slots"][0].to_string(), "no 'semaphore'"),
        (r#"{"job":"theirs","holder":"bob","state":"waiting","since":1,"paths":["x"]}"#, "'waiting' line"),
        (r#"{"job":"theirs","acquisition":null}"#, "is null"),
        (r#"{"job":"theirs","acquisition":""}"#, "empty"),
        (r#"{"job":"theirs","aquisition":"0"}"#, "unknown field"),
        (r#"{"holder":"bob"}"#, "no 'job'"),
        (r#"{"job":"a"}{"job":"b"}"#, "not one JSON object"),
        ("theirs", "not one JSON object"),
    ] {
        for command in BOTH {
            sandbox.feed(command, format!("{mine}{line}")).fails("usage", "line 2: ").fails("usage", why);
        }
    }
    assert_eq!(sandbox.run("log").ok().stdout, before);
}

#[test]
fn the_reader_knows_every_field_of_a_line_that_names_a_job_or_a_path() {
    let (sandbox, schema) = (sandbox(), serde_json::from_str::<Value>(SCHEMA).unwrap());
    let shapes =
        schema["$defs"].as_object().unwrap().values().filter_map(|shape| shape["properties"].as_object());
    let lines = shapes.filter(|fields| fields.contains_key("job") || fields.contains_key("path"));
    let mut line = Value::from_iter(lines.flat_map(|fields| fields.keys()).map(|name| (name, Value::Null)));
    assert!(line.get("fence").is_some() && line.get("via").is_some(), "{line}");
    line["path"] = json!("x");
    assert_eq!(sandbox.feed("check --stdin", line.to_string()).ok().one()["path"], "x");
}

#[test]
fn slots_released_together_each_say_how_many_are_left() {
    let mut sandbox = sandbox();
    let acquire = "git locks sem create cpu --capacity 9 && git locks sem create gpu --capacity 9 && \
                   for slot in 'gpu a 9' 'cpu a 9' 'gpu b 1' 'gpu c 9' 'cpu b 9' 'gpu d 9'; do set -- $slot; \
                   git locks sem acquire $1 --job $2 --holder h --ttl $3 >>../receipts; done";
    sandbox.at(100).sh(acquire).ok();
    let released = sandbox.at(105).sh("git locks release --stdin <../receipts").ok().out();
    let left = ["gpu a 2", "cpu a 1", "gpu b 2", "gpu c 1", "cpu b 0", "gpu d 0"];
    assert_eq!(columns(&released, "semaphore job live"), left);
}
