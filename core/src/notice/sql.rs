//! The table `deliveries`, and where the tasks that share a `sibling_key` stand. The rows of one digest share a nonce and a message.

use rusqlite::{Params, params};

use super::{
    Depth, FailedAttempts, FlatSays, FlatStands, Hold, Kind, Notice, Says, Stands, State, Track,
    rules,
};
use crate::base::{AccountId, MessageId, QuestionId, Result, TaskId, Timestamp};
use crate::db::{Db, Unreadable, record, stored_as_json, stored_as_name, update};
use crate::limits;
use crate::route::Target;
use crate::task::{self, DeliveryStatus, Task};

stored_as_name!(Hold, Kind, State, Track);
stored_as_json!(FailedAttempts);

record! {
    Notice in "deliveries": id, task_id, target, account_id, attempts, created_at, updated_at, message_id, last_error,
    uncertain_since, failing_since, escalated, brief, outdated, told_by, nonce, message, failed_attempts, track, crashes;
    spread: says, stands,
}
record!(Says as FlatSays: kind, question_id, file, failures);
record!(Stands as FlatStands: state, due_at, hold);

/// [`Kind::is_owed`], in SQL.
const OWED: &str = "kind NOT IN ('card', 'stall', 'question', 'log')";
/// The notices and files that are waiting their turn.
pub(crate) const QUEUED: &str =
    "INDEXED BY deliveries_by_lane WHERE state = 'pending' AND kind <> 'card'";

/// Adds a notice that no sender has routed.
pub(crate) fn add(db: &Db<'_>, task: &Task, says: Says) -> Result<Notice> {
    let sql = "INSERT INTO deliveries (task_id, kind, question_id, file, failures, state, created_at, updated_at, track, sibling_key)
               VALUES (?1, ?2, ?3, ?4, ?5, 'new', ?6, ?6, ?7, ?8)";
    let FlatSays {
        kind,
        question_id,
        file,
        failures,
    } = says.into();
    let siblings = task
        .sibling_key
        .as_ref()
        .filter(|_| kind.tells_the_result());
    db.execute(
        sql,
        params![
            task.task_id,
            kind,
            question_id,
            file,
            failures,
            db.now,
            Track::of(kind),
            siblings
        ],
    )?;
    db.wakes.work();
    get(db, db.connection.last_insert_rowid())?
        .ok_or_else(|| rusqlite::Error::QueryReturnedNoRows.into())
}

pub(crate) fn get(db: &Db<'_>, id: i64) -> Result<Option<Notice>> {
    Ok(db.rows("WHERE id = ?1", [id])?.pop())
}

pub(crate) fn save(db: &Db<'_>, notice: &mut Notice) -> Result<()> {
    notice.updated_at = db.now;
    update!(notice in "deliveries" by id:
        target, account_id, attempts, updated_at, message_id, last_error, uncertain_since, failing_since, escalated,
        brief, outdated, told_by, nonce, message, failed_attempts, track, crashes; spread: says, stands).run(db)
}

pub(crate) fn delete(db: &Db<'_>, id: i64) -> Result<()> {
    db.execute("DELETE FROM deliveries WHERE id = ?1", [id])
        .map(drop)
}

/// Oldest first.
pub(crate) fn of_task(db: &Db<'_>, task: &TaskId) -> Result<Vec<Notice>> {
    db.rows("WHERE task_id = ?1 ORDER BY id", [task])
}

pub(crate) fn of_task_in(db: &Db<'_>, task: &TaskId, state: State) -> Result<Option<Notice>> {
    Ok(db
        .rows(
            "INDEXED BY deliveries_by_task WHERE task_id = ?1 AND state = ?2",
            (task, state),
        )?
        .pop())
}

pub(crate) fn of_question(
    db: &Db<'_>,
    task: &TaskId,
    question: &QuestionId,
) -> Result<Option<Notice>> {
    let clause = "INDEXED BY deliveries_by_task WHERE task_id = ?1 AND question_id = ?2";
    Ok(db.rows(clause, (task, question))?.pop())
}

/// Those that went out as a message with this id, in any chat.
pub(crate) fn posted_as(db: &Db<'_>, message: &MessageId) -> Result<Vec<Notice>> {
    db.rows("WHERE message_id = ?1 ORDER BY id", [message])
}

