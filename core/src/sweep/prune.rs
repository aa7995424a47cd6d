//! Letting go of what is past its retention.

use std::time::Duration;

use tokio::time::Instant;

use super::Sweep;
use super::sql::{self, Expiry, FLOWS, SESSIONS, TASKS};
use crate::base::{Result, TaskId, Timestamp};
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
    let (store, now) = (registry.store(), registry.now());
    let cutoff = now - registry.settings().retention;
    if mode == Mode::Preview {
        let counts = store.read(move |db| {
            let flows = FLOWS.count(db, cutoff)? + sql::mirrors(db, now, true)?;
            Ok((SESSIONS.count(db, cutoff)?, flows, TASKS.count(db, now)?))
        });
        (
            sweep.sessions.pruned,
            sweep.task_flows.pruned,
            sweep.tasks.pruned,
        ) = counts.await?;
        return Ok(());
    }
    // Most sweeps find nothing. A write would take the lock, and is slow to compile.
    let expired = store.read(move |db| {
        Ok((
            SESSIONS.any(db, cutoff)?,
            FLOWS.any(db, cutoff)?,
            TASKS.any(db, now)?,
        ))
    });
    let (has_sessions, has_flows, has_tasks) = expired.await?;
    if has_sessions {
        sweep.sessions.pruned = expire(registry, &SESSIONS, cutoff, extent).await?;
    }
    if has_flows {
        sweep.task_flows.pruned = expire(registry, &FLOWS, cutoff, extent).await?;
    }
    if has_tasks {
        expire_tasks(registry, now, extent, sweep).await?;
    }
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
    cutoff: Timestamp,
    extent: Extent,
) -> Result<u64> {
    let mut pruned = 0;
    loop {
        let started = Instant::now();
        let batch = registry.store().write(move |db| rows.delete(db, cutoff));
        let deleted = batch.await?.len();
        pruned += deleted as u64;
        if !extent.goes_on(deleted, started).await {
            return Ok(pruned);
        }
    }
}

/// Their mirrored flows, logs and files go with them.
async fn expire_tasks(
    registry: &Registry,
    now: Timestamp,
    extent: Extent,
    sweep: &mut Sweep,
) -> Result<()> {
    loop {
        let started = Instant::now();
        let batch = registry.store().write(move |db| {
            sql::forget_words(db, now)?;
            Ok((sql::mirrors(db, now, false)?, TASKS.delete(db, now)?))
        });
        let (their_flows, pruned) = batch.await?;
        let pruned: Vec<_> = pruned.into_iter().map(TaskId).collect();
        let count = pruned.len();
        sweep.tasks.pruned += count as u64;
        sweep.task_flows.pruned += their_flows;
        for runtime in registry.runtimes() {
            runtime.forget(&pruned).await;
        }
        Copies::in_state_dir(registry.state_dir())
            .remove(pruned)
            .await;
        if !extent.goes_on(count, started).await {
            return Ok(());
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
