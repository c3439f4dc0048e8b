//! Seeded fuzzing of the parsers. Each gets spoilt copies of good input; none may panic, and what one accepts
//! must make sense.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use super::commit::{Commit, Link};
use super::object::{Kind, Object};
use super::oid::{Hash, Oid};
use super::refs::Tip;
use super::{Change, Objects};
use crate::error::{Reason, Result};
use crate::input;
use crate::repo::{Keys, Project, Reading};
use crate::state::history::Page;
use crate::state::record::{Origin, Record};
use crate::tree::Tree;

/// Bytes that mean something to one parser or another.
const TOKENS: [&[u8]; 16] = [
    b"\0",
    b"\n",
    b"\n\n",
    b"\r\n",
    b" ",
    b": ",
    b"\"",
    b"\\",
    b"/",
    b"..",
    b"-1",
    b"\xef\xbb\xbf",
    b"9223372036854775807",
    b"18446744073709551616",
    &[0; 8],
    &[0xff; 8],
];

/// One of `seeds`, with a few bytes flipped, cut out, repeated or replaced.
fn spoilt(seeds: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let edit = (0..6, any::<Index>(), any::<Index>(), select(&TOKENS[..]));
    (select(seeds), prop::collection::vec(edit, 1..4)).prop_map(|(mut bytes, edits)| {
        for (how, place, extent, token) in edits {
            let start = place.index(bytes.len() + 1);
            let until = |length: usize| (start + length).min(bytes.len());
            let (end, new) = match how {
                0 => (until(1), Vec::from_iter(bytes.get(start).map(|byte| byte ^ 1 << extent.index(8)))),
                1 => (bytes.len(), Vec::new()),
                2 => (until(extent.index(40)), Vec::new()),
                3 => (start, bytes[start..until(extent.index(80))].to_vec()),
                4 => (start, token.to_vec()),
                _ => (until(token.len()), token.to_vec()),
            };
            bytes.splice(start..end, new);
        }
        bytes
    })
}

/// Runs `check`, which says whether the input was accepted, on each seed and on spoilt copies. Optimised code
/// gets many more of those, and `SEED` in the environment chooses others.
pub(super) fn fuzz(seeds: &[impl AsRef<[u8]>], check: impl Fn(&[u8]) -> bool) {
    let seeds = Vec::from_iter(seeds.iter().map(|seed| seed.as_ref().to_vec()));
    assert!(seeds.iter().all(|seed| check(seed)), "a seed is refused");
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().expect("SEED is a number"));
    let cases = if cfg!(debug_assertions) { 10_000 } else { 1_000_000 };
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Default::default()
    };
    let survived = TestRunner::new(config).run(&spoilt(seeds), |bytes| {
        check(&bytes);
        Ok(())
    });
    survived.unwrap_or_else(|failure| panic!("{failure}"));
}

pub(super) fn id(of: &str) -> Oid {
    Hash::Sha1.digest(of.as_bytes())
}

#[test]
fn loose_objects() {
    let raw = [&b"blob 300\0"[..], &[b'x'; 300]].concat();
    let ours = Object::new(Kind::Blob, &raw[9..]).encode(Hash::Sha1);
    let gits = miniz_oxide::deflate::compress_to_vec_zlib(&raw, 6);
    fuzz(&[ours.file, gits], |file| {
        Object::decode(ours.id, file).map(|object| assert_eq!(object.body(), &raw[9..])).is_ok()
    });
}

/// Behind a zlib frame and an id that fit, so that the header itself is reached.
#[test]
fn object_headers() {
    fuzz(&["blob 3\0abc", "tree 0\0", "commit 1\0x"], |raw| {
        let file = miniz_oxide::deflate::compress_to_vec_zlib(raw, 0);
        Object::decode(Hash::Sha1.digest(raw), &file)
            .map(|object| assert!(raw.ends_with(object.body())))
            .is_ok()
    });
}

/// A root, whose children are all one leaf.
struct Rooted<'a>(&'a [u8]);

impl Objects for Rooted<'_> {
    fn find(&self, wanted: Oid) -> Result<Option<Object>> {
        let leaf = entries("100644", &["k"]);
        let bodies = [(id("root"), self.0), (id("child"), &leaf)];
        Ok(bodies.iter().find(|(id, _)| *id == wanted).map(|(_, body)| Object::new(Kind::Tree, body)))
    }
}

fn entries(mode: &str, names: &[&str]) -> Vec<u8> {
    names
        .iter()
        .flat_map(|name| [format!("{mode} {name}\0").as_bytes(), id("child").as_bytes()].concat())
        .collect()
}

