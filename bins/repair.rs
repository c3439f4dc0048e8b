//! `git locks repair`: rebuild a damaged store from the records that are left.
#![no_main]

use git_locks_cli::flags::OFFLINE;
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "repair",
    summary: "Rebuild a damaged store from the records that are left",
    needs: "--offline",
    flags: &[OFFLINE],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    args.confirm(OFFLINE)?;
    Out::print(args.ledger()?.repair()?)
}

crate::executable!(TOOL);
