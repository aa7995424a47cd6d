use std::fmt::Display;
use std::io::Write;

use taskbell_core::{Redactor, text};

/// One line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn warn(message: impl Display) {
    let line = text::one_line(&Redactor::default().redact(&message.to_string()));
    let _ = writeln!(std::io::stderr(), "taskbell: {line}");
}
