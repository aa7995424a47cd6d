//! Recording what a platform answered: for the notice, for `fallback_to`, and for a chat that has a new name.

use std::collections::BTreeSet;

use super::rules::{self, Attempt, Setback};
use super::sql;
use crate::base::{AccountId, Result};
use crate::channel::{AccountState, Health, SendError, Sent};
use crate::db::Db;
use crate::inbox::{self, EventKind, siblings};
use crate::notice::{self, Hold, Kind, Notice, Stands, State};
use crate::route::{Account, Origin, SessionKey, Target};
use crate::task::{self, Alert, Task, audience};
use crate::{alert, files, flow, job, question, session};

/// What a new sender does first. Whatever the last one left under way may have been posted, and whatever it could
/// not send may go now, with this process's network and tokens.
pub(super) fn take_over(db: &Db<'_>, is_resident: bool) -> Result<()> {
    for mut notice in notice::sql::under_way(db, None)? {
        rules::doubt(&mut notice);
        rules::part_from_file(&mut notice);
        notice.stands = Stands::Pending(db.now);
        follow_redirect(db, &mut notice)?;
        notice::sql::save(db, &mut notice)?;
    }
    notice::sql::hurry(db)?;
    sql::forgive(db)?;
    sql::reconsider(db)?;
    if is_resident {
        release_held_for_account(db)?;
    }
    Ok(())
}

/// There may be an account for them now.
pub(super) fn release_held_for_account(db: &Db<'_>) -> Result<()> {
    db.wakes.work();
    for mut held in notice::sql::held_for_account(db)? {
        held.stands = Stands::Pending(db.now);
        save(db, held)?;
    }
    Ok(())
}

/// Notes that a sender died while it worked on these notices.
pub(super) fn crashes(db: &Db<'_>, notices: &[i64]) -> Result<()> {
    let is_unsent = |it: &Notice| it.state() == State::Pending || it.is_outstanding();
    for &id in notices {
        if let Some(mut notice) = notice::sql::get(db, id)?.filter(is_unsent) {
            rules::crashed_on(&mut notice, db.now);
            save(db, notice)?;
        }
    }
    Ok(())
}

pub(super) fn answer(
    db: &Db<'_>,
    attempt: &Attempt,
    outcome: &Result<Sent, SendError>,
) -> Result<()> {
    let health = match outcome {
        Ok(sent) => {
            confirm(db, attempt, sent).map(|()| Some(Health::new(AccountState::Connected)))?
        }
        Err(error) => fail(db, attempt, error)?,
    };
    let account = db.settings.account(&attempt.account);
    match health {
        // An account that receives for itself has its connection to judge by.
        Some(now) if account.command.is_none() || account.hosted.is_some() => {
            session::sql::set_health(db, &attempt.account, &now)
        }
        _ => Ok(()),
    }
}

fn confirm(db: &Db<'_>, attempt: &Attempt, sent: &Sent) -> Result<()> {
    if let Some(alias) = &sent.alias {
        learn_alias(db, &attempt.account, alias, &attempt.target)?;
    }
    for mut notice in notice::sql::under_way(db, Some(&attempt.nonce))? {
        rules::confirm(&mut notice, sent);
        let task = task::sql::get(db, &notice.task_id)?;
        match &task {
            Some(task) if notice.kind() == Kind::Card => {
                notice::rules::schedule_card(&mut notice, task, db.now)
            }
            Some(_) if notice.kind() == Kind::Question => {
                if let Some(mut question) = question::sql::put_by(db, &notice)? {
                    question::rules::turn_page(&mut question, &mut notice, db.now);
                    question::sql::save(db, &question)?;
                }
            }
            Some(task) => {
                inbox::sql::withdraw(db, &notice, EventKind::Undelivered)?;
                job::runs::confirmed(db, task, notice.kind())?;
            }
            None => {}
        }
        save(db, notice.clone())?;
        siblings::settle(db, &notice.task_id)?;
        task.iter()
            .try_for_each(|task| files::sending::after(db, task, &notice))?;
    }
    let target = session::sql::current_name(db, &attempt.target)?;
    end_outage(db, &target, &attempt.account.id)
}

