//! An agent that fetches its own events, and any agent's acknowledgement.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::handle::InboxService;
use super::{announce, attach, routing, siblings};
use crate::model::{
    Account, AgentId, Block, Delivery, Detail, Error, Event, EventId, EventKind, Kind, Result,
    State, StoredEvent, Task, TextFormat, Track, limits,
};
use crate::phrase;
use crate::rules::wording::Style;
use crate::rules::{attaching, plan};
use crate::store::shelf::{Draft, Shelf};
use crate::store::{self, Db, deliveries, events, tasks};

/// How long an event that was handed out is hidden from other readers.
pub(super) const HIDDEN_FOR: Duration = Duration::from_secs(30);

pub(super) const MAX_EVENTS: u32 = 20;

/// A reply of more characters than this would keep its chat from hearing of anything else.
const LONG_REPLY: usize = 10_000;

impl InboxService<'_> {
    /// The agent's unacknowledged events, oldest first, waiting up to `patience` for one. Reading attaches the agent.
    pub async fn read(self, agent: AgentId, patience: Duration) -> Result<Vec<Event>> {
        let store = self.0.store();
        let _attached = self.0.presence().attach(agent.clone());
        let (started, mut news) = (Instant::now(), store.signals().inbox.subscribe());
        loop {
            let agent = agent.clone();
            let look = store.write(move |db| {
                let events = events::hand_out(db, &agent, MAX_EVENTS, db.now + HIDDEN_FOR)?;
                let events = siblings::give(db, events)?;
                events::note_reader(db, &agent)?;
                let next = events::next_due(db, &agent)?;
                Ok((events, next.map_or(HIDDEN_FOR, |at| at.since(db.now))))
            });
            let (events, until_unhidden) = look.await?;
            match patience.checked_sub(started.elapsed()) {
                Some(left) if events.is_empty() => {
                    drop(timeout(left.min(until_unhidden), news.changed()).await)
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
            Some(text) => Shelf::in_state_dir(self.0.state_dir())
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
        events::acknowledge(db, &event.event_id, text)?;
    }
    for (event, task) in &open {
        if let Some(notice) = handed_off(db, event)? {
            let replied_under = text.map(|_| &last_task);
            take_answer(db, event, task, notice, replied_under)?;
        }
    }
    if let Some(reply) = reply {
        routing::refill(db, &mut last_task)?;
        post(db, &mut last_task, &last.agent_id, reply)?;
    }
    for (_, task) in &open {
        siblings::settle(db, &task.task_id)?;
        siblings::review(db, task)?;
        deliveries::refresh_status(db, &task.task_id)?;
    }
    Ok(())
}

fn find(db: &Db<'_>, id: &EventId) -> Result<(StoredEvent, Task)> {
    let missing = || {
        Error::not_found(format!(
            "there is no event {id}; it may have been pruned with its task"
        ))
    };
    let event = events::get(db, id)?.filter(|event| {
        db.token
            .is_none_or(|token| token.agent() == Some(&event.agent_id))
    });
    let event = event.ok_or_else(missing)?;
    let task = tasks::get(db, &event.task_id)?.ok_or_else(missing)?;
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
fn handed_off(db: &Db<'_>, event: &StoredEvent) -> Result<Option<Delivery>> {
    let stands_alone = store::siblings::left_to(db, &event.task_id, State::Included)?.is_empty();
    Ok(deliveries::get(db, event.delivery_id)?.filter(|notice| {
        event.kind != EventKind::Undelivered
            && (notice.state == State::Session || notice.is_unwritten() && stands_alone)
    }))
}

/// `replied_under` is the task that the reply is posted for, if there is a reply.
fn take_answer(
    db: &Db<'_>,
    event: &StoredEvent,
    task: &Task,
    mut notice: Delivery,
    replied_under: Option<&Task>,
) -> Result<()> {
    if replied_under.is_none() && siblings::are_more_to_come(db, event)? {
        return match notice.state {
            State::Session => siblings::pass_over(db, task, notice),
            _ => Ok(()),
        };
    }
    let teller = &replied_under.unwrap_or(task).task_id;
    siblings::include_passed_over(db, &task.task_id, teller)?;
    if *teller != task.task_id && event.kind == EventKind::Result {
        return siblings::include(db, notice, teller);
    }
    notice.enter(State::Sent, None);
    notice.told_by = None;
    deliveries::save(db, &mut notice)?;
    announce::confirmed(db, task, notice.kind)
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
        let name = attaching::distinct_name(name, task.attachments().iter().map(|it| &*it.name));
        if attach::keep(db, task, &name, draft)?.is_ok() {
            let note = Block::Note(style.say(phrase!("reply-in-file", name = name)));
            let first = parts.into_iter().next();
            parts = Vec::from_iter(first.map(|part| style.extended(part, note)));
        }
    }
    for (number, part) in parts.into_iter().enumerate() {
        let mut notice = deliveries::add(db, task, Kind::Reply)?;
        notice.message = Some(part);
        if is_long && number > 0 {
            notice.track = Track::Files;
        }
        plan::address(&mut notice, task, db.now);
        // The agent has the result, and no chat was ever owed one.
        if task.conversation.is_none() {
            notice.enter(State::Dropped, None);
        }
        deliveries::save(db, &mut notice)?;
    }
    Ok(())
}
