//! Choosing the words that a notice goes out in: its own, or a digest's.

use super::{settle, show_question};
use crate::model::{AccountSettings, Delivery, Hold, Kind, Message, Result, State, Task};
use crate::rules::wording::{self, Style};
use crate::rules::{addressing, card};
use crate::store::{Db, deliveries, tasks};

/// A backlog this short goes as separate notices, each in full.
const MAX_SEPARATE: usize = 3;

const MAX_DIGESTED: u32 = 200;

/// The message that `head` goes out in, with every notice that it stands for. `None` if `head` was set aside.
pub(super) fn message_for(
    db: &Db<'_>,
    mut head: Delivery,
    account: AccountSettings,
) -> Result<Option<(Message, Vec<Delivery>)>> {
    if let Some(message) = head.message.clone().filter(|_| head.kind.is_owed()) {
        return Ok(Some((message, deliveries::sharing_message(db, &head)?)));
    }
    let Some(task) = tasks::get(db, &head.task_id)? else {
        return settle::give_up(db, head, Hold::Refused, "its task cannot be read".into())
            .map(|()| None);
    };
    if head.kind == Kind::Question {
        return show_question::message_for(db, head, &task, account);
    }
    if card::is_overtaken(&head, &task, &account.capabilities) {
        head.enter(
            if head.message_id.is_some() {
                State::Sent
            } else {
                State::Dropped
            },
            None,
        );
        return deliveries::save(db, &mut head).map(|()| None);
    }
    let (backlog, style) = (backlog(db, &head, &account)?, Style::new(account, db.now));
    if backlog.len() > MAX_SEPARATE {
        let entries: Vec<_> = backlog
            .iter()
            .map(|(notice, task)| (task, notice.brief))
            .collect();
        let (message, named) = wording::digest(&entries, &style);
        let notices = backlog
            .into_iter()
            .filter(|(_, task)| named.contains(&task.task_id));
        return Ok(Some((message, notices.map(|(notice, _)| notice).collect())));
    }
    let style = style.brief_if(head.brief);
    let message = if head.kind == Kind::Card {
        wording::card(&task, &style)
    } else {
        wording::notice(&task, head.kind, &style)
    };
    Ok(Some((message, vec![head])))
}

/// The run of plain results, starting with `head`, that a digest could stand for. Like any message, it pings one
/// person at most.
fn backlog(
    db: &Db<'_>,
    head: &Delivery,
    account: &AccountSettings,
) -> Result<Vec<(Delivery, Task)>> {
    let (mut backlog, mut pinged) = (Vec::new(), None);
    if wording::is_digestible(head) {
        for notice in deliveries::queued_with(db, head, MAX_DIGESTED)?
            .into_iter()
            .take_while(wording::is_digestible)
        {
            // A digest's one line has no room for the results that a cron task speaks for.
            if deliveries::tells_of_others(db, &notice.task_id)? {
                break;
            }
            let Some(task) = tasks::get(db, &notice.task_id)? else {
                continue;
            };
            if let Some(target) = &notice.target
                && let Some(user) = addressing::pinged(&task, notice.kind, target, account)
                && pinged.get_or_insert_with(|| user.clone()) != user
            {
                break;
            }
            backlog.push((notice, task));
        }
    }
    Ok(backlog)
}
