//! The pre-commit check.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{agent_holder, nearest_key};
use crate::error::{Error, IoContext, Result, present};
use crate::ledger::Ledger;
use crate::line::Line;
use crate::names::Holder;
use crate::path::PathKey;
use crate::repo::{Project, printed_path};
use crate::settings::{default_holder, parsed};

const HEADER: &str = "#!/bin/sh\n# Written by `git locks guard --install`: refuses a commit of paths that someone else holds.\n";
const COMMAND: &str = "git locks guard";
/// How the shell spells a `'` between single quotes.
const QUOTE: &str = r"'\''";

/// Whose commit this is, when no holder is given: `GIT_LOCKS_HOLDER`, or the coding agent whose shell this is.
pub fn guard_holder() -> Result<Option<Holder>> {
    default_holder()?
        .map_or_else(|| parsed("CLAUDE_CODE_SESSION_ID", agent_holder), |holder| Ok(Some(holder)))
}

fn require_worktree(project: &Project) -> Result<()> {
    project.worktree()?.map(drop).ok_or_else(|| Error::usage("guard must be run in a git worktree"))
}

/// A refusal for each staged path that anyone but `holder` holds.
pub fn guard(project: &Project, holder: Option<&Holder>) -> Result<Vec<Line>> {
    require_worktree(project)?;
    let ledger = Ledger::open(project)?;
    // Without rename detection, a rename is listed under both of its names.
    let everything = ["--no-renames", "--no-relative", "--no-ext-diff", "--ignore-submodules=none"];
    let staged = project.git().args(["diff", "--cached", "--name-only", "-z"]).args(everything).output()?;
    let paths: Vec<PathKey> = staged
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
        .map(nearest_key)
        .collect::<Result<_>>()?;
    ledger.read(|world| world.held_by_others(&paths, holder))
}

/// Writes the pre-commit hook, where git looks for it. A hook that is not wholly ours is left alone.
pub fn install_guard(project: &Project, holder: Option<&Holder>) -> Result<Line> {
    require_worktree(project)?;
    let hooks =
        project.git().args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).output()?;
    let hook = printed_path(&hooks).join("pre-commit");
    let command = match holder {
        Some(holder) => format!("{COMMAND} --holder='{}'", holder.as_str().replace('\'', QUOTE)),
        None => COMMAND.to_owned(),
    };
    let found = present(fs::symlink_metadata(&hook)).reading(&hook)?;
    if found
        .is_some_and(|found| !found.is_file() || !fs::read_to_string(&hook).is_ok_and(|text| is_ours(&text)))
    {
        return Err(Error::usage(format!(
            "{} is there already, and is not ours; add this line near its top: {command} || exit",
            hook.display()
        )));
    }
    write_script(&hook, &format!("{HEADER}exec {command}\n")).writing(&hook)?;
    Ok(Line::Installed { hook: hook.to_string_lossy().into_owned() })
}

fn is_ours(script: &str) -> bool {
    let arguments = script
        .strip_prefix(HEADER)
        .and_then(|rest| rest.strip_prefix("exec ")?.strip_prefix(COMMAND)?.strip_suffix('\n'));
    let holder = arguments.and_then(|rest| rest.strip_prefix(" --holder='")?.strip_suffix('\''));
    arguments == Some("") || holder.is_some_and(|holder| !holder.replace(QUOTE, "").contains(['\'', '\n']))
}

/// In one step, so that no commit meets half a hook.
fn write_script(path: &Path, text: &str) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}
