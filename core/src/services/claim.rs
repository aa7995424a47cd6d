//! Choosing what to send now, and marking it as under way. The cost follows what is due, and not what is waiting.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{address, compose, dispatch, settle, take_up};
use crate::model::{
    Account, AccountSettings, AgentId, Bucket, Channel, Delivery, Hold, Pace, Platform, Result,
    State, Target, TaskId, Timestamp, Track,
};
use crate::rules::settlement::Attempt;
use crate::rules::{pacing, settlement};
use crate::store::deliveries::Head;
use crate::store::locks::SenderLock;
use crate::store::{Db, buckets, deliveries, lanes, tasks};

/// Keeps the transaction short; the rest are looked at straight after.
const LANES_AT_ONCE: usize = 200;
/// Within what [`Channel::send`](crate::channel::Channel::send) promises.
const NONCE_LEN: usize = 24;

/// What the sender that is claiming can do.
#[derive(Clone)]
pub(super) struct Reach {
    /// Its channels, by their accounts' names.
    pub channels: HashMap<String, Arc<dyn Channel>>,
    pub listening: HashSet<AgentId>,
    /// A resident sender's accounts are all there are. A passing command may merely lack a token.
    pub is_resident: bool,
    /// The task whose notice goes before other conversations'.
    pub first: Option<TaskId>,
}

#[derive(Default)]
pub(super) struct Claimed {
    pub attempts: Vec<Attempt>,
    /// When something else falls due.
    pub next_due: Option<Timestamp>,
}

impl Claimed {
    pub fn again_at(at: Timestamp) -> Self {
        Self {
            attempts: Vec::new(),
            next_due: Some(at),
        }
    }

    fn due_again(&mut self, at: Timestamp) {
        self.next_due = Some(self.next_due.map_or(at, |earlier| earlier.min(at)));
    }
}

pub(super) fn due(db: &Db<'_>, reach: &Reach, lock: &SenderLock) -> Result<Claimed> {
    take_up::due(db, reach.is_resident.then_some(&reach.listening), lock)?;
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
        let channel = reach.channels.get(&account).map(Arc::as_ref);
        if channel.is_some() || reach.is_resident {
            for &track in Track::ALL {
                serve_account(db, &account, channel, track, lock, &mut claimed)?;
            }
        }
    }
    Ok(claimed)
}

/// Serves the lanes that are due, for as long as the account's pace allows.
fn serve_account(
    db: &Db<'_>,
    account: &str,
    channel: Option<&dyn Channel>,
    track: Track,
    lock: &SenderLock,
    claimed: &mut Claimed,
) -> Result<()> {
    let mut has_the_turn = None;
    for _ in 0..LANES_AT_ONCE {
        let lane = match has_the_turn.take() {
            Some(lane) => lane,
            None => match lanes::next(db, account, track)? {
                Some((lane, due)) if due <= db.now => lane,
                later => {
                    later
                        .into_iter()
                        .for_each(|(_, due)| claimed.due_again(due));
                    return Ok(());
                }
            },
        };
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
        let Some((channel, target)) = channel.zip(head.target.clone()) else {
            let reason = missing_account(&head);
            settle::give_up(db, head, Hold::NoAccount, reason)?;
            continue;
        };
        let mut gate = Gate::load(db, channel, &target)?;
        let lane_opens = head.due(db.now).max(gate.chat_opens_at(track));
        if lane_opens > db.now {
            lanes::put_off(db, &lane, Some(lane_opens))?;
            continue;
        }
        let account_opens = gate.account_opens_at(track);
        if account_opens > db.now {
            claimed.due_again(account_opens);
            return Ok(());
        }
        has_the_turn = lanes::ahead_of(db, &lane, &target.chat())?;
        if has_the_turn.is_none()
            && let Some(attempt) = lock.working_on(head.id, || begin(db, channel, target, head))?
        {
            gate.pass(db)?;
            lanes::mark_served(db, &lane)?;
            claimed.attempts.push(attempt);
        }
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
    fn load(db: &Db<'_>, channel: &dyn Channel, chat: &Target) -> Result<Self> {
        let (account, can) = (channel.account(), channel.capabilities());
        Ok(Self {
            chat: (
                buckets::get(db, account, Some(chat))?,
                pacing::of_chat(chat, &can),
            ),
            account: (buckets::get(db, account, None)?, can.account_pace),
        })
    }

    fn chat_opens_at(&self, track: Track) -> Timestamp {
        pacing::opens_at(&self.chat.0, self.chat.1, track)
    }

    fn account_opens_at(&self, track: Track) -> Timestamp {
        pacing::opens_at(&self.account.0, self.account.1, track)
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
fn begin(
    db: &Db<'_>,
    channel: &dyn Channel,
    target: Target,
    head: Delivery,
) -> Result<Option<Attempt>> {
    let (id, edits, is_upload) = (head.id, head.message_id.clone(), head.file.is_some());
    let may_repeat = settlement::may_repeat(&head, channel.nonce_window(), db.now);
    let nonce = head.nonce.clone().unwrap_or_else(|| {
        std::iter::repeat_with(fastrand::alphanumeric)
            .take(NONCE_LEN)
            .collect()
    });
    let account = AccountSettings {
        capabilities: channel.capabilities(),
        ..db.settings.account(channel.account())
    };
    let Some((words, mut notices)) = compose::message_for(db, head, account.clone())? else {
        return Ok(None);
    };
    let addressee = address::addressee(db, &notices, &target, &account)?;
    let mut message = words.clone().addressed(addressee);
    if let Some(caveat) = compose::caveat(db, &notices, may_repeat)? {
        message = message.marked_as_repeat(&account.words.say(caveat));
    }
    let mut file = None;
    if let [notice] = &mut notices[..] {
        if let Some(name) = dispatch::sole_file(db, notice, &account)?
            && channel.fits_caption(&message)
        {
            notice.file = Some(name);
        }
        file = compose::file_in(db, notice)?;
    }
    for mut notice in notices {
        notice.enter(State::Sending, Some(db.now));
        notice.attempts += 1;
        notice.nonce = Some(nonce.clone());
        notice.message = Some(words.clone()).filter(|_| notice.kind.is_owed());
        deliveries::save(db, &mut notice)?;
    }
    Ok(Some(Attempt {
        notice: id,
        waits_alone: (edits.is_some() || is_upload) && account.capabilities.limits_edits_apart,
        account: account.account,
        target,
        message,
        nonce,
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
