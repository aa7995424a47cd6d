//! The hand-off to an agent: events that stay until it acknowledges them.

pub(crate) mod siblings;
pub(crate) mod sql;
mod waker;
pub(crate) mod wakes;

use std::time::Duration;

use async_trait::async_trait;
use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use crate::base::{AgentId, Error, EventId, Result, TaskId, Timestamp, named};
use crate::db::Db;
use crate::files::{self, Copies, Draft};
use crate::message::{Block, TextFormat};
use crate::notice::{self, Kind, Notice, Says, Stands, State, Track};
use crate::reach::Token;
use crate::registry::service;
use crate::route::{Account, SessionKey};
use crate::settings::Detail;
use crate::task::{self, Task};
use crate::view::{self, Style};
use crate::{job, limits, phrase, session};

pub use self::waker::Waker;

service! {
    /// Events for agents.
    inbox -> InboxService
}

/// What an agent is being told.
#[apply(named)]
pub enum EventKind {
    /// How a task ended. A reply is posted in its chat.
    Result,
    /// The chat could not be told. Acknowledging this does not clear the failure.
    Undelivered,
    /// A running task has gone quiet.
    Stall,
}

/// News for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// What to acknowledge. It is the same each time the event is offered.
    pub id: EventId,
    /// What it is about.
    pub kind: EventKind,
    /// The session that is told.
    pub session_key: SessionKey,
    /// The news in words, cut to the size of a chat message.
    pub text: String,
    /// The task as it now stands, uncut.
    pub task: Task,
    /// How many of the task's siblings the agent has yet to be given. They are its parent's other children, or else
    /// the tasks that answer the same message. Only the last says 0, and it is the same each time the event is offered.
    #[serde(default)]
    pub remaining: u64,
    /// The other tasks that an answer to this event stands for: the descendants that it gathers and, if it is the last
    /// of its siblings, those that have had no reply. There are 200 at most, and any that did not succeed come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<Task>,
}

/// An event as the ledger keeps it.
pub(crate) struct StoredEvent {
    pub event_id: EventId,
    pub task_id: TaskId,
    pub delivery_id: i64,
    pub kind: EventKind,
    pub agent_id: AgentId,
    pub session_key: SessionKey,
    pub hidden_until: Timestamp,
    pub wake_at: Timestamp,
    pub acknowledged_at: Option<Timestamp>,
    pub text: String,
    /// Only a result has its task's.
    pub sibling_key: Option<String>,
    /// Fixed when the event is first given out.
    pub remaining: Option<i64>,
    /// The reply, or nothing but an empty text for silence.
    pub answer: Option<String>,
}

impl StoredEvent {
    fn new(about: &Notice, kind: EventKind, session: &SessionKey, text: String) -> Self {
        Self {
            event_id: EventId::random(),
            task_id: about.task_id.clone(),
            delivery_id: about.id,
            kind,
            agent_id: session.agent(),
            session_key: session.clone(),
            hidden_until: Timestamp::default(),
            wake_at: Timestamp::default(),
            acknowledged_at: None,
            text,
            sibling_key: None,
            remaining: None,
            answer: None,
        }
    }
}

/// Wakes an agent with an event. A session has one wake at a time. A wake that fails, or outlasts `handoff_deadline`, comes again at the next heartbeat.
#[async_trait]
pub trait InboxHandler: Send + Sync {
    /// Gives the agent its turn. The future is dropped at the deadline.
    async fn wake(&self, event: &Event)
    -> Result<Answer, Box<dyn std::error::Error + Send + Sync>>;

    /// The handler to wake instead, if the agent takes all that waits in one turn.
    fn batches(&self) -> Option<&dyn BatchHandler> {
        None
    }
}

/// Wakes an agent with the events that wait for one session and that one reply can answer, 20 at most.
#[async_trait]
pub trait BatchHandler: Send + Sync {
    /// Gives the agent one turn for these events, oldest first. Its answer stands for them all.
    async fn wake_for_all(
        &self,
        events: &[Event],
    ) -> Result<Answer, Box<dyn std::error::Error + Send + Sync>>;
}

/// What came of a wake.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Handled: post this in the task's chat.
    Reply(String),
    /// The same, written in this format whatever the agent's usual one.
    ReplyIn(TextFormat, String),
    /// Handled: say nothing.
    Silence,
    /// The agent has the event, and will acknowledge it itself.
    Later,
    /// The session is gone, for this reason. A task's own wake is then held, and any other event comes again.
    Gone(String),
}

