//! Object ids, of either of git's hashes.

use std::fmt::{self, Debug, Display};
use std::str::FromStr;

use sha2::Digest;

use crate::error::{Error, Result, quoted};

/// A repository's object format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Hash {
    Sha1,
    Sha256,
}

impl Hash {
    pub const fn len(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }

    pub fn digest(self, data: &[u8]) -> Oid {
        match self {
            Self::Sha1 => Oid::new(self, &sha1_smol::Sha1::from(data).digest().bytes()),
            Self::Sha256 => Oid::new(self, &sha2::Sha256::digest(data)),
        }
    }
}

/// The id of a git object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid {
    bytes: [u8; 32],
    hash: Hash,
}

impl Oid {
    fn new(hash: Hash, raw: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes[..hash.len()].copy_from_slice(raw);
        Self { bytes, hash }
    }

    pub(crate) fn from_bytes(raw: &[u8]) -> Option<Self> {
        [Hash::Sha1, Hash::Sha256]
            .into_iter()
            .find(|hash| hash.len() == raw.len())
            .map(|hash| Self::new(hash, raw))
    }

    pub(crate) fn from_hex(hex: &[u8]) -> Option<Self> {
        let (pairs, []) = hex.as_chunks::<2>() else { return None };
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let raw = pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8));
        Self::from_bytes(&raw.collect::<Option<Vec<u8>>>()?)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.hash.len()]
    }

    pub(crate) fn hash(self) -> Hash {
        self.hash
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_hex(text.as_bytes())
            .ok_or_else(|| Error::usage(format!("{} is not an object id", quoted(text))))
    }
}

impl Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
        f.write_str(
            &self.as_bytes().iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect::<String>(),
        )
    }
}

impl Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl serde::Serialize for Oid {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
