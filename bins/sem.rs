//! `git locks sem`: count holders of a resource that several may use at once.
#![no_main]

use git_locks_cli::flags::{ACQUISITION, CAPACITY, HOLDER, JOB, NO_REPLACE, NOTE, RECORD, TTL, WAIT};
use git_locks_cli::{Args, Exit, Operands, Out, Tool, executable};
use git_locks_core::{Result, positive};

pub(crate) static TOOL: Tool = Tool {
    name: "sem",
    summary: "Count holders of a resource that several may use at once",
    needs: "(create | acquire | release | show | list | delete) ...",
    operands: Operands::Subcommand(&[CREATE, ACQUIRE, RELEASE, SHOW, LIST, DELETE]),
    ..Tool::PLAIN
};

const NAMED: Tool = Tool { needs: "NAME", operands: Operands::Semaphore, ..Tool::PLAIN };

const CREATE: Tool = Tool {
    name: "sem create",
    summary: "Create a semaphore",
    needs: "NAME --capacity N",
    flags: &[CAPACITY],
    run: create,
    ..NAMED
};
const ACQUIRE: Tool = Tool {
    name: "sem acquire",
    summary: "Take a slot, or refresh the job's own",
    needs: "NAME --job JOB --holder HOLDER",
    flags: &[
        JOB.meaning("The slot's name"),
        HOLDER,
        TTL,
        WAIT,
        NOTE,
        NO_REPLACE.meaning("Refuse if the job has a live slot, instead of refreshing it"),
    ],
    run: acquire,
    ..NAMED
};
const RELEASE: Tool = Tool {
    name: "sem release",
    summary: "Give a slot back",
    needs: "NAME --job JOB",
    flags: &[JOB.meaning("The slot's name"), RECORD, ACQUISITION],
    run: release,
    ..NAMED
};
const SHOW: Tool =
    Tool { name: "sem show", summary: "Show a semaphore and its live slots", run: show, ..NAMED };
const LIST: Tool = Tool { name: "sem list", summary: "Show every semaphore", run: list, ..Tool::PLAIN };
const DELETE: Tool =
    Tool { name: "sem delete", summary: "Delete a semaphore that has no live slot", run: delete, ..NAMED };

fn create(args: &Args) -> Result<Exit> {
    let (name, capacity) =
        (args.semaphore()?, args.with(CAPACITY, positive)?.ok_or_else(|| CAPACITY.missing())?);
    Out::print(args.ledger()?.transact(|world| world.create_semaphore(&name, capacity))?)
}

fn acquire(args: &Args) -> Result<Exit> {
    let (name, mut claim, wait) = (args.semaphore()?, args.claim()?, args.wait()?);
    claim.semaphore = Some(name);
    Out::print(args.ledger()?.claim(&[claim], wait, &mut Out::note)?)
}

fn release(args: &Args) -> Result<Exit> {
    let (name, target) = (args.semaphore()?, args.target()?);
    Out::print(args.ledger()?.transact(|world| world.release_from(&name, &target))?)
}

fn show(args: &Args) -> Result<Exit> {
    let name = args.semaphore()?;
    Out::print(args.ledger()?.read(|world| world.semaphores(Some(&name)))?)
}

fn list(args: &Args) -> Result<Exit> {
    Out::print(args.ledger()?.read(|world| world.semaphores(None))?)
}

fn delete(args: &Args) -> Result<Exit> {
    let name = args.semaphore()?;
    Out::print(args.ledger()?.transact(|world| world.delete_semaphore(&name))?)
}

crate::executable!(TOOL);
