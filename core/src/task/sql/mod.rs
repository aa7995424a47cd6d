//! The table `task_runs`. Each query names its index, so that no read scans history.

mod attention;
mod board;
mod find;
mod tree;

use std::collections::HashSet;

use rusqlite::params;
use serde_json::{Value, json};

pub(crate) use self::attention::{NAME, Quiet, troubled, undelivered, unseen_failures};
pub(crate) use self::board::{children, visible, visible_anywhere, visible_of};
pub(crate) use self::find::{MAX_PAGE, MAX_PAGE_TEXT, end_of_full_page, find, find_active, page};
pub(crate) use self::tree::{ancestors, has_active_descendant, spoken_for, told_by};
use super::batch::{Run, Tally};
use super::phase::{FlatPhase, Phase};
use super::states::{NotifyPolicy, Outcome, ScopeKind, Via};
use super::{
    Alert, Backing, Children, DeliveryStatus, Figures, LateResult, RuntimeKind, Seen, Status,
    Summary, Task, WaitingOn, rules,
};
use crate::base::{AgentId, FlowId, Result, TaskId};
use crate::db::{Db, Update, Writing, record, stored_as_json, stored_as_name, update};
use crate::route::{SessionKey, Target};
use crate::text::WithPhrases;

stored_as_name!(
    DeliveryStatus,
    NotifyPolicy,
    Outcome,
    RuntimeKind,
    ScopeKind,
    Status,
    Via
);
stored_as_json!(Backing, Alert, Children, Figures, Seen);
stored_as_json!(LateResult, WaitingOn => WithPhrases::with_phrases);

impl WithPhrases for LateResult {
    fn with_phrases(&self) -> Value {
        let mut written = json!(self);
        written["summary"] = self.summary.with_phrases();
        written["error"] = self.error.with_phrases();
        written
    }
}

impl WithPhrases for WaitingOn {
    fn with_phrases(&self) -> Value {
        let mut written = json!(self);
        written["text"] = self.text.with_phrases();
        written
    }
}

impl Db<'_> {
    pub fn sees(&self, task: &Task) -> bool {
        self.token.is_none_or(|token| token.sees(task))
    }
}

record! {
    Task in "task_runs": task_id, runtime, task_kind, source_id, requester_session_key, owner_key, scope_kind,
    child_session_key, parent_flow_id, parent_task_id, agent_id, requester_agent_id, run_id, delivery_status,
    notify_policy, created_at, started_at, last_event_at, host, via, requester_origin, route, conversation, timeout_ms,
    backing, gone_since, stall_warned, imported, program, task, children, requester_user_id, mention, metadata, files,
    alert, typical_ms, made_by, gather, sibling_key, restored, worker, attempt, progress, seen, wake, has_own_flow;
    spread: phase, label, progress_summary, log_tail, evidence,
}

record! {
    Phase as FlatPhase: status, ended_at, cleanup_after, format, terminal_outcome, exit_code, cancelled_by, tail_lines,
    late_result, dismissed, waiting_on, buttons;
    spread: terminal_summary, error, cause,
}

pub(crate) fn insert(db: &Db<'_>, task: &Task) -> Result<()> {
    db.insert(task)?;
    tree::count_new(db, task)?;
    match rooms_above(task) {
        (None, None) => Ok(()),
        _ => save_route(db, task),
    }
}

/// The session and the chat whose boards show the task, where those are not its own.
fn rooms_above(task: &Task) -> (Option<&str>, Option<Target>) {
    let (owner, chat) = (task.owner_key.as_ref(), task.conversation.as_ref());
    (
        owner.and_then(|key| Some(key.room()).filter(|room| *room != key.as_str())),
        chat.and_then(|chat| Some(chat.room()).filter(|room| room != chat)),
    )
}

/// One that cannot be read is as good as missing.
pub(crate) fn get(db: &Db<'_>, id: &TaskId) -> Result<Option<Task>> {
    Ok(db.rows("WHERE task_id = ?1", [id])?.pop())
}

/// The task, if it is active and its policy gives it a card.
pub(crate) fn with_live_card(db: &Db<'_>, id: &TaskId) -> Result<Option<Task>> {
    let clause = "WHERE task_id = ?1 AND active AND notify_policy = ?2";
    Ok(db.rows(clause, (id, NotifyPolicy::StateChanges))?.pop())
}

