//! Comparing active work with the evidence that it is alive.

use std::time::Duration;

use super::verdict::{Moment, Verdict, verdict};
use super::{Mode, StaleTask, Sweep};
use crate::flow::{self, Flow};
use crate::outbox::announce;
use crate::route::sessions;
use crate::runtime::Liveness;
use crate::store::Db;
use crate::task::{Backing, signals};
use crate::{Ending, Finish, Registry, Result, RuntimeKind, Status, Task, TaskId};

/// Active tasks are read this many at a time, since each may hold long texts.
const PAGE: u16 = 200;

/// The evidence that the ledger itself holds. Only its runtime can speak for any other backing.
fn recorded_liveness(db: &Db<'_>, task: &Task) -> Result<Liveness> {
    let is_gone = match (&task.backing, &task.child_session_key) {
        (Some(Backing::Lease { until, .. }), _) => *until <= db.now,
        (Some(Backing::ChildSession), Some(key)) => sessions::is_closed(db, key)?,
        _ => return Ok(Liveness::Unknown),
    };
    Ok(if is_gone {
        Liveness::Gone
    } else {
        Liveness::Alive
    })
}

fn moment(registry: &Registry) -> Moment {
    Moment {
        wall: registry.now(),
        awake: registry.clock().awake(),
    }
}

pub(super) async fn tasks(
    registry: &Registry,
    mode: Mode,
    recovered: &[TaskId],
    sweep: &mut Sweep,
) -> Result<()> {
    let active = "SELECT seq FROM task_runs WHERE status IN ('queued', 'running')";
    let active: Vec<i64> = registry.read(|db| db.values(active, [])).await?;
    let mut timed_out = Vec::new();
    for page in active.chunks(PAGE.into()).map(<[i64]>::to_vec) {
        let observed = registry.read(move |db| {
            let mut observed = Vec::new();
            for seq in page {
                for task in db.rows::<Task>("WHERE seq = ?1 AND active", [seq])? {
                    observed.push((recorded_liveness(db, &task)?, task));
                }
            }
            Ok(observed)
        });
        for (mut liveness, task) in observed
            .await?
            .into_iter()
            .filter(|(_, task)| !recovered.contains(&task.task_id))
        {
            if let Some(handle) = task.handle() {
                liveness = match registry.runtime_of(handle) {
                    None => Liveness::Unknown,
                    Some(runtime) => match runtime.probe(&handle.work).await {
                        Liveness::Unknown => liveness,
                        seen => seen,
                    },
                };
            }
            let now = moment(registry);
            let verdict = verdict(&task, liveness, now, registry.settings());
            let ends = matches!(verdict, Verdict::Lose | Verdict::TimeOut);
            sweep.tasks.reconciled += u64::from(ends);
            sweep.sessions.running_cron_jobs +=
                u64::from(task.runtime == RuntimeKind::Cron && task.status == Status::Running);
            if task.status == Status::Running
                && now.wall.since(task.last_activity()) >= registry.settings().stale_running
            {
                sweep
                    .stale
                    .push(StaleTask::new(&task, liveness, ends, now.wall));
            }
            if mode == Mode::Apply && verdict != Verdict::Keep {
                timed_out.extend(
                    registry
                        .write(move |db| apply(db, &task, verdict, now))
                        .await?,
                );
            }
        }
    }
    registry.stop_all(&timed_out).await;
    Ok(())
}

/// Carries out a verdict, and returns the tasks whose work should now be stopped.
fn apply(db: &Db<'_>, observed: &Task, verdict: Verdict, now: Moment) -> Result<Vec<Task>> {
    // A task that has changed since it was observed has given a sign of life, and waits for the next sweep.
    let is_unchanged = |task: &Task| verdict == Verdict::TimeOut || task == observed;
    let Some(mut task) = Task::load(db, &observed.task_id)?
        .filter(|task| task.status.is_active() && is_unchanged(task))
    else {
        return Ok(Vec::new());
    };
    match verdict {
        Verdict::Keep => {}
        Verdict::StartGrace => task.gone_since = Some(now.mark()),
        Verdict::EndGrace => task.gone_since = None,
        Verdict::WarnOfStall => {
            task.stall_warned = true;
            announce::stall(db, &task)?;
        }
        Verdict::TimeOut => {
            let timeout = Duration::from_millis(task.timeout_ms.unwrap_or(0).unsigned_abs());
            let (task, mut stopped) = signals::finish_tree(db, task, Finish::timed_out(timeout))?;
            stopped.push(task);
            return Ok(stopped);
        }
        Verdict::Lose => {
            let error = match task.backing {
                Some(Backing::Lease { handle: None, .. }) => {
                    "Its worker stopped renewing its lease, and reported no result."
                }
                Some(Backing::ChildSession) => "Its session was closed, and it reported no result.",
                _ => "Whatever ran it is gone, and reported no result.",
            };
            return signals::finish(db, task, Finish::with_error(Ending::Lost, error))
                .map(|_| Vec::new());
        }
    }
    task.save_activity(db).map(|()| Vec::new())
}

/// Ends the flows that were asked to cancel and have no active task left.
pub(super) async fn flows(registry: &Registry, mode: Mode) -> Result<u64> {
    let stuck = "INDEXED BY flows_by_end WHERE mirrored_task_id IS NULL AND ended_at IS NULL
                 AND cancel_requested_at NOT NULL AND status IN ('queued', 'running', 'waiting', 'blocked')
                 AND NOT EXISTS (SELECT 1 FROM task_runs INDEXED BY tasks_by_flow WHERE parent_flow_id = flow_id AND active)";
    let flows: Vec<Flow> = registry.read(|db| db.rows(stuck, [])).await?;
    let count = flows.len() as u64;
    for flow in flows.into_iter().filter(|_| mode == Mode::Apply) {
        registry
            .write(move |db| flow::conclude_cancel(db, &flow.flow_id))
            .await?;
    }
    Ok(count)
}
