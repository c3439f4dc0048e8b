//! Lines in and out, the history, and the two hooks.

#[path = "../common/mod.rs"]
mod common;

mod batch;
mod filters;
mod follow;
mod guard;
mod hook;
mod install;
mod log;
mod paths;
mod receipts;
mod subdirectory;
mod support;
