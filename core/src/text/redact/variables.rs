//! Which variables hold secrets.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use percent_encoding::percent_decode_str;

use super::Redactor;
use super::fields::{Kind, has_look_of_key, is_measure, is_path, is_remark, kind_of, singular};

/// A name that ends in one of these is about a secret, as `PASSWORD_FILE` is, and does not hold one.
#[rustfmt::skip]
const ABOUT: [&str; 22] = [
    "file", "path", "dir", "name", "id", "user", "username", "type", "mode", "method", "policy", "backend", "provider",
    "command", "cmd", "prompt", "header", "prefix", "endpoint", "host", "region", "project",
];

/// An environment. It is searched only when some text is redacted, which a command that reads seldom does.
#[derive(Default)]
pub(super) struct Variables {
    all: Vec<(String, String)>,
    secrets: OnceLock<Vec<String>>,
}

impl Variables {
    pub fn with(&self, more: impl Iterator<Item = (String, String)>) -> Self {
        Self {
            all: self.all.iter().cloned().chain(more).collect(),
            secrets: OnceLock::new(),
        }
    }

    pub fn secrets(&self) -> &[String] {
        self.secrets.get_or_init(|| {
            let mut found = BTreeSet::new();
            for (name, value) in &self.all {
                let secrets = secrets_in_variable(name, value);
                // A terminal changes line ends, and a job may print only some of the lines.
                let lines = secrets.iter().flat_map(|it| it.lines()).map(str::trim);
                for line in lines.filter(|line| can_be_told_apart(line)) {
                    let in_quotes = line.replace('\\', "\\\\").replace('"', "\\\"");
                    found.extend([line.into(), in_quotes]);
                }
            }
            Vec::from_iter(found)
        })
    }
}

/// Each form in which a job may print what is secret in a variable.
fn secrets_in_variable(name: &str, value: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    let inside = Redactor::default().find(value).into_iter();
    for secret in inside.filter_map(|secret| value.get(secret)) {
        // A word that the rest of the value gives away, as in `postgres://postgres:postgres@db`, is no secret.
        if is_unlike_a_word(secret) || value.matches(secret).count() == 1 {
            let decoded = percent_decode_str(secret).decode_utf8_lossy();
            secrets.extend([secret.into(), decoded.into()]);
        }
    }
    if holds_secret(name, value.trim()) {
        secrets.push(value.into());
        if singular(name).and_then(kind_of).is_some() {
            let items = value.split([',', ';', ' ']);
            secrets.extend(items.map(|it| it.trim_matches(['[', ']', '"', '\'']).into()));
        }
    }
    secrets
}

/// Whether a variable of this name holds a secret, if it has this value.
fn holds_secret(name: &str, value: &str) -> bool {
    match kind_of(name) {
        _ if name == "PWD" => false,
        Some(Kind::Password) => true,
        _ if is_path(value) => false,
        Some(Kind::Vague) => is_unlike_a_word(value),
        Some(Kind::Likely) => !is_measure(value),
        Some(_) => true,
        None if is_measure(value) || value.contains("://") => false,
        None => kinds_midway(name).any(|kind| match kind {
            Kind::Password | Kind::Key | Kind::Token => true,
            Kind::Likely => has_look_of_key(value),
            _ => false,
        }),
    }
}

/// What a name like `DB_PASSWORD_STAGING` names before its end.
fn kinds_midway(name: &str) -> impl Iterator<Item = Kind> {
    let last = name.rsplit('_').next().unwrap_or(name);
    let is_about = ABOUT.iter().any(|word| last.eq_ignore_ascii_case(word));
    let ends = name.match_indices('_').filter(move |_| !is_about);
    ends.filter_map(|(at, _)| kind_of(&name[..at]))
}

fn is_unlike_a_word(value: &str) -> bool {
    let has = |wanted: fn(char) -> bool| value.contains(wanted);
    value.len() >= 8
        && (has(char::is_numeric) || has(char::is_uppercase) && has(char::is_lowercase))
}

/// Whether it can be hidden without hiding much ordinary text, as `test` or `1234` cannot.
fn can_be_told_apart(value: &str) -> bool {
    let is_all = |wanted: fn(char) -> bool| value.chars().all(wanted);
    let least = if is_all(char::is_alphabetic) || is_all(char::is_numeric) {
        6
    } else {
        4
    };
    value.len() >= least && value.contains(char::is_alphanumeric) && !is_remark(value)
}
