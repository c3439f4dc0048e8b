//! The commit that the ref points at: the format's name, and how the store is shared.

use std::fmt::Write;

use super::Change;
use super::object::{Encoded, Kind, Object};
use super::oid::Oid;
use crate::clock::wall_time;
use crate::error::{Error, Result, quoted};
use crate::names::number;
use crate::sys;

/// The first line of the message. A store that says anything else is refused.
pub(crate) const FORMAT: &str = "git-locks-state/1";

/// On a server, each commit has the last as its parent, so that git moves only what changed. The chain starts
/// afresh this often, which bounds both a cache and a new client's first fetch.
pub(crate) const CHAIN_LENGTH: u64 = 256;

/// By path, the kernel vouches for holders and the redo log moves the ref; by URL, neither can. So the two
/// must not meet in one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Path,
    Url,
}

pub(crate) struct Commit {
    pub tree: Oid,
    /// Its place in the sequence on a server; `None` in a store that is used by path.
    pub link: Option<Link>,
    pub body: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub number: u64,
    /// The commit that this one replaced: also its parent, unless it starts a chain.
    pub previous: Option<Oid>,
}

impl Commit {
    pub fn encode(change: &Change, link: Option<Link>) -> Result<Encoded> {
        let mut text = format!("tree {}\n", change.tree);
        if let Some(parent) =
            link.filter(|link| link.number % CHAIN_LENGTH != 0).and_then(|link| link.previous)
        {
            let _ = writeln!(text, "parent {parent}");
        }
        let who = format!("git-locks <> {} +0000", wall_time()?.as_secs());
        let _ = write!(text, "author {who}\ncommitter {who}\n\n{FORMAT}\n\naccess: ");
        let _ = match link {
            None => writeln!(text, "path"),
            // Git takes a push of the commit that it already has for a success, so no two may be alike.
            Some(Link { number, previous }) => {
                let previous = previous.map_or("-".to_owned(), |id| id.to_string());
                writeln!(text, "url {number} {previous} {:032x}", sys::random())
            }
        };
        text.push_str(&change.body);
        Ok(Object::new(Kind::Commit, text.as_bytes()).encode(change.tree.hash()))
    }

    pub fn parse(id: Oid, bytes: &[u8]) -> Result<Self> {
        let damaged = || Error::damaged(format_args!("commit {id}"), "it is not in the expected form");
        let (headers, message) =
            str::from_utf8(bytes).ok().and_then(|text| text.split_once("\n\n")).ok_or_else(damaged)?;
        let (format, rest) = message.split_once('\n').unwrap_or((message, ""));
        if format != FORMAT {
            return Err(Error::read(format!(
                "this store has the unknown format {}; this version of git-locks reads {FORMAT}",
                quoted(format)
            )));
        }
        Self::fields(headers, rest).ok_or_else(damaged)
    }

    fn fields(headers: &str, message: &str) -> Option<Self> {
        let tree = headers.lines().next()?.strip_prefix("tree ")?.parse().ok()?;
        let (access, body) = message.strip_prefix("\naccess: ")?.split_once('\n')?;
        let link = match access.split(' ').collect::<Vec<&str>>()[..] {
            ["path"] => None,
            ["url", count, previous, _nonce] => {
                Some(Link { number: number(count).ok()?, previous: previous.parse().ok() })
            }
            _ => return None,
        };
        Some(Self { tree, link, body: body.to_owned() })
    }

    pub(super) fn reached_by(self, access: Access) -> Result<Self> {
        match (access, self.link) {
            (Access::Path, Some(_)) => Err(Error::read(
                "this store is used by URL, and cannot also be used by path: the two kinds of client do not \
                 exclude each other; use its URL (file:// will do on this machine)",
            )),
            (Access::Url, None) => Err(Error::read(
                "this store is used by path, and cannot also be used by URL: a remote client cannot tell whether \
                 its holders are alive; use its path, or another repository",
            )),
            _ => Ok(self),
        }
    }
}
