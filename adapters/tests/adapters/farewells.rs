//! Discord and Slack end sockets on purpose, every few hours.

use std::time::Duration;

use taskbell_core::channel::AccountState::{BadCredentials, Connected, Degraded};
use taskbell_loopback::Farewell;
use taskbell_loopback::Platform::{Discord, Slack};

use crate::rig::{Rig, eager};

/// Ends the socket, and waits for the answer to a command that was sent while there was none.
async fn answers_after(rig: &Rig, farewell: Farewell) {
    let (dm, words) = (
        rig.server.dm(0),
        format!("number {}", rig.script.heard().len()),
    );
    rig.server.dismiss_sockets(farewell);
    rig.server.act(dm.command(&words));
    rig.server.wait_for_text(&dm, &words).await;
    rig.server.wait_for_open_sockets(1).await;
}

#[tokio::test]
async fn a_routine_request_to_reconnect_is_no_outage_and_loses_no_command() {
    for (platform, logins) in [(Discord, 1), (Slack, 0)] {
        let mut timing = eager();
        timing.heartbeat = Duration::from_millis(200);
        let rig = Rig::with_timing(platform, timing);
        let link = rig.connect().await;
        tokio::time::sleep(timing.heartbeat).await;
        answers_after(&rig, Farewell::Reconnect).await;
        assert!(
            !link.health.has_changed().unwrap(),
            "{platform:?}: {:?}",
            *link.health.borrow()
        );
        assert_eq!(
            (rig.server.sockets_opened(), rig.server.logins()),
            (2, logins),
            "{platform:?}"
        );
    }
}

#[tokio::test]
async fn a_request_to_reconnect_that_comes_at_once_is_backed_off_from() {
    for platform in [Discord, Slack] {
        let mut timing = eager();
        timing.heartbeat = Duration::from_secs(3600);
        let rig = Rig::with_timing(platform, timing);
        let mut link = rig.connect().await;
        rig.server.dismiss_sockets(Farewell::Reconnect);
        assert!(
            link.wait_for(Degraded)
                .await
                .contains("asked for a new one")
        );
        link.wait_for(Connected).await;
    }
}

#[tokio::test]
async fn discord_logs_in_anew_only_when_its_session_is_over() {
    const UNKNOWN_ERROR: u16 = 4000;
    const SESSION_TIMED_OUT: u16 = 4009;
    let logins_after = async |farewell| {
        let rig = Rig::new(Discord);
        let _link = rig.connect().await;
        answers_after(&rig, farewell).await;
        (rig.server.logins(), rig.server.sockets_opened())
    };
    let farewells = [
        Farewell::Close(1000),
        Farewell::Close(1001),
        Farewell::Close(UNKNOWN_ERROR),
        Farewell::Close(SESSION_TIMED_OUT),
        Farewell::Revoke,
    ];
    assert_eq!(
        futures_util::future::join_all(farewells.map(logins_after)).await,
        [(1, 2), (1, 2), (1, 2), (2, 2), (2, 2)]
    );
}

#[tokio::test]
async fn discords_fatal_close_codes_are_reported_as_bad_credentials() {
    for (code, remedy) in [
        (4004, "token"),
        (4013, "receive = false"),
        (4014, "receive = false"),
    ] {
        let rig = Rig::new(Discord);
        let mut link = rig.connect().await;
        rig.server.dismiss_sockets(Farewell::Close(code));
        assert!(
            link.wait_for(BadCredentials).await.contains(remedy),
            "{code}"
        );
    }
}

#[tokio::test]
async fn turning_socket_mode_off_is_reported_with_its_remedy() {
    let rig = Rig::new(Slack);
    let mut link = rig.connect().await;
    rig.server.dismiss_sockets(Farewell::Revoke);
    assert!(link.wait_for(Degraded).await.contains("Socket Mode is off"));
}
