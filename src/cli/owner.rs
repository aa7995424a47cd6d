//! Whose files each command writes, for when root runs it with someone else's home.

use super::{Cli, Command};
use crate::runtime::os::owner::act_as_owner_of;

pub(super) fn take_on(Cli { globals, command }: &Cli) {
    let Ok(paths) = globals.paths() else { return };
    let ledger_folder = paths.state_dir.join("tasks");
    match command {
        Command::Demo => {}
        Command::Init(_) => act_as_owner_of(paths.config_file.parent().as_slice()),
        // Root may also copy a user's ledger to a place that only root can write.
        Command::Backup(args) => {
            let copy = std::path::absolute(&args.file).unwrap_or_default();
            act_as_owner_of(&[&ledger_folder, &copy]);
        }
        _ => act_as_owner_of(&[&ledger_folder]),
    }
}
