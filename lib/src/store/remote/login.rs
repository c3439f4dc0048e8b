//! The name and password in an HTTP URL. Git would pass such a URL to its HTTP program as an argument, which `ps`
//! shows to every user. So git gets the URL without them, and a credential helper that reads the environment.

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::git::Git;

const HELPER: &str = r#"!printf 'username=%s\npassword=%s\n' "$GIT_LOCKS_LOGIN" "$GIT_LOCKS_PASSWORD" #"#;

pub(super) struct Login {
    /// `scheme://host`: the only place to which they go, whatever it redirects to.
    origin: String,
    name: String,
    password: String,
    /// Over HTTP a token often stands where the name does, so this is the password or else the name.
    secret_as_typed: String,
}

/// How a login is put to the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offer {
    /// As it stands, even with no password.
    Whole,
    /// The name, for which git finds a password in its usual ways.
    Name,
}

impl Login {
    /// `text` is what stands before the `@`.
    pub fn parse(text: &str, origin: String) -> Result<Self> {
        let (name, password) = text.split_once(':').unwrap_or((text, ""));
        let decoded = |part: &str| match percent_decode_str(part).decode_utf8() {
            Ok(part) if !part.contains(char::is_control) => Ok(part.into_owned()),
            _ => Err(Error::usage("the login in the store's URL has a control character, or is not UTF-8")),
        };
        let secret_as_typed = if password.is_empty() { name } else { password }.to_owned();
        Ok(Self { origin, name: decoded(name)?, password: decoded(password)?, secret_as_typed })
    }

    /// Whether it may be just a user's name.
    pub fn lacks_password(&self) -> bool {
        self.password.is_empty()
    }

    /// `git`, made to log in with `offer`.
    pub fn apply(&self, git: Git, offer: Offer) -> Git {
        let key = |name: &str| format!("credential.{}.{name}", self.origin);
        match offer {
            // The empty value drops the user's helpers, which would answer first, and might save the password.
            Offer::Whole => git
                .set_privately(&key("helper"), "")
                .set_privately(&key("helper"), HELPER)
                .env("GIT_LOCKS_LOGIN", &self.name)
                .env("GIT_LOCKS_PASSWORD", &self.password),
            Offer::Name => git.set_privately(&key("username"), &self.name),
        }
    }

    /// `message` without any secret that git or the server has repeated.
    pub fn scrub(&self, message: &str) -> String {
        let secret = if self.lacks_password() { &self.name } else { &self.password };
        let forms = [&self.secret_as_typed, secret].into_iter().filter(|form| !form.is_empty());
        let message = forms.fold(message.to_owned(), |message, form| message.replace(form, "***"));
        // Git may spell a name in yet another way, where it asks for the password.
        let hide_name = |rest: &str| match rest.split_once('@') {
            Some((name, host)) if !name.contains(['/', ' ']) => host.to_owned(),
            _ => rest.to_owned(),
        };
        let mut pieces = message.split("://");
        Vec::from_iter(pieces.next().map(str::to_owned).into_iter().chain(pieces.map(hide_name))).join("://")
    }
}
