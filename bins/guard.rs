//! `git locks guard`: refuse a commit of paths that someone else holds.
#![no_main]

use git_locks_cli::flags::{HOLDER, INSTALL};
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::{Project, Result, guard, guard_holder, install_guard};

pub(crate) static TOOL: Tool = Tool {
    name: "guard",
    summary: "Refuse a commit of paths that someone else holds",
    flags: &[
        HOLDER.meaning("Whose commit this is (default: $GIT_LOCKS_HOLDER, then the agent's session)"),
        INSTALL,
    ],
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let (project, holder) = (Project::current()?, args.get(HOLDER)?);
    if args.has(INSTALL) {
        return Out::print([install_guard(&project, holder.as_ref())?]);
    }
    let holder = holder.map_or_else(guard_holder, |holder| Ok(Some(holder)))?;
    Out::print(guard(&project, holder.as_ref())?)
}

crate::executable!(TOOL);
