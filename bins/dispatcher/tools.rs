//! Every tool. Each file in `bins/` is both an executable of its own and, here, a module.
#![allow(unused_attributes, unused_imports, reason = "each module is also the root of its own executable")]

/// What a tool's `crate::executable!` means here.
macro_rules! executable {
    ($tool:ident) => {};
}
pub(crate) use executable;

#[path = "../batch.rs"]
mod batch;
#[path = "../check.rs"]
mod check;
#[path = "../claim.rs"]
mod claim;
#[path = "../doctor.rs"]
mod doctor;
#[path = "../extend.rs"]
mod extend;
#[path = "../guard.rs"]
mod guard;
#[path = "../hook.rs"]
mod hook;
#[path = "../list.rs"]
mod list;
#[path = "../log.rs"]
mod log;
#[path = "../migrate.rs"]
mod migrate;
#[path = "../release.rs"]
mod release;
#[path = "../repair.rs"]
mod repair;
#[path = "../sem.rs"]
mod sem;
#[path = "../show.rs"]
mod show;
#[path = "../store.rs"]
mod store;
#[path = "../sweep.rs"]
mod sweep;
#[path = "../ttl.rs"]
mod ttl;
#[path = "../with.rs"]
mod with;

use git_locks_cli::flags::{self, Flag};
use git_locks_cli::{Args, Exit, Out, Tool};
use git_locks_core::{Line, Result};

/// What comes before a tool's name in that of its executable.
pub(crate) const PREFIX: &str = "git-locks-";

pub(crate) const SYNOPSIS: &str =
    "git locks COMMAND [ARGUMENT]... | git-locks (--list | --install DIR | --version)";

/// What the dispatcher takes in place of a command.
pub(crate) const FLAGS: [Flag; 3] = [
    Flag { name: "--list", value: None, help: "Print the name of each tool that this file can be called by" },
    Flag { name: "--install", value: Some("DIR"), help: "Link this file into DIR under each of those names" },
    Flag { name: "--version", value: None, help: "Print the version" },
];

/// The tools that have an executable of their own, in the order that help lists them.
pub(crate) const TOOLS: [&Tool; 18] = [
    &claim::TOOL,
    &check::TOOL,
    &release::TOOL,
    &with::TOOL,
    &sem::TOOL,
    &batch::TOOL,
    &extend::TOOL,
    &list::TOOL,
    &show::TOOL,
    &ttl::TOOL,
    &log::TOOL,
    &sweep::TOOL,
    &guard::TOOL,
    &hook::TOOL,
    &store::TOOL,
    &doctor::TOOL,
    &repair::TOOL,
    &migrate::TOOL,
];

/// The commands of the dispatcher itself.
const BUILT_IN: [&Tool; 3] = [
    &Tool {
        name: "version",
        summary: "Print the version",
        run: |_| Out::print([Line::Version]),
        ..Tool::PLAIN
    },
    &Tool { name: "schema", summary: "Print the JSON Schema of every line", run: schema, ..Tool::PLAIN },
    // The dispatcher itself looks up a COMMAND.
    &Tool {
        name: "help",
        summary: "List the commands, or describe one",
        needs: "[COMMAND]",
        run: |_| Out::print([Line::Usage(overview())]),
        ..Tool::PLAIN
    },
];

/// Every command.
pub(crate) fn all() -> impl Iterator<Item = &'static Tool> {
    TOOLS.into_iter().chain(BUILT_IN)
}

/// Every command, and then those below them.
pub(crate) fn topics() -> impl Iterator<Item = &'static Tool> {
    all().chain(all().flat_map(Tool::subcommands))
}

/// The name of each tool's own executable.
pub(crate) fn executables() -> impl Iterator<Item = String> {
    TOOLS.into_iter().map(|tool| format!("{PREFIX}{}", tool.name))
}

/// The text of `git locks help`.
pub(crate) fn overview() -> String {
    let commands: String = all().map(|tool| format!("  {:<10}{}\n", tool.name, tool.summary)).collect();
    format!("{SYNOPSIS}\n\n{commands}{}", flags::table(&FLAGS))
}

fn schema(_: &Args) -> Result<Exit> {
    // JSON has line breaks only between its tokens.
    let line: String = include_str!("../../schema/git-locks.schema.json").lines().map(str::trim).collect();
    Out::text(&(line + "\n"))
}
