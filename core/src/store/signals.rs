//! Telling whoever waits in this process that a commit concerns them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::watch;

use super::threads::locked;
use crate::model::TaskId;

/// Who should look again once a transaction has committed.
#[derive(Default)]
pub(crate) struct Wakes {
    work: Cell<bool>,
    inbox: Cell<bool>,
    ended: RefCell<Vec<TaskId>>,
}

impl Wakes {
    /// The outbox or the cleanup of sessions has something new.
    pub fn work(&self) {
        self.work.set(true);
    }

    pub fn inbox(&self) {
        self.inbox.set(true);
    }

    pub fn ended(&self, task: &TaskId) {
        self.ended.borrow_mut().push(task.clone());
    }
}

#[derive(Default)]
pub(crate) struct Signals {
    pub work: watch::Sender<()>,
    pub inbox: watch::Sender<()>,
    /// Another process has written, and may have changed anything.
    pub nudges: watch::Sender<()>,
    /// A signal for each task that someone waits for, so that an ending wakes nobody else.
    endings: Mutex<HashMap<TaskId, watch::Sender<()>>>,
}

impl Signals {
    pub(super) fn fire(&self, wakes: Wakes) {
        for (wanted, signal) in [(wakes.work, &self.work), (wakes.inbox, &self.inbox)] {
            if wanted.get() {
                signal.send_replace(());
            }
        }
        self.fire_endings(&wakes.ended.take());
    }

    pub fn fire_endings(&self, tasks: &[TaskId]) {
        let endings = locked(&self.endings);
        for signal in tasks.iter().filter_map(|task| endings.get(task)) {
            signal.send_replace(());
        }
    }

    pub fn nudge(&self) {
        for signal in [&self.work, &self.inbox, &self.nudges] {
            signal.send_replace(());
        }
    }

    pub fn await_ending(&self, task: TaskId) -> Awaited<'_> {
        let signal = locked(&self.endings)
            .entry(task.clone())
            .or_default()
            .subscribe();
        Awaited {
            signals: self,
            task,
            signal,
        }
    }

    /// The tasks that someone waits for.
    pub fn awaited(&self) -> Vec<TaskId> {
        locked(&self.endings).keys().cloned().collect()
    }
}

/// One caller's wait for one task.
pub(crate) struct Awaited<'a> {
    signals: &'a Signals,
    task: TaskId,
    pub signal: watch::Receiver<()>,
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let mut endings = locked(&self.signals.endings);
        // Our receiver goes while the map is locked, or two who leave together could each count the other.
        self.signal = self.signals.nudges.subscribe();
        if endings
            .get(&self.task)
            .is_some_and(watch::Sender::is_closed)
        {
            endings.remove(&self.task);
        }
    }
}
