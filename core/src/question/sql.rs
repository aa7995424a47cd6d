//! `questions`: what work has asked, and the answers.

use super::{Asker, Options, Pages, Question, QuestionStatus, Withdrawal, Withheld};
use crate::base::{QuestionId, Result, TaskId};
use crate::db::{Db, record, stored_as_json, stored_as_name, update};
use crate::notice::Notice;
use crate::task::Cursor;
use crate::text::WithPhrases;

stored_as_name!(QuestionStatus, Withdrawal, Withheld);
stored_as_json!(Asker, Pages);
stored_as_json!(Options => |it: &Options| it.0.with_phrases());

record! {
    Question in "questions": question_id, task_id, status, asked_at, expires_at, closed_at, asker, ends_task, permission,
    free_text, withheld, option_index, answered_by, answered_by_name, reason, error, pages_sent, options,
    denials, answer, detail, pages;
    spread: text,
}

pub(super) fn insert(db: &Db<'_>, question: &Question) -> Result<()> {
    db.insert(question)
}

pub(crate) fn get(db: &Db<'_>, id: &QuestionId) -> Result<Option<Question>> {
    Ok(db.rows("WHERE question_id = ?1", [id])?.pop())
}

/// The question that `notice` puts, if it is that kind.
pub(crate) fn put_by(db: &Db<'_>, notice: &Notice) -> Result<Option<Question>> {
    notice
        .question_id()
        .as_ref()
        .map_or(Ok(None), |id| get(db, id))
}

pub(crate) fn save(db: &Db<'_>, question: &Question) -> Result<()> {
    update!(question in "questions" by question_id:
        status, closed_at, withheld, answer, option_index, answered_by, answered_by_name, reason, error, pages, pages_sent).run(db)
}

/// The one question whose id starts with `prefix`.
pub(super) fn starting_with(db: &Db<'_>, prefix: &str) -> Result<Option<Question>> {
    let clause = "WHERE question_id >= ?1 AND question_id < ?1 || '~' LIMIT 2";
    let mut found = db.rows(clause, [prefix])?;
    Ok(found.pop().filter(|_| found.is_empty()))
}

/// Oldest first.
pub(super) fn open_of(db: &Db<'_>, task: &TaskId) -> Result<Vec<Question>> {
    db.rows(
        "INDEXED BY questions_open WHERE status = 'open' AND task_id = ?1 ORDER BY seq",
        [task],
    )
}

pub(super) fn latest_of(db: &Db<'_>, task: &TaskId) -> Result<Option<Question>> {
    Ok(db
        .rows("WHERE task_id = ?1 ORDER BY seq DESC LIMIT 1", [task])?
        .pop())
}

pub(crate) fn open(db: &Db<'_>) -> Result<Vec<Question>> {
    db.rows("INDEXED BY questions_open WHERE status = 'open'", [])
}

/// The places of the open questions, oldest first. They are negative, since the places of a list fall.
pub(crate) fn open_by_age(db: &Db<'_>) -> Result<Vec<Cursor>> {
    let sql =
        "SELECT -seq FROM questions INDEXED BY questions_open WHERE status = 'open' ORDER BY seq";
    db.map(sql, [], place)
}

/// The places of a task's other questions, newest first.
pub(super) fn closed_of(db: &Db<'_>, task: &TaskId) -> Result<Vec<Cursor>> {
    let sql = "SELECT seq FROM questions INDEXED BY questions_by_task WHERE task_id = ?1 AND status <> 'open' ORDER BY seq DESC";
    db.map(sql, [task], place)
}

fn place(row: &rusqlite::Row<'_>) -> rusqlite::Result<Cursor> {
    Ok(Cursor::untimed(row.get(0)?))
}

pub(crate) fn at(db: &Db<'_>, place: Cursor) -> Result<Option<Question>> {
    Ok(db.rows("WHERE seq = abs(?1)", [place.seq])?.pop())
}
