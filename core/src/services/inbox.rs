//! An agent that fetches its own events, and any agent's acknowledgement.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::handle::InboxService;
use super::{announce, routing};
use crate::model::{
    Account, AgentId, Block, Error, Event, EventId, EventKind, Kind, Result, State, Task,
    TextFormat, limits,
};
use crate::rules::plan;
use crate::rules::wording::Style;

use crate::store::{Db, deliveries, events, tasks};

/// How long an event that was handed out is hidden from other readers.
pub(super) const HIDDEN_FOR: Duration = Duration::from_secs(30);

pub(super) const MAX_EVENTS: u32 = 20;

impl InboxService<'_> {
    /// The agent's unacknowledged events, oldest first, waiting up to `patience` for one. Reading attaches the agent.
    pub async fn read(self, agent: AgentId, patience: Duration) -> Result<Vec<Event>> {
        let store = self.0.store();
        let _attached = self
            .0
            .presence()
            .attach(agent.clone(), Arc::clone(store.clock()));
        let (started, mut news) = (Instant::now(), store.signals().inbox.subscribe());
        loop {
            let agent = agent.clone();
            let look = store.write(move |db| {
                let events = events::hand_out(db, &agent, MAX_EVENTS, db.now + HIDDEN_FOR)?;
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
    /// Only the first acknowledgement counts.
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
        let mut reply = self
            .0
            .settings()
            .redactor
            .admit("reply", reply, limits::TEXT)?;
        let all = self.0.store().write(move |db| {
            ids.iter()
                .rev()
                .try_for_each(|id| acknowledge(db, id, &mut reply, format))
        });
        all.await
    }
}

fn acknowledge(
    db: &Db<'_>,
    id: &EventId,
    reply: &mut Option<String>,
    format: Option<TextFormat>,
) -> Result<()> {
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
    if event.acknowledged_at.is_some() {
        return Ok(());
    }
    let mut task = tasks::get(db, &event.task_id)?.ok_or_else(missing)?;
    events::acknowledge(db, id)?;
    // A fallback that is queued but was never tried can still be called off.
    if let Some(mut handed_off) = deliveries::get(db, event.delivery_id)?
        && event.kind != EventKind::Undelivered
        && (handed_off.state == State::Session || handed_off.is_unwritten())
    {
        handed_off.enter(State::Sent, None);
        deliveries::save(db, &mut handed_off)?;
        announce::confirmed(db, &task, handed_off.kind)?;
    }
    routing::refill(db, &mut task)?;
    let usual = db.settings.reply_formats.get(&event.agent_id).copied();
    post(
        db,
        &task,
        &format
            .or(usual)
            .unwrap_or_default()
            .block(reply.take().unwrap_or_default()),
    )?;
    deliveries::refresh_status(db, &task.task_id)
}

fn post(db: &Db<'_>, task: &Task, reply: &Block) -> Result<()> {
    let account = task.conversation.as_ref().map(|chat| {
        Account::new(
            chat.platform(),
            task.account_id().cloned().unwrap_or_default(),
        )
    });
    let style = account.map_or_else(
        || Style::unrestricted(db.now),
        |account| Style::new(db.settings.account(&account), db.now),
    );
    for part in style.split(reply) {
        let mut notice = deliveries::add(db, task, Kind::Reply)?;
        notice.message = Some(part);
        plan::address(&mut notice, task, db.now);
        // The agent has the result, and no chat was ever owed one.
        if task.conversation.is_none() {
            notice.enter(State::Dropped, None);
        }
        deliveries::save(db, &mut notice)?;
    }
    Ok(())
}