/// The task's owed notices that cannot be read.
pub(crate) fn unreadable(db: &Db<'_>, task: &TaskId) -> Result<Vec<Unreadable<i64>>> {
    let owed = format!(
        "INDEXED BY deliveries_by_task WHERE task_id = ?1 AND {OWED}
         AND state NOT IN ('sent', 'dismissed', 'dropped')"
    );
    Ok(db
        .rows_or_faults::<Notice, i64>(&owed, [task])?
        .into_iter()
        .filter_map(Result::err)
        .collect())
}

/// The status that the task's notices give it.
pub(crate) fn status_of(db: &Db<'_>, task: &TaskId) -> Result<DeliveryStatus> {
    Ok(if unreadable(db, task)?.is_empty() {
        rules::status_of(&of_task(db, task)?)
    } else {
        DeliveryStatus::Failed
    })
}

/// Brings an ended task's `deliveryStatus` into line with its notices.
pub(crate) fn refresh_status(db: &Db<'_>, task: &TaskId) -> Result<()> {
    task::sql::set_delivery_status(db, task, status_of(db, task)?)
}

/// The notices that `clause` selects, for the sender. One that cannot be read is held, so that it holds up no other.
pub(crate) fn readable(db: &Db<'_>, clause: &str, params: impl Params) -> Result<Vec<Notice>> {
    let mut notices = Vec::new();
    for row in db.rows_or_faults::<Notice, i64>(clause, params)? {
        match row {
            Ok(notice) => notices.push(notice),
            Err((id, _)) => {
                let hold = format!(
                    "UPDATE deliveries SET state = iif(NOT ({OWED}), 'dropped', 'held'), hold = ?2,
                     updated_at = ?3 WHERE id = ?1 RETURNING CAST(task_id AS TEXT)"
                );
                for task in db.values::<TaskId>(&hold, (id, Hold::Unreadable, db.now))? {
                    refresh_status(db, &task)?;
                }
            }
        }
    }
    Ok(notices)
}

/// The states that end at a deadline.
pub(crate) const TIMED: [State; 4] = [
    State::Draining,
    State::Covered,
    State::Session,
    State::PassedOver,
];

/// Up to `limit` notices that are new, or whose deadline in another state has passed.
pub(crate) fn due_in(db: &Db<'_>, state: State, limit: u32) -> Result<Vec<Notice>> {
    match state {
        State::New => readable(
            db,
            "WHERE state = 'new' AND ifnull(due_at, ?1) <= ?1 ORDER BY due_at, id LIMIT ?2",
            (db.now, limit),
        ),
        _ => readable(
            db,
            "WHERE state = ?1 AND due_at <= ?2 LIMIT ?3",
            (state, db.now, limit),
        ),
    }
}

/// Keeps the task's new notices from being routed before `until`, or with `None` no longer.
pub(crate) fn put_off_new(db: &Db<'_>, task: &TaskId, until: Option<Timestamp>) -> Result<()> {
    let sql = "UPDATE deliveries INDEXED BY deliveries_by_task SET due_at = ?2 WHERE task_id = ?1 AND state = 'new'";
    db.wakes.work();
    db.execute(sql, (task, until)).map(drop)
}

/// When [`due_in`] next has something.
pub(crate) fn next_due(db: &Db<'_>) -> Result<Option<Timestamp>> {
    let mut next = db
        .exists(
            "SELECT 1 FROM deliveries WHERE state = 'new' AND due_at IS NULL",
            [],
        )?
        .then_some(db.now);
    for state in TIMED.into_iter().chain([State::New]) {
        let due = db.value(
            "SELECT CAST(min(due_at) AS INTEGER) FROM deliveries WHERE state = ?1",
            [state],
        )?;
        next = next.into_iter().chain(due).min();
    }
    Ok(next)
}

/// Those that are being sent: all of them, or those of one message.
pub(crate) fn under_way(db: &Db<'_>, nonce: Option<&str>) -> Result<Vec<Notice>> {
    readable(
        db,
        "WHERE state = 'sending' AND (?1 IS NULL OR nonce = ?1)",
        [nonce],
    )
}

/// As [`under_way`], for a reader.
pub(crate) fn being_sent(db: &Db<'_>) -> Result<Vec<Notice>> {
    db.rows("WHERE state = 'sending'", [])
}

pub(crate) fn without_account(db: &Db<'_>) -> Result<Vec<Notice>> {
    readable(db, "WHERE state = 'pending' AND account_id IS NULL", [])
}

