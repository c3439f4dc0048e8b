//! `migrate` imports both layouts of the Bash tool whole, or not at all.

use serde_json::json;

use crate::bash::{LAYOUTS, Layout, Old, assert_imported};
use crate::plumbing::{STATE, Site, column, walk};

#[test]
fn every_field_is_kept_loose_or_packed_and_twice_is_harmless() {
    for (layout, packed) in LAYOUTS.into_iter().flat_map(|layout| [(layout, false), (layout, true)]) {
        let site = Old::sample().site(layout);
        if packed {
            site.plumb("gc --quiet --prune=now", "");
            assert!(site.plumb("count-objects", "").starts_with("0 objects"));
            assert!(!walk(&site.dir.join("refs")).iter().any(|path| path.is_file()));
        }
        let first = site.run("migrate --offline").ok().one();
        let wanted =
            json!({"event": "migrated", "format": "git-locks-state/1", "root": site.tip(), "entries": 8});
        assert_eq!(first, wanted);
        assert_imported(&site);
        assert!(site.text("sem gpu").contains("created: 1700000000\n"));
        assert!(site.text(&site.seat("stale")).contains("acquisition: s0\n"));

        assert_eq!(site.run("migrate --offline").ok().one(), first);
        assert_imported(&site);
        assert_eq!(site.next_fence(), 7);
        site.run("migrate --offline").ok();
        assert!(site.jobs().contains(&"next".to_owned()));
    }
}

