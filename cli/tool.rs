//! A tool: its description, and the one way that it is run.

use std::ffi::OsString;

use git_locks_core::{Error, Line, Result};

use crate::flags::{self, Flag};
use crate::{Args, Exit, Out};

/// What a tool takes besides flags.
#[derive(Clone, Copy)]
pub enum Operands {
    /// Nothing.
    None,
    /// One semaphore's name.
    Semaphore,
    /// Any number of paths.
    Paths,
    /// Any number of paths, then `--` and a command.
    PathsAndCommand,
    /// The name of one of these, and then its arguments.
    Subcommand(&'static [Tool]),
}

/// One command.
pub struct Tool {
    /// What follows `git locks`: `claim`, `sem create`.
    pub name: &'static str,
    /// One line.
    pub summary: &'static str,
    /// What it cannot do without, for the synopsis. The other flags are `[OPTION]...`.
    pub needs: &'static str,
    /// The flags that it accepts.
    pub flags: &'static [Flag],
    /// What else it accepts.
    pub operands: Operands,
    /// The exit code for an error that `run` returns, or one in the arguments.
    pub on_error: Exit,
    /// Does the work.
    pub run: fn(&Args) -> Result<Exit>,
}

impl Tool {
    /// The defaults: a tool that takes nothing and prints its help.
    pub const PLAIN: Self = Self {
        name: "",
        summary: "",
        needs: "",
        flags: &[],
        operands: Operands::None,
        on_error: Exit::ERROR,
        run: |args| {
            Err(Error::usage(format!(
                "{} needs a command: {}",
                args.tool.name,
                args.tool.commands().join(", ")
            )))
        },
    };

    /// The last word of its name.
    pub fn word(&self) -> &'static str {
        self.name.rsplit(' ').next().unwrap_or_default()
    }

    /// The tools below this one.
    pub fn subcommands(&self) -> &'static [Self] {
        if let Operands::Subcommand(tools) = self.operands { tools } else { &[] }
    }

    fn commands(&self) -> Vec<&'static str> {
        self.subcommands().iter().map(Self::word).collect()
    }

    /// How it is called, on one line.
    pub fn synopsis(&self) -> String {
        let optional = self.flags.iter().any(|flag| !self.needs.contains(flag.name));
        let words = ["git locks", self.name, if optional { "[OPTION]..." } else { "" }, self.needs];
        words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<&str>>().join(" ")
    }

    /// The text of `--help`.
    pub fn help(&self) -> String {
        let text = format!("{}\n\n{}.\n{}", self.synopsis(), self.summary, flags::table(self.flags));
        self.subcommands().iter().fold(text, |text, tool| text + "\n" + &tool.help())
    }

    /// Parses `words`, runs the tool and reports any error.
    pub fn call(&'static self, mut words: Vec<OsString>) -> Exit {
        if let Some(tool) =
            self.subcommands().iter().find(|tool| words.first().is_some_and(|word| word == tool.word()))
        {
            return tool.call(words.split_off(1));
        }
        let (outcome, usage) = match Args::parse(self, words) {
            Ok(Some(args)) => ((self.run)(&args), None),
            Ok(None) => (Out::print([Line::Usage(self.help())]), None),
            Err(error) => (Err(error), Some(self.synopsis())),
        };
        outcome.unwrap_or_else(|error| {
            Out::note(Line::Error { error, usage });
            self.on_error
        })
    }

    pub(crate) fn unexpected(&self, word: &str) -> Error {
        let word = git_locks_core::quoted(word);
        Error::usage(match self.operands {
            Operands::Subcommand(_) => {
                format!("unknown {} command {word}; there are {}", self.name, self.commands().join(", "))
            }
            _ => format!("unexpected argument {word}"),
        })
    }
}
