//! The sweeper: small jobs that keep the ledger true, each in short transactions of its own.
//!
//! No job acts on what an earlier job of the same sweep changed, so a preview counts exactly what applying it does.

mod prune;
mod reconcile;
mod rules;
mod sql;

use std::time::Duration;

use serde::Serialize;

use self::prune::Extent;
use crate::audit::{ReportSummary, health};
use crate::base::{Result, TaskId, Timestamp, millis};
use crate::registry::{Mode, service};
use crate::route::SessionKey;
use crate::settings::Settings;
use crate::task::{self, Liveness, RuntimeKind, Status, Summary, Task};
use crate::work::cancel;
use crate::{job, question};

service! {
    /// Recovering, timing out, marking lost and pruning.
    sweeper -> SweepService
}

impl SweepService<'_> {
    /// Runs every job once.
    pub async fn sweep(self, mode: Mode) -> Result<Sweep> {
        self.sweep_to(mode, Extent::Whole).await
    }

    /// A sweep that prunes one batch at most.
    pub async fn sweep_briefly(self) -> Result<Sweep> {
        self.sweep_to(Mode::Apply, Extent::Bounded).await
    }

    /// A sweep, with the audit on either side of it. Applying also empties the WAL.
    pub async fn maintain(self, mode: Mode) -> Result<Maintenance> {
        let audit = || self.0.store().read(health::summary);
        let audit_before = audit().await?;
        let mut maintenance = self.sweep(mode).await?;
        if mode == Mode::Apply {
            self.0.store().truncate_wal().await?;
        }
        let diagnostics = Diagnostics {
            stale_running_tasks: std::mem::take(&mut maintenance.stale),
        };
        let tasks = self
            .0
            .store()
            .read(|db| task::sql::summary(db, None))
            .await?;
        Ok(Maintenance {
            mode,
            maintenance,
            tasks,
            diagnostics,
            audit_before,
            audit_after: audit().await?,
        })
    }

    /// Sweeps now and every `sweep_interval`, watches the jobs, and cleans up after sessions as soon as their work ends. Never returns.
    pub async fn keep_sweeping(self) {
        let sweeping = self.every_interval("sweep", || async {
            self.sweep_briefly()
                .await
                .and(self.0.store().checkpoint().await)
        });
        let pruning = self.every_interval("pruning", || async {
            prune::all(
                self.0,
                Mode::Apply,
                Extent::Leisurely,
                &mut Sweep::new(self.0.settings()),
            )
            .await
        });
        let cleaning = async {
            let mut work = self.0.store().signals().work.subscribe();
            while work.changed().await.is_ok() {
                if let Err(error) = reconcile::clean_up_sessions(self.0).await {
                    tracing::error!("the cleanup of sessions failed: {error}");
                }
                // Most wake-ups are for the outbox; this keeps a busy one from costing a read each.
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::join!(
            sweeping,
            pruning,
            cleaning,
            question::asking::keep_watch(self.0),
            self.0.jobs().watcher().run()
        );
    }

    async fn every_interval<F: Future<Output = Result<()>>>(self, name: &str, job: impl Fn() -> F) {
        loop {
            if let Err(error) = job().await {
                tracing::error!("the {name} failed: {error}");
            }
            tokio::time::sleep(self.0.settings().sweep_interval).await;
        }
    }

    async fn sweep_to(self, mode: Mode, extent: Extent) -> Result<Sweep> {
        let mut sweep = Sweep::new(self.0.settings());
        prune::all(self.0, mode, extent, &mut sweep).await?;
        sweep.tasks.cleanup_stamped = prune::stamp(self.0, mode).await?;
        sweep.task_flows.reconciled = reconcile::flows(self.0, mode).await?;
        let mut recovered = Vec::new();
        for runtime in self.0.runtimes() {
            sweep.sessions.closed += runtime.tidy(self.0, mode).await?;
            recovered.extend(runtime.recover(self.0, mode).await?);
        }
        sweep.tasks.recovered = recovered.len() as u64;
        reconcile::tasks(self.0, mode, &recovered, &mut sweep).await?;
        // After the receipts, which may hold the very runs that seem to be missing.
        sweep.late_jobs = job::runs::sweep(self.0, mode).await?;
        if mode == Mode::Apply {
            cancel::resume_abandoned(self.0).await?;
            question::asking::close_abandoned(self.0).await?;
            reconcile::clean_up_sessions(self.0).await?;
        }
        Ok(sweep)
    }
}

/// What one sweep did, or would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sweep {
    /// To tasks.
    pub tasks: TaskCounts,
    /// To flows.
    pub task_flows: FlowCounts,
    /// To sessions.
    pub sessions: SessionCounts,
    /// How many jobs it found late.
    #[serde(skip_serializing_if = "is_zero")]
    pub late_jobs: u64,
    #[serde(skip)]
    pub(crate) stale: Vec<StaleTask>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Sweep {
    pub(crate) fn new(settings: &Settings) -> Self {
        let sessions = SessionCounts {
            retention_ms: millis(settings.retention),
            ..SessionCounts::default()
        };
        Self {
            tasks: TaskCounts::default(),
            task_flows: FlowCounts::default(),
            sessions,
            late_jobs: 0,
            stale: Vec::new(),
        }
    }
}

/// What a sweep did to tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskCounts {
    /// Marked lost or timed out.
    pub reconciled: u64,
    /// Ended from the run history.
    pub recovered: u64,
    /// Given a time to be pruned at.
    pub cleanup_stamped: u64,
    /// Deleted.
    pub pruned: u64,
}

