//! Choosing what to send now, and marking it as under way. The cost follows what is due, and not what is waiting.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::{address, compose, settle, take_up};
use crate::model::{
    Account, AccountSettings, AgentId, Bucket, Capabilities, Delivery, Hold, Pace, Platform,
    Result, State, Target, TaskId, Timestamp,
};
use crate::phrase;
use crate::rules::settlement::Attempt;
use crate::rules::{pacing, settlement};
use crate::store::deliveries::Head;
use crate::store::lanes::Track;
use crate::store::{Db, buckets, deliveries, lanes, tasks};

/// Keeps the transaction short; the rest are looked at straight after.
const LANES_AT_ONCE: usize = 200;
/// Within what [`Channel::send`](crate::channel::Channel::send) promises.
const NONCE_LEN: usize = 24;

/// What the sender that is claiming can do.
#[derive(Clone)]
pub(super) struct Reach {
    /// The accounts that it has channels for, by their names.
    pub outlets: HashMap<String, Outlet>,
    pub attached: HashSet<AgentId>,
    /// A resident sender's accounts are all there are. A passing command may merely lack a token.
    pub is_resident: bool,
    /// The task whose notice goes before other conversations'.
    pub first: Option<TaskId>,
}

/// What a channel has said of itself.
#[derive(Clone)]
pub(super) struct Outlet {
    pub account: Account,
    pub can: Capabilities,
    pub nonce_window: Duration,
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

pub(super) fn due(db: &Db<'_>, reach: &Reach) -> Result<Claimed> {
    take_up::due(db, &reach.attached)?;
    if lanes::accounts(db)?
        .iter()
        .any(|account| account.ends_with('.'))
    {
        take_up::choose_accounts(db)?;
    }
    if let Some(first) = reach
        .first
        .as_ref()
        .map(|id| tasks::get(db, id))
        .transpose()?
        .flatten()
    {
        lanes::favour(db, &first)?;
    }
    let mut claimed = Claimed {
        attempts: Vec::new(),
        next_due: deliveries::next_to_take_up(db)?,
    };
    for account in lanes::accounts(db)? {
        let outlet = reach.outlets.get(&account);
        if outlet.is_some() || reach.is_resident {
            for track in [Track::Notices, Track::Files, Track::Cards] {
                serve_account(db, &account, outlet, track, &mut claimed)?;
            }
        }
    }
    Ok(claimed)
}

/// Serves the lanes that are due, for as long as the account's pace allows.
fn serve_account(
    db: &Db<'_>,
    account: &str,
    outlet: Option<&Outlet>,
    track: Track,
    claimed: &mut Claimed,
) -> Result<()> {
    for _ in 0..LANES_AT_ONCE {
        let Some((lane, mut due)) = lanes::next(db, account, track)? else {
            return Ok(());
        };
        if due <= db.now {
            let head = match deliveries::head(db, &lane)? {
                Head::Notice(head) => *head,
                Head::Busy => {
                    lanes::put_off(db, &lane, None)?;
                    continue;
                }
                Head::Empty => {
                    lanes::remove(db, &lane)?;
                    continue;
                }
            };
            let Some((outlet, target)) = outlet.zip(head.target.clone()) else {
                let reason = missing_account(&head);
                settle::give_up(db, head, Hold::NoAccount, reason)?;
                continue;
            };
            let mut gate = Gate::load(db, outlet, &target)?;
            let gives_way = track != Track::Notices;
            let lane_opens = head.due(db.now).max(gate.chat_opens_at(gives_way));
            if lane_opens > db.now {
                lanes::put_off(db, &lane, Some(lane_opens))?;
                continue;
            }
            due = gate.account_opens_at(gives_way);
            if due <= db.now {
                if let Some(attempt) = begin(db, outlet, target, head)? {
                    gate.pass(db)?;
                    claimed.attempts.push(attempt);
                }
                continue;
            }
        }
        claimed.due_again(due);
        return Ok(());
    }
    claimed.due_again(db.now);
    Ok(())
}

/// The two buckets that a message to one chat passes through.
struct Gate {
    chat: (Bucket, Pace),
    account: (Bucket, Pace),
}

impl Gate {
    fn load(db: &Db<'_>, Outlet { account, can, .. }: &Outlet, chat: &Target) -> Result<Self> {
        Ok(Self {
            chat: (
                buckets::get(db, account, Some(chat))?,
                pacing::of_chat(chat, can),
            ),
            account: (buckets::get(db, account, None)?, can.account_pace),
        })
    }

    fn chat_opens_at(&self, gives_way: bool) -> Timestamp {
        pacing::opens_at(&self.chat.0, self.chat.1, gives_way)
    }

    fn account_opens_at(&self, gives_way: bool) -> Timestamp {
        pacing::opens_at(&self.account.0, self.account.1, gives_way)
    }

    fn pass(&mut self, db: &Db<'_>) -> Result<()> {
        for (bucket, pace) in [&mut self.chat, &mut self.account] {
            pacing::pass(bucket, *pace, db.now);
            buckets::save(db, bucket)?;
        }
        Ok(())
    }
}

/// Fixes the words and the nonce of the message that `head` goes out in. `None` if `head` was set aside.
fn begin(db: &Db<'_>, outlet: &Outlet, target: Target, head: Delivery) -> Result<Option<Attempt>> {
    let edits = head.message_id.clone();
    let file = compose::file_in(db, &head)?;
    let may_repeat = settlement::may_repeat(&head, outlet.nonce_window, db.now);
    let nonce = head.nonce.clone().unwrap_or_else(|| {
        std::iter::repeat_with(fastrand::alphanumeric)
            .take(NONCE_LEN)
            .collect()
    });
    let account = AccountSettings {
        capabilities: outlet.can,
        ..db.settings.account(&outlet.account)
    };
    let Some((message, notices)) = compose::message_for(db, head, account.clone())? else {
        return Ok(None);
    };
    let message = message.addressed(address::addressee(db, &notices, &target, &account)?);
    for mut notice in notices {
        notice.enter(State::Sending, Some(db.now));
        notice.attempts += 1;
        notice.nonce = Some(nonce.clone());
        notice.message = Some(message.clone()).filter(|_| notice.kind.is_owed());
        deliveries::save(db, &mut notice)?;
    }
    Ok(Some(Attempt {
        account: outlet.account.clone(),
        target,
        message: if may_repeat {
            message.marked_as_repeat(&account.words.say(phrase!("notice-repeat")))
        } else {
            message
        },
        nonce,
        waits_alone: (edits.is_some() || file.is_some()) && outlet.can.limits_edits_apart,
        edits,
        file,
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
