//! Building the options of only the command that was typed. All of them would be a third of the binary's start.

use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

/// Unlike clap's own `defer`, it keeps a command's summary, which the doc comment of `T` would replace.
#[derive(Debug)]
pub struct Lazy<T>(pub T);

impl<T: Args> Args for Lazy<T> {
    fn augment_args(command: Command) -> Command {
        command.defer(|command| {
            let summary = command.get_about().cloned().unwrap_or_default();
            T::augment_args(command).about(summary).long_about(None)
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}

impl<T: FromArgMatches> FromArgMatches for Lazy<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        T::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        self.0.update_from_arg_matches(matches)
    }
}
