//! Reserving each file as a coding agent edits it, from the events that its CLI sends to a hook.
//!
//! Each file is a job of its own, named after the holder and the file. So an edit costs one small transaction
//! however many files the agent holds, and the end of a session finds them all in one range of job ids.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{agent_holder, nearest_key};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::line::Line;
use crate::names::{Holder, JobId, Ttl};
use crate::path::{PathKey, PathSet, within_limit};
use crate::repo::{Project, physical};
use crate::rules::{Claim, Target, World};
use crate::settings::default_holder;
use crate::state::record::Mode;
use crate::store::oid::Hash;

const DEFAULT_TTL: Ttl = Ttl(900);
const EDITORS: [&str; 6] = ["Edit", "MultiEdit", "Write", "NotebookEdit", "write_file", "replace"];
const PATCH_HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// One event from a coding agent's CLI.
#[derive(Deserialize)]
pub struct AgentEvent {
    hook_event_name: String,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: Option<String>,
    /// The files that are about to be edited.
    #[serde(skip)]
    files: Vec<String>,
}

#[derive(Deserialize)]
struct Call {
    tool_input: Option<ToolInput>,
}

/// Only what names files. The text of an edit is skipped: it may hold half a surrogate pair, which no string can.
#[derive(Default, Deserialize)]
struct ToolInput {
    file_path: Option<String>,
    notebook_path: Option<String>,
    command: Option<Value>,
}

fn decode<T: DeserializeOwned>(input: &[u8]) -> Result<T> {
    serde_json::from_slice(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input))
        .map_err(|error| Error::usage(format!("standard input is not a hook event: {error}")))
}

/// The files that `tool` is about to edit. The input of any other tool may have any shape, and is not read.
fn edited_files(tool: &str, event: &[u8]) -> Result<Vec<String>> {
    let input = || decode(event).map(|Call { tool_input }| tool_input.unwrap_or_default());
    let lacks = |field: &str| Error::usage(format!("the {tool} event has no tool_input.{field}"));
    if EDITORS.contains(&tool) {
        let ToolInput { file_path, notebook_path, .. } = input()?;
        let file = file_path.into_iter().chain(notebook_path).find(|file| !file.is_empty());
        return Ok(vec![file.ok_or_else(|| lacks("file_path"))?]);
    } else if tool != "apply_patch" {
        return Ok(Vec::new());
    }
    // The patch comes as one string, or as the words of a command.
    let words = match input()?.command {
        Some(Value::Array(words)) => words,
        Some(patch @ Value::String(_)) => vec![patch],
        _ => return Err(lacks("command")),
    };
    let lines = words.iter().filter_map(Value::as_str).flat_map(str::lines);
    let named = lines.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)));
    let files: Vec<String> =
        named.map(str::trim).filter(|file| !file.is_empty()).map(str::to_owned).collect();
    within_limit(files.len()).map(|()| files)
}

impl AgentEvent {
    /// Reads the event's JSON.
    pub fn parse(input: &[u8]) -> Result<Self> {
        let mut event: Self = decode(input)?;
        if event.precedes_a_tool() {
            let tool =
                event.tool_name.as_deref().ok_or_else(|| Error::usage("the event has no tool_name"))?;
            event.files = edited_files(tool, input)?;
        }
        Ok(event)
    }

    /// Whether this event comes before an edit, which a failure of the store must then deny.
    pub fn precedes_a_tool(&self) -> bool {
        matches!(self.hook_event_name.as_str(), "PreToolUse" | "BeforeTool")
    }

    /// Claims, renews or releases as the event calls for. Gives the refusals, if the edit may not go on.
    pub fn handle(&self, ttl: Option<Ttl>) -> Result<Vec<Line>> {
        if matches!(self.hook_event_name.as_str(), "SessionEnd" | "Stop") {
            return self.end_session().map(|()| Vec::new());
        }
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let (holder, ttl) = (self.holder()?, ttl.unwrap_or(DEFAULT_TTL));
        let mut granted: Vec<(Ledger, Vec<Target>)> = Vec::new();
        for (ledger, paths) in self.by_store()? {
            match ledger.transact(|world| world.reserve_for_edit(&paths, &holder, ttl)) {
                Ok(lines) if !lines.iter().any(Line::is_refusal) => {
                    granted.push((ledger, new_claims(&lines)))
                }
                denied => {
                    // A patch that spans stores is all or none too. What cannot be taken back ends with its TTL.
                    for (ledger, targets) in &granted {
                        let _ = ledger.transact(|world| world.release(targets));
                    }
                    return denied;
                }
            }
        }
        Ok(Vec::new())
    }

