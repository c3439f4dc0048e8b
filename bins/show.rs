//! `git locks show`: show one reservation in full.
#![no_main]

use git_locks_cli::flags::JOB;
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "show",
    summary: "Show one reservation in full",
    needs: "--job JOB",
    flags: &[JOB],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let job = args.need(JOB)?;
    Out::print([args.ledger()?.read(|world| world.show(&job))?])
}

crate::executable!(TOOL);
