//! A batch is many runs of one job, side by side or each under its own label, with no pause between them.

use std::time::Duration;

use super::Status;
use crate::base::Timestamp;

/// A longer pause between two runs separates two batches.
const PAUSE: Duration = Duration::from_secs(10);
const FEWEST_RUNS: u32 = 4;

/// What a batch needs to know of a run.
pub(crate) struct Run {
    pub label: Option<String>,
    pub status: Status,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Its notice is still to come, in a later message.
    pub is_untold: bool,
}

/// A job's latest runs, counted from the newest back.
pub(crate) struct Tally {
    pub job: String,
    pub runs: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub time: Duration,
    last_end: Timestamp,
    oldest: Option<Run>,
    is_varied: bool,
    is_open: bool,
}

impl Tally {
    pub fn new(job: &str) -> Self {
        Self {
            job: job.into(),
            runs: 0,
            succeeded: 0,
            failed: 0,
            time: Duration::ZERO,
            last_end: Timestamp::default(),
            oldest: None,
            is_varied: false,
            is_open: false,
        }
    }

    /// Counts the next older run. Says whether one before that could still matter.
    pub fn count(&mut self, run: Run) -> bool {
        let Some(ended_at) = run.ended_at else {
            self.is_open = true;
            return false;
        };
        if let Some(next) = &self.oldest {
            if ended_at + PAUSE < next.created_at {
                return false;
            }
            self.is_varied |= run.label != next.label || ended_at > next.created_at;
        }
        self.is_open |= run.is_untold;
        self.runs += 1;
        self.succeeded += u32::from(run.status == Status::Succeeded);
        self.failed += u32::from(run.status.is_failure());
        self.last_end = self.last_end.max(ended_at);
        self.time = self.last_end.since(run.created_at);
        self.oldest = Some(run);
        // A job that merely runs again and again is not read to its beginning.
        !self.is_open && (self.is_varied || self.runs < 10 * FEWEST_RUNS)
    }

    /// The total, if these runs were a batch and nothing more is to come of it.
    pub fn closed(self) -> Option<Self> {
        (self.is_varied && !self.is_open && self.runs >= FEWEST_RUNS).then_some(self)
    }
}
