//! Sending a task's files after the message that told of it, and telling of those that do not go.

use super::rules;
use crate::base::Result;
use crate::db::Db;
use crate::message::{LeftOut, Message};
use crate::notice::Hold;
use crate::notice::{self, Kind, Notice, Says, Stands, State, Track};
use crate::route::Account;
use crate::settings::{AccountSettings, Detail};
use crate::task::{self, Task};
use crate::view::{self, Style};

/// `notice` has reached its chat, and so the files of each task that it tells of may follow.
pub(crate) fn after(db: &Db<'_>, task: &Task, notice: &Notice) -> Result<()> {
    if !notice.kind().tells_the_result() {
        return Ok(());
    }
    queue_files(db, task)?;
    let descendants = task::sql::told_by(db, &task.task_id)?;
    let siblings = notice::sql::told_with(db, &task.task_id, &[State::Sent])?;
    for other in descendants.into_iter().chain(siblings) {
        queue_files(db, &other)?;
        tell_of_omissions(db, &other)?;
    }
    // An agent's own words may not have said what was left out.
    match notice.kind() {
        Kind::Reply => tell_of_omissions(db, task),
        _ => Ok(()),
    }
}

/// The task's only file, if `notice` is about to be tried for the first time and could bring it along.
pub(crate) fn sole_file(
    db: &Db<'_>,
    notice: &Notice,
    account: &AccountSettings,
) -> Result<Option<String>> {
    let is_in_full = !notice.brief && account.detail == Detail::Full;
    if !(notice.kind().tells_the_result() && notice.attempts == 0 && is_in_full) {
        return Ok(None);
    }
    let task = task::sql::get(db, &notice.task_id)?;
    let mut kept = task.iter().flat_map(Task::attachments).filter(|it| it.kept);
    let (Some(file), None) = (kept.next(), kept.next()) else {
        return Ok(None);
    };
    let rows = notice::sql::of_task(db, &notice.task_id)?;
    Ok(Some(file.name.clone()).filter(|name| !has_row(&rows, name)))
}

fn has_row(rows: &[Notice], file: &str) -> bool {
    rows.iter()
        .any(|row| row.file().is_some_and(|it| it == file))
}

/// Queues each of the task's files that has not been, once the chat has been told of the task.
pub(super) fn queue_files(db: &Db<'_>, task: &Task) -> Result<()> {
    if task.attachments().is_empty() {
        return Ok(());
    }
    let rows = notice::sql::of_task(db, &task.task_id)?;
    let Some(lead) = lead(db, task, &rows, |it| it.message_id.is_some())? else {
        return Ok(());
    };
    for file in task.attachments().iter().filter(|file| file.kept) {
        if !has_row(&rows, &file.name) {
            queue(db, task, &lead, Says::File(file.name.clone()))?;
        }
    }
    Ok(())
}

/// Notes and saves files that do not go. If the notice is past naming them, they get a message of their own.
pub(crate) fn leave_out(db: &Db<'_>, task: &mut Task, files: Vec<LeftOut>) -> Result<()> {
    let mut is_new = false;
    for file in files {
        is_new |= rules::leave_out(task, file);
    }
    if !is_new {
        return Ok(());
    }
    task::sql::save_files(db, task)?;
    let rows = notice::sql::of_task(db, &task.task_id)?;
    match lead(db, task, &rows, |it| it.attempts > 0)? {
        Some(lead) => add_afterword(db, task, &lead, &rows),
        None => Ok(()),
    }
}

fn tell_of_omissions(db: &Db<'_>, task: &Task) -> Result<()> {
    if !task.has_omissions() {
        return Ok(());
    }
    let rows = notice::sql::of_task(db, &task.task_id)?;
    match lead(db, task, &rows, |it| it.message_id.is_some())? {
        Some(lead) if !rows.iter().any(is_afterword) => queue(db, task, &lead, Says::FilesLeftOut),
        _ => Ok(()),
    }
}

/// The platform will not take the file in `row`. The chat is told why, in words.
pub(crate) fn refused(db: &Db<'_>, row: &mut Notice) -> Result<()> {
    let (Some(name), Some(mut task)) = (row.file().cloned(), task::sql::get(db, &row.task_id)?)
    else {
        return Ok(());
    };
    if row.kind() == Kind::Log {
        (row.says, row.nonce, row.uncertain_since) = (Says::LogRefused, None, None);
        row.stands = Stands::Pending(db.now);
        return Ok(());
    }
    row.stands = Stands::Dropped;
    rules::mark_refused(&mut task, &name, row.last_error.clone());
    task::sql::save_files(db, &task)?;
    add_afterword(db, &task, row, &notice::sql::of_task(db, &task.task_id)?)
}

