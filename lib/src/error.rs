//! The one error type. A refusal is not an error: it is a [`Line`](crate::Line).

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

const ADVICE: &str = "; see `git locks doctor` and `git locks repair --offline`";

/// The result of anything in this library that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong: the `reason` of an error line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The arguments, the input or the environment are wrong.
    Usage,
    /// The store, or the repository that selects it, cannot be read.
    StoreRead,
    /// The store cannot be changed.
    StoreWrite,
    /// The system clock is unusable.
    Clock,
    /// A result cannot be written.
    Output,
}

/// A failure, with a sentence that names its cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The kind of failure.
    pub reason: Reason,
    /// The argument, line or file at fault and, where there is one, the way out.
    pub detail: String,
    /// Whether stored bytes are wrong or gone, rather than out of reach. Only then may `repair` drop them.
    pub(crate) damage: bool,
}

impl Error {
    /// An error of any kind.
    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), damage: false }
    }

    /// A fault in what the caller gave us.
    pub fn usage(detail: impl Into<String>) -> Self {
        Self::new(Reason::Usage, detail)
    }

    pub(crate) fn read(detail: impl Into<String>) -> Self {
        Self::new(Reason::StoreRead, detail)
    }

    pub(crate) fn write(detail: impl Into<String>) -> Self {
        Self::new(Reason::StoreWrite, detail)
    }

    /// Stored data that is not what we wrote.
    pub(crate) fn damaged(what: impl Display, why: impl Display) -> Self {
        Self { damage: true, ..Self::read(format!("{what} is damaged ({why}){ADVICE}")) }
    }

    /// The detail, for those who are already following its advice.
    pub(crate) fn without_advice(&self) -> &str {
        self.detail.trim_end_matches(ADVICE)
    }

    /// Says where the fault is: `line 3: ...`.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { detail: format!("{place}: {}", self.detail), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

/// Names the file in an I/O error.
pub(crate) trait IoContext<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::read(format!("cannot read {}: {error}", path.display())))
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::write(format!("cannot write {}: {error}", path.display())))
    }
}

/// Turns "there is no such file" into `None`, and keeps every other failure.
pub(crate) fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The user's text in quotes, cut short so that a huge argument does not make a huge error.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(120)];
    format!("'{shown}{}'", if shown.len() < text.len() { "..." } else { "" })
}
