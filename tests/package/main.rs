//! What surrounds the tools: the dispatcher, installation, the manual and the completions.

#[path = "../common/mod.rs"]
mod common;

mod session;
mod transcripts;
