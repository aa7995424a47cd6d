//! Letting go of what is past its retention. An undelivered result is never among it.

use std::time::Duration;

use rusqlite::params;
use tokio::time::Instant;

use super::{Extent, Mode, Sweep};
use crate::clock::millis;
use crate::{Registry, Result, TaskId, Timestamp};

/// Small enough that a waiting write is not held up for long.
const BATCH: u16 = 50;
/// Leisurely pruning rests this many times as long as it works.
const REST: u32 = 3;
/// Far longer than a command may be old and still act, and than any platform takes to redeliver it.
const CHAT_EVENT_MEMORY: Duration = Duration::from_hours(24);

/// Rows of one table that go once a time in them is at or before `?1`.
struct Expiry {
    table: &'static str,
    key: &'static str,
    selection: &'static str,
}

const TASKS: Expiry = Expiry {
    table: "task_runs",
    key: "task_id",
    selection:
        "INDEXED BY tasks_prunable WHERE NOT active AND NOT undelivered AND cleanup_after <= ?1
                AND NOT EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_by_task
                                WHERE deliveries.task_id = task_runs.task_id AND state = 'covered')",
};
const FLOWS: Expiry = Expiry {
    table: "flow_runs",
    key: "flow_id",
    selection: "INDEXED BY flows_by_end WHERE mirrored_task_id IS NULL AND ended_at <= ?1 AND NOT EXISTS
                (SELECT 1 FROM task_runs INDEXED BY tasks_by_flow WHERE parent_flow_id = flow_id AND active)",
};
/// An open session's route is kept for good, since it is how a later task finds its chat.
const SESSIONS: Expiry = Expiry {
    table: "sessions",
    key: "session_key",
    selection: "INDEXED BY sessions_prunable WHERE (closed OR route IS NULL) AND updated_at <= ?1
                AND NOT EXISTS (SELECT 1 FROM task_runs WHERE child_session_key = session_key)
                AND NOT EXISTS (SELECT 1 FROM task_runs WHERE owner_key = session_key)",
};

impl Expiry {
    async fn count(&'static self, registry: &Registry, cutoff: Timestamp) -> Result<u64> {
        let Self {
            table, selection, ..
        } = self;
        registry
            .read(move |db| {
                db.count(
                    &format!("SELECT count(*) FROM {table} {selection}"),
                    [cutoff],
                )
            })
            .await
    }

    fn batch(&self) -> String {
        format!(
            "SELECT {} FROM {} {} LIMIT {BATCH}",
            self.key, self.table, self.selection
        )
    }

    async fn prune(&'static self, registry: &Registry, mode: Mode, extent: Extent) -> Result<u64> {
        let cutoff = registry.now() - registry.settings().retention;
        if mode == Mode::Preview {
            return self.count(registry, cutoff).await;
        }
        let mut pruned = 0;
        loop {
            let sql = format!(
                "DELETE FROM {} WHERE {} IN ({})",
                self.table,
                self.key,
                self.batch()
            );
            let started = Instant::now();
            let deleted = registry.write(move |db| db.execute(&sql, [cutoff])).await?;
            pruned += deleted as u64;
            if !extent.goes_on(deleted, started).await {
                return Ok(pruned);
            }
        }
    }
}

impl Extent {
    /// Whether another batch follows the one that began at `started`.
    async fn goes_on(self, pruned: usize, started: Instant) -> bool {
        match self {
            _ if pruned < BATCH.into() => return false,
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
    sweep.sessions.pruned = sessions(registry, mode, extent).await?;
    let flows = FLOWS.prune(registry, mode, extent).await?;
    let (tasks, their_flows) = tasks(registry, mode, extent).await?;
    (sweep.tasks.pruned, sweep.task_flows.pruned) = (tasks, flows + their_flows);
    Ok(())
}

/// Also clears the bookkeeping that no report counts.
async fn sessions(registry: &Registry, mode: Mode, extent: Extent) -> Result<u64> {
    if mode == Mode::Apply {
        let clear = registry.write(|db| {
            db.execute(
                "DELETE FROM chat_events WHERE seen_at < ?1",
                [db.now - CHAT_EVENT_MEMORY],
            )?;
            db.execute(
                "DELETE FROM pacing WHERE max(drained_at, paused_until, refused_until) < ?1",
                [db.now - CHAT_EVENT_MEMORY],
            )
        });
        clear.await?;
    }
    SESSIONS.prune(registry, mode, extent).await
}

/// Returns how many tasks went, and how many mirrored flows with them.
async fn tasks(registry: &Registry, mode: Mode, extent: Extent) -> Result<(u64, u64)> {
    let now = registry.now();
    let mirrors =
        |tasks: &str| format!("SELECT count(*) FROM flow_runs WHERE mirrored_task_id IN ({tasks})");
    if mode == Mode::Preview {
        let sql = mirrors(&format!(
            "SELECT task_id FROM task_runs {}",
            TASKS.selection
        ));
        return Ok((
            TASKS.count(registry, now).await?,
            registry.read(move |db| db.count(&sql, [now])).await?,
        ));
    }
    let (mut tasks, mut flows) = (0, 0);
    loop {
        let started = Instant::now();
        let batch = registry.write(move |db| {
            let flows = db.count(&mirrors(&TASKS.batch()), [now])?;
            let sql = format!(
                "DELETE FROM task_runs WHERE task_id IN ({}) RETURNING task_id",
                TASKS.batch()
            );
            Ok((db.values::<TaskId>(&sql, [now])?, flows))
        });
        let (pruned, their_flows) = batch.await?;
        (tasks, flows) = (tasks + pruned.len() as u64, flows + their_flows);
        for runtime in registry.runtimes().iter().filter(|_| !pruned.is_empty()) {
            runtime.forget(&pruned).await;
        }
        if !extent.goes_on(pruned.len(), started).await {
            return Ok((tasks, flows));
        }
    }
}

/// Gives ended tasks that lack one a time to be pruned at.
pub(super) async fn stamp(registry: &Registry, mode: Mode) -> Result<u64> {
    const UNSTAMPED: &str =
        "INDEXED BY tasks_prunable WHERE NOT active AND NOT undelivered AND cleanup_after IS NULL";
    if mode == Mode::Preview {
        return registry
            .read(|db| db.count(&format!("SELECT count(*) FROM task_runs {UNSTAMPED}"), []))
            .await;
    }
    let sql = format!(
        "UPDATE task_runs SET cleanup_after = coalesce(ended_at, last_event_at, created_at) + ?1
         WHERE seq IN (SELECT seq FROM task_runs {UNSTAMPED})"
    );
    registry
        .write(move |db| Ok(db.execute(&sql, params![millis(db.settings.retention)])? as u64))
        .await
}
