//! Choosing between the chat and the agent, and then what to send now. The cost follows what is due, and not what is waiting.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::rules::{self, Attempt, Bucket};
use super::sql::{self, Head};
use super::{compose, settle};
use crate::base::{AgentId, Result, TaskId, Timestamp};
use crate::channel::{Channel, Pace};
use crate::db::{Db, SenderLock};
use crate::inbox::{self, EventKind, siblings};
use crate::notice::{self, Hold, Notice, Plan, Says, Stands, State, Track};
use crate::route::{Account, Platform, Target};
use crate::settings::AccountSettings;
use crate::task::{self, Task};
use crate::work::announce;
use crate::{files, session};

/// Keeps the transaction short; the rest are looked at straight after.
const LANES_AT_ONCE: usize = 200;
/// Within what [`Channel::send`](crate::channel::Channel::send) promises.
const NONCE_LEN: usize = 24;

/// What the sender that is claiming can do.
#[derive(Clone)]
pub(crate) struct Reach {
    /// Its channels, by their accounts' names.
    pub channels: HashMap<String, Arc<dyn Channel>>,
    pub listening: HashSet<AgentId>,
    /// A resident sender's accounts are all there are. A passing command may merely lack a token.
    pub is_resident: bool,
    /// The task whose notice goes before other conversations'.
    pub first: Option<TaskId>,
}

#[derive(Default)]
pub(crate) struct Claimed {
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
    route_what_is_due(db, reach.is_resident.then_some(&reach.listening), lock)?;
    if sql::accounts(db)?
        .iter()
        .any(|account| account.ends_with('.'))
    {
        choose_accounts(db)?;
    }
    if let Some(first) = reach
        .first
        .as_ref()
        .map(|id| task::sql::get(db, id))
        .transpose()?
        .flatten()
    {
        sql::favour(db, &first)?;
    }
    let mut claimed = Claimed {
        attempts: Vec::new(),
        next_due: notice::sql::next_due(db)?,
    };
    for account in sql::accounts(db)? {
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
            None => match sql::next_lane(db, account, track)? {
                Some((lane, due)) if due <= db.now => lane,
                later => {
                    later
                        .into_iter()
                        .for_each(|(_, due)| claimed.due_again(due));
                    return Ok(());
                }
            },
        };
        let head = match sql::head(db, &lane)? {
            Head::Notice(head) => *head,
            Head::Busy => {
                sql::put_off(db, &lane, None)?;
                continue;
            }
            Head::Empty => {
                sql::remove_lane(db, &lane)?;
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
            sql::put_off(db, &lane, Some(lane_opens))?;
            continue;
        }
        let account_opens = gate.account_opens_at(track);
        if account_opens > db.now {
            claimed.due_again(account_opens);
            return Ok(());
        }
        has_the_turn = sql::ahead_of(db, &lane, &target.chat())?;
        if has_the_turn.is_none()
            && let Some(attempt) = lock.working_on(head.id, || begin(db, channel, target, head))?
        {
            gate.pass(db)?;
            sql::mark_served(db, &lane)?;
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
                sql::bucket(db, account, Some(chat))?,
                rules::of_chat(chat, &can),
            ),
            account: (sql::bucket(db, account, None)?, can.account_pace),
        })
    }

    fn chat_opens_at(&self, track: Track) -> Timestamp {
        rules::opens_at(&self.chat.0, self.chat.1, track)
    }

    fn account_opens_at(&self, track: Track) -> Timestamp {
        rules::opens_at(&self.account.0, self.account.1, track)
    }

    fn pass(&mut self, db: &Db<'_>) -> Result<()> {
        for (bucket, pace) in [&mut self.chat, &mut self.account] {
            rules::pass(bucket, *pace, db.now);
            sql::save_bucket(db, bucket)?;
        }
        Ok(())
    }
}

