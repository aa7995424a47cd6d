//! What a mistake on the command line is told, and the exit codes that mean the same for every command.

use std::process::ExitCode;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::runtime::warn;

pub const REFUSED: u8 = 1;
pub const BAD_USAGE: u8 = 2;
/// What other tools call the subcommands of `tasks`.
const SYNONYMS: [(&str, &str); 6] = [
    ("ls", "list"),
    ("ps", "list"),
    ("log", "logs"),
    ("tail", "logs"),
    ("kill", "cancel"),
    ("stop", "cancel"),
];

/// Help is printed whole; a mistake gets one line.
pub fn explain(error: &clap::Error, cli: Command) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    if let Some(advice) = advice(error, cli) {
        warn(advice);
        return bad_usage();
    }
    let rendered = error.to_string();
    let paragraphs = rendered.trim_start_matches("error: ").split("\n\n");
    let mistake: Vec<_> = paragraphs
        .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"))
        .collect();
    warn(format_args!("{}; see --help", mistake.join(";")));
    bad_usage()
}

/// To a coding agent, a hook's exit code 2 means "do not stop", so a mistake in a hook would keep it going for ever.
pub fn bad_usage() -> ExitCode {
    ExitCode::from(if is_a_hook() { REFUSED } else { BAD_USAGE })
}

/// Whether a coding agent runs this process as its hook. The raw arguments say so even when they do not parse.
fn is_a_hook() -> bool {
    let args: Vec<_> = std::env::args_os().take_while(|arg| arg != "--").collect();
    // Before the command come only the global options, each of which has a value.
    let is_option = |arg: &std::ffi::OsStr| arg.as_encoded_bytes().starts_with(b"-");
    let wants_value =
        |arg: &std::ffi::OsStr| is_option(arg) && !arg.as_encoded_bytes().contains(&b'=');
    let command = args
        .windows(2)
        .find(|pair| !wants_value(&pair[0]) && !is_option(&pair[1]));
    // There is no such flag, but whoever passes it means to be a hook.
    command.is_some_and(|pair| pair[1] == "hook") || args.iter().any(|arg| arg == "--hook")
}

/// The advice to give, if `error` is about a subcommand of `tasks` that was typed without it.
fn advice(error: &clap::Error, mut cli: Command) -> Option<String> {
    cli.build();
    let typed = error.get(ContextKind::InvalidSubcommand)?.to_string();
    let synonym = SYNONYMS.iter().find(|(other, _)| *other == typed);
    let meant = synonym.map_or(typed.as_str(), |(_, ours)| ours);
    cli.find_subcommand("tasks")?.find_subcommand(meant)?;
    let is_first_word = cli
        .ignore_errors(true)
        .try_get_matches()
        .ok()?
        .subcommand()
        .is_none();
    (error.kind() == ErrorKind::InvalidSubcommand && is_first_word)
        .then(|| format!("there is no command `{typed}`; try `taskbell tasks {meant}`"))
}
