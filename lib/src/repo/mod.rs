//! The user's project: which repository a directory is in, and what its configuration says.

pub(crate) mod config;
mod discover;
mod keys;

use std::cell::OnceCell;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use self::config::Config;
use self::discover::{Found, discover};
pub(crate) use self::keys::physical;
pub use self::keys::{Keys, Reading};
use crate::error::{Error, IoContext, Result};
use crate::git::Git;
use crate::names::utf8;
use crate::settings::variable;

/// Whether variables such as `GIT_DIR` choose the repository.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Environment,
    DirectoryAlone,
}

pub(crate) struct Repository {
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    pub worktree: Option<PathBuf>,
    /// Its own settings, unless only git can read or vouch for them.
    config: Option<Config>,
}

impl Repository {
    /// Whether `safe.directory` or `safe.bareRepository` could have a say.
    fn may_be_distrusted(&self) -> bool {
        let is_ours = |path: &Path| fs::symlink_metadata(path).is_ok_and(|meta| is_ours(&meta));
        let all_ours = |top: &Path| is_ours(top) && is_ours(&top.join(".git")) && is_ours(&self.common);
        !self.worktree.as_deref().is_some_and(all_ours)
    }
}

fn is_ours(meta: &Metadata) -> bool {
    meta.uid() == rustix::process::geteuid().as_raw()
}

/// A directory, and the repository that git would find from it. Nothing is looked up until it is needed.
pub struct Project {
    dir: PathBuf,
    scope: Scope,
    repository: OnceCell<Option<Repository>>,
}

impl Project {
    /// The current directory, under git's environment variables.
    pub fn current() -> Result<Self> {
        let dir = env::current_dir().reading(Path::new("the current directory"))?;
        Ok(Self { dir, scope: Scope::Environment, repository: OnceCell::new() })
    }

    /// The project around `dir`, an existing and physical directory, whatever `GIT_DIR` says.
    pub(crate) fn around(dir: PathBuf) -> Self {
        Self { dir, scope: Scope::DirectoryAlone, repository: OnceCell::new() }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn git(&self) -> Git {
        let git = Git::in_project(&self.dir);
        if self.scope == Scope::Environment { git } else { git.without_repository() }
    }

    pub(crate) fn repository(&self) -> Result<Option<&Repository>> {
        if let Some(known) = self.repository.get() {
            return Ok(known.as_ref());
        }
        let found = match discover(&self.dir, self.scope) {
            Some(Found::Repository(repository)) => Some(repository),
            Some(Found::Nothing) => None,
            Some(Found::Broken(path)) => {
                return Err(Error::read(format!("{} is not a valid git repository", path.display())));
            }
            None => self.ask_git()?,
        };
        Ok(self.repository.get_or_init(|| found).as_ref())
    }

    pub(crate) fn worktree(&self) -> Result<Option<&Path>> {
        Ok(self.repository()?.and_then(|repository| repository.worktree.as_deref()))
    }

    fn ask_git(&self) -> Result<Option<Repository>> {
        let ask = |what: &str| self.git().args(["rev-parse", "--path-format=absolute", what]).run(b"");
        let common = ask("--git-common-dir")?;
        if common.stderr.contains("not a git repository (or any") {
            return Ok(None);
        }
        let common = printed_path(&common.success()?);
        let top = ask("--show-toplevel")?;
        let worktree = match top.stderr.contains("must be run in a work tree") {
            true => None,
            false => Some(printed_path(&top.success()?)),
        };
        Ok(Some(Repository { common, worktree, config: None }))
    }

    /// Where relative stores start from, and what the default store is named after.
    pub(crate) fn anchor(&self) -> Result<&Path> {
        let Some(Repository { common, .. }) = self.repository()? else { return Ok(&self.dir) };
        Ok(common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common))
    }

    /// The value of `locks.store`.
    pub(crate) fn configured_store(&self) -> Result<Option<String>> {
        let own = self.repository()?.map(|repository| repository.config.as_ref());
        let value = match (own, user_config()) {
            (None, Some(user)) => user.store,
            (Some(Some(own)), Some(user)) => own.store.clone().or(user.store),
            _ => self.ask_git_for_store()?,
        };
        Ok(value.filter(|value| !value.is_empty()))
    }

