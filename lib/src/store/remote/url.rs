//! A store's URL, with any password taken out of it.

use std::fmt::{self, Display};

use super::login::Login;
use crate::error::{Error, Result, quoted};

pub(crate) struct Url {
    /// Without the login.
    shown: String,
    pub(super) login: Option<Login>,
}

impl Url {
    /// `None` if `text` is a path.
    pub fn recognise(text: &str) -> Result<Option<Self>> {
        if text.contains(['\n', '\r']) {
            return Err(Error::usage("the store's name contains a line break"));
        }
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) else {
            return Self::like_scp(text);
        };
        if !["ssh", "https", "http", "git", "file"].contains(&scheme) {
            let scheme = quoted(scheme);
            return Err(Error::usage(format!(
                "the store's URL has the scheme {scheme}; use ssh, https, http, git or file"
            )));
        }
        let (http, login) = (scheme.starts_with("http"), rest.rsplit_once('@').map(|(login, _)| login));
        // Git would take part of such a password for a host's name and a path, and send it in the clear.
        if http && login.is_some_and(|login| login.contains(['/', '?', '#'])) {
            return Err(Error::usage(
                "the store's URL has an '@' after a '/', '?' or '#': in a password write those as %2F, %3F and \
                 %23, and in a path write '@' as %40",
            ));
        }
        if !http && login.is_some_and(has_password) {
            return Err(misplaced_password());
        }
        let Some(login) = login.filter(|_| http) else { return Ok(Some(Self::plain(text))) };
        let rest = &rest[login.len() + 1..];
        let origin = format!("{scheme}://{}", rest.split_once('/').map_or(rest, |(host, _)| host));
        Ok(Some(Self { shown: format!("{scheme}://{rest}"), login: Some(Login::parse(login, origin)?) }))
    }

    fn plain(text: &str) -> Self {
        Self { shown: text.to_owned(), login: None }
    }

    /// As for git, a colon before any slash means ssh.
    fn like_scp(text: &str) -> Result<Option<Self>> {
        match text.split_once(':').filter(|(host, _)| !host.is_empty() && !host.contains('/')) {
            None => Ok(None),
            Some((_, path)) if path.starts_with(':') && !text.contains('[') => {
                Err(Error::usage("the store cannot be reached through a remote helper ('name::address')"))
            }
            // `user:password@host/path`, with the scheme forgotten or mistyped.
            Some((host, path)) if path.contains('@') && !host.contains('@') => Err(misplaced_password()),
            Some(_) => Ok(Some(Self::plain(text))),
        }
    }
}

/// Whether what stands before a URL's last `@` is `user:password`, and not a host and the start of a path.
fn has_password(login: &str) -> bool {
    let authority = login.split_once('/').map_or(login, |(authority, _)| authority);
    let is_port = |text: &str| authority != login && (text.parse::<u16>().is_ok() || text.ends_with(']'));
    authority.rsplit_once(':').is_some_and(|(_, after)| !is_port(after))
}

fn misplaced_password() -> Error {
    Error::usage("the store's URL seems to have a password, which only https:// and http:// can use")
}

impl Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
