//! Deciding, when a sender takes a notice up, whether the chat or the agent gets it.

use std::collections::HashSet;

use super::{announce, news, routing};
use crate::model::{AgentId, Delivery, EventKind, Hold, Result, State, Task};
use crate::rules::plan::Plan;
use crate::rules::{audience, plan};
use crate::store::locks::SenderLock;
use crate::store::{Db, deliveries, sessions, tasks};

/// Keeps the transaction short; the rest is taken up straight after.
const AT_ONCE: u32 = 200;

/// Routes new notices, and moves on those whose wait for relatives or for the agent is over.
pub(super) fn due(db: &Db<'_>, attached: &HashSet<AgentId>, lock: &SenderLock) -> Result<()> {
    for state in deliveries::TIMED.into_iter().chain([State::New]) {
        for listed in deliveries::to_take_up(db, state, AT_ONCE)? {
            // An earlier one's notice may have taken it in.
            if let Some(notice) =
                deliveries::get(db, listed.id)?.filter(|notice| notice.state == state)
            {
                lock.working_on(notice.id, || move_on(db, notice, attached))?;
            }
        }
    }
    Ok(())
}

fn move_on(db: &Db<'_>, mut notice: Delivery, attached: &HashSet<AgentId>) -> Result<()> {
    match (notice.state, tasks::get(db, &notice.task_id)?) {
        (_, None) => notice.park(Hold::Refused, "its task cannot be read".into()),
        (State::Draining | State::Covered, Some(task)) => {
            return announce::release(db, task, &notice);
        }
        (State::Session, Some(task)) => {
            notice.brief = plan::is_for_a_group(&task);
            plan::address(&mut notice, &task, db.now);
        }
        (_, Some(task)) => route(db, task, &mut notice, attached)?,
    }
    deliveries::save(db, &mut notice)?;
    deliveries::refresh_status(db, &notice.task_id)
}

fn route(
    db: &Db<'_>,
    mut task: Task,
    notice: &mut Delivery,
    attached: &HashSet<AgentId>,
) -> Result<()> {
    routing::refill(db, &mut task)?;
    let (is_attached, is_open) = match &task.owner_key {
        Some(key) => (
            attached.contains(&key.agent()),
            !sessions::is_closed(db, key)?,
        ),
        None => (false, false),
    };
    let deadline = match plan::first_step(&task, is_attached, is_open) {
        Plan::Direct | Plan::Nobody => {
            notice.brief = plan::is_brief(&task);
            plan::address(notice, &task, db.now);
            return Ok(());
        }
        Plan::HandOff => Some(db.now + db.settings.handoff_deadline),
        Plan::SessionOnly => None,
    };
    notice.enter(State::Session, deadline);
    news::queue(db, &task, notice, EventKind::Result)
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
