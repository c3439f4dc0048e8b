//! Path locks and semaphores for processes that share a git repository, kept in a git repository.
//!
//! This is the library behind the `git locks` tools. It never prints or exits: every answer is a [`Line`], a
//! refusal among them, and every failure is an [`Error`].
//!
//! ```
//! use git_locks_core::{Claim, Ledger, Line, Mode, Project, Target};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let dir = tempfile::tempdir()?;
//! let ledger = Ledger::open_at(&Project::current()?, dir.path().to_str().unwrap())?;
//!
//! let docs = Claim::new("docs".parse()?, "alice".parse()?, vec!["docs/".parse()?]);
//! assert!(matches!(ledger.claim(&[docs], 0, &mut drop)?[..], [Line::Claimed { .. }]));
//!
//! let typo = Claim::new("typo".parse()?, "bob".parse()?, vec!["docs/intro.md".parse()?]);
//! assert!(ledger.claim(&[typo], 0, &mut drop)?[0].is_refusal());
//!
//! let docs = [Target::job("docs".parse()?)];
//! ledger.transact(|world| world.release(&docs))?;
//!
//! let paths = ["docs/intro.md".parse()?];
//! let lines = ledger.read(|world| world.check(&paths, Mode::Exclusive, None))?;
//! assert_eq!(serde_json::to_string(&lines[0])?, r#"{"path":"docs/intro.md","state":"free"}"#);
//! # Ok(())
//! # }
//! ```

mod clock;
mod enforce;
mod error;
mod git;
pub mod input;
mod ledger;
mod line;
mod maintain;
mod names;
mod path;
mod repo;
mod rules;
mod settings;
mod state;
mod store;
mod supervise;
mod sys;
mod tree;
mod wait;

pub use enforce::{AgentEvent, guard, guard_holder, install_guard};
pub use error::{Error, Reason, Result, quoted};
pub use ledger::Ledger;
pub use line::{Kinship, Line, Loss, Occupancy, Refusal, Standing, Step};
pub use names::{
    Acquisition, Holder, JobId, MAX_NUMBER, Note, SemName, Ttl, number, one_line, positive, utf8,
};
pub use path::{MAX_PATHS, PathKey, PathSet};
pub use repo::{Keys, Project, Reading};
pub use rules::{Claim, Filter, Target, World};
pub use settings::default_holder;
pub use state::Overlap;
pub use state::history::{Action, Event};
pub use state::record::{Job, Lease, Mode, Reservation, Semaphore, Slot, Stored};
pub use store::locate::Source;
pub use store::oid::Oid;
pub use supervise::{Ending, Wrapped, fresh_job, this_process};
pub use sys::{SIGPIPE, closed_within, die_of, start};
