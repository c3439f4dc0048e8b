//! `git locks claim`: reserve paths for a job, all or none.
#![no_main]

use git_locks_cli::flags::{
    FROM_ROOT, HOLDER, JOB, NO_REPLACE, NOTE, NUL, PARENT, RESOLVE, SHARED, STDIN, TTL, WAIT,
};
use git_locks_cli::{Args, Exit, Operands, Out, Tool, executable};
use git_locks_core::{Ledger, Project, Result};

pub(crate) static TOOL: Tool = Tool {
    name: "claim",
    summary: "Reserve paths for a job, all or none",
    needs: "--job JOB --holder HOLDER (PATH... | --stdin)",
    flags: &[JOB, HOLDER, TTL, WAIT, PARENT, NOTE, SHARED, NO_REPLACE, STDIN, NUL, RESOLVE, FROM_ROOT],
    operands: Operands::Paths,
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let (project, mut claim, wait) = (Project::current()?, args.claim()?, args.wait()?);
    claim.paths = args.paths(&project)?.into();
    Out::print(Ledger::open(&project)?.claim(&[claim], wait, &mut Out::note)?)
}

crate::executable!(TOOL);
