//! The turn under way on a connection.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use super::Turn;
use super::course::Course;

/// An agent that has not begun to follow up on finished work by now is not going to.
const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(2);

/// The turn under way, which gets whatever the agent sends. Clones share it.
#[derive(Clone, Default)]
pub struct Current(watch::Sender<Option<Course>>);

impl Current {
    pub fn begin(&self, turn: &Turn) {
        self.0.send_replace(Some(Course::new(turn.clone())));
    }

    pub fn take_turn(&self) -> Option<Turn> {
        Some(self.0.send_replace(None)?.turn)
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut Course) -> T) -> Option<T> {
        let mut result = None;
        self.0
            .send_modify(|course| result = course.as_mut().map(change));
        result
    }

    /// Returns once the turn's background work is over, and the agent has said what it had to say about that.
    pub async fn settled(&self) {
        let mut changes = self.0.subscribe();
        let is_busy = |course: &Option<Course>| {
            course
                .as_ref()
                .is_some_and(|course| course.background.is_busy())
        };
        loop {
            drop(changes.wait_for(|course| !is_busy(course)).await);
            if self.with(|course| course.background.may_follow_up()) != Some(true)
                || timeout(FOLLOW_UP_PATIENCE, changes.wait_for(is_busy))
                    .await
                    .is_err()
            {
                return;
            }
        }
    }
}