#[test]
fn tree_nodes() {
    let seeds =
        [entries("100644", &["a", "job b", "k", "z"]), entries("40000", &["000 ", "001 job", "002 s"])];
    fuzz(&seeds, |body| {
        let objects = Rooted(body);
        Tree::walk(&objects, id("root"), &mut |_| {});
        let mut tree = Tree::open(&objects, Hash::Sha1, Some(id("root")));
        let found = tree.get(b"k");
        let edited = [(b"k", None), (b"a", Some(id("value")))]
            .iter()
            .try_for_each(|(key, value)| tree.put(*key, *value).map(drop));
        assert!(found.as_ref().err().into_iter().chain(edited.as_ref().err()).all(|error| error.damage));
        tree.flush(&mut Vec::new(), &mut Vec::new());
        found.is_ok()
    });
}

#[test]
fn commits() {
    let encode = |tree: Oid, body: &str, link: Option<Link>| {
        let change = Change { tree, body: body.to_owned(), objects: Vec::new(), replaced: Vec::new() };
        let commit = Commit::encode(&change, link).unwrap();
        Object::decode(commit.id, &commit.file).unwrap().body().to_vec()
    };
    let links = [None, Some(Link { number: 7, previous: Some(id("previous")) })];
    fuzz(&links.map(|link| encode(id("tree"), "seq: 0\n", link)), |bytes| {
        let Ok(commit) = Commit::parse(id("commit"), bytes) else { return false };
        let again = Commit::parse(id("commit"), &encode(commit.tree, &commit.body, commit.link)).unwrap();
        assert_eq!((again.tree, again.body), (commit.tree, commit.body));
        true
    });
}

#[test]
fn refs() {
    let (state, other) = (id("state"), id("other"));
    let packed =
        format!("# pack-refs with: peeled \n{other} refs/heads/main\n^{other}\n{state} refs/locks/state\n");
    fuzz(&[packed, format!("{}\trefs/locks/state\n", Hash::Sha256.digest(b""))], |listing| {
        let text = String::from_utf8_lossy(listing).to_lowercase().replace('\t', " ");
        Tip::among(listing).id().map(|id| assert!(text.contains(&format!("{id} refs/locks/state")))).is_some()
    });
}

#[test]
fn records() {
    let lease =
        "job: a\nholder: alice\nclaimed: 1\nexpires: 2\nacquisition: 0f\nfence: 3\ntether: ttl\nnote: why\n";
    let seeds = [
        format!("schema: git-locks/1\n{lease}parent: b\nshared: true\npaths:\ndocs/\nsrc/main.rs\n"),
        format!("schema: git-locks-slot/1\nsemaphore: gpu\n{lease}slot: 0\n"),
        "schema: git-locks-sem/1\nsemaphore: gpu\ncapacity: 2\ncreated: 1\n".to_owned(),
    ];
    let parse = |bytes: &[u8], origin: Origin| Record::parse(id("record"), bytes, origin);
    fuzz(&seeds, |bytes| {
        // Whatever is accepted from the Bash tool is also stored as ours.
        let accepted = [Origin::Bash, Origin::Ours].map(|origin| {
            let record = parse(bytes, origin).inspect_err(|error| assert!(error.damage)).ok()?;
            let text = match &record {
                Record::Job(job, paths) => job.encode(paths),
                Record::Semaphore(semaphore) => semaphore.encode(),
                Record::Slot(slot) => slot.encode(),
            };
            assert_eq!(parse(text.as_bytes(), Origin::Ours).as_ref(), Ok(&record));
            Some(record)
        });
        accepted.iter().all(Option::is_some)
    });
}

#[test]
fn history() {
    let events =
        [r#"[1,"claimed","a","alice",null,"0f",["src/"],0]"#, r#"[2,"created",null,null,"gpu",null,[],0]"#];
    fuzz(&[format!("seq: 12\n{}\n", events.join("\n"))], |bytes| {
        let Ok(page) = Page::from_blob(id("page"), bytes) else { return false };
        page.events(0).map(|events| assert!(events.last().is_none_or(|(seq, _)| *seq == page.seq))).is_ok()
    });
}

#[test]
fn batches() {
    let seeds = [
        "job: a\nholder: alice\nttl: 300\nnote: why\npaths:\nsrc/\n\"caf\\303\\251.md\"\n\nJob: b\r\nholder: alice\r\n\
         parent: a\r\nshared: true\r\npaths:\r\n./docs//x.md",
        r#"{"job":"a","holder":"alice","paths":["src/","\u00e9"],"ttl":300,"shared":true,"note":"why"}"#,
    ];
    let project = Project::current().unwrap();
    fuzz(&seeds, |bytes| {
        let claims = input::batch(bytes, &Keys::new(&project, Reading::FromRoot), None);
        let Ok(claims) = claims.inspect_err(|error| assert_eq!(error.reason, Reason::Usage)) else {
            return false;
        };
        assert!(!claims.is_empty() && claims.iter().all(|claim| !claim.paths.is_empty()));
        for path in claims.iter().flat_map(|claim| claim.paths.iter()) {
            assert!(!path.as_str().contains(['\n', '\r', '\0']));
            assert_eq!(path.as_str().parse().as_ref(), Ok(path));
        }
        true
    });
}
