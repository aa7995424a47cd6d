//! A command line as words: what is recorded of it, and what to say when it was meant for a shell.

use std::ffi::OsString;
use std::path::Path;

use taskbell_commands::terminal::TaskFlags;
use taskbell_core::text::Phrase;
use taskbell_core::{NewTask, Redactor, RuntimeKind, limits, phrase};

use super::title::{is_assignment, title};

/// How much of a command line is kept: little enough to fit in a request even if every byte needs escaping.
const COMMAND_LINE: usize = limits::TEXT / 2;
const SHELL_SYNTAX: &str = "|&;<>()$`*?~";
const SHELL_WORDS: [&str; 13] = [
    ".", "cd", "eval", "exec", "exit", "export", "for", "if", "set", "source", "time", "ulimit",
    "while",
];

/// The task for a command line. What a chat may see of it is only the program's name.
pub fn describe(flags: TaskFlags, command: &[OsString], redactor: &Redactor) -> NewTask {
    let words = readable(command);
    let redacted: Vec<_> = words.iter().map(|word| redactor.redact(word)).collect();
    let mut new = flags.new_task(
        RuntimeKind::Cli,
        redactor.fit(typed(&redacted), COMMAND_LINE),
    );
    let program = program(command);
    // If the first word is more than a program, the others are not simply its arguments.
    let arguments = words
        .split_first()
        .filter(|(first, _)| Path::new(first).ends_with(&program) && !is_assignment(first));
    let title = title(program, arguments.map_or(&[], |(_, rest)| rest));
    new.program = Some(redactor.fit(&title, limits::NAME).into());
    new
}

/// The variables that a command line sets, as `env NAME=value program` does.
pub fn assignments(command: &[OsString]) -> Vec<(String, String)> {
    let words = readable(command);
    let assignments = words.iter().filter(|word| is_assignment(word));
    let pairs = assignments.filter_map(|word| word.split_once('='));
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// The name of the file that is started.
pub fn program(command: &[OsString]) -> String {
    first_file(&readable(command)).unwrap_or_else(|| "command".into())
}

fn readable(command: &[OsString]) -> Vec<String> {
    command
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// `words` as one would type them into a shell.
fn typed(words: &[String]) -> String {
    // Only a NUL cannot be quoted, and no argument holds one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// Neither a variable's value nor a whole command line, given by mistake, may become the title.
fn first_file(words: &[String]) -> Option<String> {
    let (first, rest) = words.split_first()?;
    let program = if Path::new(first).exists() {
        first.clone()
    } else {
        let mut words = shlex::Shlex::new(first).chain(rest.iter().cloned());
        words.find(|word| !is_assignment(word))?
    };
    Some(
        Path::new(&program)
            .file_name()?
            .to_string_lossy()
            .into_owned(),
    )
}

/// A command that only a shell could have run.
pub struct Mistake {
    /// It names no argument, so a chat may see it.
    pub cause: Phrase,
    /// What to type after `--` instead.
    pub remedy: String,
}

impl Mistake {
    /// Looks for one in a command that could not be started.
    pub fn in_command(command: &[OsString]) -> Option<Self> {
        let words = readable(command);
        let (first, rest) = words.split_first()?;
        let has_syntax = |word: &String| word.contains(|c| SHELL_SYNTAX.contains(c));
        let in_shell = |line: String| typed(&["sh".into(), "-c".into(), line]);
        let (cause, remedy) = if SHELL_WORDS.contains(&first.as_str()) {
            let word = |word: &String| match word.as_str() {
                "&&" | "||" | ";" | "|" => word.clone(),
                _ => typed(std::slice::from_ref(word)),
            };
            // `source` and `time` are not in every `sh`.
            let line = words.iter().map(word).collect::<Vec<_>>().join(" ");
            (
                phrase!("stored-run-shell-word"),
                typed(&["bash".into(), "-c".into(), line]),
            )
        } else if Path::new(first).exists() {
            return None;
        } else if is_assignment(first) && !rest.is_empty() {
            (
                phrase!("stored-run-variable"),
                format!("env {}", typed(&words)),
            )
        } else if first.contains(char::is_whitespace) || has_syntax(first) {
            let line = format!("{first} {}", typed(rest));
            (
                phrase!("stored-run-one-word"),
                in_shell(line.trim_end().into()),
            )
        } else {
            return None;
        };
        Some(Self { cause, remedy })
    }
}
