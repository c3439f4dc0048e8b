//! The environment variables that we read.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use crate::error::Result;
use crate::names::{Holder, utf8};

/// The variable's value; an empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The variable's value, checked by `parse`; a fault names the variable.
pub(crate) fn parsed<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let check = |value: OsString| utf8(value.as_bytes()).and_then(parse).map_err(|error| error.at(name));
    variable(name).map(check).transpose()
}

/// The holder that `GIT_LOCKS_HOLDER` names, if it is set.
pub fn default_holder() -> Result<Option<Holder>> {
    parsed("GIT_LOCKS_HOLDER", str::parse)
}
