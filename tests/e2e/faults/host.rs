//! A bot that does its own sending, as a process that the harness can kill.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use taskbell_loopback::Server;

use super::storm::ACCOUNTS;
use crate::support::Home;

/// Names the state dir, and then the Bot API's address for each account.
const SETUP: &str = "HOST_SETUP";

/// Dropping it is a `kill -9`.
pub struct Host(Child);

impl Host {
    pub fn start(home: &Home, server: &Server) -> Self {
        let bots = [0, 1].map(|bot| format!("{}bot{}", server.api_url(), server.bot(bot).token));
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([
            "--ignored",
            "--exact",
            "faults::host::the_hosts_own_process",
        ]);
        command.env(SETUP, json!([home.path("state"), bots]).to_string());
        Self(command.stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "the harness runs this as a process, until it kills it"]
async fn the_hosts_own_process() {
    let Ok(setup) = std::env::var(SETUP) else {
        return;
    };
    let (state, bots): (String, Vec<String>) = serde_json::from_str(&setup).unwrap();
    let http = reqwest::Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(15))
        .build()
        .unwrap();
    let keep_sending = async |(account, bot): (&str, &String)| {
        loop {
            if send_what_is_owed(&http, Path::new(&state), account, bot)
                .await
                .is_none()
            {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    };
    join_all(ACCOUNTS.into_iter().zip(&bots).map(keep_sending)).await;
}

/// `None` if the daemon is away.
async fn send_what_is_owed(
    http: &reqwest::Client,
    state: &Path,
    account: &str,
    bot: &str,
) -> Option<()> {
    let [url, token] = ["api-url", "api-token"]
        .map(|file| std::fs::read_to_string(state.join(file)).unwrap_or_default());
    let (url, token) = (url.trim(), token.trim());
    let fetching = http.get(format!(
        "{url}/v1/accounts/telegram/{account}/outbox?wait=5s"
    ));
    let outbox: Value = fetching
        .bearer_auth(token)
        .send()
        .await
        .ok()?
        .json()
        .await
        .ok()?;
    let send = async |message: &Value| {
        let settlement = post(http, bot, message)
            .await
            .unwrap_or(json!({ "result": "unknown" }));
        let settling = http.post(format!(
            "{url}/v1/outbox/{}/settle",
            message["id"].as_str()?
        ));
        settling
            .bearer_auth(token)
            .json(&settlement)
            .send()
            .await
            .ok()
    };
    join_all(outbox["messages"].as_array()?.iter().map(send)).await;
    Some(())
}

async fn post(http: &reqwest::Client, bot: &str, message: &Value) -> reqwest::Result<Value> {
    let mut body = json!({ "chat_id": message["to"].as_str().unwrap().parse::<i64>().unwrap(), "text": message["text"] });
    if let Some(topic) = message.get("threadId") {
        body["message_thread_id"] = topic.clone();
    }
    let response = http
        .post(format!("{bot}/sendMessage"))
        .json(&body)
        .send()
        .await?;
    let (is_sent, bytes) = (response.status().is_success(), response.bytes().await?);
    let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let wait = answer["parameters"]["retry_after"]
        .as_u64()
        .map(|seconds| seconds * 1000);
    Ok(match is_sent {
        true => json!({ "result": "sent", "messageId": answer["result"]["message_id"] }),
        false => json!({ "result": "retry", "retryAfterMs": wait }),
    })
}
