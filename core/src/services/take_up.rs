//! Deciding, when a sender takes a notice up, whether the chat or the agent gets it.

use std::collections::HashSet;
use std::time::Duration;

use super::{announce, news, routing, siblings};
use crate::model::{AgentId, Delivery, EventKind, Hold, Result, State, Task};
use crate::rules::plan::Plan;
use crate::rules::{audience, plan};
use crate::store::locks::SenderLock;
use crate::store::{self, Db, deliveries, events, sessions, tasks};

/// Keeps the transaction short; the rest is taken up straight after.
const AT_ONCE: u32 = 200;

/// An agent that has read its inbox is expected back for this long.
const LINGER: Duration = Duration::from_mins(2);

/// The agents that the resident process is listening for. A passing command can reach none.
type Listening<'a> = Option<&'a HashSet<AgentId>>;

/// Routes new notices, and moves on those whose wait for relatives or for the agent is over.
pub(super) fn due(db: &Db<'_>, listening: Listening<'_>, lock: &SenderLock) -> Result<()> {
    for state in deliveries::TIMED.into_iter().chain([State::New]) {
        for listed in deliveries::to_take_up(db, state, AT_ONCE)? {
            // An earlier one's notice may have taken it in.
            if let Some(notice) =
                deliveries::get(db, listed.id)?.filter(|notice| notice.state == state)
            {
                lock.working_on(notice.id, || move_on(db, notice, listening))?;
            }
        }
    }
    Ok(())
}

fn move_on(db: &Db<'_>, mut notice: Delivery, listening: Listening<'_>) -> Result<()> {
    match (notice.state, tasks::get(db, &notice.task_id)?) {
        (_, None) => notice.park(Hold::Refused, "its task cannot be read".into()),
        (State::Draining | State::Covered, Some(task)) => {
            announce::release(db, task.clone(), &notice)?;
            return siblings::review(db, &task);
        }
        (State::Session | State::PassedOver, Some(task)) => {
            siblings::fall_back(db, &task, &mut notice)?
        }
        (_, Some(mut task)) => {
            route(db, &mut task, &mut notice, listening)?;
            deliveries::save(db, &mut notice)?;
            siblings::review(db, &task)?;
            return deliveries::refresh_status(db, &notice.task_id);
        }
    }
    deliveries::save(db, &mut notice)?;
    deliveries::refresh_status(db, &notice.task_id)
}

fn route(
    db: &Db<'_>,
    task: &mut Task,
    notice: &mut Delivery,
    listening: Listening<'_>,
) -> Result<()> {
    routing::refill(db, task)?;
    let task = &*task;
    let (is_attached, is_open) = match &task.owner_key {
        Some(key) => (
            is_attached(db, &key.agent(), listening)?,
            !sessions::is_closed(db, key)?,
        ),
        None => (false, false),
    };
    let has_lost_its_agent =
        !is_attached && task.via.is_none() && has_siblings_for_agent(db, task)?;
    let deadline = match plan::first_step(task, is_attached || has_lost_its_agent, is_open) {
        // It waits for its siblings all the same, so that they are told of together.
        Plan::HandOff if has_lost_its_agent => Some(db.now),
        Plan::Direct | Plan::Nobody => {
            notice.brief = plan::is_brief(task);
            plan::address(notice, task, db.now);
            return Ok(());
        }
        Plan::HandOff => Some(db.now + db.settings.handoff_deadline),
        Plan::SessionOnly => None,
    };
    notice.enter(State::Session, deadline);
    news::queue(db, task, notice, EventKind::Result)
}

/// Whether it is one of several that an agent has heard of, or was there for when they began.
fn has_siblings_for_agent(db: &Db<'_>, task: &Task) -> Result<bool> {
    let Some((key, owner)) = task.sibling_key.as_ref().zip(task.owner_key.as_ref()) else {
        return Ok(false);
    };
    Ok(store::siblings::any_unanswered(db, key)?
        || events::has_read_after(db, &owner.agent(), task.created_at - LINGER)?
            && store::siblings::unheard(db, key)? > 1)
}

fn is_attached(db: &Db<'_>, agent: &AgentId, listening: Listening<'_>) -> Result<bool> {
    match listening {
        Some(agents) => {
            Ok(agents.contains(agent) || events::has_read_after(db, agent, db.now - LINGER)?)
        }
        None => Ok(false),
    }
}

/// Gives an account to routes that were made where none was configured, and freezes it.
pub(super) fn choose_accounts(db: &Db<'_>) -> Result<()> {
    for mut notice in deliveries::without_account(db)? {
        let Some(mut task) = tasks::get(db, &notice.task_id)? else {
            continue;
        };
        let route = audience::with_account(task.route.clone().unwrap_or_default(), db.settings);
        if route.account_id.is_some() {
            routing::reroute(db, &mut task, route)?;
            plan::address(&mut notice, &task, db.now);
            deliveries::save(db, &mut notice)?;
        }
    }
    Ok(())
}
