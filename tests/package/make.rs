//! Running `make` and `cargo` on the checkout, and trying what they produce.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::common::{CHECKOUT, GIT_LOCKS, Ran, Sandbox};

/// The directory of the executables under test.
pub fn built() -> &'static Path {
    Path::new(GIT_LOCKS).parent().unwrap()
}

/// `make`, with the executables under test in place of optimised ones, which would take minutes to build.
pub fn make(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let built = built().display();
    let mut command = sandbox.command("make");
    command.args(["--silent", "-C", CHECKOUT, "CARGO=true"]).args(arguments);
    command.args([format!("RELEASE={built}"), format!("--old-file={built}/.made")]);
    command.args([format!("STATIC={built}"), format!("--old-file={built}/git-locks")]);
    Ran::of(&mut command, "")
}

/// Runs a real build. It keeps the caller's environment, which leads to the toolchain and its cache.
#[track_caller]
pub fn build(program: &str, arguments: &[&str]) {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(CHECKOUT).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ran::of(&mut command, "").ok();
}

/// Every file and link below `dir`, by its name from there.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            found.extend(files(&entry.path()).iter().map(|below| name.join(below)));
        } else {
            found.push(name);
        }
    }
    found.sort_unstable();
    found
}

/// Puts `bin` on the PATH in place of the executables under test.
pub fn use_only(sandbox: &mut Sandbox, bin: &Path) {
    let path = std::env::var_os("PATH").unwrap();
    let others = std::env::split_paths(&path).filter(|dir| dir != built());
    sandbox.set("PATH", std::env::join_paths([bin.to_owned()].into_iter().chain(others)).unwrap());
}

/// Asserts that `bin` has every executable, each of which knows its job, and that together they keep a lock.
#[track_caller]
pub fn assert_works(bin: &Path) {
    let mut sandbox = Sandbox::new();
    use_only(&mut sandbox, bin);
    for (name, tool) in crate::tools::executables().zip(crate::tools::TOOLS) {
        let help = Ran::of(sandbox.command(bin.join(name)).arg("-h"), "").ok().one();
        assert_eq!(help["usage"], tool.help());
    }
    assert_eq!(*sandbox.sh("command -v git-locks").ok().stdout.trim_end(), bin.join("git-locks"));
    sandbox.sh("git locks claim --job a --holder alice src/").ok();
    assert_eq!(sandbox.sh("git-locks-check src/x").exits(1).one()["holder"], "alice");
    sandbox.sh("git-locks release --job a").ok();
    assert_eq!(sandbox.sh("git-locks-with --quiet src/x -- echo ran").ok().stdout, "ran\n");
}