/// Tells the task's owner, if it has one, about `delivery`.
pub(crate) fn add_event(
    db: &Db<'_>,
    task: &Task,
    delivery: &Notice,
    kind: EventKind,
) -> Result<()> {
    let Some(owner) = &task.owner_key else {
        return Ok(());
    };
    // Wording it may be what crashed the sender.
    let notice = match delivery.crashes {
        1.. if kind == EventKind::Undelivered => format!("task {}", task.task_id.short()),
        _ => view::notice_in_context(db, task, delivery, Style::unrestricted(db.now))?.to_string(),
    };
    let text = match (kind, &delivery.last_error) {
        (EventKind::Undelivered, Some(reason)) => {
            format!("This could not be sent to its chat ({reason}):\n{notice}")
        }
        _ if task.restored => format!("{notice}\n{}", phrase!("notice-restored")),
        _ => notice,
    };
    let mut event = StoredEvent::new(delivery, kind, owner, text);
    event.sibling_key = (task.sibling_key.clone()).filter(|_| kind == EventKind::Result);
    sql::insert(db, &event)
}

/// Tells the owner once for each task: an agent that answers this news in the same dead chat must not start a loop.
pub(crate) fn report_failure(db: &Db<'_>, task: &Task, delivery: &Notice) -> Result<()> {
    if sql::has_reported_failure(db, &task.task_id)? {
        return Ok(());
    }
    add_event(db, task, delivery, EventKind::Undelivered)
}

/// How long an event that was handed out is hidden from other readers.
const HIDDEN_FOR: Duration = Duration::from_secs(30);

const MAX_EVENTS: u32 = 20;

/// A reply of more characters than this would keep its chat from hearing of anything else.
const LONG_REPLY: usize = 10_000;

impl InboxService<'_> {
    /// The agent's unacknowledged events, oldest first, waiting up to `patience` for one. Reading attaches the agent.
    pub async fn read(self, agent: AgentId, patience: Duration) -> Result<Vec<Event>> {
        let store = self.0.store();
        let _attached = self.0.presence().attach(agent.clone());
        let (started, mut arrivals) = (Instant::now(), store.signals().inbox.subscribe());
        loop {
            let agent = agent.clone();
            let look = store.write(move |db| {
                let events = sql::hand_out(db, &agent, MAX_EVENTS, db.now + HIDDEN_FOR)?;
                let events = siblings::give(db, events)?;
                sql::note_reader(db, &agent)?;
                let next = sql::next_due(db, &agent)?;
                Ok((events, next.map_or(HIDDEN_FOR, |at| at.since(db.now))))
            });
            let (events, until_unhidden) = look.await?;
            match patience.checked_sub(started.elapsed()) {
                Some(left) if events.is_empty() => {
                    drop(timeout(left.min(until_unhidden), arrivals.changed()).await)
                }
                _ => return Ok(events),
            }
        }
    }

    /// Marks an event handled. A `reply` is posted to the task's route; none means that nothing need be said.
    /// The same again is a success, and another reply is refused.
    pub async fn acknowledge(self, event: EventId, reply: Option<String>) -> Result<()> {
        self.acknowledge_in(None, event, reply).await
    }

    /// As [`Self::acknowledge`], with a reply that is written in `format`, if given, and not in the agent's usual one.
    pub async fn acknowledge_in(
        self,
        format: Option<TextFormat>,
        event: EventId,
        reply: Option<String>,
    ) -> Result<()> {
        self.acknowledge_all(format, vec![event], reply).await
    }

    /// Acknowledges events that one `reply` answers. It goes with the last of them that is still open.
    pub(super) async fn acknowledge_all(
        self,
        format: Option<TextFormat>,
        ids: Vec<EventId>,
        reply: Option<String>,
    ) -> Result<()> {
        let redactor = &self.0.settings().redactor;
        let text = redactor.admit("reply", reply, limits::TEXT)?;
        let draft = match text.as_ref().filter(|text| is_long(text)) {
            Some(text) => Copies::in_state_dir(self.0.state_dir())
                .draft(text.as_bytes())
                .await
                .ok(),
            None => None,
        };
        let reply = text.map(|text| Reply {
            text,
            format,
            draft,
        });
        let store = self.0.store();
        store.write(move |db| acknowledge(db, &ids, reply)).await
    }
}

struct Reply {
    text: String,
    format: Option<TextFormat>,
    /// A long one as a file.
    draft: Option<Draft>,
}

fn is_long(reply: &str) -> bool {
    reply.trim().chars().count() > LONG_REPLY
}

fn acknowledge(db: &Db<'_>, ids: &[EventId], reply: Option<Reply>) -> Result<()> {
    let text = reply.as_ref().map(|reply| reply.text.as_str());
    let all = ids.iter().map(|id| find(db, id));
    let (open, closed): (Vec<_>, _) = (all.collect::<Result<Vec<_>>>()?.into_iter())
        .partition(|(event, _)| event.acknowledged_at.is_none());
    let Some((last, mut last_task)) = open.last().map(|(event, task)| (event, task.clone())) else {
        return (closed.last()).map_or(Ok(()), |(event, _)| check_repeat(event, text));
    };
    for (event, _) in &open {
        sql::acknowledge(db, &event.event_id, text)?;
    }
    for (event, task) in &open {
        match handed_off(db, event)? {
            Some(notice) if notice.kind() == Kind::Wake => wakes::confirm(db, notice)?,
            Some(notice) => take_answer(db, event, task, notice, text.map(|_| &last_task))?,
            None => {}
        }
    }
    if let Some(reply) = reply {
        session::refill(db, &mut last_task)?;
        post(db, &mut last_task, &last.agent_id, reply)?;
    }
    for (_, task) in &open {
        siblings::settle(db, &task.task_id)?;
        siblings::review(db, task)?;
        notice::sql::refresh_status(db, &task.task_id)?;
    }
    Ok(())
}

