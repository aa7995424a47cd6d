//! Which process sends, and what the one that stays up needs.

use std::time::Duration;

use macro_rules_attribute::apply;
use tokio::time::sleep;

use crate::base::{Error, Result, named};
use crate::channel::{AccountState, Health};
use crate::db::{ResidentLock, SenderLock};
use crate::registry::{Registry, service};
use crate::work::changes;
use crate::{inbox, session, task};

service! {
    /// Which process sends, and which one stays up.
    residency -> ResidencyService
}

const RETRY_INTERVAL: Duration = Duration::from_millis(25);

/// [`ResidencyService::has_resident`] holds the lock for an instant, which must not pass for a second daemon.
const RESIDENT_TRIES: u32 = 20;

const STALLED_AFTER: Duration = Duration::from_secs(10);

/// How soon another process's write is noticed when its nudge is missed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

impl ResidencyService<'_> {
    /// Becomes the resident process and then its sender, waiting for a command that is sending to finish.
    pub async fn become_resident(self) -> Result<(ResidentLock, SenderLock)> {
        for _ in 0..RESIDENT_TRIES {
            if let Some(resident) = self.0.store().try_lock_resident().await? {
                loop {
                    if let Some(sender) = self.try_become_sender().await? {
                        return Ok((resident, sender));
                    }
                    sleep(RETRY_INTERVAL).await;
                }
            }
            sleep(RETRY_INTERVAL).await;
        }
        let dir = self.0.state_dir().display();
        Err(Error::refused(format!(
            "another taskbell daemon is already running on {dir}; stop it, or use another state dir"
        )))
    }

    /// Takes the sender lock, unless another process has it.
    pub async fn try_become_sender(self) -> Result<Option<SenderLock>> {
        self.0.store().try_lock_sender().await
    }

    /// Whether a daemon or an embedding host is up.
    pub async fn has_resident(self) -> Result<bool> {
        self.0.store().has_resident().await
    }

    /// What is wrong with the resident process, given that there is one.
    pub async fn fault(self) -> Result<Option<DaemonFault>> {
        fault(self.0).await
    }

    /// Forgets what the last resident process knew: its accounts' health, the wakes that it had under way, and how
    /// long backings have been gone.
    pub async fn start_afresh(self) -> Result<()> {
        self.0
            .store()
            .write(|db| {
                session::sql::forget_health(db)?;
                for hosted in db.settings.hosted() {
                    let waiting = "its host has not asked for its messages yet";
                    let health = Health::because(AccountState::Connecting, waiting);
                    session::sql::set_health(db, &hosted.account, &health)?;
                }
                inbox::sql::end_wakes(db)?;
                task::sql::restart_graces(db)
            })
            .await
    }

    /// Watches for other processes' writes on behalf of all who wait here, for ever. It covers for nudges that never
    /// came, and notices a ledger that is replaced.
    pub async fn poll_for_changes(self) {
        tokio::join!(self.nudge_on_change(), changes::wake_waiters(self.0));
    }

    /// Completes when the file turns out to have been deleted or replaced. A resident process can then do nothing
    /// until it has closed the registry, and become resident again.
    pub async fn until_replaced(self) -> Error {
        self.0.store().until_replaced().await
    }

    async fn nudge_on_change(self) {
        let mut seen = None;
        loop {
            sleep(POLL_INTERVAL).await;
            // Whoever uses the ledger reports its faults; this only tries again.
            let Ok(version) = self.0.store().version().await else {
                continue;
            };
            if std::mem::replace(&mut seen, version) != version || version.is_none() {
                self.0.nudge();
            }
        }
    }
}

/// What is wrong with the resident process, given that there is one.
pub(crate) async fn fault(registry: &Registry) -> Result<Option<DaemonFault>> {
    Ok(match registry.store().last_beat().await? {
        Some(beat) if !beat.is_on_this_ledger => Some(DaemonFault::OtherLedger),
        Some(beat) if beat.ago > STALLED_AFTER => Some(DaemonFault::Stalled),
        _ => None,
    })
}

/// Why a daemon that is up is of no use.
#[apply(named)]
pub enum DaemonFault {
    /// The ledger was replaced, and it still has the old one.
    OtherLedger,
    /// Its sender has stopped making progress.
    Stalled,
}

impl DaemonFault {
    /// The fault in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::OtherLedger => "the ledger was replaced, and it still holds the old one",
            Self::Stalled => "its sender has stopped making progress",
        }
    }
}
