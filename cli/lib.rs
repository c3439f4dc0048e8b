//! What every git-locks tool shares: flags, argument parsing, printing and exit codes.

mod args;
mod exit;
pub mod flags;
mod out;
mod start;
mod tool;

pub use args::{Args, read_stdin};
pub use exit::Exit;
pub use out::Out;
pub use tool::{Operands, Tool};
