//! `git locks hook`: reserve each file as a coding agent edits it.
#![no_main]

use git_locks_cli::flags::TTL;
use git_locks_cli::{Args, Exit, Out, Tool, executable, read_stdin};
use git_locks_core::{AgentEvent, Line, Reason, Result};

pub(crate) static TOOL: Tool = Tool {
    name: "hook",
    summary: "Reserve each file as a coding agent edits it",
    needs: "< EVENT",
    flags: &[TTL.meaning("How long each file is held after its last edit (default: 900)")],
    on_error: Exit::HOOK_FAULT,
    run,
    ..Tool::PLAIN
};

fn run(args: &Args) -> Result<Exit> {
    let (ttl, event) = (args.get(TTL)?, AgentEvent::parse(&read_stdin()?)?);
    let denial = match event.handle(ttl) {
        Ok(refusals) => refusals,
        // If the store cannot say who holds the file, the edit must not go on.
        Err(error) if error.reason != Reason::Usage && event.precedes_a_tool() => {
            vec![Line::Error { error, usage: None }]
        }
        Err(error) => return Err(error),
    };
    if denial.is_empty() { Ok(Exit::DONE) } else { Out::print(denial).map(|_| Exit::HOOK_DENY) }
}

crate::executable!(TOOL);
