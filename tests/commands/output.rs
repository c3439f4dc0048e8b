//! When a result cannot be written.

use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::common::{Ran, Sandbox};

/// Each prints to standard output once `a` holds `x`.
const PRINTING: [&str; 9] = [
    "check x",
    "list",
    "show --job a",
    "extend --job a --ttl 600",
    "claim --job a --holder h x",
    "store",
    "version",
    "schema",
    "help",
];

fn holding_x() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("claim --job a --holder h x").ok();
    sandbox
}

/// A pipe that nobody reads. Its other end may live on for a moment in a child that another test is starting.
fn closed_pipe() -> io::PipeWriter {
    let (_, mut writer) = io::pipe().unwrap();
    crate::common::wait_until("the pipe is closed", || io::Write::write(&mut writer, b" ").is_err());
    writer
}

#[test]
fn a_closed_pipe_ends_a_command_as_sigpipe_does() {
    let sandbox = holding_x();
    for words in PRINTING {
        let ended = sandbox.locks(words).stdout(closed_pipe()).output().unwrap();
        assert_eq!(
            (ended.status.signal(), &*ended.stderr),
            (Some(Signal::PIPE.as_raw()), &[][..]),
            "{words}"
        );
    }
}

#[test]
fn any_other_failure_is_an_output_error() {
    let sandbox = holding_x();
    for words in PRINTING {
        let (full, read_only) = (File::options().write(true).open("/dev/full"), File::open("/dev/null"));
        for (stdout, why) in [(full, "No space"), (read_only, "Bad file descriptor")] {
            Ran::of(sandbox.locks(words).stdout(stdout.unwrap()), "").fails("output", why);
        }
    }
    sandbox.assert_healthy();
}

#[test]
fn without_standard_error_the_exit_code_still_tells() {
    let sandbox = holding_x();
    for (words, code) in [("claim --job b --holder h x", 1), ("claim", 2), ("release --job a", 0)] {
        Ran::of(sandbox.locks(words).stderr(closed_pipe()), "").exits(code);
    }
}

#[test]
fn closed_descriptors_never_become_files_of_the_store() {
    let sandbox = Sandbox::new();
    sandbox.sh("git-locks claim --job a --holder h x <&- >&- 2>&-").exits(2);
    sandbox.sh("git-locks list >&-").fails("output", "standard output");
    sandbox.sh("git-locks check --stdin <&-").fails("usage", "standard input");
    assert_eq!(sandbox.jobs(), ["a"]);
    sandbox.assert_healthy();
}
