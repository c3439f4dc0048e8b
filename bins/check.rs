//! `git locks check`: say who holds each path.
#![no_main]

use git_locks_cli::flags::{EXCEPT_HOLDER, FROM_ROOT, NUL, RESOLVE, SHARED, STDIN};
use git_locks_cli::{Args, Exit, Operands, Out, Tool, executable};
use git_locks_core::{Error, Ledger, Project, Result};

pub(crate) static TOOL: Tool = Tool {
    name: "check",
    summary: "Say who holds each path",
    needs: "(PATH... | --stdin)",
    flags: &[
        EXCEPT_HOLDER,
        SHARED.meaning("Ask what a shared claim would meet"),
        STDIN,
        NUL,
        RESOLVE,
        FROM_ROOT,
    ],
    operands: Operands::Paths,
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let (project, except) = (Project::current()?, args.get(EXCEPT_HOLDER)?);
    let paths = args.paths(&project)?;
    if paths.is_empty() && !args.has(STDIN) {
        return Err(Error::usage("no path to check"));
    }
    Out::print(Ledger::open(&project)?.read(|world| world.check(&paths, args.mode(), except.as_ref()))?)
}

crate::executable!(TOOL);