pub(crate) fn held_for_account(db: &Db<'_>) -> Result<Vec<Notice>> {
    db.rows("WHERE state = 'held' AND hold = 'no_account'", [])
}

/// Those that are addressed and not yet posted.
pub(crate) fn unposted(db: &Db<'_>) -> Result<Vec<Notice>> {
    db.rows(
        "WHERE state IN ('pending', 'sending', 'held') AND message_id IS NULL",
        [],
    )
}

/// Ends the back-off of every notice but the cards.
pub(crate) fn hurry(db: &Db<'_>) -> Result<()> {
    let sql = "UPDATE deliveries SET due_at = ?1 WHERE state = 'pending' AND due_at > ?1 AND kind <> 'card'";
    db.execute(sql, [db.now]).map(drop)
}

/// The first `limit` notices of the lane that `head` leads.
pub(crate) fn queued_with(db: &Db<'_>, head: &Notice, limit: u32) -> Result<Vec<Notice>> {
    let clause = format!(
        "{QUEUED} AND target = ?1 AND account_id = ?2 AND track = 'notices' ORDER BY id LIMIT ?3"
    );
    db.rows(&clause, params![head.target, head.account_id, limit])
}

/// `head`, and the others that its message stands for.
pub(crate) fn sharing_message(db: &Db<'_>, head: &Notice) -> Result<Vec<Notice>> {
    let clause = format!(
        "{QUEUED} AND target = ?1 AND account_id = ?2 AND track = ?5 AND (nonce = ?3 OR id = ?4)"
    );
    db.rows(
        &clause,
        params![
            head.target,
            head.account_id,
            head.nonce,
            head.id,
            head.track
        ],
    )
}