/// By its `seq`.
pub(crate) fn at(db: &Db<'_>, place: i64) -> Result<Option<Task>> {
    Ok(db.rows("WHERE seq = ?1", [place])?.pop())
}

/// The same, unless the caller's token may not see it.
pub(crate) fn visible_at(db: &Db<'_>, place: i64) -> Result<Option<Task>> {
    Ok(at(db, place)?.filter(|task| db.sees(task)))
}

pub(crate) fn place_of(db: &Db<'_>, id: &TaskId) -> Result<Option<i64>> {
    db.value("SELECT seq FROM task_runs WHERE task_id = ?1", [id])
}

pub(crate) fn exists(db: &Db<'_>, id: &TaskId) -> Result<bool> {
    db.exists("SELECT 1 FROM task_runs WHERE task_id = ?1", [id])
}

pub(crate) fn is_restored(db: &Db<'_>, id: &TaskId) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM task_runs WHERE task_id = ?1 AND restored",
        [id],
    )
}

/// Fails if the way to the newest row is damaged, which a query that reads only indexes would not notice.
pub(crate) fn probe(db: &Db<'_>) -> Result<()> {
    db.value::<i64>("SELECT max(seq) FROM task_runs", [])
        .map(drop)
}

/// The task that has the same run id, runtime, owner and maker.
pub(crate) fn same_run(db: &Db<'_>, task: &Task) -> Result<Option<Task>> {
    let Some(run_id) = &task.run_id else {
        return Ok(None);
    };
    let clause = "INDEXED BY tasks_by_run WHERE run_id = ?1 AND runtime = ?2 AND owner_key IS ?3 AND made_by IS ?4";
    db.row(
        clause,
        params![run_id, task.runtime, task.owner_key, task.made_by],
    )
}

pub(crate) fn save_route(db: &Db<'_>, task: &Task) -> Result<()> {
    let sql = "UPDATE task_runs SET route = ?2, conversation = ?3, above_owner = ?4, above_route = ?5 WHERE task_id = ?1";
    let (owner, chat) = rooms_above(task);
    db.execute(
        sql,
        (&task.task_id, &task.route, &task.conversation, owner, chat),
    )
    .map(drop)
}

/// Saves what changes while a task runs. Few indexes cover these columns, so this is the cheap write.
pub(crate) fn save_activity(db: &Db<'_>, task: &Task) -> Result<()> {
    update!(task in "task_runs" by task_id: last_event_at, backing, gone_since, stall_warned, restored, progress; spread: progress_summary).run(db)
}

pub(crate) fn save_seen(db: &Db<'_>, task: &Task) -> Result<()> {
    update!(task in "task_runs" by task_id: seen).run(db)
}

pub(crate) fn save_waiting(db: &Db<'_>, task: &Task) -> Result<()> {
    let sql = "UPDATE task_runs SET waiting_on = ?2, last_event_at = ?3, stall_warned = ?4 WHERE task_id = ?1";
    db.execute(
        sql,
        (
            &task.task_id,
            task.waiting_on(),
            task.last_event_at,
            task.stall_warned,
        ),
    )
    .map(drop)
}

pub(crate) fn save_files(db: &Db<'_>, task: &Task) -> Result<()> {
    let sql = "UPDATE task_runs SET files = ?2, file_bytes = ?3 WHERE task_id = ?1";
    let bytes = rules::bytes_kept(task).cast_signed();
    db.execute(sql, (&task.task_id, &task.files, bytes))
        .map(drop)
}

/// What the copies of every task's files weigh.
pub(crate) fn bytes_of_files(db: &Db<'_>) -> Result<u64> {
    let sql =
        "SELECT sum(file_bytes) FROM task_runs INDEXED BY tasks_with_files WHERE file_bytes > 0";
    db.count(sql, [])
}

/// The oldest task with copies of files that no chat is still owed.
pub(crate) fn oldest_with_spare_files(db: &Db<'_>) -> Result<Option<Task>> {
    let clause = "INDEXED BY tasks_with_files WHERE file_bytes > 0 AND NOT active AND NOT undelivered
                  AND NOT EXISTS (SELECT 1 FROM deliveries AS own INDEXED BY deliveries_by_task
                      WHERE own.task_id = task_runs.task_id AND (own.state = 'covered'
                          OR (SELECT undelivered FROM task_runs AS teller WHERE teller.task_id = own.told_by)))
                  ORDER BY created_at LIMIT 1";
    Ok(db.rows(clause, [])?.pop())
}

