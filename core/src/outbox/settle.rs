//! Recording what a platform answered.

use std::time::Duration;

use rusqlite::params;

use super::claim::Attempt;
use super::pacing::Bucket;
use super::{Delivery, Hold, Kind, State, announce, card, refresh_status, unreadable};
use crate::channel::{AccountState, Health, SendError, Sent};
use crate::route::{Origin, Platform, aliases};
use crate::store::Db;
use crate::{Result, Task, Timestamp, inbox, status, text};

const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_REASON: usize = 500;

pub(super) type Outcome = Result<Sent, SendError>;

/// Doubles with each attempt, less up to a quarter so that conversations do not retry in step.
fn backoff(attempts: u32) -> Duration {
    let full = MIN_BACKOFF
        .saturating_mul(2u32.saturating_pow(attempts.saturating_sub(1)))
        .min(MAX_BACKOFF);
    full.mul_f64(1.0 - fastrand::f64() / 4.0).max(MIN_BACKOFF)
}

/// What a new sender does first. Whatever the last one left under way may have been posted, and whatever it could
/// not send may go now, with this process's network and tokens.
pub(super) fn take_over(db: &Db<'_>, is_resident: bool) -> Result<()> {
    for mut row in unreadable::readable(db, "WHERE state = 'sending'", [])? {
        row.uncertain_since = row.uncertain_since.or(row.due_at);
        row.enter(State::Pending, Some(db.now));
        follow_redirect(db, &mut row)?;
        row.save(db)?;
    }
    db.execute(
        "UPDATE deliveries SET due_at = ?1 WHERE state = 'pending' AND due_at > ?1 AND kind <> 'card'",
        [db.now],
    )?;
    db.execute(
        "UPDATE pacing SET refused_until = 0 WHERE chat = '' AND refused_until > ?1",
        [db.now],
    )?;
    if !is_resident {
        return Ok(());
    }
    for mut held in db.rows::<Delivery>("WHERE state = 'held' AND hold = 'no_account'", [])? {
        held.enter(State::Pending, Some(db.now));
        held.save(db)?;
        refresh_status(db, &held.task_id)?;
    }
    Ok(())
}

pub(super) fn settle(db: &Db<'_>, attempt: &Attempt, outcome: &Outcome) -> Result<()> {
    let Attempt {
        account, target, ..
    } = attempt;
    let reason = |error: &SendError| {
        text::head(
            &text::one_line(&db.settings.redactor.redact(&error.to_string())),
            MAX_REASON,
        )
    };
    // Slack counts edits apart from posts, so a card that must wait holds no result back.
    let own_wait = match (outcome, account.platform) {
        (Err(SendError::Wait(wait)), Platform::Slack) => attempt.edits.as_ref().map(|_| *wait),
        _ => None,
    };
    let pause = |chat, change: &dyn Fn(&mut Bucket)| {
        let mut bucket = Bucket::load(db, account, chat)?;
        change(&mut bucket);
        bucket.save(db)
    };
    match outcome {
        Ok(sent) => sent
            .alias
            .iter()
            .try_for_each(|alias| aliases::learn(db, account, alias, target))?,
        Err(SendError::Moved(chat)) => aliases::learn(db, account, target, chat)?,
        Err(SendError::Wait(_)) if own_wait.is_some() => {}
        Err(SendError::Wait(wait)) => {
            pause(Some(target), &|bucket| bucket.paused_until = db.now + *wait)?
        }
        Err(SendError::WaitEverywhere(wait)) => {
            pause(None, &|bucket| bucket.paused_until = db.now + *wait)?
        }
        Err(SendError::BadCredentials(_)) => {
            pause(None, &|bucket| bucket.refused_until = db.now + MAX_BACKOFF)?
        }
        Err(_) => {}
    }
    let rows = db.rows::<Delivery>("WHERE state = 'sending' AND nonce = ?1", [&attempt.nonce])?;
    let retry_at = db.now + backoff(rows.first().map_or(0, |row| row.attempts));
    let failing_since = rows
        .first()
        .and_then(|row| row.failing_since)
        .unwrap_or(db.now);
    for mut row in rows {
        match outcome {
            Ok(sent) => confirm(db, &mut row, sent)?,
            Err(error @ (SendError::Wait(_) | SendError::WaitEverywhere(_))) => {
                row.attempts = row.attempts.saturating_sub(1);
                (row.failing_since, row.last_error) = (Some(failing_since), Some(reason(error)));
                row.enter(State::Pending, Some(db.now + own_wait.unwrap_or_default()));
            }
            Err(SendError::Moved(_)) => {
                row.target = aliases::canonical(db, Origin::new(target, None))?.target();
                row.message_id = None;
                row.enter(
                    State::Pending,
                    Some(if row.target.as_ref() == Some(target) {
                        retry_at
                    } else {
                        db.now
                    }),
                );
            }
            Err(error @ SendError::Permanent(_)) => row.park(Hold::Refused, reason(error)),
            Err(error) => {
                if matches!(error, SendError::Uncertain(_)) {
                    row.uncertain_since = row.uncertain_since.or(row.due_at);
                }
                (row.failing_since, row.last_error) = (Some(failing_since), Some(reason(error)));
                row.enter(State::Pending, Some(retry_at));
            }
        }
        follow_redirect(db, &mut row)?;
        save(db, &row)?;
    }
    if let Err(error) = outcome {
        escalate(db, attempt, error, failing_since, &reason(error))?;
    }
    let health = match outcome {
        Ok(_) => Health::new(AccountState::Connected),
        Err(error @ SendError::BadCredentials(_)) => {
            Health::because(AccountState::BadCredentials, reason(error))
        }
        Err(error @ (SendError::Transient(_) | SendError::Uncertain(_))) => {
            Health::because(AccountState::Degraded, reason(error))
        }
        Err(_) => return Ok(()),
    };
    // An account that receives has its connection to judge by.
    if db.settings.account(account).command.is_none() {
        status::set_health(db, account, &health)
    } else {
        Ok(())
    }
}

