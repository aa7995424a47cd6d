//! What someone meant by a command that is not there, such as `taskbell logs`.

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

/// What other tools call the subcommands of `tasks`.
const SYNONYMS: [(&str, &str); 6] = [
    ("ls", "list"),
    ("ps", "list"),
    ("log", "logs"),
    ("tail", "logs"),
    ("kill", "cancel"),
    ("stop", "cancel"),
];

/// The advice to give, if `error` is about a subcommand of `tasks` that was typed without it.
pub fn advice(error: &clap::Error, cli: Command) -> Option<String> {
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
