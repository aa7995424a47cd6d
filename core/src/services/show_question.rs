//! Choosing the message that a question goes out in next: one of its pages, or the edit that closes it.

use super::{close_question, settle};
use crate::model::{
    AccountSettings, Delivery, Detail, Hold, Message, Result, State, Task, Withheld,
};
use crate::rules::asking;
use crate::rules::wording::{self, Style};
use crate::store::{Db, deliveries, questions};

/// `None` if `notice` was set aside.
pub(super) fn message_for(
    db: &Db<'_>,
    mut notice: Delivery,
    task: &Task,
    account: AccountSettings,
) -> Result<Option<(Message, Vec<Delivery>)>> {
    let Some(mut question) = questions::put_by(db, &notice)? else {
        let why = "its question cannot be read".into();
        return settle::give_up(db, notice, Hold::Unreadable, why).map(|()| None);
    };
    let is_posted = notice.message_id.is_some();
    if !(question.is_open() || is_posted && account.capabilities.edits) {
        notice.enter(
            if is_posted {
                State::Sent
            } else {
                State::Dropped
            },
            None,
        );
        return deliveries::save(db, &mut notice).map(|()| None);
    }
    if let Some(why) = asking::deafness(&account).filter(|_| !is_posted) {
        return settle::give_up(db, notice, Hold::NoAccount, why.to_string()).map(|()| None);
    }
    let is_status_only = account.detail == Detail::Status;
    let style = Style::new(account, db.now);
    // Only the sender knows how much its account may show, and how much fits in a message there.
    if question.pages.0.is_empty() {
        if is_status_only && (question.permission || question.detail.is_some()) {
            question.withheld = Some(Withheld::StatusOnly);
        }
        question.pages = wording::question_pages(&question, &style);
        questions::save(db, &question)?;
        close_question::refresh_waiting(db, &mut task.clone())?;
    }
    notice.outdated = false;
    Ok(Some((
        wording::question(&question, task, &style),
        vec![notice],
    )))
}
