//! `git locks migrate`: import a store of the Bash git-locks.
#![no_main]

use git_locks_cli::flags::OFFLINE;
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "migrate",
    summary: "Import a store of the Bash git-locks",
    needs: "--offline",
    flags: &[OFFLINE],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    args.confirm(OFFLINE)?;
    Out::print([args.ledger()?.migrate()?])
}

crate::executable!(TOOL);
