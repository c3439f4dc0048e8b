//! What surrounds the tools: the dispatcher, installation, the manual and the completions.

#[path = "../common/mod.rs"]
mod common;
/// The tables that the parser reads.
#[path = "../../bins/dispatcher/tools.rs"]
mod tools;
use tools::executable;

mod bare_root;
mod cargo;
mod completions;
mod dispatcher;
mod generated;
mod help;
mod install;
mod make;
mod manual;
mod session;
mod transcripts;
