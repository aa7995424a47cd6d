//! Showing others that the daemon is well, so that its silence is noticed too.

use std::time::Duration;

use sd_notify::NotifyState;
use taskbell_core::Registry;

use crate::runtime::app::App;
use crate::runtime::process::unblock;

/// Never returns.
pub async fn keep_feeding(app: &App) {
    tokio::join!(
        feed_systemd(&app.registry),
        fetch_url(app),
        std::future::pending::<()>()
    );
}

/// Calls `feed` now and at each `interval`, unless the sender has stalled or lost its ledger.
async fn while_healthy(registry: &Registry, interval: Duration, feed: impl AsyncFn()) {
    loop {
        if matches!(registry.residency().fault().await, Ok(None)) {
            feed().await;
        }
        tokio::time::sleep(interval).await;
    }
}

/// Outside systemd, this does nothing.
async fn feed_systemd(registry: &Registry) {
    let tell = async |state: NotifyState<'static>| {
        drop(unblock(move || sd_notify::notify(&[state])).await)
    };
    tell(NotifyState::Ready).await;
    if let Some(patience) = sd_notify::watchdog_enabled() {
        while_healthy(registry, patience / 3, async || {
            tell(NotifyState::Watchdog).await
        })
        .await;
    }
}

/// The address is a secret, so no line of the log holds it.
#[cfg(feature = "http")]
async fn fetch_url(app: &App) {
    let Some(url) = app
        .config
        .server
        .as_ref()
        .and_then(|server| server.watchdog_url.clone())
    else {
        return;
    };
    let watcher = taskbell_adapters::network::Endpoint::new(url);
    let fetch = async || {
        let request = watcher.client().await?.get(watcher.url().clone());
        watcher.send(request.timeout(Duration::from_secs(15))).await
    };
    let feed = async || match fetch().await {
        Ok(answer) if answer.status().is_success() => {}
        Ok(answer) => tracing::warn!("watchdog_url answered {}", answer.status()),
        Err(fault) => tracing::warn!("cannot reach watchdog_url: {fault}"),
    };
    while_healthy(&app.registry, Duration::from_mins(1), feed).await;
}

#[cfg(not(feature = "http"))]
async fn fetch_url(_: &App) {}
