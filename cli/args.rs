//! Parsing arguments, and turning them into the library's checked types.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use git_locks_core::{
    Claim, Error, Holder, JobId, Keys, Ledger, Mode, PathKey, Project, Reading, Result, SemName, Target,
    default_holder, input, number, one_line, quoted, utf8,
};
use lexopt::Arg;

use crate::flags::{self, Flag};
use crate::{Operands, Tool};

/// A tool's arguments: known flags with text values, and operands of the kind that it takes.
pub struct Args {
    /// The tool that they were given to.
    pub tool: &'static Tool,
    /// In the order given. A flag that takes no value has an empty one.
    flags: Vec<(&'static str, String)>,
    operands: Vec<String>,
    /// What follows `--`, for a tool that runs a command.
    pub command: Vec<OsString>,
}

/// All of standard input.
pub fn read_stdin() -> Result<Vec<u8>> {
    input::slurp(io::stdin().lock())
}

fn text(word: &OsString) -> Result<String> {
    utf8(word.as_bytes()).map(str::to_owned)
}

impl Args {
    /// `None` if help was asked for.
    pub(crate) fn parse(tool: &'static Tool, words: Vec<OsString>) -> Result<Option<Self>> {
        let misuse = |error: lexopt::Error| Error::usage(error.to_string());
        let mut args = Self { tool, flags: Vec::new(), operands: Vec::new(), command: Vec::new() };
        let mut parser = lexopt::Parser::from_args(words);
        loop {
            if let (Operands::PathsAndCommand, Some(mut rest)) = (tool.operands, parser.try_raw_args())
                && rest.next_if(|word| word == "--").is_some()
            {
                args.command = rest.collect();
            }
            let name = match parser.next().map_err(misuse)? {
                None => return Ok(Some(args)),
                Some(Arg::Short('h') | Arg::Long("help")) => return Ok(None),
                Some(Arg::Short(letter)) => format!("-{letter}"),
                Some(Arg::Long(name)) => format!("--{name}"),
                Some(Arg::Value(word)) => {
                    match tool.operands {
                        Operands::Paths | Operands::PathsAndCommand => {
                            args.operands.push(text(&word).map_err(|error| error.at("path"))?)
                        }
                        Operands::Semaphore if args.operands.is_empty() => args.operands.push(text(&word)?),
                        _ => return Err(tool.unexpected(&word.to_string_lossy())),
                    }
                    continue;
                }
            };
            let flag = tool.flags.iter().find(|flag| flag.name == name);
            let flag = flag.ok_or_else(|| Error::usage(format!("unknown flag {}", quoted(&name))))?;
            let value = flag
                .value
                .map(|_| text(&parser.value().map_err(misuse)?).map_err(|error| error.at(flag.name)));
            args.flags.push((flag.name, value.transpose()?.unwrap_or_default()));
        }
    }

    /// Whether `flag` was given.
    pub fn has(&self, flag: Flag) -> bool {
        self.flags.iter().any(|(name, _)| *name == flag.name)
    }

    /// The value of `flag`, checked by `parse`.
    pub fn with<T>(&self, flag: Flag, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let mut values = self.flags.iter().filter(|(name, _)| *name == flag.name).map(|(_, value)| value);
        let first = values.next();
        if values.any(|other| Some(other) != first) {
            return Err(Error::usage(format!("{} is given twice, with different values", flag.name)));
        }
        first.map(|value| parse(value).map_err(|error| error.at(flag.name))).transpose()
    }

    /// The value of `flag`.
    pub fn get<T: FromStr<Err = Error>>(&self, flag: Flag) -> Result<Option<T>> {
        self.with(flag, str::parse)
    }

    /// The value of a flag that must be given.
    pub fn need<T: FromStr<Err = Error>>(&self, flag: Flag) -> Result<T> {
        let missing = flag.missing();
        self.get(flag)?.ok_or(missing)
    }

    /// Refuses to go on without `flag`.
    pub fn confirm(&self, flag: Flag) -> Result<()> {
        let missing = Error::usage(format!("{} is required: {}", flag.name, flag.help.to_lowercase()));
        self.has(flag).then_some(()).ok_or(missing)
    }

    /// Refuses any two of `flags` together.
    pub fn one_of<const N: usize>(&self, flags: [Flag; N]) -> Result<()> {
        let mut given = flags
            .into_iter()
            .map(|flag| flag.name)
            .filter(|flag| self.flags.iter().any(|(name, _)| name == flag));
        given
            .next()
            .zip(given.next())
            .map_or(Ok(()), |(a, b)| Err(Error::usage(format!("{a} and {b} cannot be used together"))))
    }

    /// How many seconds to wait.
    pub fn wait(&self) -> Result<u64> {
        Ok(self.with(flags::WAIT, number)?.unwrap_or(0))
    }

