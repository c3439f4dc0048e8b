//! `git locks`: every tool in one executable, chosen by the first argument or by the name it is called by.

#[path = "dispatcher/links.rs"]
mod links;
#[path = "dispatcher/tools.rs"]
mod tools;

use std::ffi::OsString;
use std::fmt::Write;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use git_locks_cli::{Exit, Out, Tool};
use git_locks_core::{Error, Line, Result, quoted};

use self::tools::{BUILT_IN, PREFIX, SYNOPSIS, TOOLS};

fn all() -> impl Iterator<Item = &'static Tool> {
    TOOLS.into_iter().chain(BUILT_IN)
}

fn find(name: &str) -> Option<&'static Tool> {
    all().find(|tool| tool.name == name)
}

fn main() -> ExitCode {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    let called_as =
        Path::new(&program).file_name().and_then(|name| find(name.to_str()?.strip_prefix(PREFIX)?));
    let outcome = match called_as {
        Some(tool) => Ok(tool.call(words.collect())),
        None => dispatch(&program, words.next(), words.collect()),
    };
    let exit = outcome.unwrap_or_else(|error| {
        Out::note(Line::Error { error, usage: Some(SYNOPSIS.to_owned()) });
        Exit::ERROR
    });
    exit.into()
}

fn dispatch(program: &OsString, first: Option<OsString>, rest: Vec<OsString>) -> Result<Exit> {
    let first = first.ok_or_else(|| Error::usage("no command given; `git locks help` lists them"))?;
    match (&*first.to_string_lossy(), &rest[..]) {
        ("help" | "-h" | "--help", topic) => help(topic),
        ("--version", _) => dispatch(program, Some("version".into()), rest),
        ("--list", []) => Out::text(&TOOLS.map(|tool| format!("{PREFIX}{}\n", tool.name)).concat()),
        ("--install", [dir]) => links::install(Path::new(program), Path::new(dir)),
        (flag, []) if let Some(dir) = flag.strip_prefix("--install=") => {
            links::install(Path::new(program), Path::new(dir))
        }
        ("--list", _) => Err(Error::usage("--list takes no arguments")),
        ("--install", _) => Err(Error::usage("--install takes one directory")),
        (flag, _) if flag.starts_with('-') => {
            Err(Error::usage(format!("unknown flag {}; the command comes first", quoted(flag))))
        }
        (name, _) => {
            find(name).map_or_else(|| Err(external(name, &rest)), |tool| Ok(tool.call(rest.clone())))
        }
    }
}

fn help(topic: &[OsString]) -> Result<Exit> {
    let topic: Vec<_> =
        topic.iter().map(|word| word.to_string_lossy()).filter(|word| !word.starts_with('-')).collect();
    let topic = topic.join(" ");
    let text = match all()
        .flat_map(|tool| std::iter::once(tool).chain(tool.subcommands()))
        .find(|tool| tool.name == topic)
    {
        Some(tool) => tool.help(),
        None if topic.is_empty() => all().fold(format!("{SYNOPSIS}\n\n"), |mut text, tool| {
            let _ = writeln!(text, "  {:<10}{}", tool.name, tool.summary);
            text
        }),
        None => return Err(unknown(&topic)),
    };
    Out::print([Line::Usage(text)])
}

/// Becomes `git-locks-<name>` from the PATH. Returns only if that fails.
fn external(name: &str, arguments: &[OsString]) -> Error {
    if name.is_empty() || name.contains('/') {
        return unknown(name);
    }
    match Command::new(format!("{PREFIX}{name}")).args(arguments).exec() {
        // A directory on the PATH that we may not search gives the second.
        error
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::InvalidFilename
            ) =>
        {
            unknown(name)
        }
        error => Error::usage(format!("cannot run {PREFIX}{name}: {error}")),
    }
}

fn unknown(name: &str) -> Error {
    let nearest = all().map(|tool| tool.name).min_by_key(|known| distance(name, known)).unwrap_or_default();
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
