//! `git locks release`: give up reservations, with their descendants.
#![no_main]

use git_locks_cli::flags::{ACQUISITION, JOB, RECORD, STDIN};
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "release",
    summary: "Give up reservations, with their descendants",
    needs: "((--job JOB [--record OID] [--acquisition ID])... | --stdin)",
    flags: &[
        JOB.meaning("A job to release; may be repeated"),
        RECORD,
        ACQUISITION,
        STDIN.meaning("Read receipts from standard input, one JSON line each"),
    ],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let targets = args.targets()?;
    Out::print(args.ledger()?.transact(|world| world.release(&targets))?)
}

crate::executable!(TOOL);
