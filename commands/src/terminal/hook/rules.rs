//! When the chat hears of a turn: as soon as its user is probably not watching, and not when a job speaks for it.

use std::time::Duration;

use taskbell_core::{NotifyPolicy, Status, Task, Timestamp};

/// The kind of a turn that a person began.
pub const TURN: &str = "turn";
/// The kind of one that the end of some work began.
pub const FOLLOW_UP: &str = "follow-up";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Telling {
    Now,
    /// If its user does not come back.
    WhenIdle,
    /// If neither its user nor the end of its work comes for long. That work may be a server, which never ends.
    WhenStuck,
    Never,
}

/// How a turn ended.
#[derive(Clone, Copy)]
pub struct Ended {
    pub at: Timestamp,
    pub has_failed: bool,
    pub leaves_work: bool,
    /// It waits for a task in the background, by `wait_for_task`.
    pub waits: bool,
    /// It has put a question to the chat, and waits for the answer.
    pub asks: bool,
}

impl Ended {
    /// As far as its record says.
    pub fn of(turn: &Task) -> Option<Self> {
        let at = (turn.ended_at()).filter(|_| turn.status() == Status::Succeeded)?;
        Some(Self {
            at,
            has_failed: false,
            leaves_work: turn.is_blocked(),
            waits: false,
            asks: false,
        })
    }
}

pub fn is_turn(task: &Task) -> bool {
    matches!(task.task_kind.as_deref(), Some(TURN | FOLLOW_UP))
}

/// A turn, among the turns and jobs of its session.
pub struct History<'a> {
    pub turn: &'a Task,
    /// Newest first.
    pub session: &'a [Task],
}

impl History<'_> {
    pub fn telling(&self, ended: Ended, min_duration: Duration) -> Telling {
        let is_long = |since| ended.at.since(since) >= min_duration;
        let is_follow_up = self.turn.task_kind.as_deref() == Some(FOLLOW_UP);
        let will_be_woken = (self.running_jobs()).any(|job| ended.waits || job.wake.is_some());
        if ended.has_failed {
            Telling::Now
        } else if will_be_woken {
            Telling::Never
        } else if is_long(self.turn.created_at) {
            Telling::Now
        } else if ended.asks || is_follow_up && self.was_woken_aloud() {
            Telling::Never
        } else if is_long(self.prompted_at()) {
            Telling::Now
        } else if ended.leaves_work {
            Telling::WhenStuck
        } else {
            Telling::WhenIdle
        }
    }

    /// Those that the agent has started since its user last spoke.
    pub fn running_jobs(&self) -> impl Iterator<Item = &Task> {
        let since = self.prompted_at();
        (self.jobs()).filter(move |job| job.is_active() && job.created_at >= since)
    }

    /// Whether no turn has come after it.
    pub fn is_latest(&self) -> bool {
        (self.turns().next()).is_some_and(|latest| latest.task_id == self.turn.task_id)
    }

    /// Whether the chat has heard of one of the session's jobs since the turn ended.
    pub fn is_overtaken(&self) -> bool {
        (self.jobs()).any(|job| was_announced(job) && job.ended_at() >= self.turn.ended_at())
    }

    /// Whether the chat has heard of the job that this follows up.
    fn was_woken_aloud(&self) -> bool {
        let mut earlier = self
            .turns()
            .filter(|it| it.created_at < self.turn.created_at);
        let Some(before) = earlier.next() else {
            return false;
        };
        self.jobs().filter(|job| was_announced(job)).any(|job| {
            // A wake that comes during a turn waits for its end.
            let since = match job.wake {
                Some(_) => Some(before.created_at),
                None => before.ended_at(),
            };
            job.ended_at() >= since
        })
    }

    /// When its user last spoke, up to this turn.
    fn prompted_at(&self) -> Timestamp {
        let start = self.turn.created_at;
        let is_prompt =
            |it: &&Task| it.task_kind.as_deref() == Some(TURN) && it.created_at <= start;
        self.turns()
            .find(is_prompt)
            .map_or(start, |it| it.created_at)
    }

    fn turns(&self) -> impl Iterator<Item = &Task> {
        self.session.iter().filter(|task| is_turn(task))
    }

    fn jobs(&self) -> impl Iterator<Item = &Task> {
        self.session.iter().filter(|task| !is_turn(task))
    }
}

fn was_announced(job: &Task) -> bool {
    match job.notify_policy {
        NotifyPolicy::Silent => false,
        NotifyPolicy::FailuresOnly => job.status().is_failure(),
        NotifyPolicy::DoneOnly | NotifyPolicy::StateChanges => !job.is_active(),
    }
}
