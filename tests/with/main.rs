//! `with`, semaphores and waiting, with real processes, signals and terminals.

#[path = "../common/mod.rs"]
mod common;

mod deaths;
mod descendants;
mod fairness;
mod lease;
mod process;
mod queue;
mod races;
mod semaphores;
mod signals;
mod status;
mod terminal;