    fn ask_git_for_store(&self) -> Result<Option<String>> {
        // In a repository that it distrusts, `git config` answers as if there were none. `rev-parse` fails.
        if self.repository()?.is_some_and(Repository::may_be_distrusted) {
            self.git().args(["rev-parse", "--git-dir"]).output()?;
        }
        let listed = self.git().args(["config", "--null", "--get-regexp", r"^locks\.store$"]).run(b"")?;
        let Some(listed) = listed.found()? else { return Ok(None) };
        let last = utf8(&listed).map_err(|error| error.at("locks.store"))?.rsplit_terminator('\0').next();
        match last.and_then(|setting| setting.split_once('\n')) {
            Some((_, value)) => Ok(Some(value.to_owned())),
            None => Err(Error::read("locks.store has no value; see `git config --show-origin --list`")),
        }
    }

    /// The settings for reaching servers that git would use here, and would not find from a cache.
    pub(crate) fn transport_settings(&self) -> Result<Vec<(String, String)>> {
        const KEYS: &str =
            r"^((http|credential|url|ssh|protocol|includeif)\.|core\.(sshcommand|askpass|gitproxy)$)";
        let own = self.repository()?.map(|repository| repository.config.as_ref());
        let same_everywhere = |own: Option<&Config>| {
            own.is_some_and(|own| !own.transport)
                && user_config().is_some_and(|user| !user.conditional_transport)
        };
        if own.is_none_or(same_everywhere) && !command_line_config("") {
            return Ok(Vec::new());
        }
        let list = ["config", "--null", "--show-scope", "--show-origin", "--get-regexp", KEYS];
        let listed = self.git().args(list).run(b"")?.found()?.unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let fields: Vec<&str> = listed.split_terminator('\0').collect();
        // From the first `includeIf` on, the user's settings are repeated too, so that the last one still wins.
        let (mut settings, mut includer) = (Vec::new(), None);
        for &[scope, origin, setting] in fields.as_chunks().0 {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            // Headers add up, and a server may refuse one that comes twice.
            let unseen = includer.is_some_and(|file| file != origin || !key.ends_with(".extraheader"));
            if key.starts_with("includeif.") {
                includer.get_or_insert(origin);
            } else if unseen || !matches!(scope, "system" | "global") {
                settings.push((key.to_owned(), value.to_owned()));
            }
        }
        Ok(settings)
    }
}

/// A path that git printed on a line of its own.
pub(crate) fn printed_path(line: &[u8]) -> PathBuf {
    OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)).into()
}

/// Whether `git -c` or `GIT_CONFIG_COUNT` may set a key that contains `word`.
fn command_line_config(word: &str) -> bool {
    let mentions = |name: &str| {
        env::var_os(name).map(|value| value.to_string_lossy().to_ascii_lowercase().contains(word))
    };
    let counted = match variable("GIT_CONFIG_COUNT").map(|count| count.to_string_lossy().parse::<u32>()) {
        None => false,
        Some(Err(_)) => true,
        Some(Ok(count)) => (0..count).any(|at| mentions(&format!("GIT_CONFIG_KEY_{at}")).unwrap_or(true)),
    };
    counted || mentions("GIT_CONFIG_PARAMETERS").unwrap_or(false)
}

/// The system's and the user's settings, if they are plain and the command line overrides none of ours.
fn user_config() -> Option<Config> {
    if command_line_config("locks.") || command_line_config("include") {
        return None;
    }
    let mut config = Config::default();
    if variable("GIT_CONFIG_NOSYSTEM").is_none_or(|skip| skip != "1" && skip != "true") {
        add_system_files(&mut config)?;
    }
    let home = variable("HOME").map(PathBuf::from);
    let xdg = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(home.as_ref()?.join(".config")));
    let files = match env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from) {
        Some(file) => [Some(file), None],
        None => [xdg.map(|xdg| xdg.join("git/config")), home.map(|home| home.join(".gitconfig"))],
    };
    // Git reads a relative name from the worktree's root, which is not always where we are.
    files.iter().flatten().try_for_each(|file| file.is_absolute().then(|| config.add(file))?)?;
    Some(config)
}

/// Git's system file is under the prefix that it was built for, so each `bin` on the PATH suggests one.
fn add_system_files(config: &mut Config) -> Option<()> {
    if let Some(file) = env::var_os("GIT_CONFIG_SYSTEM") {
        return config.add_if_harmless(Path::new(&file));
    }
    config.add_if_harmless(Path::new("/etc/gitconfig"))?;
    let mut seen = vec![PathBuf::from("/usr/bin"), PathBuf::from("/bin")];
    for dir in env::split_paths(&variable("PATH").unwrap_or_default()) {
        if dir.ends_with("bin") && !seen.contains(&dir) {
            // Where we can reach no git, as in another user's home, the file is no obstacle even if unreadable.
            let harmless = config.add_if_harmless(&dir.with_file_name("etc/gitconfig"));
            harmless.or_else(|| (!dir.join("git").exists()).then_some(()))?;
            seen.push(dir);
        }
    }
    Some(())
}
