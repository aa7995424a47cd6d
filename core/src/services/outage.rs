//! Telling `fallback_to` that a chat cannot be reached, and that it can be again.

use super::publish;
use crate::model::{AccountId, Bulletin, Delivery, Kind, Origin, Result, Target, Task};
use crate::store::{Db, aliases, deliveries, outages};

/// `notice` now counts as failed. Only the first of a chat's failures is news.
pub(super) fn begin(db: &Db<'_>, task: &Task, notice: &Delivery) -> Result<()> {
    let (Some(fallback), Some(target)) = (&db.settings.fallback_to, &notice.target) else {
        return Ok(());
    };
    let account = notice.account_id.clone().unwrap_or_default();
    let is_second_place = aliases::current(db, fallback)? == *target
        || (task.bulletin.as_ref()).is_some_and(Bulletin::is_about_an_outage);
    // A file that keeps failing says nothing of its chat.
    let since = notice.failing_since.unwrap_or(db.now);
    if is_second_place || notice.kind == Kind::File || !outages::begin(db, target, &account, since)?
    {
        return Ok(());
    }
    let chat = target.chat();
    let bulletin = Bulletin::Unreachable {
        waiting: deliveries::waiting_in(db, &chat, &account, false)?,
        reason: notice.last_error.clone().unwrap_or_default(),
        chat: target.clone(),
    };
    publish::bulletin(db, bulletin, Origin::new(fallback, None))
}

/// A message has reached `target`. That says nothing of another thread there, which may be the one that is gone.
pub(super) fn end(db: &Db<'_>, target: &Target, account: &AccountId) -> Result<()> {
    let Some(fallback) = &db.settings.fallback_to else {
        return Ok(());
    };
    let chat = target.chat();
    let Some((failed, since)) = outages::of(db, &chat, account)? else {
        return Ok(());
    };
    let held = deliveries::waiting_in(db, &chat, account, true)?;
    if failed != *target && failed != chat && held > 0 {
        return Ok(());
    }
    outages::end(db, &chat, account)?;
    let chat = target.clone();
    let bulletin = Bulletin::Reachable { chat, since, held };
    publish::bulletin(db, bulletin, Origin::new(fallback, None))
}

/// An operator has dealt with a notice for `task`'s chat. If that was the last, the next failure there is news again.
pub(super) fn forget_if_cleared(db: &Db<'_>, task: &Task) -> Result<()> {
    let account = task.account_id().cloned().unwrap_or_default();
    match task.conversation.as_ref().map(Target::chat) {
        Some(chat)
            if outages::of(db, &chat, &account)?.is_some()
                && deliveries::waiting_in(db, &chat, &account, false)? == 0 =>
        {
            outages::end(db, &chat, &account)
        }
        _ => Ok(()),
    }
}