/// Fixes the words and the nonce of the message that `head` goes out in. `None` if `head` was set aside.
fn begin(
    db: &Db<'_>,
    channel: &dyn Channel,
    target: Target,
    head: Notice,
) -> Result<Option<Attempt>> {
    let (id, edits, is_upload) = (head.id, head.message_id.clone(), head.file().is_some());
    let may_repeat = rules::may_repeat(&head, channel.nonce_window(), db.now);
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
    let addressee = compose::addressee(db, &notices, &target, &account)?;
    let mut message = words.clone().addressed(addressee);
    let is_night = (account.quiet.as_ref()).is_some_and(|hours| hours.cover(db.now));
    if is_night && !compose::needs_attention(db, &notices)? {
        message = message.quietly();
    }
    if let Some(caveat) = compose::caveat(db, &notices, may_repeat)? {
        message = message.marked_as_repeat(&account.words.say(caveat));
    }
    let mut file = None;
    if let [notice] = &mut notices[..] {
        if let Some(name) = files::sending::sole_file(db, notice, &account)?
            && channel.fits_caption(&message)
            && let Says::Result { caption_of, .. } = &mut notice.says
        {
            *caption_of = Some(name);
        }
        file = compose::file_in(db, notice)?;
    }
    for mut notice in notices {
        notice.stands = Stands::Sending(db.now);
        notice.attempts += 1;
        notice.nonce = Some(nonce.clone());
        notice.message = Some(words.clone()).filter(|_| notice.kind().is_owed());
        notice::sql::save(db, &mut notice)?;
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

fn missing_account(delivery: &Notice) -> String {
    match delivery.target.as_ref().map(Target::platform) {
        Some(Platform::CONSOLE) | None => {
            "the daemon has no console; start it with --console".into()
        }
        Some(platform) => {
            let account = Account::new(platform, delivery.account_id.clone().unwrap_or_default());
            format!(
                "the daemon has no working account {account}; configure it and restart the daemon, or start the bot that sends for it"
            )
        }
    }
}

/// Keeps the transaction short; the rest is routed straight after.
const AT_ONCE: u32 = 200;

/// An agent that has read its inbox is expected back for this long.
const LINGER: Duration = Duration::from_mins(2);

/// The agents that the resident process is listening for. A passing command can reach none.
type Listening<'a> = Option<&'a HashSet<AgentId>>;

/// Routes new notices, and moves on those whose wait for relatives or for the agent is over.
fn route_what_is_due(db: &Db<'_>, listening: Listening<'_>, lock: &SenderLock) -> Result<()> {
    for state in notice::sql::TIMED.into_iter().chain([State::New]) {
        for listed in notice::sql::due_in(db, state, AT_ONCE)? {
            // An earlier one's notice may have taken it in.
            if let Some(notice) =
                notice::sql::get(db, listed.id)?.filter(|notice| notice.state() == state)
            {
                lock.working_on(notice.id, || move_on(db, notice, listening))?;
            }
        }
    }
    Ok(())
}

fn move_on(db: &Db<'_>, mut notice: Notice, listening: Listening<'_>) -> Result<()> {
    match (notice.state(), task::sql::get(db, &notice.task_id)?) {
        (_, None) => notice.park(Hold::Refused, "its task cannot be read".into()),
        (State::Draining | State::Covered, Some(task)) => {
            announce::release(db, task.clone(), &notice)?;
            return siblings::review(db, &task);
        }
        (State::Session | State::PassedOver, Some(task)) => {
            siblings::fall_back(db, &task, notice)?;
            return notice::sql::refresh_status(db, &task.task_id);
        }
        (_, Some(mut task)) => {
            route(db, &mut task, &mut notice, listening)?;
            notice::sql::save(db, &mut notice)?;
            siblings::review(db, &task)?;
            return notice::sql::refresh_status(db, &notice.task_id);
        }
    }
    notice::sql::save(db, &mut notice)?;
    notice::sql::refresh_status(db, &notice.task_id)
}

fn route(
    db: &Db<'_>,
    task: &mut Task,
    notice: &mut Notice,
    listening: Listening<'_>,
) -> Result<()> {
    session::refill(db, task)?;
    let task = &*task;
    let (is_attached, is_open) = match &task.owner_key {
        Some(key) => (
            is_attached(db, &key.agent(), listening)?,
            !session::sql::is_closed(db, key)?,
        ),
        None => (false, false),
    };
    let has_lost_its_agent =
        !is_attached && task.via.is_none() && has_siblings_for_agent(db, task)?;
    let deadline = match notice::rules::first_step(task, is_attached || has_lost_its_agent, is_open)
    {
        // It waits for its siblings all the same, so that they are told of together.
        Plan::HandOff if has_lost_its_agent => Some(db.now),
        Plan::Direct | Plan::Nobody => {
            notice.brief = notice::rules::is_brief(task);
            notice::rules::address(notice, task, db.now);
            return Ok(());
        }
        Plan::HandOff => Some(db.now + db.settings.handoff_deadline),
        Plan::SessionOnly => None,
    };
    notice.stands = Stands::Session(deadline);
    inbox::add_event(db, task, notice, EventKind::Result)
}

/// Whether it is one of several that an agent has heard of, or was there for when they began.
fn has_siblings_for_agent(db: &Db<'_>, task: &Task) -> Result<bool> {
    let Some((key, owner)) = task.sibling_key.as_ref().zip(task.owner_key.as_ref()) else {
        return Ok(false);
    };
    Ok(notice::sql::any_unanswered(db, key)?
        || inbox::sql::has_read_after(db, &owner.agent(), task.created_at - LINGER)?
            && notice::sql::several_unheard(db, key)?)
}

fn is_attached(db: &Db<'_>, agent: &AgentId, listening: Listening<'_>) -> Result<bool> {
    match listening {
        Some(agents) => {
            Ok(agents.contains(agent) || inbox::sql::has_read_after(db, agent, db.now - LINGER)?)
        }
        None => Ok(false),
    }
}

/// Gives an account to routes that were made where none was configured, and freezes it.
fn choose_accounts(db: &Db<'_>) -> Result<()> {
    for mut notice in notice::sql::without_account(db)? {
        let Some(mut task) = task::sql::get(db, &notice.task_id)? else {
            continue;
        };
        let route = db
            .settings
            .with_account(task.route.clone().unwrap_or_default());
        if route.account_id.is_some() {
            session::reroute(db, &mut task, route)?;
            notice::rules::address(&mut notice, &task, db.now);
            notice::sql::save(db, &mut notice)?;
        }
    }
    Ok(())
}