/// Saves the start of a queued task, which changes far less than [`save_state`] writes.
pub(crate) fn save_start(db: &Db<'_>, task: &Task) -> Result<()> {
    let sql = "UPDATE task_runs SET status = 'running', attempt = ?2, started_at = ?3, last_event_at = ?4, backing = ?5,
               gone_since = ?6, restored = ?7 WHERE task_id = ?1";
    let values = (
        &task.task_id,
        task.attempt,
        task.started_at,
        task.last_event_at,
        &task.backing,
        &task.gone_since,
        task.restored,
    );
    db.execute(sql, values).map(drop)
}

macro_rules! update_state {
    ($task:ident; except: $($column:ident),*) => {
        update!($task in "task_runs" by task_id:
            delivery_status, notify_policy, started_at, last_event_at, backing, gone_since, restored, attempt;
            spread: phase, log_tail, evidence; except: $($column),*)
    };
}

/// Saves any change of status, policy or result.
pub(crate) fn save_state(db: &Db<'_>, task: &Task) -> Result<()> {
    tree::count_change(db, task)?;
    update_state!(task; except:).run(db)
}

/// The same for the first end of a task that waited on nothing. It spares the costly trigger `stream_details`.
pub(crate) fn save_plain_end(db: &Db<'_>, task: &Task) -> Result<()> {
    tree::count_change(db, task)?;
    plain_end(task).run(db)
}

pub(crate) fn plain_end_sql() -> &'static str {
    plain_end(&Task::default()).sql
}

fn plain_end(task: &Task) -> Update<impl FnOnce(&mut Writing<'_, '_>) -> rusqlite::Result<()>> {
    update_state!(task; except: late_result, dismissed, waiting_on)
}

/// Does nothing while the task is active.
pub(crate) fn set_delivery_status(
    db: &Db<'_>,
    task: &TaskId,
    status: DeliveryStatus,
) -> Result<()> {
    let sql = "UPDATE task_runs SET delivery_status = ?2 WHERE task_id = ?1 AND delivery_status <> ?2 AND NOT active";
    db.execute(sql, params![task, status]).map(drop)
}

pub(crate) fn restart_graces(db: &Db<'_>) -> Result<()> {
    let sql = "UPDATE task_runs SET gone_since = NULL WHERE status IN ('queued', 'running') AND gone_since NOT NULL";
    db.execute(sql, []).map(drop)
}

pub(crate) fn change_owner(db: &Db<'_>, old: &SessionKey, new: &SessionKey) -> Result<()> {
    let sql = "UPDATE task_runs SET owner_key = ?2, requester_session_key = replace(requester_session_key, ?1, ?2)
               WHERE owner_key = ?1";
    db.execute(sql, [old, new]).map(drop)
}

/// Selects the tasks that were put in the flow whose id is the SQL `$flow`. The one that it mirrors is not among them.
macro_rules! put_in_flow {
    ($flow:literal) => {
        concat!(
            "SELECT seq FROM task_runs INDEXED BY tasks_by_flow WHERE NOT has_own_flow AND parent_flow_id = ",
            $flow
        )
    };
}
pub(crate) use put_in_flow;

/// The places of the tasks of the flow `?1`.
pub(crate) const OF_FLOW: &str = concat!(
    put_in_flow!("?1"),
    " UNION ALL SELECT task_runs.seq FROM flow_runs JOIN task_runs ON task_id = mirrored_task_id WHERE flow_id = ?1 AND has_own_flow"
);

/// Newest first.
pub(crate) fn of_flow(db: &Db<'_>, flow: &FlowId) -> Result<Vec<Task>> {
    let clause = format!("NOT INDEXED WHERE seq IN ({OF_FLOW}) ORDER BY created_at DESC, seq DESC");
    db.rows(&clause, [flow])
}

/// Whether the managed flow has a task that is active, or one that is not.
pub(crate) fn flow_has(db: &Db<'_>, flow: &FlowId, active: bool) -> Result<bool> {
    let sql = concat!(put_in_flow!("?1"), " AND active = ?2");
    db.exists(sql, (flow, active))
}

