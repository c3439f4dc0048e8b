//! `git locks doctor`: check every invariant of the store, changing nothing.

use std::process::ExitCode;

use git_locks_cli::{Args, Exit, Out, Tool};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "doctor",
    summary: "Check every invariant of the store, changing nothing",
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    Out::print(args.ledger()?.doctor()?)
}

fn main() -> ExitCode {
    TOOL.main()
}
