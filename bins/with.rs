//! `git locks with`: hold paths or a slot for as long as a command runs.
#![no_main]

use std::process::Command;

use git_locks_cli::flags::{
    CONFLICT_EXIT_CODE, FROM_ROOT, HOLDER, JOB, NOTE, PARENT, QUIET, RENEW, RESOLVE, SEM, SHARED, TTL, WAIT,
};
use git_locks_cli::{Args, Exit, Operands, Out, Tool, executable};
use git_locks_core::{Error, Ledger, Line, Project, Result, Wrapped, fresh_job, number, this_process};

pub(crate) static TOOL: Tool = Tool {
    name: "with",
    summary: "Hold paths or a slot for as long as a command runs",
    needs: "[PATH]... -- COMMAND...",
    flags: &[
        JOB.meaning("The reservation's name (default: a fresh one)"),
        HOLDER.meaning("Who holds it (default: $GIT_LOCKS_HOLDER, then user@host:pid)"),
        TTL.meaning("End the reservation after this long, even if the command is still running"),
        RENEW,
        WAIT,
        SEM,
        PARENT,
        NOTE,
        SHARED,
        QUIET,
        CONFLICT_EXIT_CODE,
        RESOLVE,
        FROM_ROOT,
    ],
    operands: Operands::PathsAndCommand,
    run,
    ..Tool::PLAIN
};

fn exit_code(text: &str) -> Result<Exit> {
    number(text)?.try_into().map(Exit).map_err(|_| Error::usage("an exit code is at most 255"))
}

fn run(args: &Args) -> Result<Exit> {
    let Some((program, arguments)) = args.command.split_first() else {
        return Err(Error::usage("no command to run; put it after '--'"));
    };
    let mut command = Command::new(program);
    command.args(arguments);

    let project = Project::current()?;
    let job = args.get(JOB)?.map_or_else(fresh_job, Ok)?;
    let mut claim = args.claim_as(job, args.holder()?.map_or_else(this_process, Ok)?)?;
    (claim.paths, claim.semaphore) = (args.paths(&project)?.into(), args.get(SEM)?);
    if claim.paths.is_empty() && claim.semaphore.is_none() {
        return Err(Error::usage("no path to claim, and no --sem"));
    }
    let conflict = args.with(CONFLICT_EXIT_CODE, exit_code)?.unwrap_or(Exit::NO);
    let wrapped = Wrapped { claim, ttl: args.get(TTL)?, renew: args.has(RENEW), wait: args.wait()?, command };

    // The command owns standard output.
    let ending = Ledger::open(&project)?.with(wrapped, &mut |line| {
        if !args.has(QUIET)
            || matches!(line, Line::Lost { .. } | Line::WithFailed { .. } | Line::MissingSemaphore(_))
        {
            Out::note(line);
        }
    })?;
    Ok(Exit::after(ending, conflict))
}

crate::executable!(TOOL);
