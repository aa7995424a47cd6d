//! Flows group the steps of longer work. A controller drives a managed flow; a mirrored one reflects a single task.

mod managed;
mod query;
mod record;

pub use managed::{FlowAction, FlowCancellation, FlowStep, NewFlow};
pub(crate) use managed::{admit_json, conclude_cancel};
pub use query::FlowDetail;
pub(crate) use query::{find, tasks_of, waiting};
pub(crate) use record::mirror_for;
pub use record::{Flow, FlowStatus, Json, SyncMode};
