//! Attaching files of this machine to a task, in a ledger that may be elsewhere.

use taskbell_core::message::{LeftOut, LocalFile, Omission};
use taskbell_core::{Error, Result, Task};

use crate::Ledger;
use crate::ops::{LeaveOut, Omissions};

/// Attaches each file, and returns the task as it then is, if there were any. One that cannot go is named in the chat.
///
/// # Errors
///
/// Only [`Error::Unavailable`], after which it is worth trying again.
pub async fn attach_all(ledger: &Ledger, task: &str, files: &[LocalFile]) -> Result<Option<Task>> {
    let mut latest = None;
    for LocalFile { name, path, .. } in files {
        let attached = match open(path).await {
            Ok(file) => ledger.attach(task, name, file).await,
            Err(reason) => {
                let files = vec![LeftOut::new(name, reason)];
                ledger.call::<LeaveOut>(task, Omissions { files }).await
            }
        };
        match attached {
            Ok(task) => latest = Some(task),
            // With no room for the copy, the ledger has named the file to the chat instead.
            Err(error @ Error::Unavailable(_)) => {
                let known = ledger.get(task).await?.task;
                let mut files = known.attachments().iter();
                if !files.any(|it| it.name == *name && it.left_out == Some(Omission::NotKept)) {
                    return Err(error);
                }
                latest = Some(known);
            }
            Err(error) => tracing::warn!("{error}"),
        }
    }
    Ok(latest)
}

/// It was a file when it was gathered, but that may have been days ago.
async fn open(path: &std::path::Path) -> Result<tokio::fs::File, Omission> {
    let facts = tokio::fs::metadata(path).await.or(Err(Omission::Missing))?;
    facts.is_file().then_some(()).ok_or(Omission::NotAFile)?;
    tokio::fs::File::open(path)
        .await
        .or(Err(Omission::Unreadable))
}
