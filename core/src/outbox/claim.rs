//! Choosing what to send now, fixing its words, and marking it as under way.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rusqlite::params;

use super::pacing::Gate;
use super::{Delivery, Hold, Kind, State, card, plan, settle, unreadable};
use crate::message::Message;
use crate::render::{self, Style};
use crate::route::{Account, Platform, Target, audience};
use crate::store::Db;
use crate::{AgentId, MessageId, Result, Task, TaskId, Timestamp};

/// A backlog this short goes as separate notices, each in full.
const MAX_SEPARATE: usize = 3;
const MAX_DIGESTED: u32 = 200;
/// Discord's limit is 25.
const NONCE_LEN: usize = 24;

/// What the sender that is claiming can do.
#[derive(Clone)]
pub(super) struct Reach {
    /// The accounts that it has channels for, each with its nonce window.
    pub accounts: HashMap<Account, Duration>,
    pub attached: HashSet<AgentId>,
    /// A resident sender's accounts are all there are. A passing command may merely lack a token.
    pub is_resident: bool,
    /// The task whose notice goes before other conversations'.
    pub first: Option<TaskId>,
}

/// One call to a platform.
#[derive(Clone)]
pub(super) struct Attempt {
    pub account: Account,
    pub target: Target,
    pub message: Message,
    pub nonce: String,
    /// The message to edit, in place of posting a new one.
    pub edits: Option<MessageId>,
}

#[derive(Default)]
pub(super) struct Claimed {
    pub attempts: Vec<Attempt>,
    /// When something else falls due.
    pub next_due: Option<Timestamp>,
}

impl Claimed {
    fn due_again(&mut self, at: Timestamp) {
        self.next_due = Some(self.next_due.map_or(at, |earlier| earlier.min(at)));
    }
}

pub(super) fn claim(db: &Db<'_>, reach: &Reach) -> Result<Claimed> {
    plan::take_up(db, &reach.attached)?;
    choose_accounts(db)?;
    let mut claimed = Claimed::default();
    let under_way = db.rows::<Delivery>("WHERE state = 'sending'", [])?;
    let mut busy: HashSet<_> = under_way
        .into_iter()
        .map(|row| (row.target, row.account_id))
        .collect();
    for head in heads(db, reach)? {
        let lane = (head.target.clone(), head.account_id.clone());
        if busy.contains(&lane) {
            continue;
        }
        // A notice that must wait keeps its conversation's card waiting too, so progress never follows the end.
        let is_notice = head.kind != Kind::Card;
        let attempt = claim_one(db, reach, head, &mut claimed)?;
        if is_notice || attempt.is_some() {
            busy.insert(lane);
        }
        claimed.attempts.extend(attempt);
    }
    let waiting =
        "SELECT min(at) FROM (SELECT min(due_at) AS at FROM deliveries WHERE state = 'draining'
        UNION ALL SELECT min(due_at) FROM deliveries WHERE state = 'covered'
                   UNION ALL SELECT min(due_at) FROM deliveries WHERE state = 'session'
        UNION ALL SELECT ?1 WHERE EXISTS (SELECT 1 FROM deliveries WHERE state = 'new'))";
    db.value(waiting, [db.now])?
        .into_iter()
        .for_each(|at| claimed.due_again(at));
    Ok(claimed)
}

/// The oldest notice of each conversation, and after all of those the cards.
fn heads(db: &Db<'_>, reach: &Reach) -> Result<Vec<Delivery>> {
    let oldest = "WHERE id IN (SELECT min(id) FROM deliveries INDEXED BY deliveries_by_lane
                  WHERE state = 'pending' AND kind <> 'card' GROUP BY target, account_id) ORDER BY id";
    let mut heads = unreadable::readable(db, oldest, [])?;
    if let Some(first) = reach
        .first
        .as_ref()
        .map(|id| Task::load(db, id))
        .transpose()?
        .flatten()
    {
        heads.sort_by_key(|head| head.target != first.conversation);
    }
    heads.extend(db.rows(
        "INDEXED BY cards_due WHERE state = 'pending' AND kind = 'card' ORDER BY due_at",
        [],
    )?);
    Ok(heads)
}

/// Gives an account to routes that were made where none was configured, and freezes it.
fn choose_accounts(db: &Db<'_>) -> Result<()> {
    for mut delivery in db.rows::<Delivery>("WHERE state = 'pending' AND account_id IS NULL", [])? {
        let Some(mut task) = Task::load(db, &delivery.task_id)? else {
            continue;
        };
        let route = audience::completed(db, task.route.clone().unwrap_or_default())?;
        if route.account_id.is_some() {
            task.save_route(db, route)?;
            delivery.address(db, &task);
            delivery.save(db)?;
        }
    }
    Ok(())
}

