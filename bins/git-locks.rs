//! `git locks`: every tool in one executable, chosen by the first argument or by the name it is called by.
#![no_main]

#[path = "dispatcher/links.rs"]
mod links;
#[path = "dispatcher/tools.rs"]
mod tools;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use git_locks_cli::{Exit, Out, Tool};
use git_locks_core::{Error, Line, Result, quoted};

use self::tools::{PREFIX, SYNOPSIS, all, executable, executables, overview, topics};

fn find(name: &str) -> Option<&'static Tool> {
    all().find(|tool| tool.name == name)
}

git_locks_cli::entry!(run);

fn run(program: OsString, words: Vec<OsString>) -> Exit {
    let mut words = words.into_iter();
    let called_as =
        Path::new(&program).file_name().and_then(|name| find(name.to_str()?.strip_prefix(PREFIX)?));
    let outcome = match called_as {
        Some(tool) => Ok(tool.call(words.collect())),
        None => dispatch(&program, words.next(), words.collect()),
    };
    outcome.unwrap_or_else(|error| {
        Out::note(Line::Error { error, usage: Some(SYNOPSIS.to_owned()) });
        Exit::ERROR
    })
}

fn asks_for_help(word: &OsString) -> bool {
    word == "-h" || word == "--help"
}

fn dispatch(program: &OsStr, first: Option<OsString>, rest: Vec<OsString>) -> Result<Exit> {
    let first = first.ok_or_else(|| Error::usage("no command given; `git locks help` lists them"))?;
    if let Some(dir) = first.as_bytes().strip_prefix(b"--install=") {
        let rest = [vec![OsStr::from_bytes(dir).to_owned()], rest].concat();
        return dispatch(program, Some("--install".into()), rest);
    }
    match (&*first.to_string_lossy(), &rest[..]) {
        ("help" | "-h" | "--help", topic) => help(topic),
        ("--version", _) => dispatch(program, Some("version".into()), rest),
        ("--list" | "--install", rest) if rest.iter().any(asks_for_help) => help(&[]),
        ("--list", []) => Out::text(&executables().map(|name| name + "\n").collect::<String>()),
        ("--list", _) => Err(Error::usage("--list takes no arguments")),
        // Busybox's own `--install -s` must not make a directory of that name.
        ("--install", [dir]) if dir.as_bytes().first().is_some_and(|&start| start != b'-') => {
            links::install(Path::new(program), Path::new(dir))
        }
        ("--install", _) => Err(Error::usage("--install takes one directory")),
        (flag, _) if flag.starts_with('-') => {
            Err(Error::usage(format!("unknown flag {}; the command comes first", quoted(flag))))
        }
        (name, _) => match find(name) {
            Some(tool) => Ok(tool.call(rest)),
            None => Err(external(name, &rest)),
        },
    }
}

fn help(words: &[OsString]) -> Result<Exit> {
    let words = words.iter().filter(|word| !asks_for_help(word) && *word != "--");
    let topic = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let text = match topics().find(|tool| tool.name == topic) {
        Some(tool) => tool.help(),
        None if topic.is_empty() => overview(),
        None => return Err(unknown(&topic)),
    };
    Out::print([Line::Usage(text)])
}

/// Becomes `git-locks-<name>` from the PATH. Returns only if that fails.
fn external(name: &str, arguments: &[OsString]) -> Error {
    if name.is_empty() || name.contains('/') {
        return unknown(name);
    }
    let program = format!("{PREFIX}{name}");
    let error = Command::new(&program).args(arguments).exec();
    // The error alone does not tell: a script whose interpreter is missing is also "not found".
    match links::on_path(Path::new(&program)) {
        Some(file) => Error::usage(format!("cannot run {}: {error}", file.display())),
        None => unknown(name),
    }
}

fn unknown(name: &str) -> Error {
    // By its last word too, so that `acquire` leads to `sem acquire`.
    let nearest = topics().min_by_key(|tool| distance(name, tool.name).min(distance(name, tool.word())));
    let nearest = nearest.map_or("help", |tool| tool.name);
    Error::usage(format!(
        "unknown command {}; the nearest is '{nearest}', and `git locks help` lists them all",
        quoted(name)
    ))
}

/// How many letters must be added or removed to make one word of the other.
fn distance(typed: &str, known: &str) -> usize {
    let mut row: Vec<usize> = (0..=known.len()).collect();
    for letter in typed.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, other) in known.bytes().enumerate() {
            let cost = if letter == other { diagonal } else { row[at].min(row[at + 1]) + 1 };
            diagonal = std::mem::replace(&mut row[at + 1], cost);
        }
    }
    row[known.len()]
}
