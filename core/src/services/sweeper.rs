//! The sweeper: small jobs that keep the ledger true, each in short transactions of its own.
//!
//! No job acts on what an earlier job of the same sweep changed, so a preview counts exactly what applying it does.

use std::time::Duration;

use super::handle::SweepService;
use super::prune::Extent;
use super::{asker, audit, cancel, cleanup, job_watch, prune, reconcile};
use crate::model::{Diagnostics, Maintenance, Mode, Result, Sweep};
use crate::store::tasks;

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
        let audit = || self.0.store().read(audit::summary);
        let audit_before = audit().await?;
        let mut maintenance = self.sweep(mode).await?;
        if mode == Mode::Apply {
            self.0.store().truncate_wal().await?;
        }
        let diagnostics = Diagnostics {
            stale_running_tasks: std::mem::take(&mut maintenance.stale),
        };
        let tasks = self.0.store().read(|db| tasks::summary(db, None)).await?;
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
                if let Err(error) = cleanup::run(self.0).await {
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
            asker::keep_watch(self.0),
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
        sweep.late_jobs = job_watch::sweep(self.0, mode).await?;
        if mode == Mode::Apply {
            cancel::resume_abandoned(self.0).await?;
            asker::close_abandoned(self.0).await?;
            cleanup::run(self.0).await?;
        }
        Ok(sweep)
    }
}
