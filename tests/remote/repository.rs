//! Which repositories can serve, and what is left alone in them.

use crate::common::{Ran, Sandbox};
use crate::servers::Server;
use crate::site::{STATE, Site, caches, client, files};

#[test]
fn in_a_projects_own_remote_only_our_ref_is_touched() {
    let site = Site::new();
    let server = Server::daemon(&site);
    let project = client(&server.url);
    let set_up = "echo hello >file && git add file && git commit -qm first && git tag -am v1 v1
        git remote add origin $GIT_LOCKS_STORE && git push -q origin main v1 && git tag -am v2 v2
        mkdir .git/hooks && echo 'exit 1' >.git/hooks/pre-push && chmod +x .git/hooks/pre-push
        git config --global core.hooksPath $PWD/.git/hooks
        for on in push.followTags push.gpgSign push.negotiate fetch.prune fetch.pruneTags transfer.fsckObjects
        do git config --global $on true; done
        git config --global push.default matching && git config --global fetch.unpackLimit 1";
    project.sh(&format!("set -e; {set_up}")).ok();
    site.git("config receive.denyNonFastForwards true");
    site.git("config receive.fsckObjects true");
    let (refs, own_files) = (site.git("for-each-ref"), files(&project.repo));

    project.run("claim --job j file").ok();
    site.skip_to(255);
    site.git("gc --quiet");
    project.run("with other -- true").ok();
    project.run("doctor").ok();

    let now = site.git("for-each-ref");
    let (ours, others): (Vec<&str>, Vec<&str>) = now.lines().partition(|line| line.ends_with(STATE));
    assert_eq!((ours.len(), others.join("\n")), (1, refs));
    assert_eq!(files(&project.repo), own_files);
    let commit = project.git(&["rev-parse", "HEAD"]);
    let is_foreign = |file: &std::path::PathBuf| file.ends_with(&commit[2..]) || file.extension().is_some();
    assert_eq!(files(&caches(&project)).into_iter().find(is_foreign), None);
    project.sh("git clone -q $GIT_LOCKS_STORE ../clone && ! git -C ../clone show-ref | grep locks").ok();
}

#[test]
fn the_variables_that_git_sets_for_a_hook_do_not_reach_the_cache() {
    let site = Site::new();
    let client = site.client();
    let (git_dir, mut claim) = (client.repo.join(".git"), client.locks("claim --job j a"));
    claim
        .env("GIT_DIR", &git_dir)
        .env("GIT_OBJECT_DIRECTORY", git_dir.join("objects"))
        .env("GIT_NAMESPACE", "n");
    Ran::of(&mut claim, "").ok();
    assert!(files(&git_dir.join("objects")).is_empty());
    assert_eq!(site.git("for-each-ref --format=%(refname)"), STATE);
}

#[test]
fn either_object_format_serves_by_either_protocol() {
    for (format, protocol) in [("sha256", "2"), ("sha256", "0"), ("sha1", "0")] {
        let site = Site::with_format(format);
        let server = Server::daemon(&site);
        let [first, second, third] = [(); 3].map(|()| client(&server.url));
        for client in [&first, &second, &third] {
            client.git(&["config", "--global", "protocol.version", protocol]);
        }
        first.run("claim --job j a").ok();
        second.run("claim --job k a").exits(1);
        second.run("release --job j").ok();
        third.run("check a").ok();
        site.git("fsck --strict");
    }
}

#[test]
fn a_ref_that_is_set_back_or_deleted_is_believed() {
    let site = Site::new();
    let client = site.client();
    client.run("claim --job first a").ok();
    client.run("claim --job second b").ok();
    site.git(&format!("update-ref {STATE} {STATE}^"));
    client.run("claim --job third b").ok();
    assert_eq!(client.jobs(), ["first", "third"]);
    site.git(&format!("update-ref -d {STATE}"));
    client.run("claim --job fourth c").ok();
    assert_eq!(client.jobs(), ["fourth"]);
}

#[test]
fn a_ref_that_is_not_ours_is_refused_and_left_alone() {
    let site = Site::new();
    let tree = site.git("mktree");
    let foreign = site.git(&format!("commit-tree -m something {tree}"));
    for (name, id, why) in [
        (STATE, &foreign, "unknown format"),
        (STATE, &tree, "migrate"),
        ("refs/locks/jobs/j", &tree, "migrate"),
    ] {
        site.git(&format!("update-ref {name} {id}"));
        let client = site.client();
        client.run("check a").fails("store-read", why);
        client.run("claim --job j a").fails("store-read", why);
        assert_eq!(site.git("for-each-ref --format=%(objectname)"), *id);
        site.git(&format!("update-ref -d {name}"));
    }
}

#[test]
fn a_store_is_used_by_path_or_by_url_and_never_both() {
    let refuses = |first: &Sandbox, second: &Sandbox, why: &str| {
        first.run("claim --job first a").ok();
        for command in ["check a", "claim --job second b", "sweep", "repair --offline"] {
            second.run(command).fails("store-read", why);
        }
        assert_eq!(first.jobs(), ["first"]);
    };
    let by_path = |site: &Site| client(site.repo.to_str().unwrap());
    let (one, other) = (Site::new(), Site::new());
    refuses(&by_path(&one), &one.client(), "this store is used by path");
    refuses(&other.client(), &by_path(&other), "this store is used by URL");
}
