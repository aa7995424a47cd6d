//! The bot in the daemon's place.

use std::sync::Arc;
use std::time::Duration;

use taskbell_core::channel::Channel;
use taskbell_core::inbox::{InboxHandler, Waker};
use taskbell_core::outbox::Sender;
use taskbell_core::{AgentId, Result};

use super::Tasks;
use crate::runtime::SENDING_TIME;
use crate::runtime::resident::Resident;

/// Gives whoever is replacing the ledger time to finish.
const REOPEN_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Host {
    pub tasks: Tasks,
    pub channels: Vec<Arc<dyn Channel>>,
    pub agents: Vec<(AgentId, Arc<dyn InboxHandler>)>,
    pub heartbeat: Duration,
}

impl Host {
    pub async fn claim(&self) -> Result<Resident> {
        let registry = &self.tasks.registry;
        let waker = |(agent, handler)| Waker::new(registry, agent, handler, self.heartbeat);
        Resident::claim(
            registry,
            self.channels.clone(),
            self.agents.iter().cloned().map(waker).collect(),
        )
        .await
    }

    pub async fn serve(self, resident: Resident) -> Result<()> {
        let Tasks { registry, futures } = &self.tasks;
        let mut served = resident.run(futures.shutdown.clone()).await;
        // Nothing would start taskbell again inside a running bot, so it takes up whatever ledger is there now.
        while let Err(error) = &served
            && !futures.shutdown.is_cancelled()
        {
            tracing::error!("{error}; opening the ledger again");
            tokio::time::sleep(REOPEN_DELAY).await;
            served = async {
                registry.close().await?;
                self.claim().await?.run(futures.shutdown.clone()).await
            }
            .await;
        }
        futures.all_recorded().await;
        // The shutdown has itself ended tasks, and there may be no next start to tell of them.
        let flush = async {
            match registry.residency().try_become_sender().await? {
                Some(lock) => {
                    Sender::passing(registry, lock, self.channels.clone(), None)
                        .flush(SENDING_TIME)
                        .await
                }
                None => Ok(()),
            }
        };
        served.and(flush.await).and(registry.close().await)
    }
}
