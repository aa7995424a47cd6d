//! What a command does after writing, so that nothing waits on a daemon that is not there.

use std::sync::Arc;
use std::time::Duration;

use taskbell_commands::relay;
use taskbell_core::channel::Channel;
use taskbell_core::db::SenderLock;
use taskbell_core::notice::Notice;
use taskbell_core::outbox::Sender;
use taskbell_core::route::Account;
use taskbell_core::{DeliveryStatus, Finish, NewTask, Result, Settings, TaskId, text};
use tokio::time::{Instant, sleep};

use crate::runtime::app::App;
use crate::runtime::{SENDING_TIME, wake, warn};

/// How long to wait for another command to finish sending, while our own notice has not gone.
const TURN_TIME: Duration = Duration::from_secs(15);
const TURN_POLL: Duration = Duration::from_millis(50);

impl App {
    /// Tells the daemon, if there is one, that the ledger has changed.
    pub fn nudge(&self) {
        if !self.is_remote() {
            relay::nudge(&self.registry);
        }
    }

    /// After ending or retrying a task: leaves its notice to the daemon, or with none sends what is due, sweeps, and
    /// says what stays queued. A fault here is only a warning, since the result is already safe in the ledger.
    pub async fn send_notices(&self, own: Option<&TaskId>) {
        if !self.is_remote()
            && let Err(error) = self.deliver(own).await
        {
            warn(format_args!("notices could not be sent yet: {error}"));
        }
    }

    /// Makes the wakes that are due to coding agents, and for `patience` tries again those that fail.
    pub async fn wake_agents(&self, patience: Duration) {
        if let Err(error) = wake::codex::waker(self).flush(patience).await {
            warn(format_args!("no agent could be woken yet: {error}"));
        }
    }

    /// Tells the chat of a result that the ledger cannot take. A remote ledger's routes and rules are not known here.
    pub async fn announce_unrecorded(&self, new: NewTask, finish: Finish) {
        if self.is_remote() || self.config.is_stand_in {
            return;
        }
        match self
            .registry
            .outbox()
            .announce_unrecorded(new, finish, self.channels(), SENDING_TIME)
            .await
        {
            Ok(true) => warn("the chat was told all the same"),
            Ok(false) => warn("no chat was told"),
            Err(error) => warn(format_args!("no chat was told: {error}")),
        }
    }

    fn channels(&self) -> Vec<Arc<dyn Channel>> {
        let accounts = self.config.accounts.iter();
        accounts
            .clone()
            .flat_map(|account| &account.faults_in_words)
            .for_each(warn);
        let adapters = accounts.filter_map(|account| account.adapter().ok());
        adapters
            .map(|adapter| adapter as Arc<dyn Channel>)
            .collect()
    }

    async fn deliver(&self, own: Option<&TaskId>) -> Result<()> {
        let started = Instant::now();
        loop {
            if self.registry.residency().has_resident().await? {
                self.nudge();
                return Ok(());
            }
            if self.config.is_stand_in {
                break;
            }
            if let Some(lock) = self.registry.residency().try_become_sender().await? {
                return self.send_and_sweep(lock, own).await;
            }
            // The command that is sending may already have looked for the last time.
            if started.elapsed() > TURN_TIME || !self.is_pending(own).await? {
                break;
            }
            sleep(TURN_POLL).await;
        }
        self.say_what_stays(own).await
    }

    async fn is_pending(&self, task: Option<&TaskId>) -> Result<bool> {
        Ok(match task {
            Some(id) => {
                self.registry.tasks().get(id).await?.task.delivery_status == DeliveryStatus::Pending
            }
            None => self.registry.outbox().depth().await?.pending > 0,
        })
    }

    async fn send_and_sweep(&self, lock: SenderLock, own: Option<&TaskId>) -> Result<()> {
        // The sweep comes first because it can owe notices too, but its failure must not hold ours back.
        let swept = self.registry.sweeper().sweep_briefly().await;
        let depth = self.registry.outbox().depth().await?;
        if depth.session_queued > 0 {
            self.wake_agents(Duration::ZERO).await;
        }
        if depth.pending + depth.session_queued > 0 {
            Sender::passing(&self.registry, lock, self.channels(), own.cloned())
                .flush(SENDING_TIME)
                .await?;
        }
        swept?;
        match depth.pending + depth.session_queued + depth.held {
            0 => Ok(()),
            _ => self.say_what_stays(own).await,
        }
    }

    async fn say_what_stays(&self, own: Option<&TaskId>) -> Result<()> {
        let mut others = self.registry.outbox().depth().await?.pending;
        if let Some(id) = own {
            let detail = self.registry.tasks().get(id).await?;
            let notice = detail
                .deliveries
                .iter()
                .rfind(|notice| notice.is_outstanding());
            let reason = match notice {
                Some(notice) if notice.last_error.is_none() => {
                    let with_hosts = self.registry.with_hosted_accounts().await?;
                    self.lacking(notice, with_hosts.settings())
                }
                _ => notice.and_then(|notice| notice.last_error.clone()),
            };
            let reason = reason
                .map(|reason| format!(" ({})", text::one_line(&reason)))
                .unwrap_or_default();
            let id = id.short();
            match detail.task.delivery_status {
                _ if notice.is_none() => {}
                DeliveryStatus::SessionQueued => {
                    warn(format_args!("the result of {id} is queued for its agent"))
                }
                DeliveryStatus::Pending => {
                    others = others.saturating_sub(1);
                    warn(format_args!(
                        "the notice for {id} stays queued{reason}; `taskbell serve` will send it"
                    ));
                }
                _ => warn(format_args!(
                    "the notice for {id} was not delivered{reason}; see `taskbell tasks retry`"
                )),
            }
        }
        if others > 0 {
            warn(format_args!(
                "other notices still queued: {others}; `taskbell serve` will send them"
            ));
        }
        Ok(())
    }

    /// Why this process could not even try to send the notice.
    fn lacking(&self, notice: &Notice, settings: &Settings) -> Option<String> {
        let platform = notice.target.as_ref()?.platform();
        let is_its = |account: &Account| {
            account.platform == platform && notice.account_id.as_ref() == Some(&account.id)
        };
        match self.config.accounts.iter().find(|it| is_its(it.account())) {
            Some(account) => account.adapter().err(),
            None if settings.accounts.iter().any(|it| is_its(&it.account)) => {
                Some(format!("its {platform} bot does its own sending"))
            }
            None => Some(format!("its {platform} account is not configured here")),
        }
    }
}
