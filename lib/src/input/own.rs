//! Our own JSON lines, coming back as input.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::error::{Error, Result, quoted};
use crate::path::PathKey;
use crate::rules::Target;

/// Every field of a line that names a job or a path. Any other is a slip, and ignoring it could drop a guard.
const FIELDS: [&str; 32] = [
    "acquisition",
    "action",
    "at",
    "capacity",
    "cascaded",
    "claimed",
    "command_status",
    "detail",
    "event",
    "expires",
    "fence",
    "holder",
    "job",
    "live",
    "more",
    "note",
    "parent",
    "path",
    "paths",
    "reason",
    "record",
    "remaining",
    "replaced",
    "semaphore",
    "seq",
    "shared",
    "since",
    "slot",
    "slots",
    "state",
    "ttl",
    "via",
];

/// The fields of one line, with any repeats, which a map would hide.
pub(super) struct OwnLine(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for OwnLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for OwnLine {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        // One more than there can be is enough to find the fault.
        while self.0.len() <= FIELDS.len()
            && let Some(field) = map.next_entry()?
        {
            self.0.push(field);
        }
        Ok(self)
    }
}

impl OwnLine {
    pub fn parse(line: &str) -> Result<Self> {
        let parsed: Self = serde_json::from_str(line).map_err(|error| {
            let why = error.to_string().replace(" at line 1 column", " at column");
            Error::usage(format!("{} is not one JSON object on one line (jq needs -c): {why}", quoted(line)))
        })?;
        for (at, (name, _)) in parsed.0.iter().enumerate() {
            if !FIELDS.contains(&name.as_str()) {
                return Err(Error::usage(format!("unknown field {}", quoted(name))));
            } else if parsed.0[..at].iter().any(|(earlier, _)| earlier == name) {
                return Err(Error::usage(format!("the field {} is given twice", quoted(name))));
            }
        }
        Ok(parsed)
    }

    /// A null counts as left out.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(found, value)| found == name && !value.is_null()).map(|(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        self.get(name)
            .map(|value| value.as_str().ok_or_else(|| Error::usage(format!("'{name}' must be a string"))))
            .transpose()
    }

    pub fn parsed<T: std::str::FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        self.text(name)?.map(str::parse).transpose()
    }

    pub fn paths(&self, key: impl Fn(&str) -> Result<PathKey>) -> Result<Vec<PathKey>> {
        if self.get("more").is_some() {
            return Err(Error::usage("it has only the first of its paths; `show` and `list` give them all"));
        }
        let misshapen = || Error::usage("'paths' must be an array of strings");
        let paths = self.get("paths").map(|paths| paths.as_array().ok_or_else(misshapen)).transpose()?;
        paths.into_iter().flatten().map(|path| key(path.as_str().ok_or_else(misshapen)?)).collect()
    }

    /// What we printed are keys already, wherever the reader is.
    pub fn into_paths(self) -> Result<Vec<PathKey>> {
        if self.get("path").or(self.get("paths")).is_none() {
            return Err(Error::usage("it has no 'path' or 'paths'"));
        }
        Ok(self.parsed("path")?.into_iter().chain(self.paths(str::parse)?).collect())
    }

    /// Only a receipt or a listing is taken: other lines name a job that is someone else's, or is not held.
    pub fn into_target(self) -> Result<Target> {
        let kind = match (self.text("event")?, self.text("state")?) {
            (Some("claimed" | "acquired" | "extended"), _) => None,
            (Some(event), _) => Some(event),
            (None, _) if self.get("path").is_some() => Some("check"),
            (None, _) if self.get("slots").is_some() => Some("sem show"),
            (None, state) => state.filter(|state| !matches!(*state, "live" | "expired")),
        };
        if let Some(kind) = kind.map(quoted) {
            return Err(Error::usage(format!(
                "a {kind} line is not a receipt; give lines from claim, batch, sem acquire, extend, show or list"
            )));
        }
        // A slot taken out of a `sem show` line would otherwise stand for the paths of the job with its name.
        if self.get("slot").is_some() && self.get("semaphore").is_none() {
            return Err(Error::usage("it has a 'slot' and no 'semaphore'; add the semaphore's name"));
        }
        // `jq '{job, acquisition}'` makes a null of a guard that is not there.
        if self.0.iter().any(|(name, value)| name == "acquisition" && value.is_null()) {
            return Err(Error::usage("'acquisition' is null; leave it out to do without the guard"));
        }
        let job = self.parsed("job")?.ok_or_else(|| Error::usage("it has no 'job'"))?;
        let acquisition = self.parsed("acquisition")?;
        // A receipt must outlast renewals, which change the record; but a line's only guard is never dropped.
        let record = self.text("record")?.filter(|_| acquisition.is_none()).map(str::to_owned);
        Ok(Target { job, semaphore: self.parsed("semaphore")?, acquisition, record })
    }
}
