//! `git locks batch`: make several claims in one transaction, all or none.
#![no_main]

use git_locks_cli::flags::{FROM_ROOT, NO_REPLACE, RESOLVE, WAIT};
use git_locks_cli::{Args, Exit, Out, Tool, executable, read_stdin};
use git_locks_core::{Ledger, Project, Result, default_holder, input};

pub(crate) static TOOL: Tool = Tool {
    name: "batch",
    summary: "Make several claims in one transaction, all or none",
    needs: "< RECORDS",
    flags: &[WAIT, NO_REPLACE, RESOLVE, FROM_ROOT],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let (project, wait) = (Project::current()?, args.wait()?);
    let mut claims = input::batch(&read_stdin()?, &args.keys(&project)?, default_holder()?.as_ref())?;
    for claim in &mut claims {
        claim.replace = !args.has(NO_REPLACE);
    }
    Out::print(Ledger::open(&project)?.claim(&claims, wait, &mut Out::note)?)
}

crate::executable!(TOOL);
