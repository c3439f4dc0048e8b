//! `git locks list`: list reservations, or the waiters.
#![no_main]

use git_locks_cli::flags::{EXPIRED, FROM_ROOT, HOLDER, LIVE, RESOLVE, WAITING};
use git_locks_cli::{Args, Exit, Operands, Out, Tool, executable};
use git_locks_core::{Filter, Ledger, Project, Result};

pub(crate) static TOOL: Tool = Tool {
    name: "list",
    summary: "List reservations, or the waiters",
    needs: "[PATH]...",
    flags: &[HOLDER.meaning("Only this holder's"), LIVE, EXPIRED, WAITING, RESOLVE, FROM_ROOT],
    operands: Operands::Paths,
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    args.one_of([LIVE, EXPIRED, WAITING])?;
    let project = Project::current()?;
    let live = (args.has(LIVE) || args.has(EXPIRED)).then(|| args.has(LIVE));
    let filter = Filter { holder: args.get(HOLDER)?, live, paths: args.paths(&project)? };
    let ledger = Ledger::open(&project)?;
    Out::print(if args.has(WAITING) {
        ledger.waiters(&filter)?
    } else {
        ledger.read(|world| world.list(&filter))?
    })
}

crate::executable!(TOOL);
