//! `git locks ttl`: say how long a reservation has left.
#![no_main]

use git_locks_cli::flags::JOB;
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "ttl",
    summary: "Say how long a reservation has left",
    needs: "--job JOB",
    flags: &[JOB],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let job = args.need(JOB)?;
    Out::print([args.ledger()?.read(|world| world.ttl(&job))?])
}

crate::executable!(TOOL);
