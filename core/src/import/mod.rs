//! Bringing in what OpenClaw recorded. Imported tasks have no backing, and are never announced.

mod merge;
mod routes;
mod rows;
mod snapshot;
mod source;

use std::path::PathBuf;

use serde::Serialize;
use tokio::sync::mpsc;

use crate::flow::Flow;
use crate::macros::named_enum;
use crate::registry::blocking;
use crate::route::{Origin, SessionKey};
use crate::{Registry, Result, Task, text};

/// What an import took, and what it left.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Import {
    /// The tasks.
    pub tasks: Taken,
    /// The flows.
    pub flows: Taken,
    /// The sessions' stored routes.
    pub routes: Taken,
    /// What was left out.
    pub skipped: Vec<Skipped>,
}

/// What became of the records of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Taken {
    /// New to the ledger.
    pub added: u64,
    /// Imported before, and since ended or advanced in OpenClaw but not here.
    pub updated: u64,
    /// Known already, and left as the ledger has them.
    pub unchanged: u64,
}

named_enum! {
    /// What sort of thing was left out.
    pub enum Part as "part of an import" {
        /// A task.
        Task = "task",
        /// A flow.
        Flow = "flow",
        /// The origin of a task or flow that was itself taken.
        Origin = "origin",
        /// A session's stored route.
        Route = "route",
        /// A whole file.
        File = "file",
    }
}

/// Something that was left out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// What it is.
    pub kind: Part,
    /// Its id, key or path.
    pub id: String,
    /// Why.
    pub reason: String,
}

/// One thing found in the source.
enum Item {
    Task(Box<Task>),
    Flow(Box<Flow>),
    Route(SessionKey, Origin),
    Skipped(Skipped),
}

impl Item {
    fn skipped(kind: Part, id: impl ToString, reason: impl ToString) -> Self {
        Self::Skipped(Skipped {
            kind,
            id: id.to_string(),
            reason: text::one_line(&reason.to_string()),
        })
    }
}

impl Registry {
    /// Imports the OpenClaw state dir `dir`, without changing anything in it. Doing so again brings in what is new,
    /// and undoes nothing that was done here.
    pub async fn import_openclaw(&self, dir: impl Into<PathBuf>) -> Result<Import> {
        let (dir, redactor) = (dir.into(), self.settings().redactor.clone());
        let (sender, mut batches) = mpsc::channel::<Vec<Item>>(1);
        let read = blocking(move || source::read(&dir, &redactor, sender));
        let write = async move {
            let mut import = Import::default();
            while let Some(batch) = batches.recv().await {
                import = self
                    .write(move |db| merge::batch(db, batch, import))
                    .await?;
            }
            Ok(import)
        };
        let (read, written): (_, Result<_>) = tokio::join!(read, write);
        let import = written?;
        read.map(|()| import)
    }
}
