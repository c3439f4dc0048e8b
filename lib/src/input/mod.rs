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
            false => read(if text.trim_ascii().is_empty() { "" } else { text }, number),
        });
        done.map_err(|error| error.at(format_args!("line {number}")))?;
        let Some(rest) = rest.strip_prefix(b"\r\n").or(rest.get(1..)) else { break };
        input = rest;
    }
    Ok(())
}

/// A path on a line of its own, bare or quoted as git quotes it.
fn path_line(line: &str, keys: &Keys<'_>) -> Result<PathKey> {
    if line.trim_ascii() != line {
        return Err(Error::usage(format!(
            "path {} starts or ends with a space; remove that, or put the path in double quotes to keep it",
            quoted(line)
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
        if line.starts_with("{\"") {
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
