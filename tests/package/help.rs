//! Help describes just what the parser accepts.

use std::collections::BTreeSet;

use crate::common::Sandbox;
use crate::tools::{all, topics};

fn usage(sandbox: &Sandbox, words: &str) -> String {
    sandbox.run(words).ok().one()["usage"].as_str().unwrap().to_owned()
}

/// The flags that a text mentions.
pub fn flags_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with('-') && word.contains(char::is_alphabetic)).collect()
}

#[test]
fn every_way_of_asking_gives_the_same_help() {
    let sandbox = Sandbox::new();
    let overview = usage(&sandbox, "help");
    for words in ["-h", "--help", "help --help", "--install -h"] {
        assert_eq!(usage(&sandbox, words), overview);
    }
    assert!(all().all(|tool| overview.contains(tool.summary)), "{overview}");

    for name in topics().map(|tool| tool.name).filter(|name| *name != "help") {
        let help = usage(&sandbox, &format!("help {name}"));
        assert!(help.starts_with(&format!("git locks {name}")), "{help}");
        for flag in ["-h", "--help"] {
            assert_eq!(usage(&sandbox, &format!("{name} {flag}")), help);
        }
    }
}

#[test]
fn a_command_takes_a_flag_if_and_only_if_its_help_has_it() {
    let sandbox = Sandbox::new();
    let every: BTreeSet<&str> = topics().flat_map(|tool| tool.flags).map(|flag| flag.name).collect();
    for tool in topics().filter(|tool| tool.name != "help" && tool.subcommands().is_empty()) {
        let help = usage(&sandbox, &format!("help {}", tool.name));
        let mut taken = BTreeSet::new();
        for &flag in &every {
            let row = help.lines().find(|row| row.starts_with(&format!("  {flag} ")));
            let spelled = row.and_then(|row| row.trim_start().split("  ").next());
            // With `-h` last the arguments are parsed and nothing is run, unless a flag takes it for a value.
            let ran = sandbox.run(&format!("{} {} -h", tool.name, spelled.unwrap_or(flag)));
            if spelled.is_some() {
                assert_eq!(ran.ok().one()["usage"], help);
                taken.insert(flag);
            } else {
                assert!(ran.code != 0 && ran.stderr.contains("unknown flag"), "{} {flag}", tool.name);
            }
        }
        assert_eq!(flags_in(&help), taken, "the flags that the help of {} mentions", tool.name);
    }
}
