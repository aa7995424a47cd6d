//! Getting each notice to its chat: claim, send, settle.
//!
//! This file has what an operator can do about one that has not gone.

mod claim;
mod compose;
mod hosted;
pub(crate) mod rules;
mod sender;
pub(crate) mod settle;
pub(crate) mod sql;
mod unrecorded;

use serde::{Deserialize, Serialize};

use crate::base::{AccountId, Error, Result};
use crate::db::Db;
use crate::inbox::{self, siblings};
use crate::notice::{self, Depth, Kind, Notice, Says, Stands, State};
use crate::registry::service;
use crate::route::{Origin, Target};
use crate::task::{self, DeliveryStatus, Lookup, Task};
use crate::{files, session};

pub use self::sender::Sender;

service! {
    /// Notices that have not gone.
    outbox -> OutboxService
}

/// The tasks to act on.
#[derive(Clone, Debug)]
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
pub struct Redirect {
    /// The conversation, if not the task's own.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub to: Option<Target>,
    /// The account, if not the task's own.
    pub account_id: Option<AccountId>,
}

impl OutboxService<'_> {
    /// What has yet to be delivered.
    pub async fn depth(self) -> Result<Depth> {
        self.0.store().read(notice::sql::depth).await
    }

    /// Sends undelivered notices again, now and directly. [`Selection::All`] means those whose delivery failed,
    /// and with a new target also those that had nowhere to go.
    pub async fn retry(self, tasks: Selection, redirect: Redirect) -> Result<Vec<Task>> {
        if let Some(to) = &redirect.to {
            self.0
                .check_route(&Origin::new(to, redirect.account_id.clone()))
                .await?;
        }
        self.0
            .store()
            .write(move |db| {
                sql::forgive(db)?;
                db.wakes.work();
                act(
                    db,
                    &tasks,
                    |task| rules::needs_retry(task, &redirect),
                    |task| retry(db, task, &redirect),
                )
            })
            .await
    }

    /// Gives up on undelivered notices, so that their tasks can be pruned, and takes lost tasks out of the audit.
    /// [`Selection::All`] leaves alone what is still on its way to a chat.
    pub async fn dismiss(self, tasks: Selection) -> Result<Vec<Task>> {
        self.0
            .store()
            .write(move |db| act(db, &tasks, rules::is_stuck, |task| dismiss(db, task)))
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
            .map(|lookup| task::sql::find(db, lookup))
            .collect::<Result<_>>()?,
        Selection::All => task::sql::troubled(db)?
            .into_iter()
            .flatten()
            .filter(|task| db.sees(task) && applies(task))
            .collect(),
    };
    tasks.dedup_by(|a, b| a.task_id == b.task_id);
    let changed = tasks.into_iter().map(|task| {
        let id = Lookup::from(&task.task_id);
        action(task.clone())?;
        siblings::settle(db, &task.task_id)?;
        siblings::review(db, &task)?;
        settle::forget_if_cleared(db, &task)?;
        task::sql::find(db, &id)
    });
    changed.collect()
}

fn refused(task: &Task, why: &str) -> Error {
    Error::refused(format!("task {} {why}", task.task_id.short()))
}

fn retry(db: &Db<'_>, mut task: Task, redirect: &Redirect) -> Result<()> {
    if !files::sending::hold_refused(db, &mut task)? && !task.is_undelivered() {
        return Err(refused(
            &task,
            "has no undelivered notice; nothing was changed",
        ));
    }
    let mut owed = notice::sql::of_task(db, &task.task_id)?;
    owed.retain(Notice::is_outstanding);
    let wakes = Vec::from_iter(owed.extract_if(.., |notice| notice.kind() == Kind::Wake));
    let is_only_wakes = owed.is_empty() && !wakes.is_empty();
    for wake in wakes {
        inbox::wakes::offer(db, &task, wake)?;
    }
    if is_only_wakes {
        return notice::sql::refresh_status(db, &task.task_id);
    }
    session::refill(db, &mut task)?;
    let Some(target) = redirect.to.clone().or(task.conversation.clone()) else {
        return Err(refused(&task, "has no chat to send to; name one with --to"));
    };
    session::check_account(db, &Origin::new(&target, redirect.account_id.clone()))?;
    let same_platform = task
        .conversation
        .as_ref()
        .is_some_and(|old| old.platform() == target.platform());
    let account = redirect
        .account_id
        .as_ref()
        .or(task.account_id().filter(|_| same_platform))
        .cloned();
    session::reroute(db, &mut task, Origin::new(&target, account))?;
    if let Some((token, route)) = db.token.zip(task.route.as_ref()) {
        token.check_route(route, db.settings)?;
    }
    if discard_unreadable(db, &task)? {
        notice::sql::add(db, &task, Says::result(Kind::Result))?;
    }
    for mut notice in notice::sql::of_task(db, &task.task_id)?
        .into_iter()
        .filter(Notice::is_outstanding)
    {
        match notice.state() {
            State::Draining => continue,
            _ if notice.kind() == Kind::Wake => continue,
            // The attempt cannot be called back, but it will be the last one there.
            State::Sending => notice.outdated = true,
            _ => notice::rules::readdress(&mut notice, &task, db.now),
        }
        notice::sql::save(db, &mut notice)?;
    }
    notice::sql::refresh_status(db, &task.task_id)
}

fn dismiss(db: &Db<'_>, mut task: Task) -> Result<()> {
    if !rules::can_be_dismissed(&task) {
        return Err(refused(
            &task,
            "is not lost and has no undelivered notice; nothing was changed",
        ));
    }
    for mut notice in notice::sql::of_task(db, &task.task_id)?
        .into_iter()
        .filter(Notice::is_outstanding)
    {
        notice.stands = Stands::Dismissed;
        notice::sql::save(db, &mut notice)?;
    }
    discard_unreadable(db, &task)?;
    inbox::sql::withdraw_all(db, &task.task_id)?;
    db.wakes.work();
    if let Some(end) = task.end_mut() {
        end.dismissed = true;
    }
    if task.delivery_status.is_outstanding() {
        task.delivery_status = DeliveryStatus::Dismissed;
    }
    task::sql::save_state(db, &task)
}

/// Says whether there were any.
fn discard_unreadable(db: &Db<'_>, task: &Task) -> Result<bool> {
    let unreadable = notice::sql::unreadable(db, &task.task_id)?;
    unreadable
        .iter()
        .try_for_each(|(id, _)| notice::sql::delete(db, *id))?;
    Ok(!unreadable.is_empty())
}
