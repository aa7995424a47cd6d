//! Whether a notice goes to the chat or to the agent, decided when a sender takes it up.

use std::collections::HashSet;

use super::{Delivery, Hold, State, drain, refresh_status, unreadable};
use crate::route::{SessionKey, audience, sessions};
use crate::store::Db;
use crate::{AgentId, Result, RuntimeKind, Task, Via, inbox};

/// Keeps the transaction short; the rest is taken up straight after.
const TAKEN_UP_AT_ONCE: u32 = 200;

#[derive(Debug, PartialEq, Eq)]
enum Plan {
    Direct,
    /// To the agent, and after the deadline to the chat.
    HandOff,
    SessionOnly,
    Nobody,
}

/// The delivery table.
fn plan(task: &Task, attached: bool, session_open: bool) -> Plan {
    let Some(target) = &task.conversation else {
        return if session_open {
            Plan::SessionOnly
        } else {
            Plan::Nobody
        };
    };
    let has_origin = task
        .requester_origin
        .as_ref()
        .is_some_and(|origin| origin.channel.is_some());
    let asked_in_dm = target.is_direct() && (has_origin || task.runtime == RuntimeKind::Subagent);
    match task.via {
        _ if !session_open => Plan::Direct,
        Some(Via::Direct) => Plan::Direct,
        Some(Via::Session) => Plan::HandOff,
        None if attached && !asked_in_dm => Plan::HandOff,
        None => Plan::Direct,
    }
}

fn is_for_a_group(task: &Task) -> bool {
    task.conversation
        .as_ref()
        .is_some_and(|target| !target.is_direct())
}

/// An agent's output is for its parent to word, so a group gets title and status only.
pub(super) fn is_brief(task: &Task) -> bool {
    is_for_a_group(task) && task.runtime.is_agent() && task.via != Some(Via::Direct)
}

/// Whether cards and warnings, which are not worth an agent's turn, may go straight to the chat.
pub(super) fn may_post_unasked(task: &Task) -> bool {
    task.conversation.is_some() && task.via != Some(Via::Session)
}

/// Routes new notices, and moves on those whose wait for descendants or for the agent is over.
pub(super) fn take_up(db: &Db<'_>, attached: &HashSet<AgentId>) -> Result<()> {
    for clause in [
        "WHERE state = 'draining' AND due_at <= ?1 LIMIT ?2",
        "WHERE state = 'covered' AND due_at <= ?1 LIMIT ?2",
        "WHERE state = 'session' AND due_at <= ?1 LIMIT ?2",
        "WHERE state = 'new' AND ?1 NOT NULL ORDER BY due_at, id LIMIT ?2",
    ] {
        for listed in unreadable::readable(db, clause, (db.now, TAKEN_UP_AT_ONCE))? {
            // An earlier one's notice may have taken it in.
            let Some(mut delivery) =
                Delivery::load(db, listed.id)?.filter(|now| now.state == listed.state)
            else {
                continue;
            };
            match (delivery.state, Task::load(db, &delivery.task_id)?) {
                (_, None) => delivery.park(Hold::Refused, "its task cannot be read".into()),
                (State::Draining | State::Covered, Some(task)) => {
                    drain::release(db, task, &delivery)?;
                    continue;
                }
                (State::Session, Some(task)) => {
                    delivery.brief = is_for_a_group(&task);
                    delivery.address(db, &task);
                }
                (_, Some(task)) => route(db, task, &mut delivery, attached)?,
            }
            delivery.save(db)?;
            refresh_status(db, &delivery.task_id)?;
        }
    }
    Ok(())
}

fn route(
    db: &Db<'_>,
    mut task: Task,
    delivery: &mut Delivery,
    attached: &HashSet<AgentId>,
) -> Result<()> {
    audience::refill(db, &mut task)?;
    let is_attached = task
        .owner_key
        .as_ref()
        .map(SessionKey::agent)
        .is_some_and(|agent| attached.contains(&agent));
    let session_open = match &task.owner_key {
        Some(key) => !sessions::is_closed(db, key)?,
        None => false,
    };
    let deadline = match plan(&task, is_attached, session_open) {
        Plan::Direct | Plan::Nobody => {
            delivery.brief = is_brief(&task);
            delivery.address(db, &task);
            return Ok(());
        }
        Plan::HandOff => Some(db.now + db.settings.handoff_deadline),
        Plan::SessionOnly => None,
    };
    delivery.enter(State::Session, deadline);
    inbox::queue(db, &task, delivery, inbox::EventKind::Result)
}
