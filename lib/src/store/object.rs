//! Git objects, and the bytes of their loose files.

use std::fmt::{self, Display};

use super::oid::{Hash, Oid};

/// No object of ours is larger: a record holds at most one input's paths.
pub(crate) const MAX_SIZE: usize = 512 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Blob,
    Tree,
    Commit,
    Tag,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Blob => "blob",
            Self::Tree => "tree",
            Self::Commit => "commit",
            Self::Tag => "tag",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Blob, Self::Tree, Self::Commit, Self::Tag].into_iter().find(|kind| kind.name() == name)
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An object as git hashes it: `<kind> <size>\0<body>`.
#[derive(Clone)]
pub(crate) struct Object {
    pub kind: Kind,
    raw: Vec<u8>,
    body_start: usize,
}

/// An object as a loose file holds it.
pub(crate) struct Encoded {
    pub id: Oid,
    pub file: Vec<u8>,
}

impl Object {
    pub fn new(kind: Kind, body: &[u8]) -> Self {
        let header = format!("{kind} {}\0", body.len());
        Self { kind, raw: [header.as_bytes(), body].concat(), body_start: header.len() }
    }

    pub fn body(&self) -> &[u8] {
        &self.raw[self.body_start..]
    }

    pub fn id(&self, hash: Hash) -> Oid {
        hash.digest(&self.raw)
    }

    /// Frames the object as zlib without compressing it. A node fits one disk block either way, and just
    /// setting up a compressor costs more than the rest of a transaction's computing.
    pub fn encode(&self, hash: Hash) -> Encoded {
        let blocks = self.raw.chunks(u16::MAX.into());
        let mut file = Vec::with_capacity(self.raw.len() + 5 * blocks.len() + 6);
        file.extend([0x78, 0x01]);
        let last = blocks.len() - 1;
        for (at, block) in blocks.enumerate() {
            let length = block.len() as u16;
            file.push((at == last).into());
            file.extend([length, !length].map(u16::to_le_bytes).as_flattened());
            file.extend(block);
        }
        file.extend(adler2::adler32_slice(&self.raw).to_be_bytes());
        Encoded { id: self.id(hash), file }
    }

    /// Reads a loose file, ours or git's, and proves that it is the object `id`.
    pub fn decode(id: Oid, file: &[u8]) -> Result<Self, &'static str> {
        let raw = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(file, MAX_SIZE)
            .map_err(|_| "it does not inflate")?;
        Self::parse(raw).ok_or("it has no header")?.proven(id)
    }

    pub fn proven(self, id: Oid) -> Result<Self, &'static str> {
        if self.id(id.hash()) == id { Ok(self) } else { Err("its contents do not match its id") }
    }

    fn parse(raw: Vec<u8>) -> Option<Self> {
        let end = raw.iter().position(|&byte| byte == 0)?;
        let kind = Kind::named(str::from_utf8(&raw[..end]).ok()?.split_once(' ')?.0)?;
        Some(Self { kind, raw, body_start: end + 1 })
    }
}
