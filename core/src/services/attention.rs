//! What needs a person, and what one alerts on. As in the audit, no healthy task is read.

use std::cmp::Reverse;
use std::time::Duration;

use super::handle::HealthService;
use super::job;
use crate::model::{Attention, Filter, Gauges, Result, Status, StatusFilter, Task, TaskDetail};
use crate::rules::owing;
use crate::store::{Db, deliveries, jobs, questions, task_search, tasks};

const LISTED: usize = 20;
/// How long a failure counts as news.
const LATELY: Duration = Duration::from_hours(24);

impl HealthService<'_> {
    /// What needs a person now.
    #[doc(hidden)]
    pub async fn attention(self) -> Result<Attention> {
        let read = self.0.store().read(|db| {
            Ok(Attention {
                questions: open_questions(db)?,
                jobs: job::views(db, jobs::in_trouble(db, LISTED as u32)?)?,
                undelivered: undelivered(db)?,
                failures: failures(db)?,
            })
        });
        read.await
    }

    /// What one alerts on, beyond [`Self::overview`].
    #[doc(hidden)]
    pub async fn gauges(self) -> Result<Gauges> {
        let read = self.0.store().read(|db| {
            Ok(Gauges {
                oldest_notice: db.now.since(deliveries::owed_since(db)?.unwrap_or(db.now)),
                questions: questions::open(db)?.len() as u64,
                jobs: jobs::measured(db)?
                    .into_iter()
                    .map(|it| job::view(db, it, 1))
                    .collect::<Result<_>>()?,
            })
        });
        read.await
    }
}

fn open_questions(db: &Db<'_>) -> Result<Vec<(crate::model::Question, Task)>> {
    let (mut open, mut listed) = (questions::open(db)?, Vec::new());
    open.sort_by_key(|question| question.asked_at);
    for question in open.into_iter().take(LISTED) {
        listed.extend(tasks::get(db, &question.task_id)?.map(|task| (question, task)));
    }
    Ok(listed)
}

fn is_stuck(db: &Db<'_>, task: &Task) -> bool {
    task.is_undelivered()
        && (owing::is_stuck(task) || task.idle_for(db.now) >= db.settings.escalate_after)
}

fn undelivered(db: &Db<'_>) -> Result<Vec<TaskDetail>> {
    let stuck = task_search::undelivered(db, LISTED, |task| is_stuck(db, task))?;
    let detail = |task: Task| {
        Ok(TaskDetail {
            deliveries: deliveries::of_task(db, &task.task_id)?,
            task,
        })
    };
    stuck.into_iter().map(detail).collect()
}

fn failures(db: &Db<'_>) -> Result<Vec<Task>> {
    let statuses = Status::ALL
        .iter()
        .copied()
        .filter(|status| status.is_failure());
    let mut failures = Vec::new();
    for status in statuses
        .map(StatusFilter::Is)
        .chain([StatusFilter::Blocked])
    {
        failures.extend(
            task_search::page(
                db,
                &Filter {
                    status: Some(status),
                    ..Filter::default()
                },
            )?
            .tasks,
        );
    }
    // A job's trouble is listed as the job, for as long as it lasts.
    failures.retain(|task| {
        let is_listed_elsewhere =
            task.job().is_some() || task.bulletin.is_some() || is_stuck(db, task);
        task.ended_at >= Some(db.now - LATELY) && !task.dismissed && !is_listed_elsewhere
    });
    failures.sort_by_key(|task| Reverse(task.ended_at));
    failures.truncate(LISTED);
    Ok(failures)
}
