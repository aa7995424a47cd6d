//! Pointing a message at the person who asked.

use crate::model::{AccountSettings, Addressee, Delivery, Kind, Result, State, Target, Task};
use crate::rules::addressing;
use crate::store::{Db, aliases, deliveries, questions, siblings, tasks};

/// Of the message that stands for `notices`. A digest answers no single message.
pub(super) fn addressee(
    db: &Db<'_>,
    notices: &[Delivery],
    target: &Target,
    account: &AccountSettings,
) -> Result<Addressee> {
    let mut addressee = Addressee::default();
    for notice in notices.iter().filter(|notice| notice.file.is_none()) {
        let Some(task) = tasks::get(db, &notice.task_id)? else {
            continue;
        };
        let included = siblings::told_with(db, &task.task_id, &[State::Included])?;
        if let Some(user) = (included.iter().chain([&task]))
            .find_map(|it| addressing::pinged(it, notice.kind, target, account))
            && !is_continuation(db, notice)?
        {
            addressee.user = Some(user.clone());
        }
        let is_an_answer =
            notice.kind == Kind::Reply || notice.brief && notice.kind.tells_the_result();
        let task = if is_an_answer {
            asked_for(db, task)?
        } else {
            task
        };
        if let ([_], Some(asked)) = (notices, addressing::asked_in(&task)) {
            let asked_now = aliases::current(db, &asked)?;
            addressee.reply_to = addressing::answered(&task, &asked_now, target, account).cloned();
        }
    }
    Ok(addressee)
}

/// The task that a message asked for: this one, or else the nearest above it.
fn asked_for(db: &Db<'_>, task: Task) -> Result<Task> {
    if task.asked_by_message().is_some() {
        return Ok(task);
    }
    let is_its_ask = |it: &Task| {
        it.asked_by_message().is_some() && it.requester_user_id == task.requester_user_id
    };
    Ok(tasks::ancestors(db, &task)?
        .into_iter()
        .find(is_its_ask)
        .unwrap_or(task))
}

/// A long question or an agent's long reply comes in parts, and pings once.
fn is_continuation(db: &Db<'_>, notice: &Delivery) -> Result<bool> {
    if let Some(id) = &notice.question_id {
        return Ok(questions::get(db, id)?.is_some_and(|question| question.pages_sent > 0));
    }
    Ok(notice.kind == Kind::Reply
        && deliveries::of_task(db, &notice.task_id)?
            .iter()
            .any(|other| other.kind == Kind::Reply && other.id < notice.id))
}
