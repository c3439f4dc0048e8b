//! `git locks log`: print the history, oldest first.
#![no_main]

use std::time::Duration;

use git_locks_cli::flags::{FOLLOW, SINCE};
use git_locks_cli::{Args, Exit, Out, Tool, executable};
use git_locks_core::{Error, Reason, Result, number};

pub(crate) static TOOL: Tool = Tool {
    name: "log",
    summary: "Print the history, oldest first",
    flags: &[SINCE, FOLLOW],
    run,
    ..Tool::PLAIN
};

/// Between two looks while following: the shortest pause, and the longest that it grows to when nothing happens.
const LOCAL_PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(50));
const REMOTE_PAUSES: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(2));

fn run(args: &Args) -> Result<Exit> {
    let (mut since, ledger) = (args.with(SINCE, number)?, args.ledger()?);
    let (shortest, longest) = if ledger.is_remote() { REMOTE_PAUSES } else { LOCAL_PAUSES };
    let (mut pause, mut newest) = (shortest, 0);
    loop {
        let (lines, seq) = ledger.read(|world| Ok((world.log(since)?, world.seq())))?;
        // To go on would skip a new store's first events.
        if seq < newest {
            let detail =
                format!("the history went back from event {newest} to {seq}: the store was replaced");
            return Err(Error::new(Reason::StoreRead, detail));
        }
        pause = if lines.is_empty() { longest.min(pause * 2) } else { shortest };
        let exit = Out::print(lines)?;
        if !args.has(FOLLOW) {
            return Ok(exit);
        }
        (since, newest) = (since.max(Some(seq)), seq);
        Out::idle(pause);
    }
}

crate::executable!(TOOL);
