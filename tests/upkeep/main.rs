//! Looking after a store: `doctor`, `repair` and `migrate`, and stores that are not plain.

#[path = "../common/mod.rs"]
mod common;

mod bash;
mod plumbing;

mod doctor;
mod format;
mod growth;
mod interrupted;
mod migrate;
mod repair;
mod stock_git;
mod users;
