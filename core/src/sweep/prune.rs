//! Letting go of what is past its retention.

use std::time::Duration;

use tokio::time::Instant;

use super::Sweep;
use super::sql::{self, Expiry};
use crate::base::{Result, TaskId};
use crate::db::Db;
use crate::files::Copies;
use crate::registry::{Mode, Registry};
use crate::{job, outbox, session};

/// Leisurely pruning rests this many times as long as it works.
const REST: u32 = 3;

/// Far longer than a command may be old and still act, and than any platform takes to redeliver it.
const CHAT_EVENT_MEMORY: Duration = Duration::from_hours(24);
/// How long a job that nobody expects anything of is remembered after its last run.
const JOB_MEMORY: Duration = Duration::from_hours(100 * 24);

/// How much of what has expired is pruned.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Whole,
    /// One batch, so that a week's pruning holds up nothing else.
    Bounded,
    /// All of it, leaving the ledger free most of the time.
    Leisurely,
}

impl Extent {
    /// Whether another batch follows the one that began at `started`.
    async fn goes_on(self, pruned: usize, started: Instant) -> bool {
        match self {
            _ if pruned < sql::BATCH.into() => return false,
            Self::Bounded => return false,
            Self::Whole => {}
            Self::Leisurely => tokio::time::sleep(started.elapsed() * REST).await,
        }
        true
    }
}

/// Sessions and flows go before the tasks that keep them, so that none goes in the same sweep that frees it.
pub(super) async fn all(
    registry: &Registry,
    mode: Mode,
    extent: Extent,
    sweep: &mut Sweep,
) -> Result<()> {
    sweep.sessions.pruned = expire(registry, &sql::SESSIONS, mode, extent).await?;
    let flows = expire(registry, &sql::FLOWS, mode, extent).await?;
    let (tasks, their_flows) = expire_tasks(registry, mode, extent).await?;
    (sweep.tasks.pruned, sweep.task_flows.pruned) = (tasks, flows + their_flows);
    Ok(())
}

/// No report counts this.
fn forget_bookkeeping(db: &Db<'_>) -> Result<()> {
    session::sql::forget_events_before(db, db.now - CHAT_EVENT_MEMORY)?;
    job::sql::forget_before(db, db.now - JOB_MEMORY.max(db.settings.retention))?;
    outbox::sql::forget_buckets_before(db, db.now - CHAT_EVENT_MEMORY)
}

async fn expire(
    registry: &Registry,
    rows: &'static Expiry,
    mode: Mode,
    extent: Extent,
) -> Result<u64> {
    let cutoff = registry.now() - registry.settings().retention;
    if mode == Mode::Preview {
        return registry
            .store()
            .read(move |db| rows.count(db, cutoff))
            .await;
    }
    let mut pruned = 0;
    loop {
        let started = Instant::now();
        let batch = registry
            .store()
            .write(move |db| match rows.any(db, cutoff)? {
                true => rows.delete(db, cutoff),
                false => Ok(Vec::new()),
            });
        let deleted = batch.await?.len();
        pruned += deleted as u64;
        if !extent.goes_on(deleted, started).await {
            return Ok(pruned);
        }
    }
}

/// Returns how many tasks went, and how many mirrored flows with them.
async fn expire_tasks(registry: &Registry, mode: Mode, extent: Extent) -> Result<(u64, u64)> {
    let (store, now) = (registry.store(), registry.now());
    if mode == Mode::Preview {
        return store
            .read(move |db| Ok((sql::TASKS.count(db, now)?, sql::mirrors(db, now, true)?)))
            .await;
    }
    let (mut tasks, mut flows) = (0, 0);
    loop {
        let started = Instant::now();
        let batch = store.write(move |db| {
            if !sql::TASKS.any(db, now)? {
                return Ok((0, Vec::new()));
            }
            sql::forget_words(db, now)?;
            Ok((sql::mirrors(db, now, false)?, sql::TASKS.delete(db, now)?))
        });
        let (their_flows, pruned) = batch.await?;
        let pruned: Vec<_> = pruned.into_iter().map(TaskId).collect();
        (tasks, flows) = (tasks + pruned.len() as u64, flows + their_flows);
        for runtime in registry.runtimes().iter().filter(|_| !pruned.is_empty()) {
            runtime.forget(&pruned).await;
        }
        let count = pruned.len();
        if count > 0 {
            Copies::in_state_dir(registry.state_dir())
                .remove(pruned)
                .await;
        }
        if !extent.goes_on(count, started).await {
            return Ok((tasks, flows));
        }
    }
}

/// Gives ended tasks that lack one a time to be pruned at, and counts them. Old bookkeeping goes in the same commit.
pub(super) async fn stamp(registry: &Registry, mode: Mode) -> Result<u64> {
    let apply = |db: &Db<'_>| forget_bookkeeping(db).and_then(|()| sql::stamp(db));
    match mode {
        Mode::Preview => registry.store().read(sql::unstamped).await,
        Mode::Apply => registry.store().write(apply).await,
    }
}
