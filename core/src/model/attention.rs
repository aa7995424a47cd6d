//! What the page and the metrics show of the whole ledger.

use std::time::Duration;

use super::answers::TaskDetail;
use super::job::Job;
use super::question::Question;
use super::task::Task;

/// What needs a person now. Each list is cut short.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attention {
    /// The open questions, oldest first, each with its task.
    pub questions: Vec<(Question, Task)>,
    /// The jobs that are late or failing.
    pub jobs: Vec<Job>,
    /// The results that will not arrive unless someone acts.
    pub undelivered: Vec<TaskDetail>,
    /// What has lately failed or been blocked, and is in no other list, newest first.
    pub failures: Vec<Task>,
}

/// What one alerts on, beyond the overview.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gauges {
    /// How long the oldest notice that is owed has been.
    pub oldest_notice: Duration,
    /// How many questions are open.
    pub questions: u64,
    /// The jobs of which something is expected, and a bounded number of the others, each with its last run.
    pub jobs: Vec<Job>,
}
