//! What an import reports.

use serde::Serialize;

use super::macros::named_enum;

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
