//! Telling whoever waits in this process that a commit concerns them.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use tokio::sync::watch;

use super::threads::locked;
use crate::model::TaskId;

/// Who should look again once a transaction has committed.
#[derive(Default)]
pub(crate) struct Wakes {
    work: Cell<bool>,
    inbox: Cell<bool>,
    jobs: Cell<bool>,
    /// The end of the stream of changes.
    pub(super) last_change: Cell<i64>,
}

impl Wakes {
    /// The outbox or the cleanup of sessions has something new.
    pub fn work(&self) {
        self.work.set(true);
    }

    pub fn inbox(&self) {
        self.inbox.set(true);
    }

    /// A job has to be looked at soon.
    pub fn jobs(&self) {
        self.jobs.set(true);
    }
}

#[derive(Default)]
pub(crate) struct Signals {
    pub work: watch::Sender<()>,
    pub inbox: watch::Sender<()>,
    pub jobs: watch::Sender<()>,
    pub changes: watch::Sender<()>,
    last_change: AtomicI64,
    /// A signal for each task that someone waits for.
    tasks: Mutex<HashMap<TaskId, watch::Sender<()>>>,
}

impl Signals {
    pub(super) fn fire(&self, wakes: Wakes) {
        let last_change = wakes.last_change.get();
        for (wanted, signal) in [
            (wakes.work.get(), &self.work),
            (wakes.inbox.get(), &self.inbox),
            (wakes.jobs.get(), &self.jobs),
            (
                self.last_change.swap(last_change, Ordering::Relaxed) != last_change,
                &self.changes,
            ),
        ] {
            if wanted {
                signal.send_replace(());
            }
        }
    }

    /// Another process has written, and may have changed anything.
    pub fn nudge(&self) {
        for signal in [&self.work, &self.inbox, &self.jobs, &self.changes] {
            signal.send_replace(());
        }
    }

    /// It fires once, by closing.
    pub fn of_task(&self, task: &TaskId) -> watch::Receiver<()> {
        locked(&self.tasks)
            .entry(task.clone())
            .or_default()
            .subscribe()
    }

    pub fn is_any_task_awaited(&self) -> bool {
        let mut tasks = locked(&self.tasks);
        tasks.retain(|_, signal| !signal.is_closed());
        !tasks.is_empty()
    }

    /// Wakes those who wait for these tasks, or with `None` for any.
    pub fn fire_tasks(&self, changed: Option<&[TaskId]>) {
        let mut tasks = locked(&self.tasks);
        match changed {
            Some(changed) => changed.iter().for_each(|task| drop(tasks.remove(task))),
            None => tasks.clear(),
        }
    }
}
