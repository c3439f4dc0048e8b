//! Stores that only stock git can read, and what `self` leaves alone in a project.

use std::fs;

use crate::bash::{LAYOUTS, Layout, Old, assert_imported};
use crate::plumbing::{STATE, Site, walk};

/// The repositories that `self` may be. A reftable needs git 2.45.
const KINDS: [&str; 4] =
    ["", "--object-format=sha256", "--ref-format=reftable", "--object-format=sha256 --ref-format=reftable"];

/// Reads and changes a store that [`Site::filled`] made.
#[track_caller]
fn work_in(site: &Site) {
    assert_eq!(site.run("check dist/a.js").exits(1).one()["job"], "build");
    site.run("claim --job rival --holder bob docs/").exits(1);
    site.run("sem acquire gpu --job three --holder bob").exits(1);
    site.script(
        "git locks extend --job fix --ttl 60
         git locks release --job build
         git locks claim --job rival --holder bob docs/
         git locks sem release gpu --job one
         git locks with --sem gpu dist/ -- true
         git locks log
         git locks sweep",
    );
    site.assert_healthy();
    assert_eq!(site.run("repair --offline").ok().one()["entries"], 4);
    assert_eq!(site.jobs(), ["fix", "rival"]);
    site.assert_healthy();
}

fn pack(site: &Site) {
    site.plumb("gc --quiet --prune=now", "");
    assert!(!site.file_of(&site.tip()).exists() && !site.dir.join(STATE).exists());
}

#[test]
fn self_works_in_each_kind_of_repository_before_and_after_gc() {
    for (kind, packed) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let site = Site::in_project(kind).filled();
        if packed {
            pack(&site);
        }
        work_in(&site);
        assert_eq!(site.tip().len(), if kind.contains("sha256") { 64 } else { 40 });
    }
}

#[test]
fn self_is_migrated_in_each_kind_of_repository() {
    for (kind, layout) in KINDS.into_iter().flat_map(|kind| LAYOUTS.map(|layout| (kind, layout))) {
        let site = Site::in_project(kind);
        Old::sample().write(&site, layout);
        site.run("check a").fails("store-read", "git locks migrate --offline");
        site.run("migrate --offline").ok();
        assert_imported(&site);
    }
}

#[test]
fn gc_with_transactions_still_in_the_redo_log() {
    for kind in KINDS {
        let site = Site::in_project(kind).filled();
        site.script("git locks claim --job brief --holder h x; git locks release --job brief");
        pack(&site);
        site.assert_healthy();
        work_in(&site);
    }
}

#[test]
fn gc_leaves_our_own_store_readable_without_git() {
    let site = Site::new().filled();
    site.plumb("gc --quiet --prune=now", "");
    site.without_git("check dist/a.js").exits(1);
    site.without_git("doctor").ok();
    site.without_git("repair --offline").ok();
    work_in(&site);
}

#[test]
fn our_own_store_works_when_it_is_packed_by_force() {
    let site = Site::new().filled();
    site.script(
        "export GIT_DIR=\"$STORE\"; git repack -qa; git pack-refs --all; rm -rf \"$STORE\"/objects/??",
    );
    work_in(&site);
}

#[test]
fn self_deletes_nothing_of_the_project_and_runs_none_of_its_hooks() {
    for kind in KINDS {
        let site = Site::in_project(kind);
        Old::sample().write(&site, Layout::PerRef);
        site.script(
            r#"printf '#!/bin/sh\necho "$0" >> "$HOME/hooks-run"\n' > .git/spy
            chmod +x .git/spy
            mkdir -p .git/hooks
            for hook in reference-transaction post-index-change pre-auto-gc post-commit; do
                ln -s ../spy .git/hooks/$hook
            done
            git config core.fsmonitor "$PWD/.git/spy""#,
        );
        site.script("git locks migrate --offline; git locks sem delete idle");
        // The project has a file that is, byte for byte, a record; and work that no ref leads to.
        let (record, unreferenced) = (site.value("job ancient"), site.blob("not committed yet"));
        let project = || {
            let outside = |path: &std::path::PathBuf| {
                let name = path.strip_prefix(&site.dir).unwrap();
                path.is_file()
                    && !["objects", "git-locks", "refs/locks", "reftable"]
                        .iter()
                        .any(|dir| name.starts_with(dir))
            };
            let mut files: Vec<_> = walk(&site.dir)
                .into_iter()
                .filter(outside)
                .map(|path| (fs::read(&path).unwrap(), path))
                .collect();
            files.sort_unstable();
            (files, site.plumb("for-each-ref refs/heads", ""))
        };
        let (before, objects) = (project(), walk(&site.dir.join("objects")));
        assert!([record, unreferenced].iter().all(|id| objects.contains(&site.file_of(id))));

        site.script(
            "git locks release --job build; git locks with a -- true; git locks sweep; git locks doctor",
        );
        site.run("repair --offline").ok();
        assert!(objects.iter().all(|path| path.exists()));
        assert!(project() == before);
        assert!(!site.home.join("hooks-run").exists());
        site.git(&["branch", "the-spy-works"]);
        assert!(site.home.join("hooks-run").exists());
    }
}

#[test]
fn without_git_what_needs_it_is_an_error_and_never_a_free_path() {
    let packed = Site::in_project("").filled();
    pack(&packed);
    for site in [packed, Site::in_project(KINDS[2]).filled()] {
        let tip = site.tip();
        for words in
            ["check dist/a.js", "list", "claim --job a --holder h dist/", "doctor", "repair --offline"]
        {
            site.without_git(words).fails("store-read", "needs git");
        }
        assert_eq!(site.tip(), tip);
        work_in(&site);
    }
}

#[test]
fn without_git_a_migration_does_not_begin() {
    for layout in LAYOUTS {
        let site = Old::sample().site(layout);
        site.untouched_by(|| site.without_git("migrate --offline")).fails("store-read", "needs git");
        site.without_git("check a").fails("store-read", "git locks migrate --offline");
    }
}

#[test]
fn a_damaged_pack_is_never_a_free_path() {
    let site = Site::in_project("").filled();
    let record = site.value("job fix");
    pack(&site);
    let offset = site.script("cat .git/objects/pack/*.idx | git show-index");
    let offset: usize = offset
        .lines()
        .find(|line| line.contains(&record))
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let pack = walk(&site.dir.join("objects/pack"))
        .into_iter()
        .find(|path| path.extension().is_some_and(|end| end == "pack"))
        .unwrap();
    let mut bytes = fs::read(&pack).unwrap();
    bytes[offset + 12] ^= 0xff;
    fs::remove_file(&pack).unwrap();
    fs::write(pack, bytes).unwrap();
    site.run("check src/main.rs").fails("store-read", "object");
    assert_ne!(site.run("doctor").code, 0);
}
