//! `cargo install`, from each kind of source. The builds are unoptimised, and share what they can.

use std::fs;

use crate::common::{CHECKOUT, Sandbox};
use crate::make::{assert_works, build};

const CARGO: &str = env!("CARGO");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/install");

/// `cleanup` takes the source away before the tools are tried.
fn assert_installs(source: &[&str], cleanup: impl FnOnce()) {
    let root = Sandbox::new();
    let common = ["install", "--debug", "--target-dir", TARGET, "--root", root.home.to_str().unwrap()];
    build(CARGO, &[&common, source].concat());
    cleanup();
    assert_works(&root.home.join("bin"));
}

#[test]
#[ignore = "soak"]
fn from_the_checkout() {
    assert_installs(&["--locked", "--path", CHECKOUT], || {});
}

#[test]
#[ignore = "soak"]
fn from_a_git_url() {
    // Cargo keeps a clone for each URL, so this one is always the same.
    let repo = format!("{TARGET}.git");
    let sandbox = Sandbox::new();
    sandbox.git(&["init", "--quiet", "--bare", &repo]);
    for command in [&["add", "--all"][..], &["commit", "--allow-empty", "-m", "The checkout as it is"]] {
        sandbox.git(&[&["-C", CHECKOUT, "--git-dir", &repo, "--work-tree", CHECKOUT], command].concat());
    }
    let url = format!("file://{repo}");
    assert_installs(&["--locked", "--git", &url, "git-locks"], || fs::remove_dir_all(&repo).unwrap());
}

#[test]
#[ignore = "soak"]
fn from_the_packaged_crates() {
    let package = ["package", "--workspace", "--locked", "--offline", "--allow-dirty", "--no-verify"];
    build(CARGO, &[&package[..], &["--target-dir", TARGET]].concat());
    let sandbox = Sandbox::new();
    let [tools, core] = ["git-locks", "git-locks-core"].map(|name| {
        sandbox.sh(&format!("tar -xzmf '{TARGET}/package/{name}-{VERSION}.crate'")).ok();
        let dir = sandbox.repo.join(format!("{name}-{VERSION}"));
        assert!(dir.join("LICENSE").exists(), "{name}");
        dir.display().to_string()
    });
    // This stands in for the registry, to which both would be published.
    let patch = format!("patch.crates-io.git-locks-core.path='{core}'");
    assert_installs(&["--offline", "--path", &tools, "--config", &patch], || drop(sandbox));
}