    fn holder(&self) -> Result<Holder> {
        match (default_holder()?, self.session_id.as_deref()) {
            (Some(holder), _) => Ok(holder),
            (None, None | Some("")) => {
                Err(Error::usage("the event has no session_id, and GIT_LOCKS_HOLDER is not set"))
            }
            (None, Some(session)) => agent_holder(session),
        }
    }

    /// The physical name of a file that the event names. Where that cannot be read, neither can its holder.
    fn locate(&self, name: &Path) -> Result<PathBuf> {
        match self.cwd.as_deref().unwrap_or(Path::new("")).join(name) {
            name if name.is_absolute() => physical(Path::new("/"), &name),
            name => physical(Project::current()?.dir(), &name),
        }
        .map_err(|error| Error::read(error.detail))
    }

    /// The keys of the files that are in a worktree, by the store of their own repository.
    fn by_store(&self) -> Result<Vec<(Ledger, Vec<PathKey>)>> {
        let mut stores: Vec<(Ledger, Vec<PathKey>)> = Vec::new();
        for file in &self.files {
            let file = self.locate(Path::new(file))?;
            let Some(dir) = file.ancestors().skip(1).find(|dir| dir.is_dir()) else { continue };
            let project = Project::around(dir.to_owned());
            let Some(name) = project.worktree()?.and_then(|root| file.strip_prefix(root).ok()) else {
                continue;
            };
            let (ledger, key) = (Ledger::open(&project)?, nearest_key(name.as_os_str().as_bytes())?);
            match stores.iter_mut().find(|(known, _)| known.name == ledger.name) {
                Some((_, keys)) => keys.push(key),
                None => stores.push((ledger, vec![key])),
            }
        }
        Ok(stores)
    }

    fn end_session(&self) -> Result<()> {
        let (start, here) = (job_prefix(&self.holder()?), self.locate(Path::new("."))?);
        // The session may have removed its own directory.
        let here = here.ancestors().find(|dir| dir.is_dir()).unwrap_or(&here);
        let ledger = Ledger::open(&Project::around(here.to_owned()))?;
        let ours =
            |world: &World<'_>| Ok(Vec::from_iter(world.state.job_ids(&start)?.into_iter().map(Target::job)));
        // A session that held nothing creates no store.
        if !ledger.read(ours)?.is_empty() {
            ledger.transact(|world| world.release(&ours(world)?))?;
        }
        Ok(())
    }
}

fn short_hash(text: &str) -> String {
    format!("{:.20}", Hash::Sha1.digest(text.as_bytes()).to_string())
}

fn job_prefix(holder: &Holder) -> String {
    format!("hook-{}-", short_hash(holder.as_str()))
}

fn new_claims(lines: &[Line]) -> Vec<Target> {
    let claimed = |line: &Line| {
        if let Line::Claimed { reservation, .. } = line { Some(reservation.job.lease.clone()) } else { None }
    };
    lines
        .iter()
        .filter_map(claimed)
        .map(|lease| Target { acquisition: Some(lease.acquisition), ..Target::job(lease.job) })
        .collect()
}

impl World<'_> {
    fn reserve_for_edit(&mut self, paths: &[PathKey], holder: &Holder, ttl: Ttl) -> Result<Vec<Line>> {
        let paths = PathSet::from(paths.to_vec());
        let mut lines = self.held_by_others(&paths, Some(holder))?;
        if !lines.is_empty() {
            return Ok(lines);
        }
        for path in paths.iter() {
            let job: JobId = (job_prefix(holder) + &short_hash(path.as_str())).parse()?;
            lines.append(&mut match self.holding(path, Mode::Exclusive)?.first() {
                Some(own) if own.job.lease.job == job => self.extend(&[Target::job(job)], ttl)?,
                Some(_) => Vec::new(),
                None => {
                    self.grant(&[Claim { ttl, ..Claim::new(job, holder.clone(), vec![path.clone()]) }])?
                }
            });
        }
        Ok(lines)
    }
}
