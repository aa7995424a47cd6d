//! What an operator can do about a notice that has not gone.

use serde::{Deserialize, Serialize};

use super::{Delivery, Kind, State, refresh_status, unreadable};
use crate::route::{Origin, Target, audience};
use crate::store::Db;
use crate::task::{Lookup, lookup};
use crate::{AccountId, DeliveryStatus, Error, Registry, Result, Status, Task, inbox};

/// The tasks to act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Selection {
    /// These. If any is refused, none is changed.
    These(Vec<Lookup>),
    /// Every task that the action applies to.
    All,
}

/// Another place to send a task's notices.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Redirect {
    /// The conversation, if not the task's own.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub to: Option<Target>,
    /// The account, if not the task's own.
    pub account_id: Option<AccountId>,
}

impl Registry {
    /// Sends undelivered notices again, now and directly. [`Selection::All`] means those whose delivery failed,
    /// and with a new target also those that had nowhere to go.
    pub async fn retry(&self, tasks: Selection, redirect: Redirect) -> Result<Vec<Task>> {
        self.write(move |db| {
            let is_stuck = |task: &Task| {
                let is_stranded = redirect.to.is_some() && task.conversation.is_none();
                task.is_undelivered()
                    && (task.delivery_status == DeliveryStatus::Failed || is_stranded)
            };
            db.execute(
                "UPDATE pacing SET refused_until = 0 WHERE refused_until > 0",
                [],
            )?;
            db.wakes.work.set(true);
            act(db, &tasks, is_stuck, |task| retry(db, task, &redirect))
        })
        .await
    }

    /// Gives up on undelivered notices, so that their tasks can be pruned, and takes lost tasks out of the audit.
    /// [`Selection::All`] leaves alone what is still on its way to a chat.
    pub async fn dismiss(&self, tasks: Selection) -> Result<Vec<Task>> {
        self.write(move |db| {
            let is_stuck = |task: &Task| {
                // A hand-off that has a route ends in the chat, whatever the agent does.
                let is_on_its_way = task.delivery_status == DeliveryStatus::Pending
                    || task.delivery_status == DeliveryStatus::SessionQueued
                        && task.conversation.is_some();
                can_be_dismissed(task) && !(task.is_undelivered() && is_on_its_way)
            };
            act(db, &tasks, is_stuck, |task| dismiss(db, task))
        })
        .await
    }
}

fn act(
    db: &Db<'_>,
    selection: &Selection,
    applies: impl Fn(&Task) -> bool,
    action: impl Fn(Task) -> Result<()>,
) -> Result<Vec<Task>> {
    let mut tasks: Vec<Task> = match selection {
        Selection::These(lookups) => lookups
            .iter()
            .map(|lookup| lookup::find(db, lookup))
            .collect::<Result<_>>()?,
        Selection::All => db
            .rows("INDEXED BY tasks_troubled WHERE troubled", [])?
            .into_iter()
            .filter(applies)
            .collect(),
    };
    tasks.dedup_by(|a, b| a.task_id == b.task_id);
    let changed = tasks.into_iter().map(|task| {
        let id = Lookup::from(&task.task_id);
        action(task)?;
        lookup::find(db, &id)
    });
    changed.collect()
}

fn retry(db: &Db<'_>, mut task: Task, redirect: &Redirect) -> Result<()> {
    let refuse = |task: &Task, why: &str| {
        Err(Error::Refused(format!(
            "task {} {why}",
            task.task_id.short()
        )))
    };
    if !task.is_undelivered() {
        return refuse(&task, "has no undelivered notice; nothing was changed");
    }
    audience::refill(db, &mut task)?;
    let Some(target) = redirect.to.clone().or(task.conversation.clone()) else {
        return refuse(&task, "has no chat to send to; name one with --to");
    };
    let same_platform = task
        .conversation
        .as_ref()
        .is_some_and(|old| old.platform() == target.platform());
    let old_account = task
        .route
        .as_ref()
        .and_then(|route| route.account_id.clone())
        .filter(|_| same_platform);
    let route = audience::completed(
        db,
        Origin::new(&target, redirect.account_id.clone().or(old_account)),
    )?;
    task.save_route(db, route)?;
    if unreadable::discard(db, &task.task_id)? {
        Delivery::add(db, &task, Kind::Result)?;
    }
    for mut row in Delivery::of_task(db, &task.task_id)? {
        match row.state {
            _ if !row.is_outstanding() => continue,
            State::Draining => continue,
            // The attempt cannot be called back, but it will be the last one there.
            State::Sending => row.outdated = true,
            _ => row.readdress(db, &task),
        }
        row.save(db)?;
    }
    refresh_status(db, &task.task_id)
}

fn can_be_dismissed(task: &Task) -> bool {
    let is_flagged = task.status == Status::Lost && !task.dismissed
        || task.delivery_status == DeliveryStatus::Failed;
    task.is_undelivered() || is_flagged
}

fn dismiss(db: &Db<'_>, mut task: Task) -> Result<()> {
    if !can_be_dismissed(&task) {
        let id = task.task_id.short();
        return Err(Error::Refused(format!(
            "task {id} is not lost and has no undelivered notice; nothing was changed"
        )));
    }
    for mut row in Delivery::of_task(db, &task.task_id)?
        .into_iter()
        .filter(Delivery::is_outstanding)
    {
        row.enter(State::Dismissed, None);
        row.save(db)?;
    }
    unreadable::discard(db, &task.task_id)?;
    inbox::withdraw_all(db, &task.task_id)?;
    task.dismissed = true;
    if task.delivery_status.is_outstanding() {
        task.delivery_status = DeliveryStatus::Dismissed;
    }
    task.save_state(db)
}