/// How many owed notices have yet to reach `chat` or a thread of it: all of them, or those that are held.
pub(crate) fn waiting_in(
    db: &Db<'_>,
    chat: &Target,
    account: &AccountId,
    only_held: bool,
) -> Result<u64> {
    let sql = format!("SELECT count(*) FROM deliveries INDEXED BY deliveries_by_state
         WHERE state IN ('pending', 'sending', 'held') AND (state = 'held' OR NOT ?3)
         AND {OWED} AND ifnull(account_id, 'default') = ?2
         AND (target = ?1 OR instr(target, ?1 || ':thread:') = 1 OR instr(target, ?1 || ':topic:') = 1)");
    db.count(&sql, (chat, account, only_held))
}

/// Whether a copy of a log is still to be sent.
pub(crate) fn any_log_waits(db: &Db<'_>) -> Result<bool> {
    let sql = "SELECT 1 FROM deliveries INDEXED BY deliveries_by_state WHERE state IN ('pending', 'sending') AND kind = 'log'";
    db.exists(sql, [])
}

/// Whether the task's notice includes others' results.
pub(crate) fn tells_of_others(db: &Db<'_>, task: &TaskId) -> Result<bool> {
    db.exists("SELECT 1 FROM deliveries WHERE told_by = ?1", [task])
}

/// Whether the task's notice includes as many as it can name.
pub(crate) fn names_no_more(db: &Db<'_>, task: &TaskId) -> Result<bool> {
    let sql = "SELECT 1 FROM deliveries WHERE told_by = ?1 AND state = 'dropped' LIMIT 1 OFFSET ?2";
    db.exists(sql, (task, limits::TOLD_OF - 1))
}

/// Makes the results that the task's notice includes wait for it again.
pub(crate) fn cover_again(db: &Db<'_>, task: &TaskId) -> Result<()> {
    db.execute(
        "UPDATE deliveries SET state = 'covered', due_at = ?2 WHERE told_by = ?1 AND state = 'dropped'",
        (task, db.now),
    )
    .map(drop)
}

/// When the oldest notice that could be sent, and has not been, became owed.
pub(crate) fn owed_since(db: &Db<'_>) -> Result<Option<Timestamp>> {
    db.value(&format!("SELECT min(created_at) FROM deliveries WHERE state IN ('new', 'pending', 'sending', 'session', 'passed_over', 'included', 'held') AND {OWED}"), [])
}

pub(crate) fn depth(db: &Db<'_>) -> Result<Depth> {
    let overdue = "SELECT count(*) FROM deliveries WHERE state = 'covered' AND due_at <= ?1";
    let count = |states| {
        db.count(
            &format!("SELECT count(*) FROM deliveries WHERE state IN ({states}) AND {OWED}"),
            [],
        )
    };
    Ok(Depth {
        pending: count("'new', 'draining', 'included', 'pending', 'sending'")?
            + db.count(overdue, [db.now])?,
        session_queued: count("'session', 'passed_over'")?,
        held: count("'held'")?,
    })
}

const AT_WORK: &str = "task_runs INDEXED BY siblings_at_work WHERE sibling_key = ?1 AND active AND delivery_status = 'pending'";
const NOT_ROUTED: &str = "deliveries INDEXED BY siblings_by_state WHERE sibling_key = ?1 AND state IN ('new', 'draining')";
const NOT_GIVEN: &str = "inbox_events INDEXED BY siblings_unheard WHERE sibling_key = ?1 AND remaining IS NULL AND acknowledged_at IS NULL";
const UNHEARD: &[&str] = &[AT_WORK, NOT_ROUTED, NOT_GIVEN];
const UNANSWERED: &str =
    "INDEXED BY siblings_by_state WHERE sibling_key = ?1 AND state IN ('session', 'passed_over')";

/// How many of their results the agent has yet to be given.
pub(crate) fn unheard_siblings(db: &Db<'_>, key: &str) -> Result<u64> {
    count_siblings(db, key, UNHEARD, None)
}

pub(crate) fn any_unheard(db: &Db<'_>, key: &str) -> Result<bool> {
    Ok(count_siblings(db, key, UNHEARD, Some(1))? > 0)
}

pub(crate) fn several_unheard(db: &Db<'_>, key: &str) -> Result<bool> {
    Ok(count_siblings(db, key, UNHEARD, Some(2))? > 1)
}

/// How many have yet to end, and will be announced.
pub(crate) fn siblings_at_work(db: &Db<'_>, key: &str) -> Result<u64> {
    count_siblings(db, key, &[AT_WORK], None)
}

/// Whether a result is still to come, or has gone to the agent after `notice` and has no answer yet.
pub(crate) fn any_after(db: &Db<'_>, key: &str, notice: &Notice) -> Result<bool> {
    let newest = newest_in(db, key, State::Session)?;
    Ok(newest.is_some_and(|it| it.id > notice.id)
        || count_siblings(db, key, &[AT_WORK, NOT_ROUTED], Some(1))? > 0)
}

pub(crate) fn newest_in(db: &Db<'_>, key: &str, state: State) -> Result<Option<Notice>> {
    let clause = "INDEXED BY siblings_by_state WHERE sibling_key = ?1 AND state = ?2 ORDER BY id DESC LIMIT 1";
    Ok(db.rows(clause, (key, state))?.pop())
}

/// The notices that are with the agent, or that it has passed over: as many as one message may stand for, since they
/// are all settled in one commit.
pub(crate) fn unanswered_siblings(db: &Db<'_>, key: &str) -> Result<Vec<Notice>> {
    db.rows(&format!("{UNANSWERED} LIMIT 1000"), [key])
}

pub(crate) fn any_unanswered(db: &Db<'_>, key: &str) -> Result<bool> {
    db.exists(&format!("SELECT 1 FROM deliveries {UNANSWERED}"), [key])
}

/// The notices in `state` that the message about `teller` stands for.
pub(crate) fn left_to(db: &Db<'_>, teller: &TaskId, state: State) -> Result<Vec<Notice>> {
    db.rows("WHERE told_by = ?1 AND state = ?2", (teller, state))
}

/// The other tasks of the notices in `states` that the message about `teller` stands for, oldest first.
pub(crate) fn told_with(db: &Db<'_>, teller: &TaskId, states: &[State]) -> Result<Vec<Task>> {
    let sql = "SELECT task_id FROM deliveries WHERE told_by = ?1 AND task_id <> ?1
               AND state IN (SELECT value FROM json_each(?2)) GROUP BY task_id ORDER BY min(id)";
    let ids = db.values::<TaskId>(sql, (teller, serde_json::json!(states)))?;
    let found = ids.iter().map(|id| task::sql::get(db, id).transpose());
    found.flatten().collect()
}

/// With `enough`, each set is counted no further than that.
fn count_siblings(db: &Db<'_>, key: &str, sets: &[&str], enough: Option<u8>) -> Result<u64> {
    let each = |rows| match enough {
        Some(limit) => format!("SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT {limit})"),
        None => format!("SELECT count(*) FROM {rows}"),
    };
    sets.iter().map(|rows| db.count(&each(rows), [key])).sum()
}
