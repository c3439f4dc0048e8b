//! `git locks extend`: move a live reservation's expiry.
#![no_main]

use git_locks_cli::flags::{ACQUISITION, JOB, STDIN, TTL};
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::Result;

pub(crate) static TOOL: Tool = Tool {
    name: "extend",
    summary: "Move a live reservation's expiry",
    needs: "--ttl SECONDS (--job JOB | --stdin)",
    flags: &[
        TTL.meaning("Expire this long from now"),
        JOB,
        ACQUISITION,
        STDIN.meaning("Read receipts from standard input, one JSON line each"),
    ],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let ttl = args.need(TTL)?;
    let targets = if args.has(STDIN) { args.targets()? } else { vec![args.target()?] };
    Out::print(args.ledger()?.extend(&targets, ttl)?)
}

crate::executable!(TOOL);
