//! A recogniser for plain git configuration, so that an ordinary call starts no git.
//!
//! It is not a parser. It knows the few forms that `git config` itself writes, and answers `None` for
//! anything else, valid or broken, which sends the question to git.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::Lines;

use crate::settings::variable;

/// Git refuses deeper includes.
const INCLUDE_DEPTH: u8 = 10;
/// What git takes for white space within a line.
const BLANK: [char; 3] = [' ', '\t', '\r'];

/// The settings that matter to us, from the files read so far. Later ones win.
#[derive(Debug, Default)]
pub(crate) struct Config {
    pub store: Option<String>,
    pub reclaim: bool,
    pub bare: bool,
    pub worktree: Option<String>,
    pub worktree_config: bool,
    pub precious: bool,
    pub sha256: bool,
    /// Whether some setting may bear on how a server is reached.
    pub transport: bool,
    /// Whether one of them is in a file that is included only for some repositories.
    pub conditional_transport: bool,
}

impl Config {
    /// One repository's own file. A missing file is empty.
    pub fn of_repository(dir: &Path) -> Option<Self> {
        let mut config = Self::default();
        config.add(&dir.join("config"))?;
        Some(config)
    }

    pub fn add(&mut self, file: &Path) -> Option<()> {
        self.add_nested(file, 0)
    }

    /// Adds a file that git may or may not read. That is no obstacle as long as it sets no store.
    pub fn add_if_harmless(&mut self, file: &Path) -> Option<()> {
        self.add_doubtful(file, 0).map(drop)
    }

    /// Gives whether the file has settings for reaching servers.
    fn add_doubtful(&mut self, file: &Path, depth: u8) -> Option<bool> {
        let mut doubtful = Self::default();
        doubtful.add_nested(file, depth)?;
        self.transport |= doubtful.transport;
        self.conditional_transport |= doubtful.conditional_transport;
        doubtful.store.is_none().then_some(doubtful.transport)
    }

    fn add_nested(&mut self, file: &Path, depth: u8) -> Option<()> {
        let text = match fs::read_to_string(file) {
            Ok(text) if depth <= INCLUDE_DEPTH => text,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Some(());
            }
            _ => return None,
        };
        let mut section = None;
        let mut lines = text.strip_prefix('\u{feff}').unwrap_or(&text).lines();
        while let Some(line) = lines.next().map(|line| line.trim_start_matches(BLANK)) {
            if line.starts_with('[') {
                section = Some(header(line)?);
            } else if !is_comment(line) {
                let (key, value) = setting(line, &mut lines)?;
                match (section.as_ref().map(|(name, sub)| (name.as_str(), *sub))?, key.as_str()) {
                    (("include", false), "path") => self.add_nested(&included(file, value?)?, depth + 1)?,
                    (("includeif", true), "path") => {
                        self.conditional_transport |=
                            self.add_doubtful(&included(file, value?)?, depth + 1)?
                    }
                    (("http" | "credential" | "url" | "ssh" | "protocol", _), _) => self.transport = true,
                    ((name, false), key) => self.set(name, key, value, depth > 0)?,
                    _ => {}
                }
            }
        }
        Some(())
    }

    fn set(&mut self, section: &str, key: &str, value: Option<&str>, included: bool) -> Option<()> {
        match (section, key) {
            ("locks", "store") => self.store = Some(value?.to_owned()),
            ("core", "sshcommand" | "askpass" | "gitproxy") => self.transport = true,
            // Git takes a repository's layout from its own file alone.
            _ if included => {}
            ("locks", "reclaim") => self.reclaim = boolean(value?)?,
            ("core", "bare") => self.bare = boolean(value?)?,
            ("core", "worktree") => self.worktree = Some(value?.to_owned()),
            ("core", "repositoryformatversion") if matches!(value?, "0" | "1") => {}
            ("extensions", "worktreeconfig") => self.worktree_config = boolean(value?)?,
            ("extensions", "preciousobjects") => self.precious = boolean(value?)?,
            ("extensions", "objectformat") if matches!(value?, "sha1" | "sha256") => {
                self.sha256 = value? == "sha256"
            }
            ("extensions", "refstorage") if matches!(value?, "files" | "reftable") => {}
            ("extensions", "partialclone" | "relativeworktrees" | "noop") => {}
            ("extensions", _) | ("core", "repositoryformatversion") => return None,
            _ => {}
        }
        Some(())
    }
}

fn is_comment(text: &str) -> bool {
    text.is_empty() || text.starts_with(['#', ';'])
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

/// `[name]` or `[name "subsection"]`: the name in lower case, and whether there is a subsection.
fn header(line: &str) -> Option<(String, bool)> {
    let (inside, rest) = line[1..].split_once(']')?;
    let (name, subsection) = match inside.split_once(" \"") {
        Some((name, quoted)) => (name, Some(quoted.strip_suffix('"')?)),
        None => (inside, None),
    };
    let plain = is_name(name)
        && is_comment(rest.trim_matches(BLANK))
        && !subsection.is_some_and(|s| s.contains(['"', '\\']));
    plain.then(|| (name.to_ascii_lowercase(), subsection.is_some()))
}

/// A well-formed `key = value`: the key in lower case, and the value if it means just what it says. A value that
/// goes on, as long aliases do, takes its lines from `more`.
fn setting<'a>(line: &'a str, more: &mut Lines<'a>) -> Option<(String, Option<&'a str>)> {
    let (key, value) = line.split_once('=').unwrap_or((line, "\"\""));
    let (mut bytes, mut in_quotes) = (value.bytes(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_quotes = !in_quotes,
            b'\\' => match bytes.next() {
                None => bytes = more.next()?.bytes(),
                Some(b'n' | b't' | b'b' | b'\\' | b'"') => {}
                Some(_) => return None,
            },
            b'#' | b';' if !in_quotes => break,
            _ => {}
        }
    }
    let (key, value) = (key.trim_end_matches([' ', '\t']), value.trim_matches(BLANK));
    let literal = !value.contains(['"', '\\', '#', ';', '\t', '\r', '\0']);
    (is_name(key) && !in_quotes).then(|| (key.to_ascii_lowercase(), literal.then_some(value)))
}

fn boolean(value: &str) -> Option<bool> {
    value.parse().ok()
}

fn included(from: &Path, path: &str) -> Option<PathBuf> {
    match path.strip_prefix("~/") {
        Some(rest) => Some(Path::new(&variable("HOME")?).join(rest)),
        None if path.is_empty() || path.starts_with(['~', '%', ':']) => None,
        None => Some(from.parent()?.join(path)),
    }
}