fn fail(db: &Db<'_>, attempt: &Attempt, error: &SendError) -> Result<Option<Health>> {
    let Attempt {
        account, target, ..
    } = attempt;
    if let SendError::Moved(chat) = error {
        learn_alias(db, account, target, chat)?;
    }
    let notices = notice::sql::under_way(db, Some(&attempt.nonce))?;
    let setback = Setback::new(attempt, error, notices.first(), db.settings, db.now);
    let (mut of_chat, mut of_account) = (
        sql::bucket(db, account, Some(target))?,
        sql::bucket(db, account, None)?,
    );
    if setback.pause(&mut of_chat, &mut of_account) {
        sql::save_bucket(db, &of_chat)?;
        sql::save_bucket(db, &of_account)?;
    }
    let current = session::sql::current_name(db, target)?;
    for mut notice in notices {
        setback.apply(&mut notice, &current);
        follow_redirect(db, &mut notice)?;
        if matches!(notice.stands, Stands::Held(Hold::Refused) | Stands::Dropped) {
            files::sending::refused(db, &mut notice)?;
        } else if notice.file().is_some() && setback.has_lasted(db.settings.escalate_after) {
            files::sending::let_others_pass(db, &mut notice)?;
        }
        save(db, notice)?;
    }
    if let Some(which) = setback.escalation(db.settings.escalate_after) {
        for mut notice in sql::to_escalate(db, account, &which)? {
            (notice.escalated, notice.last_error) = (true, Some(setback.reason.clone()));
            save(db, notice)?;
        }
    }
    Ok(setback.health())
}

/// Carries out a redirect that came while the notice was being sent.
fn follow_redirect(db: &Db<'_>, notice: &mut Notice) -> Result<()> {
    if notice.is_outstanding()
        && std::mem::take(&mut notice.outdated)
        && let Some(task) = task::sql::get(db, &notice.task_id)?
    {
        notice::rules::readdress(notice, &task, db.now);
    }
    Ok(())
}

/// Parks a notice that no further attempt can deliver.
pub(super) fn give_up(db: &Db<'_>, mut notice: Notice, hold: Hold, reason: String) -> Result<()> {
    notice.park(hold, reason);
    save(db, notice)
}

/// Saves a notice, and tells its session, its asker or `fallback_to` if it now counts as failed.
fn save(db: &Db<'_>, mut notice: Notice) -> Result<()> {
    notice::sql::save(db, &mut notice)?;
    notice::sql::refresh_status(db, &notice.task_id)?;
    if let Some(closing) = question::rules::undeliverable(&notice)
        && let Some(question) = question::sql::put_by(db, &notice)?
    {
        question::asking::conclude(db, question, closing)?;
    }
    if rules::has_failed(&notice)
        && let Some(task) = task::sql::get(db, &notice.task_id)?
    {
        inbox::report_failure(db, &task, &notice)?;
        begin_outage(db, &task, &notice)?;
    }
    Ok(())
}

/// `notice` now counts as failed. Only the first of a chat's failures is news.
fn begin_outage(db: &Db<'_>, task: &Task, notice: &Notice) -> Result<()> {
    let (Some(fallback), Some(target)) = (&db.settings.fallback_to, &notice.target) else {
        return Ok(());
    };
    let account = notice.account_id.clone().unwrap_or_default();
    let is_second_place = session::sql::current_name(db, fallback)? == *target
        || (task.alert.as_ref()).is_some_and(Alert::is_about_an_outage);
    // A file that keeps failing says nothing of its chat.
    let since = notice.failing_since.unwrap_or(db.now);
    if is_second_place
        || notice.kind() == Kind::File
        || !sql::begin_outage(db, target, &account, since)?
    {
        return Ok(());
    }
    let chat = target.chat();
    let alert = Alert::Unreachable {
        waiting: notice::sql::waiting_in(db, &chat, &account, false)?,
        reason: notice.last_error.clone().unwrap_or_default(),
        chat: target.clone(),
    };
    alert::raise(db, alert, Origin::new(fallback, None), false)
}

