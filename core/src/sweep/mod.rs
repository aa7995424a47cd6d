//! The sweeper: small jobs that keep the ledger true, each in short transactions of its own.
//!
//! No job acts on what an earlier job of the same sweep changed, so a preview counts exactly what applying it does.

mod cleanup;
mod maintenance;
mod prune;
mod reconcile;
mod verdict;

use std::time::Duration;

pub use maintenance::{
    Diagnostics, FlowCounts, Maintenance, SessionCounts, StaleTask, Sweep, TaskCounts,
};

use crate::macros::named_enum;
use crate::{Registry, Result};

named_enum! {
    /// Whether a sweep changes anything.
    pub enum Mode as "mode" {
        /// It only counts what it would do.
        Preview = "preview",
        /// It does it.
        Apply = "apply",
    }
}

/// How much of what has expired is pruned.
#[derive(Clone, Copy)]
enum Extent {
    Whole,
    /// One batch, so that a week's pruning holds up nothing else.
    Bounded,
    /// All of it, leaving the ledger free most of the time.
    Leisurely,
}

impl Registry {
    /// Runs every job once.
    pub async fn sweep(&self, mode: Mode) -> Result<Sweep> {
        self.sweep_to(mode, Extent::Whole).await
    }

    /// A sweep that prunes one batch at most.
    pub async fn sweep_briefly(&self) -> Result<Sweep> {
        self.sweep_to(Mode::Apply, Extent::Bounded).await
    }

    /// Sweeps now and every `sweep_interval`, and cleans up after sessions as soon as their work ends. Never returns.
    pub async fn keep_sweeping(&self) {
        let sweeping = self.every_interval("sweep", || async {
            self.sweep_briefly().await.and(self.checkpoint().await)
        });
        let pruning = self.every_interval("pruning", || async {
            prune::all(
                self,
                Mode::Apply,
                Extent::Leisurely,
                &mut Sweep::new(self.settings()),
            )
            .await
        });
        let cleaning = async {
            let mut work = self.watch_work();
            while work.changed().await.is_ok() {
                if let Err(error) = cleanup::run(self).await {
                    tracing::error!("the cleanup of sessions failed: {error}");
                }
                // Most wake-ups are for the outbox; this keeps a busy one from costing a read each.
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::join!(sweeping, pruning, cleaning);
    }

    async fn every_interval<F: Future<Output = Result<()>>>(
        &self,
        name: &str,
        job: impl Fn() -> F,
    ) {
        loop {
            if let Err(error) = job().await {
                tracing::error!("the {name} failed: {error}");
            }
            tokio::time::sleep(self.settings().sweep_interval).await;
        }
    }

    async fn sweep_to(&self, mode: Mode, extent: Extent) -> Result<Sweep> {
        let mut sweep = Sweep::new(self.settings());
        prune::all(self, mode, extent, &mut sweep).await?;
        sweep.tasks.cleanup_stamped = prune::stamp(self, mode).await?;
        sweep.task_flows.reconciled = reconcile::flows(self, mode).await?;
        let mut recovered = Vec::new();
        for runtime in self.runtimes() {
            sweep.sessions.closed += runtime.tidy(self, mode).await?;
            recovered.extend(runtime.recover(self, mode).await?);
        }
        sweep.tasks.recovered = recovered.len() as u64;
        reconcile::tasks(self, mode, &recovered, &mut sweep).await?;
        if mode == Mode::Apply {
            cleanup::run(self).await?;
        }
        Ok(sweep)
    }
}
