use serde::{Deserialize, Serialize};

use super::{Flow, FlowStatus};
use crate::store::Db;
use crate::task::Summary;
use crate::text::quoted;
use crate::{Error, FlowId, Registry, Result, Task};

/// A flow with its tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FlowDetail {
    /// The flow.
    #[serde(flatten)]
    pub flow: Flow,
    /// Its tasks, newest first.
    pub tasks: Vec<Task>,
    /// Counts of them.
    pub task_summary: Summary,
}

impl Registry {
    /// The flows, newest first: all of them, or those in `status`.
    pub async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>> {
        self.read(move |db| {
            let mut details = Vec::new();
            for flow in db.rows("ORDER BY created_at DESC, seq DESC", [])? {
                let flow = current(db, flow)?;
                if status.is_none_or(|status| flow.status == status) {
                    details.push(detail(db, flow)?);
                }
            }
            Ok(details)
        })
        .await
    }

    /// The flow named by its id, its owner's key (the newest) or a unique prefix of its id.
    pub async fn flow(&self, lookup: &str) -> Result<FlowDetail> {
        let lookup = lookup.to_owned();
        self.read(move |db| detail(db, find(db, &lookup)?)).await
    }
}

pub(super) fn detail(db: &Db<'_>, flow: Flow) -> Result<FlowDetail> {
    let tasks = tasks_of(db, &flow.flow_id)?;
    Ok(FlowDetail {
        flow,
        task_summary: Summary::of(&tasks),
        tasks,
    })
}

pub(crate) fn tasks_of(db: &Db<'_>, flow: &FlowId) -> Result<Vec<Task>> {
    db.rows(
        "INDEXED BY tasks_by_flow WHERE parent_flow_id = ?1 ORDER BY created_at DESC, seq DESC",
        [flow],
    )
}

fn current(db: &Db<'_>, flow: Flow) -> Result<Flow> {
    Ok(
        match flow
            .mirrored_task_id
            .as_ref()
            .map(|id| Task::load(db, id))
            .transpose()?
            .flatten()
        {
            Some(task) => flow.reflecting(&task),
            None => flow,
        },
    )
}

pub(crate) fn find(db: &Db<'_>, lookup: &str) -> Result<Flow> {
    let key = lookup.trim().to_lowercase();
    for clause in [
        "WHERE flow_id = ?1",
        "WHERE owner_key = ?1 ORDER BY created_at DESC, seq DESC LIMIT 1",
        "WHERE ?1 <> '' AND flow_id > ?1 AND flow_id < ?1 || '~' LIMIT 10",
    ] {
        let mut found: Vec<Flow> = db.rows(clause, [&key])?;
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|flow| flow.flow_id.as_str()).collect();
            return Err(Error::Refused(format!(
                "several flows match; name one of: {}",
                ids.join(", ")
            )));
        }
        if let Some(flow) = found.pop() {
            return current(db, flow);
        }
    }
    Err(Error::NotFound(format!(
        "no flow matches {}; list the flows to see their ids",
        quoted(lookup)
    )))
}

/// The flows that are between steps or blocked, newest first.
pub(crate) fn waiting(db: &Db<'_>) -> Result<Vec<Flow>> {
    let clause = "INDEXED BY flows_by_end WHERE mirrored_task_id IS NULL AND ended_at IS NULL
                  AND status IN ('waiting', 'blocked') ORDER BY created_at DESC";
    db.rows(clause, [])
}
