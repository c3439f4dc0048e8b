//! `git locks store`: say which store is in use, creating it if need be.
#![no_main]

use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool =
    Tool { name: "store", summary: "Say which store is in use, creating it if need be", run, ..Tool::PLAIN };

fn run(args: &Args) -> Result<Exit> {
    Out::print([args.ledger()?.create()?])
}

crate::executable!(TOOL);
