//! The store's side of `with`: making sure of the lease, renewing it, and giving it back.

use std::time::Duration;

use super::descendants::GRACE;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::line::{Line, Loss};
use crate::rules::{Claim, Target, World};
use crate::state::record::Tether;
use crate::sys;

/// How often a local lease is looked at, and a remote one at least.
const LOCAL_LOOK: Duration = Duration::from_millis(100);
const REMOTE_LOOK: Duration = Duration::from_secs(5);

/// A part of the claim (its paths, or its slot) that is no longer ours, and why.
pub(super) type Losses = Vec<(Target, Loss)>;

pub(super) struct Tenure<'a> {
    ledger: &'a Ledger,
    claim: &'a Claim,
    parts: Vec<Target>,
    /// Whether the lease is kept up for as long as the command runs.
    pub renews: bool,
}

/// What one look at the store found.
pub(super) struct Sighting {
    pub losses: Losses,
    /// The uptime at which the command must be told to stop, if there is no better news by then.
    pub stop_at: Duration,
    due: bool,
}

impl<'a> Tenure<'a> {
    pub fn new(ledger: &'a Ledger, claim: &'a Claim, renews: bool) -> Self {
        let paths = Target { acquisition: Some(claim.acquisition.clone()), ..Target::job(claim.job.clone()) };
        let slot = claim.semaphore.clone().map(|name| Target { semaphore: Some(name), ..paths.clone() });
        let parts = (!claim.paths.is_empty()).then_some(paths).into_iter().chain(slot).collect();
        Self { ledger, claim, parts, renews }
    }

    /// The time between two calls of [`keep_up`](Self::keep_up).
    pub fn interval(&self) -> Duration {
        match (self.renews, self.ledger.is_remote()) {
            (false, _) => Duration::from_hours(1),
            (true, false) => LOCAL_LOOK,
            (true, true) => REMOTE_LOOK.min(Duration::from_secs(self.claim.ttl.0) / 6),
        }
    }

    /// Every part, lost for one reason.
    pub fn all_lost(&self, reason: Loss) -> Losses {
        self.parts.iter().map(|part| (part.clone(), reason)).collect()
    }

    /// `asked` is an uptime from before the world's clock was read.
    fn sight(&self, world: &World<'_>, asked: Duration) -> Result<Sighting> {
        let (now, ttl) = (world.moment.now, self.claim.ttl.0);
        let mut sighting = Sighting { losses: Vec::new(), stop_at: Duration::MAX, due: false };
        for part in &self.parts {
            let owned = match world.owned(part)? {
                // Others wait out a margin on a server, but that is for their clocks' sake and not ours to use.
                Ok(owned)
                    if owned.lease().tether != Some(Tether::Command) && now >= owned.lease().expires =>
                {
                    Err(Loss::Expired)
                }
                owned => owned,
            };
            match owned {
                Err(loss) => sighting.losses.push((part.clone(), loss)),
                Ok(owned) if self.renews => {
                    let left = owned.lease().expires.saturating_sub(now);
                    sighting.due |= left < ttl && left <= ttl - ttl / 4;
                    if self.ledger.is_remote() {
                        let safe = Duration::from_secs(world.horizon(&owned)?.saturating_sub(now));
                        sighting.stop_at = sighting.stop_at.min((asked + safe).saturating_sub(GRACE));
                    }
                }
                Ok(_) => {}
            }
        }
        Ok(sighting)
    }

    /// Looks at the lease, and renews it if a quarter of it has gone.
    pub fn keep_up(&self) -> Result<Sighting> {
        let asked = sys::uptime();
        let mut sighting = self.ledger.read(|world| self.sight(world, asked))?;
        if sighting.due && sighting.losses.is_empty() {
            let asked = sys::uptime();
            self.ledger.transact(|world| {
                let lines = world.extend(&self.parts, self.claim.ttl)?;
                sighting = self.sight(world, asked)?;
                Ok(lines)
            })?;
        }
        Ok(sighting)
    }

    /// Releases what is left of the lease. Gives the lines for the parts that lasted, and the parts that did not.
    pub fn finish(&self) -> Result<(Vec<Line>, Losses)> {
        let mut losses = Vec::new();
        let lines = self.ledger.transact(|world| {
            losses = self.sight(world, Duration::ZERO)?.losses;
            let lines = self.parts.iter().zip(world.release(&self.parts)?);
            Ok(lines
                .filter(|(part, _)| losses.iter().all(|(lost, _)| lost != *part))
                .map(|(_, line)| line)
                .collect())
        })?;
        Ok((lines, losses))
    }

    /// If the release failed, this is what frees the paths. A release that came after it would find them lost.
    pub fn put_out_beacon(&self) {
        self.ledger.beacons.remove(&self.claim.acquisition);
    }
}