/// A message has reached `target`. That says nothing of another thread there, which may be the one that is gone.
fn end_outage(db: &Db<'_>, target: &Target, account: &AccountId) -> Result<()> {
    let Some(fallback) = &db.settings.fallback_to else {
        return Ok(());
    };
    let chat = target.chat();
    let Some((failed, since)) = sql::outage_of(db, &chat, account)? else {
        return Ok(());
    };
    let held = notice::sql::waiting_in(db, &chat, account, true)?;
    if failed != *target && failed != chat && held > 0 {
        return Ok(());
    }
    sql::end_outage(db, &chat, account)?;
    let chat = target.clone();
    let alert = Alert::Reachable { chat, since, held };
    alert::raise(db, alert, Origin::new(fallback, None), false)
}

/// An operator has dealt with a notice for `task`'s chat. If that was the last, the next failure there is news again.
pub(super) fn forget_if_cleared(db: &Db<'_>, task: &Task) -> Result<()> {
    let account = task.account_id().cloned().unwrap_or_default();
    match task.conversation.as_ref().map(Target::chat) {
        Some(chat)
            if sql::outage_of(db, &chat, &account)?.is_some()
                && notice::sql::waiting_in(db, &chat, &account, false)? == 0 =>
        {
            sql::end_outage(db, &chat, &account)
        }
        _ => Ok(()),
    }
}

/// Learns that `alias` is really `chat`, and moves its tasks, notices and sessions there.
pub(crate) fn learn_alias(
    db: &Db<'_>,
    account: &Account,
    alias: &Target,
    chat: &Target,
) -> Result<()> {
    let (alias, chat) = (&alias.chat(), &chat.chat());
    if alias == chat || !session::sql::add_alias(db, alias, chat)? {
        return Ok(());
    }
    job::sql::rename_streaks(db, alias, chat)?;
    sql::rename_outages(db, alias, chat)?;
    job::sql::rename_chat(db, alias, chat)?;
    let mut agents = BTreeSet::from([db.settings.account(account).agent]);
    for mut task in task::sql::routed_to(db, alias)? {
        agents.extend(task.owner_key.as_ref().map(SessionKey::agent));
        task.set_route(session::sql::canonical(
            db,
            task.route.clone().unwrap_or_default(),
        )?);
        task::sql::save_route(db, &task)?;
    }
    // A card that is already posted stays where it is: its message id means nothing in another chat.
    for mut notice in notice::sql::unposted(db)? {
        if let Some(target) = notice.target.take_if(|target| target.chat() == *alias) {
            notice.target = Some(audience::renamed(&target, chat));
            notice::sql::save(db, &mut notice)?;
        }
    }
    for session in session::sql::routed(db)? {
        if let Some(route) = session
            .route
            .filter(|route| route.target().is_some_and(|target| target.chat() == *alias))
        {
            session::sql::open(
                db,
                &session.session_key,
                Some(&session::sql::canonical(db, route)?),
            )?;
            agents.insert(session.session_key.agent());
        }
    }
    for agent in &agents {
        let [old, new] = [alias, chat]
            .map(|target| SessionKey::of(agent, db.settings.dm_scope, &account.id, target));
        // The old session's row stays, with the new route, for callers that still name it.
        for move_over in [
            session::sql::copy,
            task::sql::change_owner,
            flow::sql::change_owner,
            inbox::sql::change_session,
        ] {
            move_over(db, &old, &new)?;
        }
    }
    Ok(())
}
