//! What a check reports, and what the checks share in wording it.

use std::fmt::Display;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// What one check found. It is a fault if it has a remedy.
pub struct Finding {
    pub subject: String,
    pub fact: String,
    pub remedy: Option<String>,
    /// It is no fault, but deserves a look.
    pub is_warning: bool,
}

impl Finding {
    pub fn ok(subject: impl Display, fact: impl Display) -> Self {
        Self {
            subject: subject.to_string(),
            fact: fact.to_string(),
            remedy: None,
            is_warning: false,
        }
    }

    pub fn warning(subject: impl Display, fact: impl Display) -> Self {
        Self {
            is_warning: true,
            ..Self::ok(subject, fact)
        }
    }

    pub fn fault(subject: impl Display, fact: impl Display, remedy: impl Display) -> Self {
        Self {
            remedy: Some(remedy.to_string()),
            ..Self::ok(subject, fact)
        }
    }
}

/// The file's mode, if it lets anyone but its owner in.
pub fn open_to_others(path: &Path) -> Option<u32> {
    Some(path.metadata().ok()?.permissions().mode() & 0o777).filter(|mode| mode & 0o077 != 0)
}

/// A path as one word of a command that is to be pasted into a shell.
pub fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    // It refuses only a NUL, which no path holds.
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}