fn find(db: &Db<'_>, id: &EventId) -> Result<(StoredEvent, Task)> {
    let missing = || {
        Error::not_found(format!(
            "there is no event {id}; it may have been pruned with its task"
        ))
    };
    let event = sql::get(db, id)?.ok_or_else(missing)?;
    let is_its_own = |task: &Task| {
        let reads_it = |token: &Token| token.scope.has_agent(&event.agent_id, db.settings);
        db.token.is_none_or(reads_it) && db.sees(task)
    };
    let task = task::sql::get(db, &event.task_id)?
        .filter(is_its_own)
        .ok_or_else(missing)?;
    Ok((event, task))
}

/// A reply that will not be posted must not pass for one that was. An event that we took back has no answer.
fn check_repeat(event: &StoredEvent, reply: Option<&str>) -> Result<()> {
    match event.answer.as_deref().zip(reply) {
        Some((first, again)) if first != again => Err(Error::refused(format!(
            "event {} has been answered otherwise, so this reply is not posted",
            event.event_id
        ))),
        _ => Ok(()),
    }
}

/// The notice that the agent's answer takes the place of. One that is queued for the chat but was never tried can
/// still be called off, unless it stands for others too.
fn handed_off(db: &Db<'_>, event: &StoredEvent) -> Result<Option<Notice>> {
    let stands_alone = notice::sql::left_to(db, &event.task_id, State::Included)?.is_empty();
    Ok(notice::sql::get(db, event.delivery_id)?.filter(|notice| {
        event.kind != EventKind::Undelivered
            && (notice.state() == State::Session || notice.is_unwritten() && stands_alone)
    }))
}

/// `replied_under` is the task that the reply is posted for, if there is a reply.
fn take_answer(
    db: &Db<'_>,
    event: &StoredEvent,
    task: &Task,
    mut notice: Notice,
    replied_under: Option<&Task>,
) -> Result<()> {
    if replied_under.is_none() && siblings::are_more_to_come(db, event)? {
        return match notice.state() {
            State::Session => siblings::pass_over(db, task, notice),
            _ => Ok(()),
        };
    }
    let teller = &replied_under.unwrap_or(task).task_id;
    if replied_under.is_none() && siblings::overrule_silence(db, task, &notice)? {
        return Ok(());
    }
    siblings::include_passed_over(db, &task.task_id, teller)?;
    if *teller != task.task_id && event.kind == EventKind::Result {
        return siblings::include(db, [notice], teller);
    }
    notice.stands = Stands::Sent;
    notice.told_by = None;
    notice::sql::save(db, &mut notice)?;
    job::runs::confirmed(db, task, notice.kind())
}

/// A long reply goes as its start and a file. Where it cannot, the rest gives way to notices as a file would.
fn post(db: &Db<'_>, task: &mut Task, agent: &AgentId, reply: Reply) -> Result<()> {
    let account = task.conversation.as_ref().map(|chat| {
        let id = task.account_id().cloned().unwrap_or_default();
        db.settings.account(&Account::new(chat.platform(), id))
    });
    let takes_files =
        (account.as_ref()).is_some_and(|it| it.capabilities.files && it.detail == Detail::Full);
    let style = account.map_or_else(|| Style::unrestricted(db.now), |it| Style::new(it, db.now));
    let usual = db.settings.reply_formats.get(agent).copied();
    let format = reply.format.or(usual).unwrap_or_default();
    let is_long = is_long(&reply.text);
    let mut parts = style.split(&format.block(reply.text));
    if let Some(draft) = reply.draft.filter(|_| takes_files) {
        let name = match format {
            TextFormat::Markdown => "reply.md",
            _ => "reply.txt",
        };
        let name = files::rules::distinct_name(name, task.attachments().iter().map(|it| &*it.name));
        if files::keep(db, task, &name, draft)?.is_ok() {
            let note = Block::Note(style.say(phrase!("reply-in-file", name = name)));
            let first = parts.into_iter().next();
            parts = Vec::from_iter(first.map(|part| style.extended(part, note)));
        }
    }
    for (number, part) in parts.into_iter().enumerate() {
        let mut notice = notice::sql::add(db, task, Says::result(Kind::Reply))?;
        notice.message = Some(part);
        if is_long && number > 0 {
            notice.track = Track::Files;
        }
        notice::rules::address(&mut notice, task, db.now);
        // The agent has the result, and no chat was ever owed one.
        if task.conversation.is_none() {
            notice.stands = Stands::Dropped;
        }
        notice::sql::save(db, &mut notice)?;
    }
    Ok(())
}
