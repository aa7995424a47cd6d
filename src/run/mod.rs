//! The wrapper: a process that does a task's work and records it, and that no fault in the ledger can stop.

pub mod detach;
mod job;
mod output;
mod pump;
mod recording;

use std::ffi::OsString;
use std::path::Path;

use taskbell_commands::terminal::TaskFlags;
use taskbell_core::{NewTask, Redactor, RuntimeKind, limits};

pub use self::job::Job;
pub use self::recording::Recording;
#[cfg(feature = "acp")]
pub use self::{job::Exit, output::Output};

/// How much of a command line is kept: little enough to fit in a request even if every byte needs escaping.
const COMMAND_LINE: usize = limits::TEXT / 2;

/// The task for a command line. What a chat may see of it is only the program's name.
pub fn describe(flags: TaskFlags, command: &[OsString], redactor: &Redactor) -> NewTask {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let line = words
        .iter()
        .map(|word| quoted(&redactor.redact(word)))
        .collect::<Vec<_>>()
        .join(" ");
    let mut new = flags.new_task(RuntimeKind::Cli, redactor.fit(&line, COMMAND_LINE));
    // A whole command line given as one word by mistake must not become the title.
    let program = words.first().and_then(|program| {
        let program = if Path::new(&**program).exists() {
            program
        } else {
            program.split_whitespace().next()?
        };
        Some(
            Path::new(program)
                .file_name()?
                .to_string_lossy()
                .into_owned(),
        )
    });
    new.program = Some(program.map_or_else(
        || "command".into(),
        |name| redactor.fit(&name, limits::NAME),
    ));
    new
}

/// `word` as one would type it into a shell.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:=@%+,".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
