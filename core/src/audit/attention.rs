//! What needs a person now, list by list.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::HealthService;
use crate::base::{Result, TaskId};
use crate::db::Db;
use crate::job::{self, Job};
use crate::question::{self, Question};
use crate::task::{self, Cursor, Part, Task, Window};
use crate::work::{TaskDetail, seen};
use crate::{notice, outbox};

/// How long a failure counts as news.
const LATELY: Duration = Duration::from_hours(24);

/// What needs a person now. Nothing is in two lists.
#[derive(Clone, Debug)]
pub struct Attention {
    /// The open questions, oldest first, each with its task.
    pub questions: Part<(Question, Task)>,
    /// The jobs that are late or failing, unless somebody has that in hand. There is no next page: see
    /// [`JobService::part`](crate::job::JobService::part).
    pub jobs: Part<Job>,
    /// The results that will not arrive unless someone acts, newest first.
    pub undelivered: Part<TaskDetail>,
    /// What else has gone wrong in the last day and has not been seen, the latest first. The total counts repeats too.
    pub failures: Part<Failure>,
}

/// The latest failure of those with one name.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Its task.
    pub task: Task,
    /// That name, for [`Search::name`](crate::work::Search::name).
    pub name: String,
    /// How many there are.
    pub times: u64,
}

impl Attention {
    /// How many things there are in all its lists.
    pub fn total(&self) -> u64 {
        self.questions.total + self.jobs.total + self.undelivered.total + self.failures.total
    }
}

impl HealthService<'_> {
    /// One page of each list of what needs a person now.
    pub async fn attention(self, window: Window) -> Result<Attention> {
        let read = self.0.store().read(move |db| {
            let stuck = stuck(db)?;
            let (jobs, total) = job::sql::in_trouble(db, window.limit)?;
            Ok(Attention {
                questions: window.of(&question::sql::open_by_age(db)?, |at| asked(db, at))?,
                jobs: Part {
                    items: job::service::views(db, jobs)?,
                    total,
                    next: None,
                },
                undelivered: window.of(&stuck, |at| detail(db, at))?,
                failures: failures(db, &stuck, window)?,
            })
        });
        read.await
    }

    /// Acknowledges a [`Failure`]: its task, and the earlier ones with that name. Says how many those were.
    pub async fn acknowledge_repeats(self, latest: TaskId, who: Option<&str>) -> Result<usize> {
        let who = seen::name_of(self.0, who);
        let write = self.0.store().write(move |db| {
            let (mut repeats, mut its_name) = (Vec::new(), None);
            let place = task::sql::place_of(db, &latest)?;
            unseen(db, &stuck(db)?, |at, name| {
                if Some(at.seq) == place {
                    its_name = Some(name.to_owned());
                }
                repeats.extend((its_name.as_deref() == Some(name)).then_some(at.seq));
            })?;
            for place in &repeats {
                if let Some(task) = task::sql::at(db, *place)? {
                    seen::mark(db, task, who.clone())?;
                }
            }
            Ok(repeats.len())
        });
        write.await
    }
}

fn asked(db: &Db<'_>, at: Cursor) -> Result<Option<(Question, Task)>> {
    let Some(question) = question::sql::at(db, at)? else {
        return Ok(None);
    };
    Ok(task::sql::get(db, &question.task_id)?.map(|task| (question, task)))
}

fn stuck(db: &Db<'_>) -> Result<Vec<Cursor>> {
    task::sql::undelivered(db, |task| {
        task.is_undelivered()
            && (outbox::rules::is_stuck(task)
                || task.idle_for(db.now) >= db.settings.escalate_after)
    })
}

fn detail(db: &Db<'_>, at: Cursor) -> Result<Option<TaskDetail>> {
    let Some(task) = task::sql::at(db, at.seq)? else {
        return Ok(None);
    };
    let deliveries = notice::sql::of_task(db, &task.task_id)?;
    Ok(Some(TaskDetail { task, deliveries }))
}

/// Gives `take` each failure that is to be listed, the latest first.
fn unseen(db: &Db<'_>, stuck: &[Cursor], mut take: impl FnMut(Cursor, &str)) -> Result<()> {
    let listed_elsewhere = HashSet::<i64>::from_iter(stuck.iter().map(|at| at.seq));
    task::sql::unseen_failures(db, db.now - LATELY, |at, name| {
        if !listed_elsewhere.contains(&at.seq) {
            take(at, name);
        }
    })
}

fn failures(db: &Db<'_>, stuck: &[Cursor], window: Window) -> Result<Part<Failure>> {
    let (mut by_name, mut total) = (HashMap::<String, (Cursor, u64)>::new(), 0);
    // Names are kept up to the first that is past this page, and any others of the same moment.
    let (mut reached, mut earliest) = (0, None);
    unseen(db, stuck, |at, name| {
        total += 1;
        if let Some((_, times)) = by_name.get_mut(name) {
            *times += 1;
        } else if Some(at.created_at) >= earliest {
            by_name.insert(name.into(), (at, 1));
            reached += usize::from(window.after.is_none_or(|after| at < after));
            earliest = (reached > window.limit).then_some(at.created_at);
        }
    })?;
    let mut rows = Vec::from_iter(by_name);
    rows.sort_unstable_by_key(|(_, (latest, _))| Reverse(*latest));
    let places = Vec::from_iter(rows.iter().map(|(_, (latest, _))| *latest));
    let page = window.of(&places, |at| {
        let (name, (_, times)) = rows[places.partition_point(|other| *other > at)].clone();
        Ok(task::sql::at(db, at.seq)?.map(|task| Failure { task, name, times }))
    })?;
    Ok(Part { total, ..page })
}
