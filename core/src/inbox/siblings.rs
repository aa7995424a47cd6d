//! One answer for the tasks that one person's message started.
//!
//! The agent is given their results one by one, and may pass over all but the last. Its answer to that one stands for
//! them all. If it gives none, one message of ours does.

use std::time::Duration;

use super::{Event, EventKind, StoredEvent, add_event, sql};
use crate::base::{Result, TaskId, Timestamp};
use crate::db::Db;
use crate::job;
use crate::notice::{self, Notice, Stands, State};
use crate::task::{self, Task};
use crate::view::{self, Style};

const MAX_RESULTS: usize = 200;
const UNANSWERED: [State; 2] = [State::PassedOver, State::Session];

/// These events as their agent is given them.
pub(super) fn give(db: &Db<'_>, stored: Vec<StoredEvent>) -> Result<Vec<Event>> {
    let mut given = Vec::new();
    for mut event in stored {
        let Some(task) = task::sql::get(db, &event.task_id)? else {
            continue;
        };
        if event.remaining.is_none() {
            count_remaining(db, &mut event, &task)?;
        }
        let (mut text, mut results) = (event.text.clone(), Vec::new());
        if event.kind == EventKind::Result {
            if event.remaining == Some(0) {
                results = answered_with(db, &event, &task)?;
            }
            if !results.is_empty() {
                let all = Vec::from_iter(results.iter().chain([&task]));
                let roundup = view::roundup(db, &all, 0, &Style::unrestricted(db.now))?;
                text = format!("{text}\n\n{roundup}");
            }
            let below = (results.iter().chain([&task])).map(|it| task::sql::spoken_for(db, it));
            results.extend(below.collect::<Result<Vec<_>>>()?.concat());
            results.sort_by_key(Task::went_well);
            results.truncate(MAX_RESULTS);
        }
        given.push(Event {
            id: event.event_id,
            kind: event.kind,
            session_key: event.session_key,
            remaining: event.remaining.unwrap_or(0).unsigned_abs(),
            text,
            task,
            results,
        });
    }
    Ok(given)
}

/// The last of the siblings takes on those that have no answer yet.
fn count_remaining(db: &Db<'_>, event: &mut StoredEvent, task: &Task) -> Result<()> {
    let Some(key) = &task.sibling_key else {
        event.remaining = Some(0);
        return Ok(());
    };
    let counts_itself = event.sibling_key.is_some() || task.is_active();
    let remaining = notice::sql::unheard_siblings(db, key)?.saturating_sub(counts_itself.into());
    event.remaining = Some(remaining.cast_signed());
    sql::save_remaining(db, event)?;
    if remaining > 0 || event.kind != EventKind::Result {
        return Ok(());
    }
    let answer_by = db.now + db.settings.handoff_deadline;
    for mut other in notice::sql::unanswered_siblings(db, key)? {
        if other.id != event.delivery_id {
            other.told_by = Some(task.task_id.clone());
            other.put_off(answer_by);
            notice::sql::save(db, &mut other)?;
        }
    }
    Ok(())
}

/// The siblings that an answer to the last event is about, even if the chat has had our own message meanwhile.
fn answered_with(db: &Db<'_>, event: &StoredEvent, task: &Task) -> Result<Vec<Task>> {
    let teller = notice::sql::get(db, event.delivery_id)?.and_then(|notice| notice.told_by);
    let teller = teller.as_ref().unwrap_or(&task.task_id);
    let states = [
        State::Session,
        State::PassedOver,
        State::Included,
        State::Sent,
    ];
    let mut others = notice::sql::told_with(db, teller, &states)?;
    others.extend(task::sql::get(db, teller)?);
    others.retain(|other| other.task_id != task.task_id);
    Ok(others)
}

/// Whether silence about `event` only means that the agent waits for more.
pub(super) fn are_more_to_come(db: &Db<'_>, event: &StoredEvent) -> Result<bool> {
    match &event.sibling_key {
        Some(key) => Ok(event.remaining > Some(0) || notice::sql::any_unheard(db, key)?),
        None => Ok(false),
    }
}

pub(super) fn pass_over(db: &Db<'_>, task: &Task, mut notice: Notice) -> Result<()> {
    // An agent that works on several events at once may have answered the last one first.
    if let Some(last) = notice.told_by.clone()
        && is_answered(&notice::sql::of_task(db, &last)?)
    {
        include(db, [notice], &last)?;
        return settle(db, &last);
    }
    let deadline = notice.created_at + db.settings.drain_deadline;
    let deadline = notice.due_at().map_or(deadline, |due| due.max(deadline));
    notice.stands = Stands::PassedOver(task.conversation.as_ref().map(|_| deadline));
    db.wakes.work();
    notice::sql::save(db, &mut notice)
}

/// Where silence about `last` would hide a failure among its siblings, has our own message stand for them all. Says
/// whether it does.
pub(super) fn overrule_silence(db: &Db<'_>, last: &Task, notice: &Notice) -> Result<bool> {
    let others = notice::sql::told_with(db, &last.task_id, &UNANSWERED)?;
    let has_failure = others.iter().chain([last]).any(Task::needs_attention);
    if others.is_empty() || !has_failure || last.conversation.is_none() {
        return Ok(false);
    }
    for state in UNANSWERED {
        include(
            db,
            notice::sql::left_to(db, &last.task_id, state)?,
            &last.task_id,
        )?;
    }
    tell_chat(db, last, notice.clone()).map(|()| true)
}

