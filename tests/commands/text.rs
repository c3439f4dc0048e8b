//! Users' text stays text: in lines, in records and in the names of git trees.

use serde_json::json;

use crate::Reach;
use crate::common::{Ran, Sandbox};

const ODD: [&str; 27] = [
    r#"x", "job": "y"#,
    ".git/config",
    ".GIT",
    "git~1",
    ".gitmodules",
    ".g\u{200c}it",
    r"a\.git",
    "100%2F",
    "100/",
    "a|b",
    "a/b",
    "a%7Cb",
    "%~",
    " ",
    " padded ",
    "paths:",
    "job: z",
    "-rf",
    "$(touch x) `id` *?[a]",
    "tab\tbell\x07esc\x1b[0m",
    "del\x7f next\u{85} csi\u{9b} line\u{2028} paragraph\u{2029}",
    "caf\u{e9}",
    "cafe\u{301}",
    "\u{feff}mark",
    "日本語/🔒",
    "...",
    "..a/b..",
];

/// As the holder, the note and the path at once. No two of them overlap.
fn odd_text_is_kept(reach: Reach, texts: &[&str]) {
    let sandbox = reach.sandbox();
    for (at, text) in texts.iter().enumerate() {
        let mut claim = sandbox.locks(&format!("claim --job j{at:02}"));
        Ran::of(claim.args(["--holder", text, "--note", text, "--", text]), "").ok();
    }
    let listed = sandbox.run("list").ok();
    let splits_or_acts = |c: char| c != '\n' && (c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
    assert!(!listed.stdout.contains(splits_or_acts), "{:?}", listed.stdout);
    let checked = Ran::of(sandbox.locks("check --").args(texts), "").exits(1).out();
    assert_eq!((listed.out().len(), checked.len()), (texts.len(), texts.len()));
    for ((text, listed), checked) in texts.iter().zip(listed.out()).zip(checked) {
        let text = json!(text);
        assert_eq!([&listed["holder"], &listed["note"], &listed["paths"]], [&text, &text, &json!([text])]);
        assert_eq!((&checked["path"], &checked["job"], checked.get("via")), (&text, &listed["job"], None));
    }
    // These keys come back out of the tree's names.
    let refusals = sandbox.run("claim --job all --holder h ./").exits(1).err();
    assert_eq!(refusals.len(), texts.len());
    assert!(refusals.iter().all(|refusal| refusal["via"] == refusal["holder"]), "{refusals:?}");
    reach.assert_healthy(&sandbox);
    assert_eq!(sandbox.feed("release --stdin", listed.stdout).ok().out().len(), texts.len());
    assert_eq!(sandbox.run("check ./").ok().one()["state"], "free");
}

#[test]
fn odd_text_is_kept_in_a_local_store() {
    odd_text_is_kept(Reach::Path, &ODD);
}

#[test]
fn odd_text_is_kept_on_a_server() {
    odd_text_is_kept(Reach::Url, &ODD[..8]);
}

#[test]
fn a_job_may_be_named_like_part_of_the_store() {
    let sandbox = Sandbox::new();
    let jobs = ["HEAD", "a", "a..b", "a.git", "a.lock", "head", "job", "log"];
    for job in jobs {
        // A record this large gets a second entry.
        sandbox.run(&format!("claim --job {job} --holder h --note {} {job}", "n".repeat(3000))).ok();
    }
    assert_eq!(sandbox.jobs(), jobs);
    sandbox.assert_healthy();
}

/// A tree's names have room for only the first 3600 bytes of a path, after escaping.
#[test]
fn long_paths_overlap_only_where_they_really_do() {
    let sandbox = Sandbox::new();
    for stem in
        [3598, 3599, 3600, 3601].map(|length| "p".repeat(length)).into_iter().chain(["%".repeat(4000)])
    {
        let paths = ["", "a", "a/", "a/b", "a/c/", "b/", "b/c"].map(|end| format!("{stem}{end}"));
        for held in [&[0][..], &[2], &[0, 3], &[1, 4, 6]] {
            let held: Vec<&str> = held.iter().map(|&at| paths[at].as_str()).collect();
            sandbox.run(&format!("claim --job a --holder h {}", held.join(" "))).ok();
            for (path, line) in paths.iter().zip(sandbox.run(&format!("check {}", paths.join(" "))).out()) {
                let found =
                    line.get("job").map(|_| line.get("via").unwrap_or(&line["path"]).as_str().unwrap());
                let wanted = held.iter().copied().find(|held| crate::model::overlap(held, path));
                assert!(found == wanted, "{} bytes and {:?}", stem.len(), &path[stem.len()..]);
            }
        }
        sandbox.assert_healthy();
    }
}

#[test]
fn git_shows_a_record() {
    let mut sandbox = Sandbox::new();
    sandbox.at(100).run("claim --job top --holder alice x").ok();
    let claimed =
        sandbox.run("claim --job a --holder alice --ttl 5 --note why --parent top --shared z y/").ok().one();
    let [record, acquisition] = ["record", "acquisition"].map(|field| claimed[field].as_str().unwrap());
    assert_eq!(
        sandbox.store_git(&["cat-file", "-p", record]),
        format!(
            "schema: git-locks/1\njob: a\nholder: alice\nclaimed: 100\nexpires: 105\n\
             acquisition: {acquisition}\nfence: 2\nnote: why\nparent: top\nshared: true\npaths:\ny/\nz"
        )
    );
    assert_eq!(sandbox.store_git(&["for-each-ref", "--format=%(refname)"]), "refs/locks/state");
}

#[test]
fn a_key_outlives_its_file() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("notes.md", "");
    sandbox.run("claim --job a --holder h notes.md").ok();
    std::fs::remove_file(file).unwrap();
    sandbox.run("check notes.md").exits(1);
    assert_eq!(sandbox.run("release --job a").ok().one()["event"], "released");
}
