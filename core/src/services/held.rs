//! What an operator can do about a notice that has not gone.

use super::handle::OutboxService;
use super::{dispatch, outage, routing, siblings};
use crate::model::{
    Delivery, DeliveryStatus, Depth, Error, Kind, Lookup, Origin, Redirect, Result, Selection,
    State, Task,
};
use crate::rules::{owing, plan};
use crate::store::{Db, aliases, buckets, deliveries, events, task_search, tasks};

impl OutboxService<'_> {
    /// What has yet to be delivered.
    pub async fn depth(self) -> Result<Depth> {
        self.0.store().read(deliveries::depth).await
    }

    /// Sends undelivered notices again, now and directly. [`Selection::All`] means those whose delivery failed,
    /// and with a new target also those that had nowhere to go.
    pub async fn retry(self, tasks: Selection, redirect: Redirect) -> Result<Vec<Task>> {
        redirect
            .to
            .iter()
            .try_for_each(|to| self.0.settings().check(&Origin::new(to, None)))?;
        self.0
            .store()
            .write(move |db| {
                buckets::forgive(db)?;
                db.wakes.work();
                act(
                    db,
                    &tasks,
                    |task| owing::needs_retry(task, &redirect),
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
            .write(move |db| act(db, &tasks, owing::is_stuck, |task| dismiss(db, task)))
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
            .map(|lookup| task_search::find(db, lookup))
            .collect::<Result<_>>()?,
        Selection::All => task_search::troubled(db)?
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
        outage::forget_if_cleared(db, &task)?;
        task_search::find(db, &id)
    });
    changed.collect()
}

fn refused(task: &Task, why: &str) -> Error {
    Error::refused(format!("task {} {why}", task.task_id.short()))
}

fn retry(db: &Db<'_>, mut task: Task, redirect: &Redirect) -> Result<()> {
    if !dispatch::hold_refused(db, &mut task)? && !task.is_undelivered() {
        return Err(refused(
            &task,
            "has no undelivered notice; nothing was changed",
        ));
    }
    routing::refill(db, &mut task)?;
    let Some(target) = redirect.to.clone().or(task.conversation.clone()) else {
        return Err(refused(&task, "has no chat to send to; name one with --to"));
    };
    db.token
        .map(|token| token.check_target(Some(&aliases::current(db, &target)?)))
        .transpose()?;
    routing::check_account(db, &Origin::new(&target, redirect.account_id.clone()))?;
    let same_platform = task
        .conversation
        .as_ref()
        .is_some_and(|old| old.platform() == target.platform());
    let account = redirect
        .account_id
        .as_ref()
        .or(task.account_id().filter(|_| same_platform))
        .cloned();
    routing::reroute(db, &mut task, Origin::new(&target, account))?;
    if discard_unreadable(db, &task)? {
        deliveries::add(db, &task, Kind::Result)?;
    }
    for mut notice in deliveries::of_task(db, &task.task_id)?
        .into_iter()
        .filter(Delivery::is_outstanding)
    {
        match notice.state {
            State::Draining => continue,
            // The attempt cannot be called back, but it will be the last one there.
            State::Sending => notice.outdated = true,
            _ => plan::readdress(&mut notice, &task, db.now),
        }
        deliveries::save(db, &mut notice)?;
    }
    deliveries::refresh_status(db, &task.task_id)
}

fn dismiss(db: &Db<'_>, mut task: Task) -> Result<()> {
    if !owing::can_be_dismissed(&task) {
        return Err(refused(
            &task,
            "is not lost and has no undelivered notice; nothing was changed",
        ));
    }
    for mut notice in deliveries::of_task(db, &task.task_id)?
        .into_iter()
        .filter(Delivery::is_outstanding)
    {
        notice.enter(State::Dismissed, None);
        deliveries::save(db, &mut notice)?;
    }
    discard_unreadable(db, &task)?;
    events::withdraw_all(db, &task.task_id)?;
    db.wakes.work();
    task.dismissed = true;
    if task.delivery_status.is_outstanding() {
        task.delivery_status = DeliveryStatus::Dismissed;
    }
    tasks::save_state(db, &task)
}

/// Says whether there were any.
fn discard_unreadable(db: &Db<'_>, task: &Task) -> Result<bool> {
    let unreadable = deliveries::unreadable(db, &task.task_id)?;
    unreadable
        .iter()
        .try_for_each(|(id, _)| deliveries::delete(db, *id))?;
    Ok(!unreadable.is_empty())
}