/// Sends our own message in place of the agent's.
fn tell_chat(db: &Db<'_>, task: &Task, mut notice: Notice) -> Result<()> {
    notice.brief = notice::rules::is_for_a_group(task);
    notice.told_by = None;
    notice::rules::address(&mut notice, task, db.now);
    db.wakes.work();
    notice::sql::save(db, &mut notice)
}

fn is_answered(notices: &[Notice]) -> bool {
    let any_in = |state| {
        let mut results = notices.iter().filter(|it| it.kind().tells_the_result());
        results.any(|it| it.state() == state)
    };
    any_in(State::Sent) && !any_in(State::Session) && !any_in(State::PassedOver)
}

/// The agent has answered for `last`, under `teller`, and so for those that it passed over before.
pub(super) fn include_passed_over(db: &Db<'_>, last: &TaskId, teller: &TaskId) -> Result<()> {
    include(
        db,
        notice::sql::left_to(db, last, State::PassedOver)?,
        teller,
    )
}

/// Has the message about `teller` stand for these too.
pub(super) fn include(
    db: &Db<'_>,
    notices: impl IntoIterator<Item = Notice>,
    teller: &TaskId,
) -> Result<()> {
    for mut notice in notices {
        notice.leave_to(teller, Stands::Included);
        notice::sql::save(db, &mut notice)?;
        notice::sql::refresh_status(db, &notice.task_id)?;
    }
    Ok(())
}

/// Once nothing about `teller` is on its way to the chat any more, the results that it included share its fate.
pub(crate) fn settle(db: &Db<'_>, teller: &TaskId) -> Result<()> {
    let included = notice::sql::left_to(db, teller, State::Included)?;
    if included.is_empty() {
        return Ok(());
    }
    let mut fate = Stands::Sent;
    for own in notice::sql::of_task(db, teller)? {
        match own.state() {
            _ if !own.kind().tells_the_result() => {}
            State::Pending | State::Sending | State::Held => return Ok(()),
            State::Dismissed => fate = Stands::Dismissed,
            _ => {}
        }
    }
    for mut notice in included {
        notice.stands = fate;
        notice::sql::save(db, &mut notice)?;
        notice::sql::refresh_status(db, &notice.task_id)?;
        if let Some(task) = task::sql::get(db, &notice.task_id)?.filter(|_| fate == Stands::Sent) {
            job::runs::confirmed(db, &task, notice.kind())?;
        }
    }
    Ok(())
}

/// `task` will bring the agent no further event. If its siblings waited for just that, they get one of their own.
pub(crate) fn review(db: &Db<'_>, task: &Task) -> Result<()> {
    if let Some(key) = &task.sibling_key
        && let Some(mut notice) = notice::sql::newest_in(db, key, State::PassedOver)?
        && notice::sql::newest_in(db, key, State::Session)?.is_none()
        && !notice::sql::any_unheard(db, key)?
        && let Some(last) = task::sql::get(db, &notice.task_id)?
    {
        let deadline = db.now + db.settings.handoff_deadline;
        notice.stands = Stands::Session(last.conversation.as_ref().map(|_| deadline));
        notice.told_by = None;
        notice::sql::save(db, &mut notice)?;
        db.wakes.work();
        add_event(db, &last, &notice, EventKind::Result)?;
    }
    Ok(())
}

/// The time to answer for `notice` is up. It waits on, or goes to the chat for all of its siblings that have ended.
pub(crate) fn fall_back(db: &Db<'_>, task: &Task, mut notice: Notice) -> Result<()> {
    let at_the_latest = notice.created_at + db.settings.drain_deadline;
    if db.now < at_the_latest
        && let Some(later) = worth_waiting_until(db, task, &notice)?
    {
        notice.put_off(later.min(at_the_latest));
        return notice::sql::save(db, &mut notice);
    }
    if let Some(key) = &task.sibling_key {
        // The reply to its last sibling may have covered it, though the agent never said so.
        if let Some(last) = &notice.told_by
            && is_answered(&notice::sql::of_task(db, last)?)
        {
            notice.uncertain_since = Some(db.now);
        }
        let unanswered = notice::sql::unanswered_siblings(db, key)?.into_iter();
        include(
            db,
            unanswered.filter(|other| other.id != notice.id),
            &task.task_id,
        )?;
    }
    tell_chat(db, task, notice)
}

/// There is reason to wait while a sibling is still to come, and while the agent works its way towards `notice`.
fn worth_waiting_until(db: &Db<'_>, task: &Task, notice: &Notice) -> Result<Option<Timestamp>> {
    let patience = db.settings.handoff_deadline.max(Duration::from_secs(1));
    if let Some(key) = &task.sibling_key
        && notice::sql::any_after(db, key, notice)?
    {
        return Ok(Some(db.now + patience));
    }
    let Some(owner) = &task.owner_key else {
        return Ok(None);
    };
    let answered_at = sql::last_answer_before(db, &owner.agent(), notice, db.now - patience)?;
    Ok(answered_at.map(|at| at + patience))
}
