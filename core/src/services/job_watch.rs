//! Noticing what only the time shows: a job that is late, a reminder that is due, a run that is slow.

use std::time::Duration;

use super::handle::{JobService, Registry};
use super::publish;
use crate::model::{GoneSince, JobRecord, Mode, Result, Timestamp};
use crate::rules::verdict::Moment;
use crate::rules::{owing, plan, vigil};
use crate::store::{Db, job_history, jobs, tasks};

/// Keeps each transaction short.
const BATCH: i32 = 200;
/// How many runs a late notice looks back on.
const LOOKED_BACK_ON: u32 = 3;
/// Writes that come faster than this share one look.
const REST: Duration = Duration::from_millis(10);

/// The resident process's watch over the jobs.
pub struct Watcher {
    registry: Registry,
    /// `None` before its first look.
    last_look: Option<GoneSince>,
}

impl JobService<'_> {
    /// A watcher that has yet to look.
    #[doc(hidden)]
    pub fn watcher(self) -> Watcher {
        Watcher {
            registry: self.0.clone(),
            last_look: None,
        }
    }
}

impl Watcher {
    /// Does what is due, and says when more will be. At first, and after the machine has slept, graces start again.
    pub async fn look(&mut self) -> Result<Option<Timestamp>> {
        let store = self.registry.store();
        let now = Moment {
            wall: self.registry.now(),
            awake: store.clock().awake(),
        };
        if self
            .last_look
            .and_then(|mark| now.steadily_since(mark))
            .is_none()
        {
            self.registry.jobs().adopt_config().await?;
            store.write(restart_graces).await?;
        }
        self.last_look = Some(now.mark());
        match store.read(jobs::next_wake).await? {
            Some(at) if at <= now.wall => {
                store
                    .write(|db| review_some(db).and(jobs::next_wake(db)))
                    .await
            }
            later => Ok(later),
        }
    }

    pub(super) async fn run(mut self) {
        let mut changes = self.registry.store().signals().jobs.subscribe();
        loop {
            let next = self
                .look()
                .await
                .inspect_err(|error| tracing::error!("cannot watch the jobs: {error}"));
            let pause = next
                .ok()
                .flatten()
                .map_or(vigil::LOOK_AGAIN, |at| at.since(self.registry.now()));
            let _ = tokio::time::timeout(pause.min(vigil::LOOK_AGAIN), changes.changed()).await;
            tokio::time::sleep(REST).await;
        }
    }
}

/// The watcher's work, for a sweep where there is no resident process. Returns how many jobs have become late.
pub(super) async fn sweep(registry: &Registry, mode: Mode) -> Result<u64> {
    let store = registry.store();
    if store.has_resident().await? {
        return Ok(0);
    }
    if mode == Mode::Apply {
        registry.jobs().adopt_config().await?;
    }
    let (due, now) = store.read(|db| Ok((jobs::due(db, -1)?, db.now))).await?;
    for _ in due.chunks(BATCH as usize).filter(|_| mode == Mode::Apply) {
        store.write(review_some).await?;
    }
    let is_late = |job: &&JobRecord| vigil::deadline(job).is_some_and(|at| at <= now);
    Ok(due.iter().filter(is_late).count() as u64)
}

fn restart_graces(db: &Db<'_>) -> Result<()> {
    jobs::in_suspense(db)?.iter_mut().try_for_each(|job| {
        vigil::restart_grace(job, db.now);
        jobs::save_standing(db, job)
    })
}

/// Each change of state is in one commit with its notice.
fn review_some(db: &Db<'_>) -> Result<()> {
    for mut job in jobs::due(db, BATCH)? {
        let runs = job_history::last(db, &job.name, LOOKED_BACK_ON)?;
        if let Some(news) = vigil::review(&mut job, &runs, db.now) {
            publish::bulletin(db, news, job.route().unwrap_or_default())?;
        }
        if let Some(run) = job.watched_run.take_if(|run| run.slow_at <= db.now)
            && let Some(task) = tasks::get(db, &run.task)?
            && owing::is_announced(&task)
            && plan::may_post_unasked(&task)
            && let Some(news) = vigil::slow_run(&job, &task, db.now)
        {
            publish::bulletin(db, news, task.route.unwrap_or_default())?;
        }
        jobs::save_standing(db, &mut job)?;
    }
    Ok(())
}