/// What a sweep did to flows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FlowCounts {
    /// Ended as cancelled.
    pub reconciled: u64,
    /// Deleted.
    pub pruned: u64,
}

/// What a sweep did to sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionCounts {
    /// How long a closed or routeless session is kept.
    pub retention_ms: i64,
    /// How many cron tasks are running.
    pub running_cron_jobs: u64,
    /// Finished or orphaned sessions that a runtime closed.
    pub closed: u64,
    /// Deleted.
    pub pruned: u64,
    /// OpenClaw lists its session files here. Our sessions are in the ledger, so there are none to list or skip.
    stores: [(); 0],
    skipped_stores: u8,
}

/// A running task with no recent activity, and what the sweep made of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StaleTask {
    /// The task.
    pub task_id: TaskId,
    /// Its runtime.
    pub runtime: RuntimeKind,
    /// Its status before the sweep.
    pub status: Status,
    /// `retained` or `would_reconcile`.
    pub decision: &'static str,
    /// `backing_present`, `backing_missing` or `backing_unknown`.
    pub reason: &'static str,
    /// The time since its last activity.
    pub age_ms: i64,
    /// The session that it runs in.
    pub child_session_key: Option<SessionKey>,
    /// The caller's own id for it.
    pub run_id: Option<String>,
}

impl StaleTask {
    pub(crate) fn new(task: &Task, liveness: Liveness, ends: bool, now: Timestamp) -> Self {
        Self {
            task_id: task.task_id.clone(),
            runtime: task.runtime,
            status: task.status(),
            decision: if ends { "would_reconcile" } else { "retained" },
            reason: match liveness {
                Liveness::Alive => "backing_present",
                Liveness::Gone => "backing_missing",
                Liveness::Unknown => "backing_unknown",
            },
            age_ms: millis(now.since(task.last_activity())),
            child_session_key: task.child_session_key.clone(),
            run_id: task.run_id.clone(),
        }
    }
}

/// Why stale tasks were or were not ended.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostics {
    /// One entry for each.
    pub stale_running_tasks: Vec<StaleTask>,
}

/// What `tasks maintenance` reports.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    /// Whether anything was changed.
    pub mode: Mode,
    /// What was, or would be.
    pub maintenance: Sweep,
    /// Counts of tasks afterwards.
    pub tasks: Summary,
    /// Why stale tasks were or were not ended.
    pub diagnostics: Diagnostics,
    /// The audit before.
    pub audit_before: ReportSummary,
    /// The audit afterwards.
    pub audit_after: ReportSummary,
}
