//! `git locks sweep`: remove expired reservations and slots.
#![no_main]

use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool =
    Tool { name: "sweep", summary: "Remove expired reservations and slots", run, ..Tool::PLAIN };

fn run(args: &Args) -> Result<Exit> {
    Out::print(args.ledger()?.sweep()?)
}

crate::executable!(TOOL);
