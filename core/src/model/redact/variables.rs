//! Secrets that are known from the environment: the value of `DB_PASSWORD` is one wherever it turns up.

use super::fields::{is_measure, is_path, is_remark};
use super::names::{Kind, kind_of};

/// A name that ends in one of these is about a secret, as `PASSWORD_FILE` is, and does not hold one.
#[rustfmt::skip]
const ABOUT: [&str; 22] = [
    "file", "path", "dir", "name", "id", "user", "username", "type", "mode", "method", "policy", "backend", "provider",
    "command", "cmd", "prompt", "header", "prefix", "endpoint", "host", "region", "project",
];

/// Whether a variable of this name holds a secret, if it has this value.
pub(super) fn holds_secret(name: &str, value: &str) -> bool {
    match kind_of(name) {
        _ if name == "PWD" => false,
        Some(Kind::Password) => true,
        Some(Kind::Vague) => !is_path(value) && is_unlike_a_word(value),
        Some(_) => !is_path(value),
        None => {
            let is_setting = is_path(value) || is_measure(value) || value.contains("://");
            names_a_secret_midway(name) && !is_setting
        }
    }
}

/// As `DB_PASSWORD_STAGING` does.
fn names_a_secret_midway(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or(name);
    let mut kinds = name.match_indices('_').map(|(at, _)| kind_of(&name[..at]));
    !ABOUT.iter().any(|word| last.eq_ignore_ascii_case(word))
        && kinds.any(|kind| matches!(kind, Some(Kind::Password | Kind::Key | Kind::Token)))
}

pub(super) fn is_unlike_a_word(value: &str) -> bool {
    let has = |wanted: fn(char) -> bool| value.contains(wanted);
    value.len() >= 8
        && (has(char::is_numeric) || has(char::is_uppercase) && has(char::is_lowercase))
}

/// Whether it can be hidden without hiding much ordinary text, as `test` or `1234` cannot.
pub(super) fn can_be_told_apart(value: &str) -> bool {
    let is_all = |wanted: fn(char) -> bool| value.chars().all(wanted);
    let least = if is_all(char::is_alphabetic) || is_all(char::is_numeric) {
        6
    } else {
        4
    };
    value.len() >= least && value.contains(char::is_alphanumeric) && !is_remark(value)
}
