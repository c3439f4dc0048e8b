//! The two forms of a batch's input.

use serde_json::json;

use crate::support::{NOW, as_people_save, columns, sandbox};

const TEXT: &str = "job: a\nholder: Al Ice\nttl: 60\nnote: why: because\npaths:\nx.md\n\"caf\\303\\251\"\n\n\
                    job: b\nholder: Al Ice\nparent: a\nshared: true\npaths:\ndocs/\n";
const JSON: &str = r#"{"job":"a","holder":"Al Ice","ttl":60,"note":"why: because","paths":["x.md","caf\u00e9"]}

 { "paths": ["docs/"], "shared": true, "parent": "a", "holder": "Al Ice", "job": "b", "note": null }
"#;
const LOOSE: &str = "JOB:a\n  Holder :\tAl Ice  \n\nTTL: 060\nNote: why: because\nparent:\nShared: FALSE\nPaths: \n\nx.md\n\
                     café\n\nshared: True\nparent: a\nholder: Al Ice\njob: b\nPATHS:\ndocs/\n";

#[test]
fn both_forms_give_the_same_claims_however_they_were_saved() {
    let sandbox = sandbox();
    let wanted = [
        format!(r#"a Al Ice why: because {} ["café","x.md"]"#, NOW + 60),
        format!(r#"b Al Ice {} a ["docs/"] true"#, NOW + 14_400),
    ];
    for input in [TEXT, JSON, LOOSE].into_iter().flat_map(as_people_save) {
        let claimed = sandbox.feed("batch", &input).ok().out();
        assert_eq!(columns(&claimed, "job holder note expires parent paths shared"), wanted, "{input:?}");
        sandbox.run("release --job a").ok();
    }
}

#[test]
fn a_bad_record_is_named_by_its_line_and_nothing_is_claimed() {
    let sandbox = sandbox();
    for (record, line, why) in [
        ("job: a\nholder: h\npaths:\nx\njob: b\nholder: h\npaths:\ny", 5, "blank line between records"),
        ("job: a\nholder: h\npaths:\nx\nHolder: h\njob: b\npaths:\ny", 5, "blank line between records"),
        ("job: a\nholder: h\npaths:\nx\nttl: 5", 5, "each field before 'paths:'"),
        ("job: a\nholder: h\npaths:\n\njob: b\nholder: h\npaths:\ny", 5, "a path"),
        ("job: a\nholder: h\npaths:\nx\n{\"job\":\"b\"}", 5, "looks like JSON"),
        ("job: a\nholder: h\npaths:\nx\n\ny", 6, "no blank line among them"),
        ("job: a\nholder: h\npaths:\n  x", 4, "starts or ends with a space"),
        ("job: a\nholder: h\npaths:\nx ", 4, "starts or ends with a space"),
        ("job: a\nholder: h\npaths:\nx\0", 4, "NUL"),
        ("job: a\nholder: h\npaths: x", 3, "a line of its own"),
        ("job: a\nholder: h\nx", 3, "not a 'field: value' line"),
        ("job: a\nowner: h", 2, "unknown field 'owner'"),
        ("job: a\nJob: b", 2, "given twice"),
        ("job: a\nttl: 5m", 2, "ttl: '5m'"),
        ("job: a\nttl: 0", 2, "at least 1"),
        ("job: a\nshared: yes", 2, "true or false"),
        ("job: a b", 1, "must match"),
        ("holder: h\npaths:\nx", 1, "no job"),
        ("job: a\npaths:\nx", 1, "no holder"),
        ("job: a\nholder: h\npaths:", 1, "no paths"),
        (r#"{"job":"a","holder":"h","paths":[]}"#, 1, "no paths"),
        (r#"{"job":"a","holder":"h","paths":"x"}"#, 1, "array of strings"),
        (r#"{"job":"a","holder":"h","paths":["x\r"]}"#, 1, "line break"),
        (r#"{"job":"a","holder":"h","paths":["x"],"tll":5}"#, 1, "unknown field 'tll'"),
        (r#"{"job":"a","holder":"h","paths":["x"],"ttl":"5"}"#, 1, "must be a number"),
        (r#"{"job":"a","holder":"h","paths":["x"],"ttl":1.5}"#, 1, "whole number"),
        (r#"{"job":"a","holder":"h","paths":["x"],"shared":1}"#, 1, "true or false"),
        (r#"{"job":"a","holder":"h","paths":["x"],"paths":["y"]}"#, 1, "given twice"),
        (r#"{"job":7,"holder":"h","paths":["x"]}"#, 1, "must be a string"),
        ("{\n  \"job\": \"a\"\n}", 1, "jq needs -c"),
        (r#"[{"job":"a"}]"#, 1, "not one JSON object"),
    ] {
        let ran = sandbox.feed("batch", format!("job: good\nholder: h\npaths:\ngood\n\n{record}\n"));
        ran.fails("usage", &format!("line {}: ", line + 5)).fails("usage", why);
    }
    assert!(sandbox.has_no_store());
}

#[test]
fn each_limit_is_exact() {
    let sandbox = sandbox();
    for (field, limit) in [("job", 255), ("holder", 1024), ("note", 4096), ("paths", 4096)] {
        let sized = |size: usize| {
            let (mut record, text) = (json!({"job": "j", "holder": "h", "paths": ["x"]}), "y".repeat(size));
            record[field] = if field == "paths" { json!([text]) } else { json!(text) };
            sandbox.feed("batch", record.to_string())
        };
        sized(limit + 1).fails("usage", &format!("the limit is {limit}"));
        sandbox.feed("release --stdin", sized(limit).ok().stdout).ok();
    }
}

#[test]
fn text_stays_text() {
    let mut sandbox = sandbox();
    let (holder, paths) = (r#"x", "job": "y"#, [".git/config", "100%2F", r"a\.git", "job: x", "note:1.md"]);
    sandbox.set("GIT_LOCKS_HOLDER", holder);
    let record =
        format!("job: a\nnote: {holder}\npaths:\n{}", paths.join("\n").replace("job: x", "\"job: x\""));
    sandbox.feed("batch", record).ok();
    let (shown, logged) = (sandbox.run("show --job a").ok().one(), sandbox.run("log").ok().one());
    assert_eq!([&shown["holder"], &shown["note"], &logged["holder"]], [holder; 3]);
    assert_eq!([&shown["paths"], &logged["paths"]], [&json!(paths); 2]);
    sandbox.assert_healthy();
}

#[test]
fn a_listing_is_a_batch() {
    let sandbox = sandbox();
    sandbox.feed("batch", TEXT).ok();
    let copied = sandbox.sh("git locks list | GIT_LOCKS_STORE=../other git locks batch").ok().out();
    let fields = "job holder note parent paths shared";
    assert_eq!(columns(&copied, fields), columns(&sandbox.run("list").ok().out(), fields));
}

#[test]
fn a_file_that_every_record_names_is_refused_once_a_record() {
    let sandbox = sandbox();
    let record = |n| {
        format!("{}\n", json!({"job": format!("j{n}"), "holder": "h", "paths": [format!("f{n}"), "lock"]}))
    };
    let refused = sandbox.feed("batch", String::from_iter((0..300).map(record))).exits(1);
    assert_eq!(refused.stderr.lines().count(), 299);
    assert_eq!(columns(&refused.err(), "reason path"), ["duplicate lock"; 299]);
    assert_eq!(sandbox.jobs(), [""; 0]);
}
