//! What the waiters in this process share: word of each commit, and who is waiting.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use super::store::locked;
use crate::base::{AgentId, QuestionId, TaskId};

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

#[derive(Default)]
pub(crate) struct Leases(Mutex<HashMap<QuestionId, Duration>>);

impl Leases {
    pub fn renew(&self, question: &QuestionId, awake: Duration) {
        locked(&self.0).insert(question.clone(), awake);
    }

    /// How long nobody has waited for it, counted at most from when this process first looked.
    pub fn unattended_for(&self, question: &QuestionId, awake: Duration) -> Duration {
        awake.saturating_sub(*locked(&self.0).entry(question.clone()).or_insert(awake))
    }

    pub fn keep_only(&self, is_open: impl Fn(&QuestionId) -> bool) {
        locked(&self.0).retain(|question, _| is_open(question));
    }
}

/// How many wakers and waiting readers each agent has.
#[derive(Default)]
pub(crate) struct Presence(Arc<Mutex<HashMap<AgentId, usize>>>);

impl Presence {
    pub fn listening(&self) -> HashSet<AgentId> {
        let mut agents = locked(&self.0);
        agents.retain(|_, listeners| *listeners > 0);
        agents.keys().cloned().collect()
    }

    pub fn attach(&self, agent: AgentId) -> Listening {
        *locked(&self.0).entry(agent.clone()).or_default() += 1;
        Listening {
            presence: Self(Arc::clone(&self.0)),
            agent,
        }
    }
}

/// Keeps an agent attached until it is dropped.
pub(crate) struct Listening {
    presence: Presence,
    pub agent: AgentId,
}

impl Drop for Listening {
    fn drop(&mut self) {
        if let Some(listeners) = locked(&self.presence.0).get_mut(&self.agent) {
            *listeners -= 1;
        }
    }
}
