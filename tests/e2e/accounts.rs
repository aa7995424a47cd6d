//! An account's connection to its platform: what is reported of it, and what works while it is down.

use taskbell_loopback::{CallKind, Fault, Platform, Server};

use crate::chat::answer;
use crate::support::{Home, account, eventually, on_every_platform};

on_every_platform! {
    commands_work_again_after_the_connection_drops,
    a_send_only_account_polls_nothing_registers_nothing_and_shows_no_buttons,
    a_bad_token_is_reported_and_stops_no_other_account,
}

fn state_of(home: &Home, id: &str) -> serde_json::Value {
    let accounts = home.json(&["status"])["accounts"].take();
    accounts
        .as_array()
        .unwrap()
        .iter()
        .find(|account| account["accountId"] == id)
        .cloned()
        .unwrap_or_default()
}

fn wait_for_state(home: &Home, id: &str, state: &str) -> serde_json::Value {
    eventually(state, || {
        Some(state_of(home, id)).filter(|account| account["state"] == state)
    })
}

async fn commands_work_again_after_the_connection_drops(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    server.wait_until_connected().await;
    server.inject(Fault::Unavailable.always().on_every_call());
    server.drop_sockets();
    assert!(wait_for_state(&home, "default", "degraded")["reason"].is_string());
    server.clear_faults();
    answer(&server, &dm, dm.command("")).await;
    wait_for_state(&home, "default", "connected");
    server.wait_for_open_sockets(1).await;
}

async fn a_send_only_account_polls_nothing_registers_nothing_and_shows_no_buttons(server: Server) {
    let (home, dm) = (
        Home::new(&(account(&server, "default", 0) + "receive = false")),
        server.dm(0),
    );
    let _daemon = home.serve();
    home.create("job", &["--to", &dm.target(), "--notify", "state_changes"]);
    assert!(server.wait_for_message(&dm, 0).await.buttons.is_empty());
    wait_for_state(&home, "default", "connected");
    assert_eq!(
        (server.sockets_opened(), server.commands(&server.bot(0))),
        (0, vec![])
    );
}

async fn a_bad_token_is_reported_and_stops_no_other_account(server: Server) {
    let wrong = account(&server, "broken", 1)
        .replace(&server.bot(1).token, &format!("{}0", server.bot(1).token));
    let (home, dm) = (Home::on(&server, &wrong), server.dm(0));
    let daemon = home.serve();
    let reason = wait_for_state(&home, "broken", "bad_credentials")["reason"].take();
    assert!(
        reason.as_str().unwrap().contains("token")
            && daemon.log().contains(reason.as_str().unwrap()),
        "{reason}"
    );
    answer(&server, &dm, dm.command("")).await;
}

#[tokio::test]
async fn another_poller_or_a_webhook_is_reported_and_left_alone() {
    for (fault, cause) in [(Fault::Conflict, "poll"), (Fault::WebhookSet, "webhook")] {
        let server = Server::start(Platform::Telegram);
        server.inject(fault.always());
        let (home, dm) = (Home::on(&server, ""), server.dm(0));
        let _daemon = home.serve();
        assert!(
            wait_for_state(&home, "default", "degraded")["reason"]
                .as_str()
                .unwrap()
                .contains(cause)
        );
        home.ok(&["send", "--to", &dm.target(), "sending still works"]);
        server
            .wait_for_calls(1, |call| call.kind == CallKind::Send)
            .await;
        assert!(
            server
                .calls()
                .iter()
                .all(|call| call.method != "deletewebhook")
        );
    }
}