/// Carries out a redirect that came while the notice was being sent, unless that send was confirmed.
fn follow_redirect(db: &Db<'_>, row: &mut Delivery) -> Result<()> {
    if row.is_outstanding()
        && std::mem::take(&mut row.outdated)
        && let Some(task) = Task::load(db, &row.task_id)?
    {
        row.readdress(db, &task);
    }
    Ok(())
}

fn confirm(db: &Db<'_>, row: &mut Delivery, sent: &Sent) -> Result<()> {
    row.enter(State::Sent, None);
    (row.message_id, row.message, row.failing_since) = (Some(sent.message_id.clone()), None, None);
    let Some(task) = Task::load(db, &row.task_id)? else {
        return Ok(());
    };
    if row.kind == Kind::Card {
        // An edit that keeps working must not start its next back-off from the top.
        row.attempts = 1;
        card::schedule_next(db, row, &task);
        return Ok(());
    }
    inbox::withdraw(db, row, inbox::EventKind::Undelivered)?;
    announce::confirmed(db, &task, row.kind)
}

/// Parks a notice that no further attempt can deliver, and tells its session.
pub(super) fn give_up(db: &Db<'_>, mut row: Delivery, hold: Hold, reason: String) -> Result<()> {
    row.park(hold, reason);
    save(db, &row)
}

/// Counts notices as failed, though they go on being tried: after a refused token all of the account's, and after
/// `escalate_after` of any other trouble those that have waited that long in the conversation.
fn escalate(
    db: &Db<'_>,
    attempt: &Attempt,
    error: &SendError,
    failing_since: Timestamp,
    reason: &str,
) -> Result<()> {
    let (only_in, made_by) = match error {
        SendError::BadCredentials(_) => (None, db.now),
        _ if db.now.since(failing_since) < db.settings.escalate_after => return Ok(()),
        _ => (Some(&attempt.target), db.now - db.settings.escalate_after),
    };
    let waiting = "INDEXED BY deliveries_by_lane WHERE state = 'pending' AND kind <> 'card'
                   AND target = ifnull(?1, target) AND account_id = ?2 AND NOT escalated AND created_at <= ?3";
    for mut row in db.rows::<Delivery>(waiting, params![only_in, attempt.account.id, made_by])? {
        if row.account().as_ref() == Some(&attempt.account) {
            (row.escalated, row.last_error) = (true, Some(reason.to_owned()));
            save(db, &row)?;
        }
    }
    Ok(())
}

/// Saves a notice, and tells its session if it now counts as failed.
fn save(db: &Db<'_>, row: &Delivery) -> Result<()> {
    row.save(db)?;
    refresh_status(db, &row.task_id)?;
    let has_failed =
        row.kind.is_owed() && row.is_outstanding() && (row.escalated || row.state == State::Held);
    match has_failed
        .then(|| Task::load(db, &row.task_id))
        .transpose()?
        .flatten()
    {
        Some(task) => inbox::report_failure(db, &task, row),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_off_grows_from_a_second_to_a_minute() {
        assert_eq!(backoff(1), MIN_BACKOFF);
        assert!((6..=8).contains(&backoff(4).as_secs()));
        assert!((45..=60).contains(&backoff(u32::MAX).as_secs()));
    }
}
