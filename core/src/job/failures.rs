//! Which of a job's failures and recoveries are news.

use super::{Flap, JobRecord};
use crate::notice::Kind;
use crate::route::{SessionKey, Target};
use crate::task::{NotifyPolicy, Status, Task};
use crate::text::{self, shape};
use crate::view;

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
pub(super) fn note_cause(seen: &mut String, task: &Task) -> bool {
    // The last words count too. A cause may be an error that the job survived, and without one, the very last
    // line may be a farewell that is always the same.
    let lines = if task.cause().is_some() { 1 } else { 2 };
    let last_words = text::last_lines(
        task.log_tail.as_deref().unwrap_or_default().trim_end(),
        lines,
    );
    let why = view::why_it_failed(task);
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

/// The failure after this many recoveries is where flapping begins.
const RECOVERIES: u32 = 2;
/// This many runs that end alike end it.
const STEADY: u32 = 3;

/// Another host's or chat's streak has its own ups and downs, and they do not add up.
fn flap_of<'a>(job: &'a mut JobRecord, streak: &Streak<'_>) -> Option<&'a mut Flap> {
    job.flap.as_mut().filter(|flap| flap.streak == streak.key())
}

/// The notice for a failure, given the `usual` one.
pub(super) fn after_failure(
    job: &mut JobRecord,
    streak: &Streak<'_>,
    usual: Option<Kind>,
) -> Option<Kind> {
    let is_steady = job.failures >= STEADY;
    match flap_of(job, streak) {
        Some(_) if is_steady => job.flap = None,
        Some(flap) if flap.is_told => return None,
        Some(flap) if flap.recoveries >= RECOVERIES => {
            flap.is_told = true;
            return Some(Kind::Flapping);
        }
        _ => {}
    }
    usual
}

/// Whether a success is to be told as a recovery, given whether it ended a streak.
pub(super) fn after_success(job: &mut JobRecord, streak: &Streak<'_>, has_recovered: bool) -> bool {
    let is_steady = job.successes >= STEADY;
    match flap_of(job, streak) {
        Some(_) if is_steady => {
            return job.flap.take().is_some_and(|flap| flap.is_told) || has_recovered;
        }
        Some(flap) if flap.is_told => return false,
        Some(flap) => flap.recoveries += u32::from(has_recovered),
        None if has_recovered => {
            job.flap = Some(Flap {
                streak: streak.key(),
                recoveries: 1,
                is_told: false,
            })
        }
        None => {}
    }
    has_recovered
}

/// What an ending does to its job's streak of failures.
pub(crate) enum Fortune {
    Fails,
    /// A success that is announced under any policy ends the run of failures.
    Succeeds,
    Unchanged,
}

pub(super) fn fortune(task: &Task) -> Fortune {
    match (task.needs_attention(), task.notify_policy, task.status()) {
        (true, NotifyPolicy::FailuresOnly, _) => Fortune::Fails,
        (false, _, Status::Succeeded) => Fortune::Succeeds,
        _ => Fortune::Unchanged,
    }
}
