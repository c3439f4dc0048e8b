//! Checked names and numbers. Each is validated once, at the edge, and trusted from then on.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result, quoted};
use crate::sys;

/// The largest time, duration, capacity or counter: 2^63 - 1.
pub const MAX_NUMBER: u64 = i64::MAX as u64;

/// Gives a newtype over `Arc<str>` what every checked text has.
macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            /// The text itself.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
    ($(#[$doc:meta])* $name:ident, $check:ident($what:literal, $limit:literal)) => {
        text_type!($(#[$doc])* $name);

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                $check($what, $limit, text).map(|()| Self(text.into()))
            }
        }
    };
}
pub(crate) use text_type;

text_type!(
    /// The caller's name for a reservation: `[A-Za-z0-9][A-Za-z0-9._-]*`, 255 bytes at most.
    JobId,
    identifier("job id", 255)
);
text_type!(
    /// The name of a semaphore, spelled like a [`JobId`].
    SemName,
    identifier("semaphore name", 255)
);
text_type!(
    /// Who holds a reservation: one line, 1024 bytes at most.
    Holder,
    one_line("holder", 1024)
);
text_type!(
    /// Why a reservation is held: one line, 4096 bytes at most.
    Note,
    one_line("note", 4096)
);
text_type!(
    /// One lifetime of a reservation. Ours are 128 random bits in hex; imported ones are any one line.
    Acquisition,
    one_line("acquisition", 4096)
);

impl Acquisition {
    /// An id that no other acquisition has.
    pub fn fresh() -> Self {
        Self(format!("{:032x}", sys::random()).into())
    }
}

/// Refuses text that is empty, longer than `limit` bytes, or not one line. `what` names it in the error.
pub fn one_line(what: &str, limit: usize, text: &str) -> Result<()> {
    let fault = if text.is_empty() {
        return Err(Error::usage(format!("the {what} is empty")));
    } else if text.len() > limit {
        &format!("is {} bytes long; the limit is {limit}", text.len())
    } else {
        match text.bytes().find(|byte| matches!(byte, b'\n' | b'\r' | 0)) {
            None => return Ok(()),
            Some(0) => "contains a NUL byte",
            Some(b'\r') => "contains a line break (a carriage return)",
            Some(_) => "contains a line break (a newline)",
        }
    };
    Err(Error::usage(format!("{what} {} {fault}", quoted(text))))
}

fn identifier(what: &str, limit: usize, text: &str) -> Result<()> {
    one_line(what, limit, text)?;
    let allowed =
        |(at, byte): (usize, u8)| byte.is_ascii_alphanumeric() || (at > 0 && b"._-".contains(&byte));
    if text.bytes().enumerate().all(allowed) {
        return Ok(());
    }
    Err(Error::usage(format!("{what} {} must match [A-Za-z0-9][A-Za-z0-9._-]*", quoted(text))))
}

/// Reads ASCII digits, and nothing else, as a number of at most [`MAX_NUMBER`].
pub fn number(text: &str) -> Result<u64> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::usage(format!("{} is not a whole number in decimal digits", quoted(text))));
    }
    let fits = text.parse().ok().filter(|&value| value <= MAX_NUMBER);
    fits.ok_or_else(|| Error::usage(format!("{} is too large; the limit is {MAX_NUMBER}", quoted(text))))
}

/// Like [`number`], but not zero.
pub fn positive(text: &str) -> Result<u64> {
    match number(text)? {
        0 => Err(Error::usage("0 is too small; it must be at least 1")),
        value => Ok(value),
    }
}

/// The time `seconds` after `now`, if that is still a number that we can store.
pub(crate) fn later(now: u64, seconds: u64, what: &str) -> Result<u64> {
    let fits = now.checked_add(seconds).filter(|&sum| sum <= MAX_NUMBER);
    fits.ok_or_else(|| {
        Error::usage(format!("{what} {seconds} is too large: from {now} it would pass {MAX_NUMBER}"))
    })
}

/// How long a reservation lasts: a positive number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ttl(pub(crate) u64);

impl Ttl {
    pub(crate) fn after(self, now: u64) -> Result<u64> {
        later(now, self.0, "ttl")
    }
}

impl Default for Ttl {
    /// Four hours.
    fn default() -> Self {
        Self(14_400)
    }
}

impl FromStr for Ttl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        positive(text).map(Self)
    }
}

/// Bytes as text, or a usage error that shows them.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|_| Error::usage(format!("{} is not valid UTF-8", quoted(&String::from_utf8_lossy(bytes)))))
}
