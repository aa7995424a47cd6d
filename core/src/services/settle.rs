//! Recording what a platform answered.

use super::{announce, conclude_question, dispatch, news, outage, routing, siblings};
use crate::model::{
    AccountState, Delivery, EventKind, Health, Hold, Kind, Result, SendError, Sent, State,
};
use crate::rules::settlement::{Attempt, Setback};
use crate::rules::{answering, card, plan, settlement};
use crate::store::{Db, aliases, buckets, deliveries, events, health, lanes, questions, tasks};

/// What a new sender does first. Whatever the last one left under way may have been posted, and whatever it could
/// not send may go now, with this process's network and tokens.
pub(super) fn take_over(db: &Db<'_>, is_resident: bool) -> Result<()> {
    for mut notice in deliveries::under_way(db, None)? {
        settlement::doubt(&mut notice);
        settlement::part_from_file(&mut notice);
        notice.enter(State::Pending, Some(db.now));
        follow_redirect(db, &mut notice)?;
        deliveries::save(db, &mut notice)?;
    }
    deliveries::hurry(db)?;
    buckets::forgive(db)?;
    lanes::reconsider(db)?;
    if is_resident {
        for mut held in deliveries::held_for_account(db)? {
            held.enter(State::Pending, Some(db.now));
            save(db, held)?;
        }
    }
    Ok(())
}

/// Notes that a sender died while it worked on these notices.
pub(super) fn crashes(db: &Db<'_>, notices: &[i64]) -> Result<()> {
    let is_unsent = |it: &Delivery| it.state == State::Pending || it.is_outstanding();
    for &id in notices {
        if let Some(mut notice) = deliveries::get(db, id)?.filter(is_unsent) {
            settlement::crashed_on(&mut notice, db.now);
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
    match health {
        // An account that receives has its connection to judge by.
        Some(now) if db.settings.account(&attempt.account).command.is_none() => {
            health::set(db, &attempt.account, &now)
        }
        _ => Ok(()),
    }
}

fn confirm(db: &Db<'_>, attempt: &Attempt, sent: &Sent) -> Result<()> {
    if let Some(alias) = &sent.alias {
        routing::learn_alias(db, &attempt.account, alias, &attempt.target)?;
    }
    for mut notice in deliveries::under_way(db, Some(&attempt.nonce))? {
        settlement::confirm(&mut notice, sent);
        let task = tasks::get(db, &notice.task_id)?;
        match &task {
            Some(task) if notice.kind == Kind::Card => {
                card::schedule_next(&mut notice, task, db.now)
            }
            Some(_) if notice.kind == Kind::Question => {
                if let Some(mut question) = questions::put_by(db, &notice)? {
                    answering::turn_page(&mut question, &mut notice, db.now);
                    questions::save(db, &question)?;
                }
            }
            Some(task) => {
                events::withdraw(db, &notice, EventKind::Undelivered)?;
                announce::confirmed(db, task, notice.kind)?;
            }
            None => {}
        }
        save(db, notice.clone())?;
        siblings::settle(db, &notice.task_id)?;
        task.iter()
            .try_for_each(|task| dispatch::after(db, task, &notice))?;
    }
    let target = aliases::current(db, &attempt.target)?;
    outage::end(db, &target, &attempt.account.id)
}

fn fail(db: &Db<'_>, attempt: &Attempt, error: &SendError) -> Result<Option<Health>> {
    let Attempt {
        account, target, ..
    } = attempt;
    if let SendError::Moved(chat) = error {
        routing::learn_alias(db, account, target, chat)?;
    }
    let notices = deliveries::under_way(db, Some(&attempt.nonce))?;
    let setback = Setback::new(attempt, error, notices.first(), db.settings, db.now);
    let (mut of_chat, mut of_account) = (
        buckets::get(db, account, Some(target))?,
        buckets::get(db, account, None)?,
    );
    if setback.pause(&mut of_chat, &mut of_account) {
        buckets::save(db, &of_chat)?;
        buckets::save(db, &of_account)?;
    }
    let current = aliases::current(db, target)?;
    for mut notice in notices {
        setback.apply(&mut notice, &current);
        follow_redirect(db, &mut notice)?;
        if notice.hold == Some(Hold::Refused) {
            dispatch::refused(db, &mut notice)?;
        } else if notice.file.is_some() && setback.has_lasted(db.settings.escalate_after) {
            dispatch::let_others_pass(db, &mut notice)?;
        }
        save(db, notice)?;
    }
    if let Some(which) = setback.escalation(db.settings.escalate_after) {
        for mut notice in deliveries::to_escalate(db, account, &which)? {
            (notice.escalated, notice.last_error) = (true, Some(setback.reason.clone()));
            save(db, notice)?;
        }
    }
    Ok(setback.health())
}

/// Carries out a redirect that came while the notice was being sent.
fn follow_redirect(db: &Db<'_>, notice: &mut Delivery) -> Result<()> {
    if notice.is_outstanding()
        && std::mem::take(&mut notice.outdated)
        && let Some(task) = tasks::get(db, &notice.task_id)?
    {
        plan::readdress(notice, &task, db.now);
    }
    Ok(())
}

/// Parks a notice that no further attempt can deliver.
pub(super) fn give_up(db: &Db<'_>, mut notice: Delivery, hold: Hold, reason: String) -> Result<()> {
    notice.park(hold, reason);
    save(db, notice)
}

/// Saves a notice, and tells its session, its asker or `fallback_to` if it now counts as failed.
fn save(db: &Db<'_>, mut notice: Delivery) -> Result<()> {
    deliveries::save(db, &mut notice)?;
    deliveries::refresh_status(db, &notice.task_id)?;
    if let Some(closing) = answering::undeliverable(&notice)
        && let Some(question) = questions::put_by(db, &notice)?
    {
        conclude_question::conclude(db, question, closing)?;
    }
    if settlement::has_failed(&notice)
        && let Some(task) = tasks::get(db, &notice.task_id)?
    {
        news::report_failure(db, &task, &notice)?;
        outage::begin(db, &task, &notice)?;
    }
    Ok(())
}
