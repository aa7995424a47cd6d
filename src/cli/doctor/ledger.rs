//! The ledger's folder and file.

use std::path::Path;

use nix::unistd::{AccessFlags, access};
use taskbell_core::Error;

use super::{Finding, open_to_others, shell_word};
use crate::daemon::{USE_A_LOCAL_DISK, disk_fault};
use crate::runtime::app::App;

const SUBJECT: &str = "ledger";
const FOLDER: &str = "tasks";
const FILE: &str = "runs.sqlite";

pub(super) fn privacy(state_dir: &Path) -> Option<Finding> {
    let folder = state_dir.join(FOLDER);
    let fact = format!(
        "its folder's mode {:o} lets others in",
        open_to_others(&folder)?
    );
    Some(Finding::fault(
        SUBJECT,
        fact,
        format_args!("chmod 700 {}", shell_word(&folder)),
    ))
}

/// A machine whose ledger is remote keeps only logs and receipts there.
pub(super) async fn disk(app: &App) -> Option<Finding> {
    let fault = disk_fault(app).await.filter(|_| !app.is_remote())?;
    Some(Finding::fault(SUBJECT, fault, USE_A_LOCAL_DISK))
}

/// The path that keeps `file` from being written. Where it has no folder yet, the nearest one above has to take that.
fn obstacle(file: &Path) -> Option<&Path> {
    let is_writable = |path: &Path| access(path, AccessFlags::R_OK | AccessFlags::W_OK).is_ok();
    match file.ancestors().skip(1).find(|path| path.exists())? {
        folder if !folder.is_dir() || !is_writable(folder) => Some(folder),
        _ => Some(file).filter(|file| file.exists() && !is_writable(file)),
    }
}

pub(super) async fn file(app: &App) -> Finding {
    let file = app.paths.state_dir.join(FOLDER).join(FILE);
    if let Some(path) = obstacle(&file) {
        let fact = format!("it cannot be written, because of {}", path.display());
        return Finding::fault(
            SUBJECT,
            fact,
            "correct that path's owner and mode, or choose another --state-dir",
        );
    }
    match app.registry.file().verify().await {
        Ok(()) if file.exists() => {
            Finding::ok(SUBJECT, format_args!("{} is intact", file.display()))
        }
        Ok(()) => Finding::ok(
            SUBJECT,
            format_args!("the first task will create {}", file.display()),
        ),
        Err(error) => unusable(&error),
    }
}

pub(super) fn unusable(error: &Error) -> Finding {
    Finding::fault(
        SUBJECT,
        error,
        "unless that says otherwise, check the disk and the owner and mode of the files in the state dir, \
         then see \"Recovering a damaged ledger\" in docs/reliability.md",
    )
}
