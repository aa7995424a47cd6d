//! Secrets, as the config gives them: by value, in a variable or in a file.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use taskbell_core::text;

use super::anchored;

/// The most that is read in search of a secret.
pub const SECRET_LIMIT: usize = 64 * 1024;

/// A secret, or why this process lacks it. Lacking one is not a broken config: cron's environment is bare.
pub type Secret = Result<SecretString, String>;

/// The three ways to give the secret `key`: as `key`, `key_env` or `key_file`.
pub(super) struct Sources {
    pub key: &'static str,
    pub value: Option<SecretString>,
    pub env: Option<String>,
    pub file: Option<PathBuf>,
}

impl Sources {
    /// With none of the three given, reads the variable `default_env`. The outer error is a fault in the file.
    pub fn resolve(self, default_env: &str, folder: &Path) -> Result<Secret, String> {
        let key = self.key;
        Ok(match (self.value, self.env, self.file) {
            (Some(value), None, None) => secret_in(value.expose_secret(), key, "the config"),
            (None, env, None) => {
                let name = env.as_deref().unwrap_or(default_env);
                if !name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                {
                    return Err(format!(
                        "{key}_env takes the name of a variable; the secret itself goes in {key}"
                    ));
                }
                secret_in_variable(name, key)
            }
            (None, None, Some(file)) => secret_in_file(&anchored(&file, folder), key),
            _ => return Err(format!("give only one of {key}, {key}_env and {key}_file")),
        })
    }
}

/// A variable's value. An unset one is empty.
pub fn variable(name: &str) -> String {
    let value = std::env::var_os(name).unwrap_or_default();
    value.to_string_lossy().into_owned()
}

pub fn secret_in_variable(name: &str, what: &str) -> Secret {
    secret_in(&variable(name), what, format_args!("the variable {name}"))
}

pub(super) fn secret_in_file(path: &Path, key: &str) -> Secret {
    let text = File::open(path)
        .and_then(|file| text::read(file, SECRET_LIMIT))
        .map_err(|error| format!("cannot read {key}_file: {error}"))?;
    secret_in(&text, key, path.display())
}

/// `text` as one secret, without the white space and quotes around it. A refusal says `what` is wrong in which `place`,
/// and repeats nothing of the text.
pub fn secret_in(text: &str, what: &str, place: impl Display) -> Secret {
    let secret = text::bare(text);
    let lines = secret.split(['\n', '\r']).filter(|line| !line.is_empty());
    let excess = match lines.count() {
        0 => return Err(format!("no {what} in {place}")),
        _ if secret.contains(['\0', char::REPLACEMENT_CHARACTER]) => {
            return Err(format!(
                "the {what} in {place} is not UTF-8 text; save it as UTF-8"
            ));
        }
        1 if secret.starts_with('`') => "a Markdown fence".into(),
        1 if secret.contains("TOKEN=") || secret.contains("SECRET=") => "a variable's name".into(),
        1 => return Ok(secret.into()),
        count => format!("{count} lines of text"),
    };
    Err(format!(
        "{place} holds {excess}; keep only the {what}, on one line"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Result<String, String> {
        secret_in(text, "token", "the file").map(|secret| secret.expose_secret().to_owned())
    }

    #[test]
    fn a_token_is_the_same_however_it_was_pasted() {
        for text in [
            "1:a-b\r\n\r\n",
            "\n \t1:a-b\u{a0}\n",
            "\u{feff}1:a\u{200b}-b\u{200e}",
            "\"1:a-b\"",
            "' 1:a-b '",
            "“1:a-b”",
            "`1:a-b`",
            "```1:a-b```",
            "1:a-b\r",
        ] {
            assert_eq!(found(text).as_deref(), Ok("1:a-b"), "{text:?}");
        }
    }

    #[test]
    fn a_secret_keeps_its_own_punctuation() {
        for secret in [
            "#hash",
            "whsec_bWFkZXVw==",
            "two words",
            "it's",
            "'odd",
            "KEY=x",
        ] {
            assert_eq!(found(secret).as_deref(), Ok(secret));
        }
    }

    #[test]
    fn what_is_not_one_token_is_refused_without_being_repeated() {
        for (text, cause) in [
            ("\"\"\n", "no token"),
            ("export BOT_TOKEN=hunter2", "a variable's name"),
            ("# the work bot\rhunter2\r", "2 lines"),
            ("```text\nhunter2\n```\n", "2 lines"),
            ("```", "a Markdown fence"),
            ("hunter2\nhunter3", "2 lines"),
            ("h\0u\0", "UTF-8"),
            ("hunter2\u{fffd}", "UTF-8"),
        ] {
            let why = found(text).unwrap_err();
            assert!(why.contains(cause) && !why.contains("hunter"), "{why}");
        }
    }
}
