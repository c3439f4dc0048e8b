//! A store's URL, and keeping its password out of all that we print or name.

use std::fmt::{self, Display};

use crate::error::{Error, Result, quoted};

pub(crate) struct Url {
    full: String,
    /// What stands before the `@`, if it may be a secret.
    credentials: Option<String>,
    shown: String,
}

impl Url {
    /// `None` if `text` is a path.
    pub fn recognise(text: &str) -> Result<Option<Self>> {
        if text.contains(['\n', '\r']) {
            return Err(Error::usage("the store's name contains a line break"));
        }
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) else {
            // As for git, a colon before any slash means ssh.
            let host = text
                .split_once(':')
                .map(|(host, _)| host)
                .filter(|host| !host.is_empty() && !host.contains('/'));
            if host.is_some() && text.contains("::") && !text.contains('[') {
                return Err(Error::usage(
                    "the store cannot be reached through a remote helper ('name::address')",
                ));
            }
            return Ok(host.map(|_| Self {
                full: text.to_owned(),
                credentials: None,
                shown: text.to_owned(),
            }));
        };
        if !["ssh", "https", "http", "git", "file"].contains(&scheme) {
            let scheme = quoted(scheme);
            return Err(Error::usage(format!(
                "the store's URL has the scheme {scheme}; use ssh, https, http, git or file"
            )));
        }
        // The last `@`, even past a slash: a password that was not escaped must stay hidden all the same.
        let authority = rest.split('/').next().unwrap_or_default();
        let unescaped = authority
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err() && !port.ends_with(']'));
        let searched = if unescaped && !authority.contains('@') { rest } else { authority };
        // Over HTTP a token often stands where the user's name does.
        let secret = |credentials: &&str| scheme.starts_with("http") || credentials.contains(':');
        let credentials = searched.rsplit_once('@').map(|(credentials, _)| credentials).filter(secret);
        let shown =
            format!("{scheme}://{}", &rest[credentials.map_or(0, |credentials| credentials.len() + 1)..]);
        Ok(Some(Self { full: text.to_owned(), credentials: credentials.map(str::to_owned), shown }))
    }

    /// For git's eyes only.
    pub fn with_credentials(&self) -> &str {
        &self.full
    }

    /// `message` without any secret that git has repeated from the URL.
    pub fn scrub(&self, message: &str) -> String {
        let Some(credentials) = &self.credentials else { return message.to_owned() };
        let secret =
            credentials.split_once(':').map(|(_, password)| password).filter(|password| !password.is_empty());
        let message = message.replace(&format!("{credentials}@"), "");
        let pieces = secret.unwrap_or(credentials).split(['/', '@']).filter(|piece| !piece.is_empty());
        pieces.fold(message, |message, piece| message.replace(piece, "***"))
    }
}

impl Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