fn claim_one(
    db: &Db<'_>,
    reach: &Reach,
    head: Delivery,
    claimed: &mut Claimed,
) -> Result<Option<Attempt>> {
    let reachable = head
        .account()
        .and_then(|account| Some((*reach.accounts.get(&account)?, account)));
    let (Some((nonce_window, account)), Some(target)) = (reachable, head.target.clone()) else {
        if reach.is_resident {
            let reason = missing_account(&head);
            settle::give_up(db, head, Hold::NoAccount, reason)?;
            claimed.due_again(db.now);
        }
        return Ok(None);
    };
    let gate = Gate::load(db, &account, &target)?;
    let due = head.due(db.now).max(if head.kind == Kind::Card {
        gate.idle_at()
    } else {
        gate.opens_at()
    });
    if due > db.now {
        claimed.due_again(due);
        return Ok(None);
    }
    let edits = head.message_id.clone();
    let is_deduplicated = |since| head.nonce.is_some() && db.now.since(since) < nonce_window;
    let may_repeat = edits.is_none()
        && head
            .uncertain_since
            .is_some_and(|since| !is_deduplicated(since));
    let nonce = head.nonce.clone().unwrap_or_else(|| {
        std::iter::repeat_with(fastrand::alphanumeric)
            .take(NONCE_LEN)
            .collect()
    });
    let Some((mut message, rows)) = compose(db, head, &account)? else {
        claimed.due_again(db.now);
        return Ok(None);
    };
    for mut row in rows {
        row.enter(State::Sending, Some(db.now));
        row.attempts += 1;
        row.nonce = Some(nonce.clone());
        row.message = Some(message.clone()).filter(|_| row.kind.is_owed());
        row.save(db)?;
    }
    gate.pass(db)?;
    if may_repeat {
        message = message.marked_as_repeat();
    }
    Ok(Some(Attempt {
        account,
        target,
        message,
        nonce,
        edits,
    }))
}

fn missing_account(delivery: &Delivery) -> String {
    match delivery.target.as_ref().map(Target::platform) {
        Some(Platform::Console) | None => {
            "the daemon has no console; start it with --console".into()
        }
        Some(platform) => {
            let account = Account::new(platform, delivery.account_id.clone().unwrap_or_default());
            format!(
                "the daemon has no working account {account}; configure it and restart the daemon"
            )
        }
    }
}

/// The message that `head` goes out in, with every row that it stands for. `None` if `head` was set aside.
fn compose(
    db: &Db<'_>,
    mut head: Delivery,
    account: &Account,
) -> Result<Option<(Message, Vec<Delivery>)>> {
    if let Some(message) = head.message.clone().filter(|_| head.kind.is_owed()) {
        let same_message =
            "INDEXED BY deliveries_by_lane WHERE state = 'pending' AND kind <> 'card'
                            AND target = ?1 AND account_id = ?2 AND (nonce = ?3 OR id = ?4)";
        return Ok(Some((
            message,
            db.rows(
                same_message,
                params![head.target, head.account_id, head.nonce, head.id],
            )?,
        )));
    }
    let Some(task) = Task::load(db, &head.task_id)? else {
        return settle::give_up(db, head, Hold::Refused, "its task cannot be read".into())
            .map(|()| None);
    };
    let style = Style::new(db.settings.account(account), db.now);
    let overtaken = match head.kind {
        // A posted card is closed when its task ends, whatever the policy has become.
        Kind::Card => {
            !card::is_live(&task) && (head.message_id.is_none() || task.status.is_active())
        }
        Kind::Stall => !task.status.is_active(),
        _ => false,
    };
    if overtaken {
        head.enter(
            if head.message_id.is_some() {
                State::Sent
            } else {
                State::Dropped
            },
            None,
        );
        return head.save(db).map(|()| None);
    }
    let backlog = backlog(db, &head)?;
    if backlog.len() > MAX_SEPARATE {
        let entries: Vec<_> = backlog
            .iter()
            .map(|(row, task)| (task, row.brief))
            .collect();
        let (message, named) = render::digest(&entries, &style);
        let rows = backlog
            .iter()
            .filter(|(_, task)| named.contains(&task.task_id))
            .map(|(row, _)| row.clone());
        return Ok(Some((message, rows.collect())));
    }
    let style = style.brief_if(head.brief);
    let message = if head.kind == Kind::Card {
        render::card(&task, &style)
    } else {
        render::notice(&task, head.kind, &style)
    };
    Ok(Some((message, vec![head])))
}

/// The run of plain results, starting with `head`, that a digest could stand for.
fn backlog(db: &Db<'_>, head: &Delivery) -> Result<Vec<(Delivery, Task)>> {
    let is_plain = |row: &Delivery| {
        matches!(row.kind, Kind::Result | Kind::Recovery)
            && row.is_unwritten()
            && row.uncertain_since.is_none()
    };
    let mut backlog = Vec::new();
    if is_plain(head) {
        let lane = "INDEXED BY deliveries_by_lane WHERE state = 'pending' AND kind <> 'card'
                    AND target = ?1 AND account_id = ?2 ORDER BY id LIMIT ?3";
        for row in db
            .rows(lane, params![head.target, head.account_id, MAX_DIGESTED])?
            .into_iter()
            .take_while(is_plain)
        {
            // A digest's one line has no room for the results that a cron task speaks for.
            if db.exists(
                "SELECT 1 FROM deliveries WHERE told_by = ?1",
                [&row.task_id],
            )? {
                break;
            }
            backlog.extend(Task::load(db, &row.task_id)?.map(|task| (row, task)));
        }
    }
    Ok(backlog)
}
