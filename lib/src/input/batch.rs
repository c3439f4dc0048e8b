//! The records of a batch: blocks of `field: value` lines, or JSON Lines.

use serde_json::Value;

use super::own::OwnLine;
use super::{each_line, path_line};
use crate::error::{Error, Result, quoted};
use crate::names::{Holder, JobId, Note, Ttl};
use crate::path::{PathKey, within_limit};
use crate::repo::Keys;
use crate::rules::Claim;
use crate::state::record::Mode;

const FIELDS: [&str; 6] = ["job", "holder", "ttl", "parent", "note", "shared"];

/// Whether a line among the paths, divided at its colon, is a field out of place. `note:1.md` is a path.
fn is_field(name: &str, value: &str) -> bool {
    let spaced = value.chars().next().is_none_or(char::is_whitespace);
    let named = |field: &str| field.eq_ignore_ascii_case(name);
    named("job") || (spaced && (named("paths") || FIELDS.into_iter().any(named)))
}

/// A record that is being read: its first line's number, and the fields so far.
#[derive(Default)]
struct Draft {
    line: usize,
    seen: Vec<&'static str>,
    job: Option<JobId>,
    holder: Option<Holder>,
    ttl: Option<Ttl>,
    parent: Option<JobId>,
    note: Option<Note>,
    mode: Mode,
    /// `Some` once `paths:` has been seen.
    paths: Option<Vec<PathKey>>,
}

impl Draft {
    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let Some(name) = FIELDS.into_iter().find(|known| known.eq_ignore_ascii_case(name)) else {
            return Err(Error::usage(format!(
                "unknown field {}; a record has {}, then paths",
                quoted(name),
                FIELDS.join(", ")
            )));
        };
        if self.seen.contains(&name) {
            return Err(Error::usage(format!(
                "'{name}' is given twice in the record that starts at line {}",
                self.line
            )));
        }
        self.seen.push(name);
        match name {
            "job" => self.job = Some(value.parse()?),
            "holder" => self.holder = Some(value.parse()?),
            _ if value.is_empty() => {}
            "ttl" => self.ttl = Some(value.parse().map_err(|error: Error| error.at("ttl"))?),
            "parent" => self.parent = Some(value.parse()?),
            "note" => self.note = Some(value.parse()?),
            _ => {
                let shared = value.to_ascii_lowercase().parse();
                self.mode =
                    Mode::shared_if(shared.map_err(|_| {
                        Error::usage(format!("shared: {} is not true or false", quoted(value)))
                    })?);
            }
        }
        Ok(())
    }

    fn from_json(text: &str, line: usize, keys: &Keys<'_>) -> Result<Self> {
        let (own, mut draft) = (OwnLine::parse(text)?, Self { line, ..Self::default() });
        for name in FIELDS {
            match (name, own.get(name)) {
                (_, None) => {}
                ("ttl", Some(value @ Value::Number(_))) | ("shared", Some(value @ Value::Bool(_))) => {
                    draft.set(name, &value.to_string())?
                }
                ("ttl", _) => return Err(Error::usage("'ttl' must be a number")),
                ("shared", _) => return Err(Error::usage("'shared' must be true or false")),
                _ => draft.set(name, own.text(name)?.unwrap_or_default())?,
            }
        }
        // A line that we printed holds keys already.
        let printed = own.get("record").is_some();
        draft.paths = Some(own.paths(|path| if printed { path.parse() } else { keys.key(path) })?);
        Ok(draft)
    }

    /// Takes one line of the text form.
    fn read(&mut self, line: &str, keys: &Keys<'_>) -> Result<()> {
        let field = line.split_once(':').map(|(name, value)| (name.trim(), value));
        match (&mut self.paths, field) {
            (Some(paths), Some((name, _))) if paths.is_empty() && name.eq_ignore_ascii_case("job") => {
                Err(Error::usage(format!(
                    "'job:' follows 'paths:'; give the record that starts at line {} a path, or put a path of \
                     that name in double quotes",
                    self.line
                )))
            }
            (Some(_), Some((name, value))) if is_field(name, value) => Err(Error::usage(format!(
                "'{name}:' stands among the paths; put a blank line between records, each field before 'paths:', \
                 and a path of that name in double quotes"
            ))),
            (Some(paths), _) => path_line(line, keys).map(|path| paths.push(path)),
            (None, Some((name, value))) if name.eq_ignore_ascii_case("paths") => {
                self.paths = Some(Vec::new());
                value
                    .trim()
                    .is_empty()
                    .then_some(())
                    .ok_or_else(|| Error::usage("put each path on a line of its own, after 'paths:'"))
            }
            (None, Some((name, value))) => self.set(name, value.trim()),
            (None, None) => Err(Error::usage(format!(
                "{} is not a 'field: value' line; paths go after 'paths:', with no blank line among them",
                quoted(line)
            ))),
        }
    }

    fn path_count(&self) -> usize {
        self.paths.as_ref().map_or(0, Vec::len)
    }

    fn finish(self, default_holder: Option<&Holder>) -> Result<Claim> {
        let lacks = |what: &str| Error::usage(format!("line {}: the record has no {what}", self.line));
        let job = self.job.ok_or_else(|| lacks("job"))?;
        let holder = self.holder.or_else(|| default_holder.cloned()).ok_or_else(|| lacks("holder"))?;
        let paths = self.paths.filter(|paths| !paths.is_empty()).ok_or_else(|| lacks("paths"))?;
        let (note, parent, ttl) = (self.note, self.parent, self.ttl.unwrap_or_default());
        Ok(Claim { note, parent, ttl, mode: self.mode, ..Claim::new(job, holder, paths) })
    }
}

/// The claims in a batch. A record without a holder gets `default_holder`.
pub fn batch(input: &[u8], keys: &Keys<'_>, default_holder: Option<&Holder>) -> Result<Vec<Claim>> {
    let (mut drafts, mut open, mut paths) = (Vec::new(), None::<Draft>, 0);
    each_line(input, |line, number| {
        let done = match &mut open {
            // A blank line ends a record once it has a path; before that it can mean nothing else.
            _ if line.is_empty() => open.take_if(|draft| draft.path_count() > 0),
            None if line.trim_start().starts_with(['{', '[']) => Some(Draft::from_json(line, number, keys)?),
            _ => open
                .get_or_insert_with(|| Draft { line: number, ..Draft::default() })
                .read(line, keys)
                .map(|()| None)?,
        };
        paths += done.as_ref().map_or(0, |draft| draft.path_count().max(1));
        drafts.extend(done);
        within_limit(paths + open.as_ref().map_or(0, Draft::path_count))
    })?;
    drafts.extend(open);
    if drafts.is_empty() {
        return Err(Error::usage("standard input has no records"));
    }
    drafts.into_iter().map(|draft| draft.finish(default_holder)).collect()
}
