//! Paths on standard input, for `claim` and `check`.

use serde_json::json;

use crate::support::{as_people_save, columns, sandbox};

const CLAIM: &str = "claim --job j --holder h --stdin";

#[test]
fn input_as_people_save_it_gives_the_same_keys() {
    let sandbox = sandbox();
    let clean = "a.md\n\n./src//b c.rs\n\"caf\\303\\251.md\"\n{\"path\":\"own\",\"state\":\"free\"}\ndocs/\n";
    for input in as_people_save(clean) {
        let checked = sandbox.feed("check --stdin --except-holder h", &input).ok().out();
        assert_eq!(columns(&checked, "path"), ["a.md", "src/b c.rs", "café.md", "own", "docs/"], "{input:?}");
        let claimed = sandbox.feed(CLAIM, &input).ok().one();
        assert_eq!(claimed["paths"], json!(["a.md", "café.md", "docs/", "own", "src/b c.rs"]), "{input:?}");
    }
}

#[test]
fn every_form_that_git_prints_gives_the_names_of_the_files() {
    let sandbox = sandbox();
    let mut names = [
        "café.md",
        "tab\there",
        "say \"hi\"",
        "back\\slash",
        "bell\x07\x08\x0b\x0c\x7f",
        "\x1b[0m",
        "a b",
        "[id].tsx",
        "{{name}}/x",
        "{\"path\":\"x\"}",
        "-n",
        "#1",
        "*",
        "日本語/🔒",
        "M\tx",
        "AM radio",
        "job:x",
    ];
    names.sort_unstable();
    sandbox.commit(&names);
    names.iter().for_each(|name| drop(sandbox.write(name, "changed")));
    for pipeline in [
        "git diff --name-only | git locks check --stdin",
        "git -c core.quotePath=false diff --name-only | git locks check --stdin",
        "git diff --name-only -z | git locks check --stdin -z",
        "git ls-files | git locks check --stdin --resolve",
        "git ls-files | git locks check --stdin | git locks check --stdin",
    ] {
        assert_eq!(columns(&sandbox.sh(pipeline).ok().out(), "path"), names, "{pipeline}");
    }
}

#[test]
fn names_that_end_in_nul_are_taken_as_they_are() {
    let sandbox = sandbox();
    let names = ["\u{feff}mark", " lead", "trail ", "\"a\\tb\"", "{\"path\":\"x\"}", "?? x"];
    for end in ["", "\0", "\0\0"] {
        assert_eq!(
            columns(&sandbox.feed("check --stdin -z", names.join("\0") + end).ok().out(), "path"),
            names
        );
    }
    sandbox
        .feed("check --stdin -z", "a\0b\nc\n")
        .fails("usage", "name 2: path 'b\nc\n' contains a line break");
    sandbox.feed("check --stdin -z", b"a\0b\0\xff\0").fails("usage", "name 3: ");
}

#[test]
fn quotes_keep_what_a_bare_line_may_not_have() {
    let checked = sandbox().feed("check --stdin", "\" a \"\n\"?? b\"\n").ok().out();
    assert_eq!(columns(&checked, "path"), [" a ", "?? b"]);
}

#[test]
fn a_bad_line_is_named_by_its_number_and_nothing_changes() {
    let sandbox = sandbox();
    let long = "x".repeat(4097);
    let bad: &[(&[u8], &str)] = &[
        (b" a", "starts or ends with a space"),
        (b"a\t", "starts or ends with a space"),
        ("a\u{a0}".as_bytes(), "starts or ends with a space"),
        (b"/etc/passwd", "is absolute"),
        (b"a/../b", "contains '..'"),
        (b".", "'./' is the prefix of everything"),
        (b"caf\xe9", "not valid UTF-8"),
        (b"a\0b\0", "-z"),
        (b"\"open", "not quoted as git quotes"),
        (b"\"a\"b\"", "not quoted as git quotes"),
        (br#""a\q""#, "not quoted as git quotes"),
        (br#""a\400""#, "not quoted as git quotes"),
        (br#""a\""#, "not quoted as git quotes"),
        (br#""\351""#, "not valid UTF-8"),
        (br#""a\nb""#, "line break"),
        (br#""a\rb""#, "line break"),
        (br#""a\000""#, "NUL"),
        (b"\"\"", "empty"),
        (b"M\ta.rs", "--name-only"),
        (b"R100\ta\tb", "--name-only"),
        (b"```text", "Markdown fence"),
        (b"?? a.rs", "--name-only"),
        (b"A  a.rs", "--name-only"),
        (b"\x1b[35ma.rs\x1b[m", "colour"),
        (br#"  "path": "a","#, "jq -c"),
        (br#"["a","b"]"#, "not one JSON object"),
        (br#"{"path":"a""#, "not one JSON object"),
        (br#"{"job":"a"}"#, "no 'path' or 'paths'"),
        (br#"{"file":"a"}"#, "unknown field 'file'"),
        (br#"{"path":"a","path":"b"}"#, "given twice"),
        (br#"{"path":1}"#, "must be a string"),
        (br#"{"paths":2}"#, "array of strings"),
        (br#"{"paths":["a"],"more":4}"#, "only the first of its paths"),
        (long.as_bytes(), "the limit is 4096"),
    ];
    for (line, why) in bad {
        let input = [b"good\r\n\n", *line, b"\nlast\n"].concat();
        for command in [CLAIM, "check --stdin"] {
            sandbox.feed(command, &input).fails("usage", "line 3: ").fails("usage", why);
        }
    }
    assert!(sandbox.has_no_store());
}

#[test]
fn empty_input_is_an_error_only_where_it_would_claim_nothing() {
    let sandbox = sandbox();
    for input in ["", "\n", "\u{feff}\r\n \r\n"] {
        sandbox.feed(CLAIM, input).fails("usage", "no path");
        sandbox.feed("batch", input).fails("usage", "no records");
        for command in ["check --stdin", "release --stdin", "extend --ttl 5 --stdin"] {
            let ran = sandbox.feed(command, input).ok();
            assert_eq!(ran.stdout + &ran.stderr, "");
        }
    }
    sandbox.feed("check --stdin -z", "").ok();
}

#[test]
fn flags_that_contradict_the_input_are_refused() {
    let sandbox = sandbox();
    sandbox.feed("check --stdin a", "b\n").fails("usage", "--stdin");
    sandbox.run("check -z a").fails("usage", "-z needs --stdin");
    sandbox.run("release --stdin --job a").fails("usage", "--stdin and --job");
    sandbox.run("extend --ttl 5 --stdin --acquisition a").fails("usage", "--stdin and --acquisition");
    sandbox.sh("git locks check --stdin < .").fails("usage", "cannot read standard input");
}

#[test]
fn endless_input_meets_a_limit() {
    let sandbox = sandbox();
    for command in [CLAIM, "batch", "release --stdin"] {
        sandbox.sh(&format!("git locks {command} < /dev/zero")).fails("usage", "256 MiB");
    }
    sandbox.feed(CLAIM, "a\n".repeat(1_000_001)).fails("usage", "line 1000001: too many paths");
    sandbox.feed("check --stdin -z", "a\0".repeat(1_000_001)).fails("usage", "the limit is 1000000");
    assert!(sandbox.has_no_store());
}