/// Whether an active task runs in the session.
pub(crate) fn any_runs_in(db: &Db<'_>, key: &SessionKey) -> Result<bool> {
    // Active tasks rank highest on a board, so its index finds one without reading the session's history.
    let top = "SELECT active FROM task_runs WHERE child_session_key = ?1 ORDER BY board_rank DESC LIMIT 1";
    Ok(db.value(top, [key])? == Some(true))
}

/// The task whose own session this is. Of several that take turns in it, that is the oldest. One that runs in the
/// session that asked for it has none of its own.
pub(crate) fn running_in(db: &Db<'_>, key: &SessionKey) -> Result<Option<Task>> {
    let oldest = "INDEXED BY board_by_child WHERE child_session_key = ?1 AND board_rank = 9000000000000000001
                  AND status = 'running' AND requester_session_key IS NOT ?1 AND NOT imported AND made_by IS ?2 ORDER BY seq LIMIT 1";
    Ok(db.rows(oldest, (key, db.maker()))?.pop())
}

/// Whether the session is known, and not only as one that the caller's own tasks have run in.
pub(crate) fn is_anothers_session(db: &Db<'_>, key: &SessionKey) -> Result<bool> {
    let sql = "SELECT ifnull(max(made_by IS NOT ?2), EXISTS (SELECT 1 FROM sessions WHERE session_key = ?1)) FROM task_runs WHERE child_session_key = ?1";
    Ok(db.value(sql, (key, db.maker()))? == Some(true))
}

/// Of one agent's tasks, or of all.
pub(crate) fn summary(db: &Db<'_>, agent: Option<&AgentId>) -> Result<Summary> {
    let sql = "SELECT runtime, status, tasks FROM task_counts WHERE ?1 IS NULL OR agent_id = ?1";
    let groups = db.map(sql, [agent], |row| {
        Ok(<(RuntimeKind, Status, i64)>::try_from(row).ok())
    })?;
    Ok(Summary::tally(groups.into_iter().flatten().map(
        |(runtime, status, count)| (runtime, status, count.unsigned_abs()),
    )))
}

/// The places of the active tasks, for [`at_places`].
pub(crate) fn active(db: &Db<'_>) -> Result<Vec<i64>> {
    db.values(
        "SELECT seq FROM task_runs WHERE status IN ('queued', 'running')",
        [],
    )
}

pub(crate) fn at_places(db: &Db<'_>, places: impl IntoIterator<Item = i64>) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for seq in places {
        tasks.extend(visible_at(db, seq)?);
    }
    Ok(tasks)
}

pub(crate) fn routed_to(db: &Db<'_>, chat: &Target) -> Result<Vec<Task>> {
    db.rows("WHERE route_room = ?1", [chat])
}

/// How many runs are looked at for another host's.
const RECENT: u32 = 50;

/// The total of the batch that ends with a message about the tasks in `told`, of which `task` is one.
pub(crate) fn closed_batch(
    db: &Db<'_>,
    task: &Task,
    told: &HashSet<TaskId>,
) -> Result<Option<Tally>> {
    let Some(job) = &task.source_id else {
        return Ok(None);
    };
    let (mut tally, mut is_in_it) = (Tally::new(job), false);
    let runs = "INDEXED BY tasks_by_job WHERE source_id = ?1 AND conversation IS ?2 ORDER BY created_at DESC, seq DESC";
    db.walk(runs, params![job, task.conversation], |run: Task, _| {
        let (id, before) = (run.task_id.clone(), tally.runs);
        let goes_on = tally.count(Run {
            is_untold: run.delivery_status == DeliveryStatus::Pending && !told.contains(&id),
            label: run.label.as_ref().map(String::from),
            status: run.status(),
            created_at: run.created_at,
            ended_at: run.ended_at(),
        });
        is_in_it |= id == task.task_id && tally.runs > before;
        Ok(goes_on)
    })?;
    Ok(tally.closed().filter(|_| is_in_it))
}

/// Whether the task's job has lately run on another machine too.
pub(crate) fn ran_elsewhere(db: &Db<'_>, task: &Task) -> Result<bool> {
    let sql =
        "SELECT 1 FROM (SELECT host FROM task_runs INDEXED BY tasks_by_job WHERE source_id = ?1
               ORDER BY created_at DESC LIMIT ?3) WHERE host <> ?2";
    Ok(task.source_id.is_some() && db.exists(sql, params![task.source_id, task.host, RECENT])?)
}