#[test]
fn imported_locks_work_and_the_store_then_stays_small() {
    let site = Old::sample().site(Layout::PerRef);
    site.run("migrate --offline").ok();
    assert_eq!(site.run("claim --job b --holder bob dist/new.js").exits(1).one()["via"], "dist/");
    assert_eq!(site.run("sem acquire gpu --job b --holder bob").exits(1).one()["reason"], "capacity");
    assert_eq!(site.run("extend --job a-child --acquisition c1 --ttl 9").ok().one()["event"], "extended");
    assert_eq!(column(&site.run("sweep").ok().out(), "job"), ["ancient", "stale"]);
    let released = site.script("git locks show --job build | git locks release --stdin");
    assert!(released.contains(r#""cascaded":["a-child"]"#), "{released}");

    let objects = || site.plumb("count-objects", "").split(' ').next().unwrap().to_owned();
    let before = objects();
    site.script("git locks claim --job c --holder h c; git locks release --job c");
    assert_eq!(objects(), before);
    site.assert_healthy();
}

#[test]
fn ordinary_commands_refuse_an_old_store_and_do_it_no_harm() {
    for layout in LAYOUTS {
        let site = Old::sample().site(layout);
        site.untouched_by(|| site.run("repair --offline")).exits(2);
        site.assert_refused("git locks migrate --offline");
        site.plumb("gc --quiet --prune=now", "");
        site.assert_refused("git locks migrate --offline");
        site.script("touch file; git add file");
        site.run("guard").fails("store-read", "git locks migrate --offline");

        // The Bash tool goes on meanwhile, and what it does is imported too.
        Old::sample().lock("later", "dan", 1, "", &["later"]).write(&site, layout);
        site.run("migrate --offline").ok();
        site.run("release --job later").ok().one().get("paths").unwrap();
        assert_imported(&site);
    }
}

#[test]
fn an_unhealthy_store_is_refused_untouched_with_what_is_wrong() {
    let sample = Old::sample;
    let record = |job: &str| sample().0[&format!("jobs/{job}")].clone();
    let cases = [
        (sample().entry("jobs/ancient", "junk"), "jobs/ancient: record"),
        (sample().entry("jobs/ancient", [&record("ancient")[..], b"\xff"].concat()), "UTF-8"),
        (sample().entry("jobs/copy", record("ancient")), "jobs/copy: it holds the record of jobs/ancient"),
        (sample().without("paths/café"), "jobs/build: it lists 'café'"),
        (sample().entry("paths/café", record("ancient")), "jobs/build: it lists 'café'"),
        (sample().without("jobs/ancient"), "no job that lists this path"),
        (sample().lock("x", "h", 1, "", &[]), "job x: it has no paths"),
        (sample().lock("x", "h", 1, "", &["crlf\r"]), "carriage return"),
        (sample().lock("x", "h", 1, "parent: gone\n", &["x"]), "job x: its parent gone is missing"),
        (sample().lock("x", "h", 1, "parent: build\n", &["x"]), "job x: its parent build has another holder"),
        (sample().lock("x", "h", 1, "parent: x\n", &["x"]), "job x: its chain of parents runs in a circle"),
        (sample().lock("x", "h", 1, "", &["dist/x"]), "both live"),
        (sample().without("sem/gpu/meta"), "its semaphore is missing"),
        (sample().semaphore("gpu", 1), "capacity"),
        ((0..25).fold(sample(), |old, n| old.entry(&format!("jobs/j{n}"), "")), "and 5 more"),
    ];
    for (old, mention) in cases {
        for layout in LAYOUTS {
            let site = old.site(layout);
            site.untouched_by(|| site.run("migrate --offline")).fails("store-read", mention);
        }
    }
}

#[test]
fn a_store_that_lacks_an_object_is_refused_untouched() {
    for (layout, name) in [
        (Layout::PerRef, "refs/locks/jobs/ancient"),
        (Layout::Tree, "refs/locks/state:jobs/ancient"),
        (Layout::Tree, "refs/locks/state:sem"),
    ] {
        let site = Old::sample().site(layout);
        let id = site.id(&format!("rev-parse {name}"), "");
        site.lose(&id);
        site.untouched_by(|| site.run("migrate --offline")).fails("store-read", &id);
    }
}

#[test]
fn a_ref_that_git_cannot_read_is_not_passed_over() {
    let site = Old::sample().site(Layout::PerRef);
    site.write(site.dir.join("refs/locks/sem/gpu/slots/train-1"), "junk\n");
    site.untouched_by(|| site.run("migrate --offline")).fails("store-read", "train-1");
}

#[test]
fn a_family_that_has_merely_expired_is_imported() {
    let old =
        Old::default().lock("top", "h", 2000, "", &["a"]).lock("below", "h", 1, "parent: top\n", &["b"]);
    let site = old.site(Layout::Tree);
    site.run("migrate --offline").ok();
    assert_eq!(column(&site.run("list").ok().out(), "state"), ["expired", "expired"]);
}

#[test]
fn a_store_with_no_locks_left_is_imported() {
    let tokens = Old::default().entry("dirs/0123", "token");
    for (old, layout) in [Old::default(), tokens].iter().flat_map(|old| LAYOUTS.map(|layout| (old, layout))) {
        let site = old.site(layout);
        assert_eq!(site.run("migrate --offline").ok().one()["entries"], 0);
        assert_eq!(site.id("config locks.reclaim", ""), "true");
        assert_eq!(site.next_fence(), 1);
        site.assert_healthy();
    }
    assert_eq!(Site::new().run("migrate --offline").ok().one()["entries"], 0);
}

#[test]
fn locks_in_refs_beside_a_state_are_refused_and_tokens_are_cleared() {
    let tree = Old::sample().site(Layout::Tree);
    for site in [Site::new().filled(), tree] {
        let late = Old::default().entry("jobs/late", "a record").entry("dirs/0123", "token");
        late.write(&site, Layout::PerRef);
        site.untouched_by(|| site.run("migrate --offline")).fails("store-read", "refs/locks/jobs/late");
        site.plumb("update-ref -d refs/locks/jobs/late", "");
        site.run("migrate --offline").ok();
        assert_eq!(site.id("for-each-ref --format=%(refname)", ""), STATE);
        site.assert_healthy();
    }
}

#[test]
fn a_repository_that_may_hold_other_things_is_not_marked_as_ours() {
    let with_a_tag = Old::sample().site(Layout::Tree);
    with_a_tag.plumb(&format!("tag backup {STATE}"), "");
    let chosen = Site::named("chosen.git");
    chosen.script("git init -q --bare \"$STORE\"");
    Old::sample().write(&chosen, Layout::Tree);
    for site in [with_a_tag, chosen] {
        let (settings, old) = (site.plumb("config --local --list", ""), site.tip());
        site.script("git locks migrate --offline; git locks repair --offline");
        assert_imported(&site);
        assert_eq!(site.plumb("config --local --list", ""), settings);
        site.plumb(&format!("ls-tree -r {old}"), "");
    }
}
