//! The files that a command sends with a result.

use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use taskbell_core::files::Gathered;
use taskbell_core::message::{Attachment, LocalFile};
use taskbell_core::{Result, Task};

use super::{Terminal, words};
use crate::attaching::attach_all;

/// What every command that ends a task takes.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct AttachFlags {
    /// Send this file after the notice. Repeat it for more, or quote a glob, which is read when the work ends
    // clap refuses an empty path, as from a variable that is not set, and then the job would not run.
    #[arg(long, value_name = "PATH", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub attach: Vec<PathBuf>,
}

impl AttachFlags {
    pub(super) async fn gather(&self) -> Gathered {
        Gathered::from_patterns(&self.attach, None).await
    }
}

impl Terminal<'_> {
    /// The task, with these files.
    pub(super) async fn attach(&self, task: Task, files: &[LocalFile]) -> Result<Task> {
        let attached = attach_all(self.ledger, task.task_id.as_str(), files).await?;
        Ok(attached.unwrap_or(task))
    }
}

pub(super) fn describe(file: &Attachment) -> String {
    let facts = [
        Some(file.name.clone()),
        file.size.map(|size| words::counted(size, "byte")),
        file.left_out.map(|reason| format!("left out: {reason}")),
        file.error.clone(),
        (file.size.is_some() && !file.kept).then(|| "cleared to make room".into()),
    ];
    words::facts(facts)
}
