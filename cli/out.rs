//! Printing lines.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use git_locks_core::{Error, Line, Reason, Result, SIGPIPE, closed_within};

use crate::Exit;

/// Output is written in pieces of about this size, each a whole number of lines.
const PIECE: usize = 32 << 10;

/// Standard output and standard error.
pub struct Out;

impl Out {
    /// Prints each line to its stream, and gives the exit code that they call for.
    pub fn print(lines: impl IntoIterator<Item = Line>) -> Result<Exit> {
        let (mut exit, mut results, mut diagnostics) = (Exit::DONE, Vec::new(), Vec::new());
        for line in lines {
            if line.is_negative() {
                exit = Exit::NO;
            }
            encode(&line, if line.is_diagnostic() { &mut diagnostics } else { &mut results });
            if results.len() + diagnostics.len() > PIECE {
                flush(&mut results, &mut diagnostics)?;
            }
        }
        flush(&mut results, &mut diagnostics).map(|()| exit)
    }

    /// Prints a line to standard error, whatever its kind.
    pub fn note(line: Line) {
        let mut bytes = Vec::new();
        encode(&line, &mut bytes);
        complain(&bytes);
    }

    /// Prints text that is not one of our lines to standard output.
    pub fn text(text: &str) -> Result<Exit> {
        flush(&mut text.into(), &mut Vec::new()).map(|()| Exit::DONE)
    }

    /// Sleeps, and ends as a closed pipe would end us if the reader goes away meanwhile.
    pub fn idle(pause: Duration) {
        if closed_within(io::stdout().as_fd(), pause) {
            end_quietly();
        }
    }
}

fn encode(line: &Line, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    serde_json::to_writer(&mut *bytes, line).expect("a line is text and numbers");
    // These are the first bytes of what `escape_controls` looks for, so most lines need no second look.
    if bytes[start..].iter().any(|byte| matches!(byte, 0x7f | 0xc2 | 0xe2)) {
        escape_controls(&bytes.split_off(start), bytes);
    }
    bytes.push(b'\n');
}

/// JSON lets DEL, the C1 controls and Unicode's line separators stand as they are, but terminals act on some of
/// them, and readers such as Python's `splitlines` would cut a line in two.
fn escape_controls(json: &[u8], bytes: &mut Vec<u8>) {
    for character in String::from_utf8_lossy(json).chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                bytes.extend(format!("\\u{:04x}", u32::from(character)).bytes())
            }
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
}

/// If standard error is gone there is nowhere to say so, and the exit code still tells.
fn complain(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

fn flush(results: &mut Vec<u8>, diagnostics: &mut Vec<u8>) -> Result<()> {
    complain(diagnostics.drain(..).as_slice());
    // As a file, because `Stdout` reports success on a descriptor that is not open for writing.
    let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    match stdout.and_then(|mut stdout| stdout.write_all(results.drain(..).as_slice())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => end_quietly(),
        written => written
            .map_err(|error| Error::new(Reason::Output, format!("cannot write to standard output: {error}"))),
    }
}

fn end_quietly() -> ! {
    std::process::exit(Exit::dying_of(SIGPIPE).0.into())
}
