//! Sending one transaction, and finding out what became of it. It must take effect once or not at all.

use std::time::Duration;

use super::server::{Failure, Fault};
use super::{Remote, pause};
use crate::error::{Error, Result};
use crate::store::commit::{Commit, Link};
use crate::store::object::Encoded;
use crate::store::oid::{Hash, Oid};
use crate::store::refs::Tip;
use crate::store::{Change, Snapshot};
use crate::sys::{self, signal};

/// How often a push is sent while the ref stays where it was.
const PUSHES: u32 = 4;
/// The unit of the pauses between them, and between attempts to ask what became of one.
const RETRY: Duration = Duration::from_millis(100);

/// A change, as the commit that is to follow `base`.
pub(super) struct Draft {
    base: Tip,
    pub number: u64,
    id: Oid,
    objects: Vec<Encoded>,
}

/// What became of a push.
pub(super) enum Push {
    Landed,
    /// It has not landed, and this is where the ref is. If that is not its base, it never will.
    Lost(Tip),
}

impl Draft {
    pub fn new(snapshot: &Snapshot<'_>, mut change: Change) -> Result<Self> {
        // Only `repair` builds on a commit that cannot be understood.
        let number =
            snapshot.commit().ok().flatten().and_then(|base| base.link).map_or(0, |base| base.number + 1);
        let commit = Commit::encode(&change, Some(Link { number, previous: snapshot.tip.id() }))?;
        let id = commit.id;
        change.objects.push(commit);
        Ok(Self { base: snapshot.tip, number, id, objects: change.objects })
    }
}

impl Remote {
    /// Gives `Lost` only when it is safe to plan the transaction again.
    pub(super) fn publish(&self, draft: &Draft) -> Result<Push> {
        let (mut in_doubt, mut pushes) = (false, 0);
        loop {
            // While a push is in doubt, only its fate may end the loop.
            self.turns.keep().or_else(|error| if in_doubt { Ok(()) } else { Err(error) })?;
            let failure =
                match self.cache.offer(&draft.objects, || self.server.push(draft.base.id(), draft.id)) {
                    Ok(Ok(())) => {
                        self.cache.remember(draft.id);
                        return Ok(Push::Landed);
                    }
                    Ok(Err(failure)) => {
                        in_doubt |= matches!(failure.kind, Fault::Silence | Fault::Other);
                        failure
                    }
                    // The cache did not take the objects. If it was being deleted, there will be a new one.
                    Err(error) => Failure { kind: Fault::Other, why: error.detail },
                };
            pushes += 1;
            let outcome = match failure.kind {
                _ if in_doubt => self.insist(draft).map_err(|_| self.gave_up(&failure, true))?,
                Fault::Unreached => return Err(self.gave_up(&failure, false)),
                // An empty repository shows its object format only by refusing the other.
                Fault::OtherHash if draft.base == Tip::Absent => {
                    self.reset(if draft.id.hash() == Hash::Sha1 { Hash::Sha256 } else { Hash::Sha1 })?;
                    return Ok(Push::Lost(draft.base));
                }
                Fault::Refused => {
                    let tip = self.fetch()?;
                    self.fate(draft, tip).unwrap_or(Push::Lost(tip))
                }
                _ => Push::Lost(self.fetch()?),
            };
            if !matches!(outcome, Push::Lost(tip) if tip == draft.base) {
                return Ok(outcome);
            }
            // An earlier push may still be on its way, so only the same commit can follow it.
            if pushes == PUSHES || signal::pending() {
                return Err(self.gave_up(&failure, in_doubt));
            }
            // Git may be tripping over damage that the plan did not meet.
            if pushes == PUSHES / 2 {
                let _ = self.reset(draft.id.hash()).and_then(|()| self.fetch());
            }
            pause(sys::jitter(RETRY * pushes));
        }
    }

    /// Asks what became of a push that got no answer. The server gets the time limit to come back.
    fn insist(&self, draft: &Draft) -> Result<Push> {
        let (deadline, mut wait) = (sys::uptime() + self.server.time_limit, RETRY);
        loop {
            match self.fetch().and_then(|tip| self.fate(draft, tip)) {
                Err(_) if sys::uptime() + wait < deadline && !signal::pending() => pause(sys::jitter(wait)),
                outcome => return outcome,
            }
            wait = (wait * 2).min(RETRY * 20);
        }
    }

    /// Looks for the draft among the commits that led to `tip`.
    fn fate(&self, draft: &Draft, tip: Tip) -> Result<Push> {
        let mut at = tip.id();
        while let Some(id) = at.filter(|&id| id != draft.id) {
            // The commits of an earlier chain are on no ref, but a server keeps them for a while.
            let link = self.cache.link(id).or_else(|| {
                self.server.download(&id.to_string()).ok()?;
                self.cache.link(id)
            });
            let link = link.ok_or_else(|| self.server.unreadable(&format!("it has no commit {id}")))?;
            at = link.previous.filter(|&previous| link.number > draft.number + 1 || previous == draft.id);
        }
        Ok(if at.is_some() { Push::Landed } else { Push::Lost(tip) })
    }

    fn gave_up(&self, failure: &Failure, in_doubt: bool) -> Error {
        let doubt = if in_doubt { " (if the push reached the server, it may have taken effect)" } else { "" };
        self.server.unwritable(&format!("{}{doubt}", failure.why))
    }
}
