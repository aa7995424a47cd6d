//! Supervision: health stays true, attempts slow down, and nothing leaks.

use std::time::{Duration, Instant};

use taskbell_core::channel::AccountState::{BadCredentials, Connected, Degraded};
use taskbell_loopback::{Fault, Platform};
use tokio::runtime::Handle;

use crate::rig::{Rig, eager, eventually, impatient};

on_every_platform!(
    a_link_that_drops_and_then_goes_silent_recovers_and_leaks_nothing,
    an_idle_link_stays_up,
    a_link_that_keeps_dropping_is_retried_ever_more_slowly,
    an_outage_changes_health_once_each_way,
    a_refused_token_is_reported_and_rarely_retried,
    a_rate_limit_on_connecting_is_obeyed,
);

async fn a_link_that_drops_and_then_goes_silent_recovers_and_leaks_nothing(platform: Platform) {
    let rig = Rig::with_timing(platform, impatient());
    let mut link = rig.connect().await;
    for _ in 0..20 {
        rig.server.wait_until_connected().await;
        link.wait_for(Connected).await;
        rig.server.drop_sockets();
        link.wait_for(Degraded).await;
    }
    rig.server.wait_until_connected().await;
    link.wait_for(Connected).await;
    rig.server.silence_sockets();
    let reason = link.wait_for(Degraded).await;
    assert!(
        reason.contains("silent") || reason.contains("did not answer"),
        "{reason}"
    );
    assert!(!reason.contains("secret"), "{reason}");

    link.wait_for(Connected).await;
    let dm = rig.server.dm(0);
    rig.server.act(dm.command(""));
    rig.server.wait_for_message(&dm, 0).await;
    rig.server.wait_for_open_sockets(1).await;
    assert!(
        rig.server.logins() <= 2,
        "Discord's sessions are resumed, which costs no login"
    );

    drop((link, rig.adapter));
    rig.server.wait_for_open_sockets(0).await;
    eventually("no task is left", || {
        Handle::current().metrics().num_alive_tasks() == 0
    })
    .await;
}

async fn an_idle_link_stays_up(platform: Platform) {
    let mut timing = impatient();
    timing.heartbeat = Duration::from_millis(200);
    let rig = Rig::with_timing(platform, timing);
    let mut link = rig.connect().await;
    let long_enough_to_give_up = timing.heartbeat + timing.call + Duration::from_millis(300);
    let changed = tokio::time::timeout(long_enough_to_give_up, link.health.changed()).await;
    assert!(changed.is_err(), "{:?}", *link.health.borrow());
}

async fn a_link_that_keeps_dropping_is_retried_ever_more_slowly(platform: Platform) {
    let mut timing = eager();
    timing.longest_retry = Duration::from_secs(60);
    let rig = Rig::with_timing(platform, timing);
    let _link = rig.connect().await;
    rig.server.wait_until_connected().await;
    for earlier in 0..6 {
        let dropped = Instant::now();
        rig.server.drop_sockets();
        rig.server.wait_until_connected().await;
        assert!(
            dropped.elapsed() >= timing.first_retry * 2u32.pow(earlier) / 2,
            "after {earlier} earlier drops"
        );
    }
}

async fn an_outage_changes_health_once_each_way(platform: Platform) {
    let rig = Rig::new(platform);
    rig.server.inject(Fault::HtmlError.always().on_every_call());
    let mut link = rig.supervise();
    let reason = link.wait_for(Degraded).await;
    assert!(
        reason.contains("502") && !reason.contains("secret"),
        "{reason}"
    );
    rig.server.wait_for_calls(4, |_| true).await;
    assert!(!link.health.has_changed().unwrap());
    rig.server.clear_faults();
    assert_eq!(link.wait_for(Connected).await, "");
}

async fn a_refused_token_is_reported_and_rarely_retried(platform: Platform) {
    let rig = Rig::new(platform);
    rig.server.inject(Fault::BadToken.once());
    let mut link = rig.supervise();
    assert!(link.wait_for(BadCredentials).await.contains("token"));
    link.wait_for(Connected).await;
    let calls = rig.server.calls();
    assert!(calls[1].at - calls[0].at >= 5 * eager().longest_retry);
}

async fn a_rate_limit_on_connecting_is_obeyed(platform: Platform) {
    let rig = Rig::new(platform);
    let pause = Duration::from_secs(1);
    rig.server
        .inject(Fault::RateLimited(pause).once().on_every_call());
    let _link = rig.connect().await;
    let calls = rig.server.calls();
    assert!(calls[1].at - calls[0].at >= pause);
}
