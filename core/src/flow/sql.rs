//! `flow_runs`. A mirrored flow takes its state from its task when it is read.

use super::{Flow, FlowDetail, FlowFilter, FlowPage, FlowStatus, SyncMode, rules};
use crate::base::{Error, FlowId, Result, Timestamp};
use crate::db::{Db, Unreadable, record, stored_as_name, update};
use crate::route::SessionKey;
use crate::task::{self, Cursor, Summary, Task};
use crate::text::quoted;

stored_as_name!(FlowStatus, SyncMode);

impl Db<'_> {
    pub fn sees_flow(&self, flow: &Flow) -> bool {
        self.token.is_none_or(|token| token.sees_flow(flow))
    }
}

record! {
    Flow in "flow_runs": flow_id, sync_mode, mirrored_task_id, owner_key, requester_origin, via, controller_id, revision,
    status, notify_policy, blocked_task_id, cancel_requested_at, created_at, updated_at, ended_at, goal, current_step,
    blocked_summary, state_json, wait_json, made_by,
}

pub(crate) fn insert(db: &Db<'_>, flow: &Flow) -> Result<()> {
    db.insert(flow)
}

pub(crate) fn save(db: &Db<'_>, flow: &Flow) -> Result<()> {
    update!(flow in "flow_runs" by flow_id:
        revision, status, current_step, blocked_task_id, blocked_summary, state_json, wait_json, cancel_requested_at,
        updated_at, ended_at).run(db)
}

pub(crate) fn exists(db: &Db<'_>, id: &FlowId) -> Result<bool> {
    db.exists("SELECT 1 FROM flow_runs WHERE flow_id = ?1", [id])
}

fn current(db: &Db<'_>, flow: Flow) -> Result<Flow> {
    Ok(
        match flow
            .mirrored_task_id
            .as_ref()
            .map(|id| task::sql::get(db, id))
            .transpose()?
            .flatten()
        {
            Some(task) => rules::reflecting(flow, &task),
            None => flow,
        },
    )
}

pub(crate) fn find(db: &Db<'_>, lookup: &str) -> Result<Flow> {
    let key =
        (lookup.parse::<SessionKey>()).map_or_else(|_| lookup.trim().to_lowercase(), |key| key.0);
    for clause in [
        "WHERE flow_id = ?1",
        "WHERE owner_key = ?1 ORDER BY created_at DESC, seq DESC LIMIT 1",
        "WHERE ?1 <> '' AND flow_id > ?1 AND flow_id < ?1 || '~' LIMIT 10",
    ] {
        let mut found: Vec<Flow> = db.rows(clause, [&key])?;
        found.retain(|flow| db.sees_flow(flow));
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|flow| flow.flow_id.as_str()).collect();
            return Err(Error::refused(format!(
                "several flows match; name one of: {}",
                ids.join(", ")
            )));
        }
        if let Some(flow) = found.pop() {
            return current(db, flow);
        }
    }
    Err(Error::not_found(format!(
        "no flow matches {}; list the flows to see their ids",
        quoted(lookup)
    )))
}

pub(super) fn detail(db: &Db<'_>, flow: Flow) -> Result<FlowDetail> {
    let mut tasks = task::sql::of_flow(db, &flow.flow_id)?;
    tasks.retain(|task| db.sees(task));
    Ok(FlowDetail {
        flow,
        task_summary: Summary::of(&tasks),
        tasks,
    })
}

/// The flows that are between steps or blocked, newest first.
pub(crate) fn waiting(db: &Db<'_>) -> Result<Vec<Flow>> {
    let clause = "INDEXED BY flows_by_end WHERE mirrored_task_id IS NULL AND ended_at IS NULL
                  AND status IN ('waiting', 'blocked') ORDER BY created_at DESC";
    Ok(db
        .rows(clause, [])?
        .into_iter()
        .filter(|flow| db.sees_flow(flow))
        .collect())
}

pub(super) fn page(db: &Db<'_>, filter: &FlowFilter) -> Result<FlowPage> {
    let (before, seq) = filter
        .cursor
        .map_or((Timestamp::from_millis(i64::MAX), i64::MAX), |at| {
            (at.created_at, at.seq)
        });
    let clause = "INDEXED BY flows_by_age WHERE (created_at, seq) < (?1, ?2) ORDER BY created_at DESC, seq DESC";
    let (mut page, mut last) = (FlowPage::default(), None);
    db.walk(clause, (before, seq), |flow, seq| {
        let flow = current(db, flow)?;
        if !db.sees_flow(&flow) || filter.status.is_some_and(|status| flow.status != status) {
            return Ok(true);
        }
        if filter
            .limit
            .is_some_and(|limit| page.flows.len() >= limit.max(1))
        {
            page.next_cursor = last;
            return Ok(false);
        }
        last = Some(Cursor {
            created_at: flow.created_at,
            seq,
        });
        page.flows.push(detail(db, flow)?);
        Ok(true)
    })?;
    Ok(page)
}

pub(crate) fn mirroring(db: &Db<'_>, task: &Task) -> Result<Option<Flow>> {
    let mirror = db
        .rows("WHERE mirrored_task_id = ?1", [&task.task_id])?
        .pop();
    Ok(mirror.map(|flow| rules::reflecting(flow, task)))
}

/// The managed flows that may need attention.
pub(crate) fn troubled(db: &Db<'_>) -> Result<Vec<Result<Flow, Unreadable<String>>>> {
    db.rows_or_faults("INDEXED BY flows_troubled WHERE troubled", [])
}

/// The managed flows that were asked to cancel, and have no active task left: all of them, or this one.
pub(crate) fn ready_to_cancel(db: &Db<'_>, only: Option<&FlowId>) -> Result<Vec<Flow>> {
    let which = if only.is_some() {
        "WHERE flow_id = ?1"
    } else {
        "INDEXED BY flows_by_end WHERE ?1 IS NULL"
    };
    let clause = format!(
        "{which} AND mirrored_task_id IS NULL AND ended_at IS NULL AND cancel_requested_at NOT NULL
         AND status IN ('queued', 'running', 'waiting', 'blocked') AND NOT EXISTS ({} AND active = 1)",
        task::sql::put_in_flow!("flow_id")
    );
    db.rows(&clause, [only])
}

pub(crate) fn change_owner(db: &Db<'_>, old: &SessionKey, new: &SessionKey) -> Result<()> {
    db.execute(
        "UPDATE flow_runs SET owner_key = ?2 WHERE owner_key = ?1",
        [old, new],
    )
    .map(drop)
}
