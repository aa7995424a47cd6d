//! Keeps an account connected, and its health true.

use std::sync::Arc;

use taskbell_core::channel::{AccountState, CommandHandler, Health, SendError};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::Adapter;

/// A refused token rarely starts working, and Discord bans addresses that keep presenting one.
const BAD_CREDENTIALS_PATIENCE: u32 = 5;

/// Receives for `adapter` until dropped, reconnecting with back-off. `health` changes only when its value does.
pub async fn supervise(
    adapter: Arc<dyn Adapter>,
    handler: Arc<dyn CommandHandler>,
    health: watch::Sender<Health>,
) {
    reconnect_until(|_| false, &*adapter, handler, &health).await;
}

/// As [`supervise`], but returns the first failure that waiting cannot mend.
pub async fn listen_until_refused(
    adapter: Arc<dyn Adapter>,
    handler: Arc<dyn CommandHandler>,
    health: watch::Sender<Health>,
) -> SendError {
    let is_refusal =
        |why: &SendError| matches!(why, SendError::BadCredentials(_) | SendError::Permanent(_));
    reconnect_until(is_refusal, &*adapter, handler, &health).await
}

async fn reconnect_until(
    is_final: fn(&SendError) -> bool,
    adapter: &dyn Adapter,
    handler: Arc<dyn CommandHandler>,
    health: &watch::Sender<Health>,
) -> SendError {
    let timing = adapter.timing();
    let mut failures = 0u32;
    loop {
        let started = Instant::now();
        let why = adapter.listen(Arc::clone(&handler), health).await;
        report_failure(health, &why);
        if is_final(&why) {
            return why;
        }
        // Connecting is not enough to forgive earlier failures, or a link that keeps dropping would never slow down.
        if started.elapsed() >= timing.longest_retry {
            failures = 0;
        }
        let pause = match why {
            SendError::BadCredentials(_) => timing
                .longest_retry
                .saturating_mul(BAD_CREDENTIALS_PATIENCE),
            SendError::Wait(asked) | SendError::WaitEverywhere(asked) => {
                asked.max(timing.back_off(failures))
            }
            _ => timing.back_off(failures),
        };
        failures = failures.saturating_add(1);
        sleep(pause).await;
    }
}

pub(crate) fn report_failure(health: &watch::Sender<Health>, why: &SendError) {
    let state = match why {
        SendError::BadCredentials(_) => AccountState::BadCredentials,
        _ => AccountState::Degraded,
    };
    report(health, Health::because(state, why.to_string()));
}

pub(crate) fn report(health: &watch::Sender<Health>, now: Health) {
    health.send_if_modified(|before| std::mem::replace(before, now.clone()) != now);
}
