use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};

use super::paths::anchored;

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
        let found = |text: &str, place: &dyn std::fmt::Display| match text.trim() {
            "" => Err(format!("no {key} in {place}")),
            secret => Ok(SecretString::from(secret)),
        };
        Ok(match (self.value, self.env, self.file) {
            (Some(value), None, None) => found(value.expose_secret(), &"the config"),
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
                found(
                    &std::env::var(name).unwrap_or_default(),
                    &format!("the variable {name}"),
                )
            }
            (None, None, Some(file)) => {
                let file = anchored(&file, folder);
                match std::fs::read_to_string(&file) {
                    Ok(text) => found(&text, &file.display()),
                    Err(error) => Err(format!("cannot read {key}_file: {error}")),
                }
            }
            _ => return Err(format!("give only one of {key}, {key}_env and {key}_file")),
        })
    }
}
