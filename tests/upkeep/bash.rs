//! Stores as the Bash git-locks wrote them, built with git's plumbing.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::common::Ran;
use crate::plumbing::{NOW, STATE, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    PerRef,
    Tree,
}

pub const LAYOUTS: [Layout; 2] = [Layout::PerRef, Layout::Tree];

/// Entries by name. Until it is written, one below `paths/` is named after the path itself.
#[derive(Clone, Default)]
pub struct Old(pub BTreeMap<String, Vec<u8>>);

impl Old {
    pub fn entry(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.insert(name.to_owned(), contents.as_ref().to_vec());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name).unwrap();
        self
    }

    /// A lock that was claimed `age` seconds ago for 1000. `fields` are those after `expires`. Like that tool's
    /// own, the record has no last newline.
    pub fn lock(self, job: &str, holder: &str, age: u64, fields: &str, paths: &[&str]) -> Self {
        let record =
            format!("schema: git-locks/1\n{}{fields}paths:\n{}", lease(job, holder, age), paths.join("\n"));
        let names = paths.iter().map(|path| format!("paths/{path}")).chain([format!("jobs/{job}")]);
        names.fold(self, |old, name| old.entry(&name, &record))
    }

    pub fn semaphore(self, name: &str, capacity: u64) -> Self {
        let meta =
            format!("schema: git-locks-sem/1\nsemaphore: {name}\ncapacity: {capacity}\ncreated: 1700000000");
        self.entry(&format!("sem/{name}/meta"), meta).entry(&format!("sem/{name}/gen"), "generation 7")
    }

    pub fn slot(self, name: &str, job: &str, holder: &str, age: u64, fields: &str) -> Self {
        let record =
            format!("schema: git-locks-slot/1\nsemaphore: {name}\n{}{fields}", lease(job, holder, age));
        self.entry(&format!("sem/{name}/slots/{job}"), record)
    }

    /// Every kind of entry and of field.
    pub fn sample() -> Self {
        let fields = "family: 2\nacquisition: 1799999950-4242 x: \"y\"\nnote: the \"big\" one: 100%\n";
        Self::default()
            .lock("build", "Alice Ång <a@b>", 50, fields, &["dist/", "docs/read me.md", "paths:", "café"])
            .lock("a-child", "Alice Ång <a@b>", 40, "parent: build\nacquisition: c1\n", &["site/index.html"])
            .lock("ancient", " bob", 5000, "", &["dist/old.js"])
            .entry("dirs/0123456789012345678901234567890123456789", "token")
            .semaphore("gpu", 2)
            .semaphore("idle", 1)
            .slot("gpu", "stale", "carol", 2000, "acquisition: s0\n")
            .slot("gpu", "train-1", "alice", 30, "acquisition: s1\n")
            .slot("gpu", "train-2", "bob", 20, "")
    }

    /// In a new default store.
    pub fn site(&self, layout: Layout) -> Site {
        let site = Site::new();
        site.script("git init -q --bare --template= \"$STORE\"");
        self.write(&site, layout);
        site
    }

    pub fn write(&self, site: &Site, layout: Layout) {
        let hash = |option: &str, texts: Vec<&[u8]>| {
            let file = |(n, text): (usize, &[u8])| site.write(site.root.join(format!("texts/{n}")), text);
            let files: String =
                texts.into_iter().enumerate().map(|text| format!("{}\n", file(text).display())).collect();
            site.plumb(&format!("hash-object {option}--stdin-paths"), files)
        };
        let blobs = hash("-w ", self.0.values().map(Vec::as_slice).collect());
        let paths = hash(
            "",
            self.0.keys().filter_map(|name| Some(name.strip_prefix("paths/")?.as_bytes())).collect(),
        );
        let mut paths = paths.lines().map(|id| format!("paths/{id}"));
        let names = self
            .0
            .keys()
            .map(|name| if name.starts_with("paths/") { paths.next().unwrap() } else { name.clone() });
        let entries = names.zip(blobs.lines());
        if layout == Layout::PerRef {
            let commands: String =
                entries.map(|(name, id)| format!("update refs/locks/{name} {id}\n")).collect();
            site.plumb("update-ref --stdin", commands);
        } else {
            let listing: String = entries.map(|(name, id)| format!("100644 {id}\t{name}\n")).collect();
            let script = format!(
                "git read-tree --empty; git update-index --index-info; git update-ref {STATE} $(git write-tree)"
            );
            let mut sh = site.command("sh");
            sh.args(["-ec", &script])
                .env("GIT_DIR", &site.dir)
                .env("GIT_INDEX_FILE", site.root.join("index"));
            Ran::of(&mut sh, listing).ok();
        }
    }
}

fn lease(job: &str, holder: &str, age: u64) -> String {
    format!("job: {job}\nholder: {holder}\nclaimed: {}\nexpires: {}\n", NOW - age, NOW - age + 1000)
}

/// Takes out what differs on each run: the records' ids, and the acquisitions that `migrate` made up.
fn without_ids(value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(without_ids),
        Value::Object(fields) => {
            fields.remove("record");
            fields.values_mut().for_each(without_ids);
        }
        Value::String(text) if u128::from_str_radix(text, 16).is_ok() && text.len() == 32 => {
            *value = "new".into()
        }
        _ => {}
    }
}

/// Asserts that the store holds all of [`Old::sample`], in today's format and nothing of the old.
#[track_caller]
pub fn assert_imported(site: &Site) {
    let mut shown = Value::from([site.run("list").ok().out(), site.run("sem list").ok().out()].concat());
    without_ids(&mut shown);
    let wanted = [
        r#"{"job":"a-child","holder":"Alice Ång <a@b>","state":"live","claimed":1799999960,"expires":1800000960,"remaining":960,"parent":"build","paths":["site/index.html"],"acquisition":"c1","fence":4}"#,
        r#"{"job":"ancient","holder":" bob","state":"expired","claimed":1799995000,"expires":1799996000,"remaining":0,"paths":["dist/old.js"],"acquisition":"new","fence":1}"#,
        r#"{"job":"build","holder":"Alice Ång <a@b>","note":"the \"big\" one: 100%","state":"live","claimed":1799999950,"expires":1800000950,"remaining":950,"paths":["café","dist/","docs/read me.md","paths:"],"acquisition":"1799999950-4242 x: \"y\"","fence":3}"#,
        concat!(
            r#"{"semaphore":"gpu","capacity":2,"live":2,"slots":["#,
            r#"{"job":"train-1","holder":"alice","claimed":1799999970,"expires":1800000970,"remaining":970,"acquisition":"s1","fence":5,"slot":1},"#,
            r#"{"job":"train-2","holder":"bob","claimed":1799999980,"expires":1800000980,"remaining":980,"acquisition":"new","fence":6,"slot":0}]}"#
        ),
        r#"{"semaphore":"idle","capacity":1,"live":0,"slots":[]}"#,
    ];
    assert_eq!(shown, Value::from_iter(wanted.map(|line| line.parse::<Value>().unwrap())));
    assert_eq!(site.id("for-each-ref --format=%(refname) refs/locks/", ""), STATE);
    site.assert_healthy();
}
