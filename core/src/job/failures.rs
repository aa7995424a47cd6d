//! Which of a job's failures and recoveries are worth telling.

use super::JobRecord;
use crate::base::Timestamp;
use crate::notice::Kind;
use crate::route::{SessionKey, Target};
use crate::task::{self, NotifyPolicy, Task};
use crate::text::{self, shape};
use crate::view;

/// How many causes a streak remembers, and how much of each.
const CAUSES: usize = 16;
const CAUSE: usize = 400;
/// How much of a line is read.
const LINE: usize = 4000;

/// The failure after this many recoveries is where flapping begins.
const RECOVERIES: u32 = 2;
/// This many runs that end alike end it.
const STEADY: u32 = 3;

/// A job's failures in a row on one host, and what one audience has been told of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Streak {
    pub job: String,
    /// Empty for a job with a schedule, which is one job wherever it runs.
    pub host: String,
    pub audience: String,
    /// How many there are. A streak from format 1 has no count.
    pub failures: Option<u32>,
    /// Their causes, one to a line.
    pub causes: String,
    /// When the latest cause first appeared.
    pub since: Timestamp,
    /// Whether someone has been told of that cause.
    pub reported: bool,
    /// How often the failures have ended since the job was last steady.
    pub recoveries: u32,
    /// Whether the audience has been told that the job keeps failing and recovering.
    pub flapping: bool,
}

/// A notice that is owed, and how many failures in a row it is about.
pub(crate) type Owed = Option<(Kind, Option<u32>)>;

impl Streak {
    /// The one that `task` would be part of, with no failure yet.
    pub fn of(task: &Task, job: &JobRecord) -> Option<Self> {
        let audience = task.conversation.as_ref().map(Target::to_string);
        let audience = audience.or(task.owner_key.as_ref().map(SessionKey::to_string));
        let host = (task.host.clone()).filter(|_| job.expectation().expect.is_none());
        Some(Self {
            job: task.job()?.into(),
            host: host.unwrap_or_default(),
            audience: audience.unwrap_or_default(),
            failures: Some(0),
            ..Self::default()
        })
    }

    fn is_failing(&self) -> bool {
        self.failures != Some(0)
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.is_failing() || self.recoveries > 0
    }

    fn fail(&mut self, job: &JobRecord, task: &Task, failed_steps: &[Task]) -> Option<Kind> {
        if note_cause(&mut self.causes, task, failed_steps) || !self.is_failing() {
            (self.since, self.reported) = (task.ended_at().unwrap_or_default(), false);
        }
        self.failures = self.failures.map(|count| count + 1);
        if is_steady(job) {
            (self.recoveries, self.flapping) = (0, false);
        }
        if self.recoveries >= RECOVERIES {
            let was_told = std::mem::replace(&mut self.flapping, true);
            return (!was_told).then_some(Kind::Flapping);
        }
        (!self.reported).then_some(Kind::Result)
    }

    /// Says whether the success is to be told as a recovery. One that was already running at the failure is none.
    fn succeed(&mut self, job: &JobRecord, task: &Task) -> bool {
        let began = task.started_at.unwrap_or(task.created_at);
        let has_recovered = self.is_failing() && self.since <= began;
        if has_recovered {
            self.clear();
        }
        if self.recoveries > 0 && is_steady(job) {
            self.recoveries = 0;
            return std::mem::take(&mut self.flapping) || has_recovered;
        }
        self.recoveries += u32::from(has_recovered);
        has_recovered && !self.flapping
    }

    fn clear(&mut self) {
        (self.failures, self.causes) = (Some(0), String::new());
    }

    /// `task` has turned out not to have failed, which ends a streak that was nothing else.
    pub fn withdraw(&mut self, task: &Task) {
        if self.failures == Some(1) && Some(self.since) == task.ended_at() {
            self.clear();
        }
    }

    /// Someone has been told of `task`.
    pub fn mark_reported(&mut self, task: &Task) {
        self.reported |= self.is_failing() && Some(self.since) <= task.ended_at();
    }
}

pub(super) fn is_steady(job: &JobRecord) -> bool {
    job.failures.max(job.successes) >= STEADY
}

/// What its policy and its job's past make of the end of `task`.
pub(super) fn owed(
    task: &Task,
    failed_steps: &[Task],
    job: &JobRecord,
    streak: Option<&mut Streak>,
) -> Owed {
    let unheard = job.expectation().alert_after.unwrap_or(1).saturating_sub(1);
    let in_a_row = Some(job.failures).filter(|&count| unheard > 0 && count > 1);
    match streak {
        Some(streak)
            if task.needs_attention() && task.notify_policy == NotifyPolicy::FailuresOnly =>
        {
            return Some((streak.fail(job, task, failed_steps)?, in_a_row));
        }
        Some(streak) if task.went_well() => {
            let before = streak.failures;
            if streak.succeed(job, task) {
                let ended = before.filter(|_| before != streak.failures);
                return Some((Kind::Recovery, ended.map(|count| count + unheard)));
            }
        }
        _ => {}
    }
    let in_a_row = in_a_row.filter(|_| task.status().is_failure());
    task::rules::wants_its_end_told(task).then_some((Kind::Result, in_a_row))
}

/// Adds the task's cause to those that its streak has had, one to a line. Says whether it differs from them all.
/// With none on record, as in a streak from format 1, it is taken to be the one that was told.
fn note_cause(seen: &mut String, task: &Task, failed_steps: &[Task]) -> bool {
    // The last words count too. A cause may be an error that the job survived, and without one, the very last
    // line may be a farewell that is always the same.
    let lines = if task.cause().is_some() { 1 } else { 2 };
    let last_words = text::last_lines(
        task.log_tail.as_deref().unwrap_or_default().trim_end(),
        lines,
    );
    let why = view::why_it_failed(task);
    let of_steps = failed_steps.iter().take(CAUSES).map(view::outcome_line);
    let of_steps = Vec::from_iter(of_steps.map(|line| text::one_line(&line)));
    // Cut last, or a longer number would move the cut.
    let shape = |line| text::head(&shape::of(&text::head(line, LINE)), CAUSE);
    let shapes = Vec::from_iter(
        why.as_deref()
            .into_iter()
            .chain(last_words.lines())
            .chain(of_steps.iter().map(String::as_str))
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
