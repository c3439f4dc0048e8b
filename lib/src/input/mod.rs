//! Standard input, in the forms that git, our own tools and people write.

mod batch;
mod own;
mod quoting;

use std::io::Read;

pub use self::batch::batch;
use self::own::OwnLine;
use crate::error::{Error, Result, quoted};
use crate::names::utf8;
use crate::path::{PathKey, within_limit};
use crate::repo::Keys;
use crate::rules::Target;

/// The most input that one command takes.
pub const MAX_INPUT: usize = 256 << 20;

/// All of `source`, unless it is more than [`MAX_INPUT`].
pub fn slurp(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_INPUT as u64 + 1).read_to_end(&mut bytes);
    match read.map_err(|error| Error::usage(format!("cannot read standard input: {error}")))? {
        ..=MAX_INPUT => Ok(bytes),
        _ => Err(Error::usage("the input is too large; the limit is 256 MiB")),
    }
}

/// Calls `read` with each line and its number, and puts that number in its errors. A line ends at LF, CRLF or
/// CR. It may start with a byte-order mark, as where files were joined; one of only white space is empty.
fn each_line(mut input: &[u8], mut read: impl FnMut(&str, usize) -> Result<()>) -> Result<()> {
    for number in 1.. {
        let end = input.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(input.len());
        let (line, rest) = input.split_at(end);
        let text = utf8(line).map(|text| text.trim_start_matches('\u{feff}'));
        let done = text.and_then(|text| match text.contains('\0') {
            true => Err(Error::usage("it contains a NUL byte; input must be UTF-8 lines, or paths with -z")),
            false => read(if text.trim().is_empty() { "" } else { text }, number),
        });
        done.map_err(|error| error.at(format_args!("line {number}")))?;
        let Some(rest) = rest.strip_prefix(b"\r\n").or(rest.get(1..)) else { break };
        input = rest;
    }
    Ok(())
}

/// Whether a line is meant as JSON. No bare path looks so, since git quotes a name that has a `"` in it.
fn is_json(line: &str) -> bool {
    let inner = line.trim_start_matches(['{', '[', ' ', '\t']);
    line.trim_start().starts_with(['{', '[']) && inner.starts_with('"')
}

/// Whether a line starts as those of `git diff --name-status` and `git status --short` do, and no likely name does.
fn has_status(line: &str) -> bool {
    let Some(rest) = line.strip_prefix(['A', 'C', 'D', 'M', 'R', 'T', 'U']) else {
        return line.starts_with("?? ");
    };
    rest.starts_with("  ") || rest.trim_start_matches(|score: char| score.is_ascii_digit()).starts_with('\t')
}

/// Why a line, though it could be a key, is more likely a slip that would lock the wrong one.
fn doubt(line: &str) -> Option<&'static str> {
    if is_json(line) {
        Some("looks like JSON; put a blank line before a record")
    } else if line.starts_with(' ') && line.trim_start().starts_with(['{', '"']) {
        Some("starts with a space, as indented JSON does; use jq -c or -r")
    } else if line.trim() != line {
        Some("starts or ends with a space; remove that")
    } else if line.contains("\x1b[") {
        Some("has a terminal's colour code in it; turn colour off")
    } else if line.starts_with("```") {
        Some("is a Markdown fence; remove that line")
    } else if has_status(line) {
        Some("starts with git's status letters; use git diff --name-only")
    } else {
        None
    }
}

/// A path on a line of its own, bare or quoted as git quotes it.
fn path_line(line: &str, keys: &Keys<'_>) -> Result<PathKey> {
    if let Some(doubt) = doubt(line) {
        let line = quoted(line);
        return Err(Error::usage(format!(
            "path {line} {doubt}, or put the path in double quotes to keep it"
        )));
    }
    if line.starts_with('"') { keys.key(&quoting::unquote(line)?) } else { keys.key(line) }
}

/// Paths, one a line or in our own lines; or, with `nul`, each ended by a NUL and taken as it is.
pub fn paths(input: &[u8], nul: bool, keys: &Keys<'_>) -> Result<Vec<PathKey>> {
    let mut paths = Vec::new();
    if nul {
        for (at, name) in input.split(|&byte| byte == 0).enumerate().filter(|(_, name)| !name.is_empty()) {
            paths.push(
                utf8(name)
                    .and_then(|name| keys.key(name))
                    .map_err(|error| error.at(format_args!("name {}", at + 1)))?,
            );
            within_limit(paths.len())?;
        }
        return Ok(paths);
    }
    each_line(input, |line, _| {
        if is_json(line) {
            paths.append(&mut OwnLine::parse(line)?.into_paths()?);
        } else if !line.is_empty() {
            paths.push(path_line(line, keys)?);
        }
        within_limit(paths.len())
    })?;
    Ok(paths)
}

/// The leases that our own receipts name.
pub fn targets(input: &[u8]) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    each_line(input, |line, _| {
        if !line.is_empty() {
            targets.push(OwnLine::parse(line)?.into_target()?);
        }
        Ok(())
    })?;
    Ok(targets)
}
