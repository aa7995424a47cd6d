//! Putting an event in an agent's inbox.

use super::narrate;
use crate::model::{Delivery, EventId, EventKind, Result, StoredEvent, Task, Timestamp};
use crate::phrase;
use crate::rules::wording::Style;
use crate::store::{Db, events};

/// Tells the task's owner, if it has one, about `delivery`.
pub(super) fn queue(db: &Db<'_>, task: &Task, delivery: &Delivery, kind: EventKind) -> Result<()> {
    let Some(owner) = &task.owner_key else {
        return Ok(());
    };
    // Wording it may be what crashed the sender.
    let notice = match delivery.crashes {
        1.. if kind == EventKind::Undelivered => format!("task {}", task.task_id.short()),
        _ => narrate::notice(db, task, delivery, Style::unrestricted(db.now))?.to_string(),
    };
    let text = match (kind, &delivery.last_error) {
        (EventKind::Undelivered, Some(reason)) => {
            format!("This could not be sent to its chat ({reason}):\n{notice}")
        }
        _ if task.restored => format!("{notice}\n{}", phrase!("notice-restored")),
        _ => notice,
    };
    events::insert(
        db,
        &StoredEvent {
            event_id: EventId::random(),
            task_id: task.task_id.clone(),
            delivery_id: delivery.id,
            kind,
            agent_id: owner.agent(),
            session_key: owner.clone(),
            hidden_until: Timestamp::default(),
            wake_at: Timestamp::default(),
            acknowledged_at: None,
            text,
            sibling_key: task
                .sibling_key
                .clone()
                .filter(|_| kind == EventKind::Result),
            remaining: None,
            answer: None,
        },
    )
}

/// Tells the owner once for each task: an agent that answers this news in the same dead chat must not start a loop.
pub(super) fn report_failure(db: &Db<'_>, task: &Task, delivery: &Delivery) -> Result<()> {
    if events::has_reported_failure(db, &task.task_id)? {
        return Ok(());
    }
    queue(db, task, delivery, EventKind::Undelivered)
}