/// The file in `row` has failed for too long to hold up others. It goes on being tried, and the chat is told so.
pub(crate) fn let_others_pass(db: &Db<'_>, row: &mut Notice) -> Result<()> {
    if row.kind() == Kind::Log {
        return refused(db, row);
    }
    row.escalated = true;
    let is_new = std::mem::replace(&mut row.track, Track::Stragglers) != Track::Stragglers;
    match task::sql::get(db, &row.task_id)? {
        Some(task) if is_new => {
            add_afterword(db, &task, row, &notice::sql::of_task(db, &task.task_id)?)
        }
        _ => Ok(()),
    }
}

/// Makes the files that a platform refused owed again, for a retry. Says whether there were any.
pub(crate) fn hold_refused(db: &Db<'_>, task: &mut Task) -> Result<bool> {
    let names = rules::unmark_refused(task);
    if names.is_empty() {
        return Ok(false);
    }
    let has_omissions = task.has_omissions();
    for mut row in notice::sql::of_task(db, &task.task_id)? {
        if matches!(&row.says, Says::File(name) if names.contains(name)) {
            row.stands = Stands::Held(Hold::Refused);
        } else if is_afterword(&row) && matches!(row.state(), State::Held | State::Pending) {
            row.message = None;
            row.stands = match has_omissions {
                true => Stands::Held(Hold::Refused),
                false => Stands::Dropped,
            };
        } else {
            continue;
        }
        notice::sql::save(db, &mut row)?;
    }
    task::sql::save_files(db, task).map(|()| true)
}

/// The caption of the file in `row`, or the words that stand in for files. `None` if `row` was set aside.
pub(crate) fn message_for(
    db: &Db<'_>,
    mut row: Notice,
    task: &Task,
    account: AccountSettings,
) -> Result<Option<(Message, Vec<Notice>)>> {
    let mut stragglers = notice::sql::of_task(db, &task.task_id)?;
    stragglers.retain(|it| it.track == Track::Stragglers && it.is_outstanding());
    let is_overtaken = is_afterword(&row) && stragglers.is_empty() && !task.has_omissions();
    // Or it has been redirected, or the config has changed.
    if is_overtaken || row.brief || account.detail != Detail::Full {
        row.stands = Stands::Dropped;
        notice::sql::save(db, &mut row)?;
        return notice::sql::refresh_status(db, &row.task_id).map(|()| None);
    }
    let style = Style::new(account, db.now);
    let message = match (&row.says, &row.last_error) {
        (Says::File(name) | Says::Log(name), _) => view::caption(task, name, &style),
        (Says::LogRefused, Some(why)) => view::log_refused(task, why, &style),
        _ => view::afterword(task, &stragglers, &style),
    };
    Ok(Some((message, vec![row])))
}

/// The latest message that told a chat of the task in full, by itself or as part of another's.
fn lead(
    db: &Db<'_>,
    task: &Task,
    rows: &[Notice],
    has_gone: fn(&Notice) -> bool,
) -> Result<Option<Notice>> {
    let mut tellers = Vec::from_iter(rows.iter().filter_map(|row| row.told_by.clone()));
    // A cancel gives no row to those that its notice only counts.
    if !rows.iter().any(|row| row.kind().tells_the_result()) {
        let ancestors = task::sql::ancestors(db, task)?.into_iter();
        let cancellers = ancestors.filter(|it| task::rules::went_with(it, task));
        tellers.extend(cancellers.map(|it| it.task_id));
    }
    let mut notices = rows.to_vec();
    for teller in &tellers {
        notices.extend(notice::sql::of_task(db, teller)?);
    }
    notices.retain(|it| it.kind().tells_the_result() && !it.brief && has_gone(it));
    Ok(notices.pop())
}

fn is_afterword(row: &Notice) -> bool {
    row.says == Says::FilesLeftOut
}

/// One that is still to be worded will name this file too.
fn add_afterword(db: &Db<'_>, task: &Task, lead: &Notice, rows: &[Notice]) -> Result<()> {
    if rows
        .iter()
        .any(|row| is_afterword(row) && row.is_unwritten())
    {
        return Ok(());
    }
    queue(db, task, lead, Says::FilesLeftOut)
}

fn queue(db: &Db<'_>, task: &Task, lead: &Notice, says: Says) -> Result<()> {
    let (Some(target), Some(id)) = (&lead.target, &lead.account_id) else {
        return Ok(());
    };
    let account = Account::new(target.platform(), id.clone());
    if db.settings.account(&account).detail != Detail::Full {
        return Ok(());
    }
    let mut row = notice::sql::add(db, task, says)?;
    (row.target, row.account_id) = (Some(target.clone()), Some(id.clone()));
    row.stands = Stands::Pending(db.now);
    notice::sql::save(db, &mut row)?;
    notice::sql::refresh_status(db, &task.task_id)
}
