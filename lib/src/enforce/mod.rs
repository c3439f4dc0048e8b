//! Making a lock stop the commit or the edit that would break it.

mod agent;
mod guard;

pub use self::agent::AgentEvent;
pub use self::guard::{guard, guard_holder, install_guard};
use crate::error::Result;
use crate::line::{Line, Refusal};
use crate::names::Holder;
use crate::path::PathKey;
use crate::rules::World;
use crate::state::record::Mode;

/// The holder of what a coding agent's session reserves, unless one is set.
fn agent_holder(session: &str) -> Result<Holder> {
    format!("agent-{session}").parse()
}

impl World<'_> {
    /// A refusal for each of `paths` and each live reservation of it that is not `holder`'s.
    fn held_by_others(&self, paths: &[PathKey], holder: Option<&Holder>) -> Result<Vec<Line>> {
        let mut refusals = Vec::new();
        for path in paths {
            let others = self
                .holding(path, Mode::Exclusive)?
                .into_iter()
                .filter(|by| Some(&by.job.lease.holder) != holder);
            refusals.extend(others.map(|by| Line::from(Refusal::Held { path: path.clone(), by })));
        }
        Ok(refusals)
    }
}

/// The key to judge a file by. A name that no key can spell may still be under a prefix that is held.
fn nearest_key(name: &[u8]) -> Result<PathKey> {
    String::from_utf8_lossy(name).replace(['\n', '\r'], "\u{fffd}").parse()
}
