//! The man pages are well formed, and true.

use std::fs;
use std::path::{Path, PathBuf};

use crate::common::{CHECKOUT, Ran, Sandbox};
use crate::help::flags_in;
use crate::make::files;
use crate::session::{replay, steps};
use crate::tools::{FLAGS, executables, topics};

fn dir() -> PathBuf {
    Path::new(CHECKOUT).join("man")
}

/// The name and the source of each page.
fn pages() -> impl Iterator<Item = (String, String)> {
    let read = |name: PathBuf| (name.display().to_string(), fs::read_to_string(dir().join(name)).unwrap());
    files(&dir()).into_iter().map(read)
}

#[test]
fn each_executable_has_a_page_and_no_page_is_left_over() {
    let mut wanted: Vec<PathBuf> =
        executables().chain(["git-locks".to_owned()]).map(|name| (name + ".1").into()).collect();
    wanted.sort_unstable();
    assert_eq!(files(&dir()), wanted);
}

#[test]
fn mandoc_finds_nothing_to_say() {
    let sandbox = Sandbox::new();
    let pages = files(&dir()).into_iter().map(|name| dir().join(name));
    let ran = Ran::of(sandbox.command("mandoc").arg("-Tlint").args(pages), "");
    assert!(ran.code == 0 && ran.stdout.is_empty(), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_page_mentions_only_the_flags_of_its_tool_and_pages_that_exist() {
    for (page, source) in pages() {
        let tool = page.strip_prefix("git-locks-").and_then(|name| name.strip_suffix(".1"));
        let own = topics().filter(|topic| tool.is_none() || topic.name.split(' ').next() == tool);
        let own = own.flat_map(|topic| topic.flags).chain(FLAGS.iter().filter(|_| tool.is_none()));
        let own: Vec<&str> = own.map(|flag| flag.name).chain(["-h", "--help", "--flag"]).collect();
        for words in source.lines().filter(|line| line.starts_with('.')) {
            for pair in words[1..].split(' ').collect::<Vec<_>>().array_windows() {
                match pair {
                    ["Fl", name] => {
                        let flag = format!("-{name}");
                        assert!(flags_in(&flag).iter().all(|flag| own.contains(flag)), "{page}: {flag}");
                    }
                    ["Sy", name] if name.starts_with("git-locks") => {
                        assert!(dir().join(format!("{name}.1")).exists(), "{page}: {name}");
                    }
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn each_page_has_exit_codes_and_examples_that_print_what_they_show() {
    let mut faults = String::new();
    for (page, source) in pages() {
        assert!(source.contains("\n.Sh EXIT STATUS\n"), "{page}");
        let plain = source.replace(r"\-", "-").replace(r"\(aq", "'").replace(r"\&", "").replace(r"\e", r"\");
        let mut lines = (1..).zip(plain.lines());
        let mut examples = Vec::new();
        while lines.any(|(_, text)| text.starts_with(".Bd -literal")) {
            examples.extend(steps(lines.by_ref().take_while(|(_, text)| *text != ".Ed")));
        }
        assert!(!examples.is_empty(), "{page} has no examples");
        faults += &replay(&format!("man/{page}"), &examples);
    }
    assert!(faults.is_empty(), "\n{faults}");
}
