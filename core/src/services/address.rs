//! Pointing a message at the person who asked.

use crate::model::{AccountSettings, Addressee, Delivery, Kind, Result, Target};
use crate::rules::addressing;
use crate::store::{Db, aliases, deliveries, questions, tasks};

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
        if let Some(user) = addressing::pinged(&task, notice.kind, target, account)
            && !is_continuation(db, notice)?
        {
            addressee.user = Some(user.clone());
        }
        if let ([_], Some(asked)) = (notices, addressing::asked_in(&task)) {
            let asked_now = aliases::current(db, &asked)?;
            addressee.reply_to = addressing::answered(&task, &asked_now, target, account).cloned();
        }
    }
    Ok(addressee)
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
