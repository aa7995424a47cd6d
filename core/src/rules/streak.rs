//! A job's failures in a row. Under `failures_only`, each cause among them is told once.

use super::{shape, wording};
use crate::model::{JobRecord, SessionKey, Target, Task, text};

/// How many causes a streak remembers, and how much of each.
const CAUSES: usize = 16;
const CAUSE: usize = 400;
/// How much of a line is read.
const LINE: usize = 4000;

/// Names the streak of a job's runs on one host for one audience. A job with a schedule is one job wherever it runs.
pub(crate) struct Streak<'a> {
    pub job: &'a str,
    pub host: &'a str,
    pub audience: String,
}

impl<'a> Streak<'a> {
    pub fn of(task: &'a Task, job: &JobRecord) -> Option<Self> {
        let audience = task.conversation.as_ref().map(Target::to_string);
        let audience = audience.or(task.owner_key.as_ref().map(SessionKey::to_string));
        Some(Self {
            job: task.job()?,
            host: task
                .host
                .as_deref()
                .filter(|_| job.expectation().expect.is_none())
                .unwrap_or_default(),
            audience: audience.unwrap_or_default(),
        })
    }

    /// What tells it from the job's other streaks.
    pub fn key(&self) -> String {
        format!("{} {}", self.host, self.audience)
    }
}

/// Adds the task's cause to those that its streak has had, one to a line. Says whether it differs from them all.
/// With none on record, as in a streak from format 1, it is taken to be the one that was told.
pub(crate) fn note_cause(seen: &mut String, task: &Task) -> bool {
    // The last words count too. A cause may be an error that the job survived, and without one, the very last
    // line may be a farewell that is always the same.
    let lines = if task.cause.is_some() { 1 } else { 2 };
    let last_words = text::last_lines(
        task.log_tail.as_deref().unwrap_or_default().trim_end(),
        lines,
    );
    let why = wording::why_it_failed(task);
    // Cut last, or a longer number would move the cut.
    let shape = |line| text::head(&shape::of(&text::head(line, LINE)), CAUSE);
    let shapes = Vec::from_iter(
        why.as_deref()
            .into_iter()
            .chain(last_words.lines())
            .map(shape),
    );
    let cause = format!("[{}]", shapes.join("|"));
    if seen.lines().any(|other| other == cause) {
        return false;
    }
    let is_new = !seen.is_empty();
    *seen = text::last_lines(format!("{seen}\n{cause}").trim_start(), CAUSES);
    is_new
}
