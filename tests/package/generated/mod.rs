//! The parts of `man/` and `completions/` that come from the tables which the parser reads. Each lies between
//! a `begin` and an `end` comment. `make man` rewrites them; otherwise a stale one fails its test.

mod mdoc;
mod shells;

use std::fs;
use std::path::Path;

use crate::common::CHECKOUT;
use crate::tools::{TOOLS, executables};

fn ensure(file: &str, parts: &[(&str, String)]) {
    let path = Path::new(CHECKOUT).join(file);
    let old = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{file}: {error}"));
    let mut new = old.clone();
    for (name, text) in parts {
        let find = |mark: String| new.find(&mark).unwrap_or_else(|| panic!("{file} lacks {mark:?}"));
        let (begin, end) = (find(format!(" begin {name},")), find(format!(" end {name}\n")));
        let between = begin + new[begin..].find('\n').unwrap()..new[..end].rfind('\n').unwrap();
        new.replace_range(between.start + 1..between.end + 1, text);
    }
    if new != old {
        assert!(std::env::var_os("REGENERATE").is_some(), "{file} is out of date; run `make man`");
        fs::write(path, new).unwrap();
    }
}

#[test]
fn the_man_pages_are_up_to_date() {
    ensure("man/git-locks.1", &[("synopsis", mdoc::main_synopsis()), ("options", mdoc::main_options())]);
    for (name, tool) in executables().zip(TOOLS) {
        let parts = [("synopsis", mdoc::synopsis(tool)), ("options", mdoc::options(tool))];
        ensure(&format!("man/{name}.1"), &parts);
    }
}

#[test]
fn the_completions_are_up_to_date() {
    ensure("completions/git-locks.bash", &[("bash", shells::bash()), ("executables", shells::bash_names())]);
    ensure("completions/_git-locks", &[("zsh", shells::zsh())]);
    ensure("completions/git-locks.fish", &[("fish", shells::fish())]);
}
