//! A command line as words: what is recorded of it, and what to say when it was meant for a shell.

use std::ffi::OsString;
use std::path::Path;

use taskbell_commands::terminal::TaskFlags;
use taskbell_core::{NewTask, Redactor, RuntimeKind, limits};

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
        redactor.fit(&typed(&redacted), COMMAND_LINE),
    );
    new.program = Some(program(&words).map_or_else(
        || "command".into(),
        |name| redactor.fit(&name, limits::NAME),
    ));
    new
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
fn program(words: &[String]) -> Option<String> {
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

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

/// A command that only a shell could have run.
pub struct Mistake {
    /// It names no argument, so a chat may see it.
    pub cause: &'static str,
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
                "it is part of a shell, and no shell is started",
                typed(&["bash".into(), "-c".into(), line]),
            )
        } else if Path::new(first).exists() {
            return None;
        } else if is_assignment(first) && !rest.is_empty() {
            (
                "a variable was set where the program's name belongs",
                format!("env {}", typed(&words)),
            )
        } else if first.contains(char::is_whitespace) || has_syntax(first) {
            let line = format!("{first} {}", typed(rest));
            (
                "the whole command line is one word, which is not found as a program",
                in_shell(line.trim_end().into()),
            )
        } else {
            return None;
        };
        Some(Self { cause, remedy })
    }
}
