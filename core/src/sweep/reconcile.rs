//! Comparing active work with the evidence that it is alive, and stopping what ended sessions have left.

use std::time::Duration;

use tokio::task::JoinSet;

use super::rules::{self, Verdict};
use super::{StaleTask, Sweep};
use crate::base::{Moment, Result, TaskId};
use crate::db::Db;
use crate::registry::{Mode, Registry};
use crate::task::{self, Finish, Liveness, RuntimeKind, Status, Task};
use crate::work::{Cancelled, announce, cancel, ending};
use crate::{flow, session};

/// Active tasks are read this many at a time, since each may hold long texts.
const PAGE: usize = 200;

pub(super) async fn tasks(
    registry: &Registry,
    mode: Mode,
    recovered: &[TaskId],
    sweep: &mut Sweep,
) -> Result<()> {
    let (store, settings) = (registry.store(), registry.settings());
    let mut timed_out = Vec::new();
    for page in store
        .read(task::sql::active)
        .await?
        .chunks(PAGE)
        .map(<[i64]>::to_vec)
    {
        for (task, on_record) in store.read(move |db| observe(db, page)).await? {
            if recovered.contains(&task.task_id) {
                continue;
            }
            let liveness = probe(registry, &task, on_record).await;
            let now = Moment {
                wall: registry.now(),
                awake: store.clock().awake(),
            };
            let verdict = rules::judge(&task, liveness, now, settings);
            let ends = matches!(verdict, Verdict::Lose | Verdict::TimeOut);
            let is_running = task.status() == Status::Running;
            sweep.tasks.reconciled += u64::from(ends);
            sweep.sessions.running_cron_jobs +=
                u64::from(is_running && task.runtime == RuntimeKind::Cron);
            if is_running && task.idle_for(now.wall) >= settings.stale_running {
                sweep
                    .stale
                    .push(StaleTask::new(&task, liveness, ends, now.wall));
            }
            if mode == Mode::Apply && verdict != Verdict::Keep {
                let applied = store.write(move |db| apply(db, &task, verdict, now));
                timed_out.extend(applied.await?);
            }
        }
    }
    let stopping = timed_out
        .into_iter()
        .map(|it| cancel::stop_all(registry, it));
    for stopped in Vec::from_iter(stopping) {
        stopped.await?;
    }
    Ok(())
}

/// The tasks that are still active, each with what the ledger itself knows of its life.
fn observe(db: &Db<'_>, places: Vec<i64>) -> Result<Vec<(Task, Liveness)>> {
    let active = task::sql::at_places(db, places)?
        .into_iter()
        .filter(|task| task.is_active());
    let with_evidence = |task: Task| {
        let is_closed = task
            .child_session_key
            .as_ref()
            .map_or(Ok(false), |key| session::sql::is_closed(db, key))?;
        let liveness = rules::on_record(&task, is_closed, db.now);
        Ok((task, liveness))
    };
    active.map(with_evidence).collect()
}

/// A runtime's word comes before a lease. A process that lacks the runtime does not judge at all.
async fn probe(registry: &Registry, task: &Task, on_record: Liveness) -> Liveness {
    let Some(handle) = task.handle() else {
        return on_record;
    };
    let Some(runtime) = registry.runtime_of(handle) else {
        return Liveness::Unknown;
    };
    match runtime.probe(&handle.work).await {
        Liveness::Unknown => on_record,
        seen => seen,
    }
}

/// Carries out a verdict, and returns the tasks whose work should now be stopped.
fn apply(db: &Db<'_>, observed: &Task, verdict: Verdict, now: Moment) -> Result<Option<Cancelled>> {
    // A task that has changed since it was observed has given a sign of life, and waits for the next sweep.
    let still_applies =
        |task: &Task| task.is_active() && (verdict == Verdict::TimeOut || task == observed);
    let Some(mut task) = task::sql::get(db, &observed.task_id)?.filter(still_applies) else {
        return Ok(None);
    };
    match verdict {
        Verdict::Keep => {}
        Verdict::StartGrace => task.gone_since = Some(now.mark()),
        Verdict::EndGrace => task.gone_since = None,
        Verdict::WarnOfStall => announce::stall(db, &mut task)?,
        Verdict::TimeOut => {
            let limit = Duration::from_millis(task.timeout_ms.unwrap_or(0).unsigned_abs());
            let (task, mut cancelled) = ending::finish(db, task, Finish::timed_out(limit))?;
            cancelled.tasks.push(task);
            return Ok(Some(cancelled));
        }
        Verdict::Lose => {
            let report = rules::lost(&task);
            return ending::finish(db, task, report).map(|_| None);
        }
    }
    task::sql::save_activity(db, &task).map(|()| None)
}

/// Ends the flows that were asked to cancel and have no active task left.
pub(super) async fn flows(registry: &Registry, mode: Mode) -> Result<u64> {
    let ready = registry
        .store()
        .read(|db| flow::sql::ready_to_cancel(db, None))
        .await?
        .len();
    if ready > 0 && mode == Mode::Apply {
        registry
            .store()
            .write(|db| ending::conclude_cancels(db, None))
            .await?;
    }
    Ok(ready as u64)
}

pub(super) async fn clean_up_sessions(registry: &Registry) -> Result<()> {
    let released = registry
        .store()
        .read(session::sql::released_resources)
        .await?;
    let mut closing = JoinSet::new();
    for (id, handle) in released {
        // One that this process cannot close is left to the process that can.
        let Some(runtime) = registry.runtime_of(&handle) else {
            continue;
        };
        let registry = registry.clone();
        closing.spawn(async move {
            let stop = runtime.stop(&handle.work).await;
            tracing::debug!("cleanup by {}: {}", handle.runtime, stop.detail);
            registry
                .store()
                .write(move |db| session::sql::delete_resource(db, id))
                .await
        });
    }
    while let Some(closed) = closing.join_next().await {
        match closed {
            Ok(recorded) => recorded?,
            Err(error) => tracing::warn!("a cleanup handler failed: {error}"),
        }
    }
    Ok(())
}