    /// `--holder`, or else `GIT_LOCKS_HOLDER`.
    pub fn holder(&self) -> Result<Option<Holder>> {
        self.get(flags::HOLDER)?.map_or_else(default_holder, |holder| Ok(Some(holder)))
    }

    /// The mode that `--shared` chooses.
    pub fn mode(&self) -> Mode {
        Mode::shared_if(self.has(flags::SHARED))
    }

    /// The semaphore that is named.
    pub fn semaphore(&self) -> Result<SemName> {
        self.operands.first().ok_or_else(|| Error::usage("a semaphore's name is required"))?.parse()
    }

    /// The current directory's store, for a tool that takes no paths.
    pub fn ledger(&self) -> Result<Ledger> {
        Ledger::open(&Project::current()?)
    }

    /// How paths are to be read.
    pub fn keys<'p>(&self, project: &'p Project) -> Result<Keys<'p>> {
        self.one_of([flags::RESOLVE, flags::FROM_ROOT])?;
        let reading = match (self.has(flags::RESOLVE), self.has(flags::FROM_ROOT)) {
            (true, _) => Reading::Resolve,
            (_, true) => Reading::FromRoot,
            _ => Reading::Plain,
        };
        Ok(Keys::new(project, reading))
    }

    /// The paths among the operands or, with `--stdin`, on standard input.
    pub fn paths(&self, project: &Project) -> Result<Vec<PathKey>> {
        let keys = self.keys(project)?;
        match (self.has(flags::STDIN), self.operands.first()) {
            (true, Some(path)) => {
                Err(Error::usage(format!("--stdin cannot be used with a path ({})", quoted(path))))
            }
            (true, None) => input::paths(&read_stdin()?, self.has(flags::NUL), &keys),
            (false, _) if self.has(flags::NUL) => Err(Error::usage("-z needs --stdin")),
            (false, _) => self.operands.iter().map(|path| keys.key(path)).collect(),
        }
    }

    /// A claim of nothing yet, from `--job`, `--holder` and the flags that describe one.
    pub fn claim(&self) -> Result<Claim> {
        let job = self.need(flags::JOB)?;
        let holder = self
            .holder()?
            .ok_or_else(|| Error::usage("--holder is required, unless GIT_LOCKS_HOLDER is set"))?;
        self.claim_as(job, holder)
    }

    /// The same, under a job and a holder that were found in some other way.
    pub fn claim_as(&self, job: JobId, holder: Holder) -> Result<Claim> {
        let mut claim = Claim::new(job, holder, Vec::new());
        // A script may well pass `--note "$reason"` with no reason.
        claim.note =
            self.with(flags::NOTE, |note| (!note.is_empty()).then(|| note.parse()).transpose())?.flatten();
        claim.ttl = self.get(flags::TTL)?.unwrap_or_default();
        claim.parent = self.get(flags::PARENT)?;
        claim.mode = self.mode();
        claim.replace = !self.has(flags::NO_REPLACE);
        Ok(claim)
    }

    /// The one lease that `--job` and its guards name.
    pub fn target(&self) -> Result<Target> {
        let record =
            self.with(flags::RECORD, |text| one_line("record", 4096, text).map(|()| text.to_owned()))?;
        Ok(Target {
            acquisition: self.get(flags::ACQUISITION)?,
            record,
            ..Target::job(self.need(flags::JOB)?)
        })
    }

    /// The leases that receipts on standard input name or, without `--stdin`, each `--job` and the guards after it.
    pub fn targets(&self) -> Result<Vec<Target>> {
        if self.has(flags::STDIN) {
            [flags::JOB, flags::RECORD, flags::ACQUISITION]
                .into_iter()
                .try_for_each(|flag| self.one_of([flags::STDIN, flag]))?;
            return input::targets(&read_stdin()?);
        }
        let is_job = |(name, _): &(&str, String)| *name == flags::JOB.name;
        // With one job there is no doubt which a guard belongs to, wherever it stands.
        if self.flags.iter().filter(|flag| is_job(flag)).count() <= 1 {
            return Ok(vec![self.target()?]);
        }
        if let Some((name, _)) = self.flags.first().filter(|flag| !is_job(flag)) {
            return Err(Error::usage(format!("{name} must come after the --job that it guards")));
        }
        let groups = self.flags.chunk_by(|_, next| !is_job(next));
        groups
            .map(|group| {
                Self { tool: self.tool, flags: group.to_vec(), operands: Vec::new(), command: Vec::new() }
                    .target()
            })
            .collect()
    }
}

impl Flag {
    /// The error for when this flag is needed and not given.
    pub fn missing(&self) -> Error {
        Error::usage(format!("{} is required", self.name))
    }
}
