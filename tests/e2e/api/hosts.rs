//! A bot that keeps its token and does its own sending.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};
use taskbell_loopback::{Platform, Server, Upload};

use super::{holder, start};
use crate::support::{Answer, Api, Home, send_checked};

const IRC: &str = "/v1/accounts/irc/default";

async fn declare(api: &Api, account: &str, can: Value) -> Answer {
    Answer::to(api.request(Method::PUT, account).json(&can)).await
}

/// Waits for the account's next message.
async fn next(api: &Api, account: &str) -> Value {
    let mut outbox = api.get(&format!("{account}/outbox?wait=50s")).await.ok();
    assert_eq!(outbox["messages"].as_array().unwrap().len(), 1, "{outbox}");
    outbox["messages"][0].take()
}

async fn settle(api: &Api, message: &Value, settlement: Value) -> Answer {
    api.post(
        &format!("/v1/outbox/{}/settle", message["id"].as_str().unwrap()),
        settlement,
    )
    .await
}

async fn confirm(api: &Api, message: &Value) {
    settle(api, message, json!({ "result": "sent", "messageId": "m1" }))
        .await
        .ok();
}

fn asked_in(channel: &str, to: &str) -> Value {
    json!({ "runtime": "cli", "label": "Render", "requesterOrigin": { "channel": channel, "to": to } })
}

fn id_of(task: &str) -> &str {
    task.trim_start_matches("/v1/tasks/")
}

fn says(message: &Value, words: &str) -> bool {
    message["text"].as_str().unwrap().contains(words)
}

#[tokio::test]
async fn a_host_gets_each_chat_as_it_named_it() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for (channel, to, thread, chat_id) in [
        ("irc", "#Ops", Value::Null, "#Ops"),
        ("nextcloud-talk", "room:AbC", json!("9"), "AbC"),
        ("whatsapp", "1203@g.us", Value::Null, "1203@g.us"),
        (
            "matrix",
            "!Room:example.org",
            Value::Null,
            "!Room:example.org",
        ),
        ("telegram", "-100123", json!(42), "-100123"),
        ("discord", "channel:77", Value::Null, "77"),
    ] {
        let account = format!("/v1/accounts/{channel}/default");
        declare(&api, &account, json!({})).await.ok();
        let origin = json!({ "channel": channel, "to": to, "threadId": thread, "replyToId": "5" });
        let task = api
            .create(json!({ "runtime": "cli", "requesterOrigin": origin }))
            .await;
        api.succeed(&task, "*42* frames").await;
        let message = next(&api, &account).await;
        assert_eq!(
            [
                "kind",
                "to",
                "threadId",
                "chatId",
                "replyToId",
                "possibleRepeat"
            ]
            .map(|field| &message[field]),
            [
                &json!("send"),
                &json!(to),
                &thread,
                &json!(chat_id),
                &json!("5"),
                &json!(false)
            ]
        );
        assert!(
            says(&message, "*42* frames")
                && message["markdown"].as_str().unwrap().contains(r"\*42\*")
        );
        confirm(&api, &message).await;
        home.wait_until(id_of(&task), "deliveryStatus", "delivered");
    }
}

#[tokio::test]
async fn a_command_with_no_daemon_leaves_its_notice_for_the_host() {
    let home = Home::new("");
    let (daemon, api) = start(&home);
    home.run(&["tasks", "create", "--task", "a", "--to", "irc:#ops"])
        .assert_refused(2, "is not a target");
    for account in [IRC, "/v1/accounts/telegram/default"] {
        declare(&api, account, json!({ "language": "pl" }))
            .await
            .ok();
    }
    daemon.stop();
    for to in ["irc:#ops", "telegram:-100123:topic:5"] {
        let ran = home.run(&["run", "--to", to, "--", "true"]);
        assert!(ran.stderr.contains("bot does its own sending"), "{ran:?}");
    }
    let (_daemon, api) = start(&home);
    let message = next(&api, IRC).await;
    assert!(
        message["to"] == "#ops" && says(&message, "gotowe"),
        "{message}"
    );
    let message = next(&api, "/v1/accounts/telegram/default").await;
    assert_eq!(
        (&message["to"], &message["threadId"]),
        (&json!("-100123"), &json!(5))
    );
}

#[tokio::test]
async fn a_card_is_edited_and_a_file_and_the_hosts_buttons_come_with_the_result() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let can = json!({ "edits": true, "buttons": true, "files": true, "maxCaption": 1024, "mention": "always" });
    declare(&api, IRC, can).await.ok();
    let mut new = asked_in("irc", "#ops");
    (new["notifyPolicy"], new["requesterUserId"]) = (json!("state_changes"), json!("ann"));
    let task = api.create(new).await;
    let card = next(&api, IRC).await;
    confirm(&api, &card).await;
    api.post(
        &format!("{task}/progress"),
        json!({ "done": 31, "total": 100, "unit": "frames" }),
    )
    .await
    .ok();
    let edit = next(&api, IRC).await;
    assert!(
        edit["kind"] == "edit" && edit["messageId"] == "m1" && says(&edit, "31%\n31/100 frames"),
        "{edit}"
    );
    confirm(&api, &edit).await;

    let press = json!({ "channel": "irc", "to": "#ops", "userId": "ann", "button": card["buttons"][0][1]["action"] });
    assert!(api.post("/v1/chat/commands", press).await.ok()["markdown"].is_string());

    let picture = Upload::png(8, 6);
    Answer::to(
        api.request(Method::PUT, &format!("{task}/files/out.png"))
            .body(picture.clone()),
    )
    .await
    .ok();
    let buttons = json!([{ "label": "Open", "url": "https://example.com/1" }, { "label": "Again", "action": "again:1" }]);
    api.post(
        &format!("{task}/finish"),
        json!({ "status": "succeeded", "buttons": buttons }),
    )
    .await
    .ok();
    let result = next(&api, IRC).await;
    assert_eq!(
        ["kind", "file", "mention"].map(|field| &result[field]),
        [
            &json!("file"),
            &json!({ "name": "out.png", "mediaType": "image/png" }),
            &json!("ann")
        ]
    );
    assert_eq!(
        result["buttons"][0][1],
        json!({ "label": "Again", "action": "again:1", "host": true })
    );
    let path = format!("/v1/outbox/{}/file", result["id"].as_str().unwrap());
    assert_eq!(
        send_checked(api.request(Method::GET, &path))
            .await
            .bytes()
            .await
            .unwrap(),
        picture
    );
}

#[tokio::test]
async fn a_question_that_was_never_confirmed_loses_its_buttons_once_one_is_pressed() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let can = json!({ "edits": true, "buttons": true });
    declare(&api, IRC, can).await.ok();
    let task = api.create(asked_in("irc", "#ops")).await;
    let asked = json!({ "text": "Go on?", "options": ["Yes", "No"] });
    api.post(&format!("{task}/questions"), asked).await;
    let question = next(&api, IRC).await;
    let lost = json!({ "result": "unknown" });
    settle(&api, &question, lost).await.ok();

    let press = json!({ "channel": "irc", "to": "#ops", "userId": "ann", "role": "moderator",
        "button": question["buttons"][0][0]["action"], "replyToId": "m7" });
    api.post("/v1/chat/commands", press).await.ok();

    let edit = next(&api, IRC).await;
    assert_eq!(
        ["kind", "messageId", "buttons"].map(|field| &edit[field]),
        [&json!("edit"), &json!("m7"), &json!([])]
    );
}

#[tokio::test]
async fn each_settlement_means_what_an_adapters_error_would() {
    let home = Home::new("[delivery]\nhost_deadline = \"2s\"");
    let (_daemon, api) = start(&home);
    declare(&api, IRC, json!({})).await.ok();
    let task = api.create(asked_in("irc", "user:ann")).await;
    api.succeed(&task, "done").await;
    // On a loaded machine a settle can itself be late, which is one more way to be offered the message again.
    settle(
        &api,
        &next(&api, IRC).await,
        json!({ "result": "retry", "retryAfterMs": 100 }),
    )
    .await;
    let unsettled = next(&api, IRC).await;
    let repeat = next(&api, IRC).await;
    assert!(
        repeat["id"] == unsettled["id"]
            && repeat["possibleRepeat"] == true
            && says(&repeat, "may be a repeat")
    );
    confirm(&api, &repeat).await;
    home.wait_until(id_of(&task), "deliveryStatus", "delivered");
}

#[tokio::test]
async fn bad_input_gets_a_clear_error_and_loses_nothing() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    let (_daemon, api) = start(&home);
    declare(&api, "/v1/accounts/telegram/default", json!({}))
        .await
        .problem(409, "refused", "taskbell itself sends");
    declare(&api, "/v1/accounts/I.R.C/default", json!({}))
        .await
        .problem(400, "invalid", "");
    declare(&api, IRC, json!({ "maxText": 100 }))
        .await
        .problem(400, "invalid", "at least 500");
    declare(&api, IRC, json!({ "language": "tlh" }))
        .await
        .problem(400, "invalid", "choose from");
    api.get(&format!("{IRC}/outbox"))
        .await
        .problem(404, "not_found", "declare it");

    declare(&api, IRC, json!({})).await.ok();
    let task = api.create(asked_in("irc", "#ops")).await;
    api.succeed(&task, "done").await;
    let message = next(&api, IRC).await;
    settle(
        &api,
        &json!({ "id": "nothing" }),
        json!({ "result": "sent" }),
    )
    .await
    .problem(404, "not_found", "no message");
    settle(&api, &message, json!({ "result": "gone" }))
        .await
        .problem(400, "invalid", "");
    let endless = json!({ "result": "refused", "reason": "x".repeat(2000) });
    settle(&api, &message, endless)
        .await
        .problem(413, "too_large", "reason");
    settle(
        &api,
        &message,
        json!({ "result": "refused", "reason": "banned from #ops" }),
    )
    .await
    .ok();
    settle(&api, &message, json!({ "result": "sent" }))
        .await
        .problem(409, "refused", "settled already");
    let held = home.wait_until(id_of(&task), "deliveryStatus", "failed");
    assert_eq!(held["deliveries"][0]["lastError"], "banned from #ops");

    // What is owed outlasts the account.
    Answer::to(api.request(Method::DELETE, IRC)).await.ok();
    declare(&api, IRC, json!({})).await.ok();
    api.signal(&format!("{task}/retry")).await.ok();
    assert!(says(&next(&api, IRC).await, "done"));
}

#[tokio::test]
async fn a_host_that_stays_away_is_an_outage_which_ends_when_it_is_back() {
    let server = Server::start(Platform::Telegram);
    let operator = server.dm(0);
    let config = format!(
        "[delivery]\nhost_deadline = \"1s\"\nescalate_after = \"1s\"\nfallback_to = \"{}\"",
        operator.target()
    );
    let home = Home::on(&server, &config);
    let (_daemon, api) = start(&home);
    declare(&api, IRC, json!({})).await.ok();
    let task = api.create(asked_in("irc", "#ops")).await;
    api.succeed(&task, "done").await;
    server.wait_for_text(&operator, "start the bot").await;
    assert!(home.ok(&["status"]).contains("degraded"));
    let message = next(&api, IRC).await;
    assert_eq!(message["possibleRepeat"], false);
    confirm(&api, &message).await;
    home.wait_until(id_of(&task), "deliveryStatus", "delivered");
}

#[tokio::test]
async fn a_bots_token_reaches_its_own_account_and_no_other_of_the_same_agent() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let second = "/v1/accounts/irc/second";
    let bot = holder(&home, "bot", &["bot:irc:second"]);
    declare(&api, IRC, json!({})).await.ok();
    declare(&bot, IRC, json!({}))
        .await
        .problem(403, "forbidden", "bot:irc:second");
    declare(&bot, second, json!({})).await.ok();
    bot.get("/v1/agents/main/inbox").await.ok();

    let for_the_agent =
        |to| json!({ "via": "session", "requesterOrigin": { "channel": "irc", "to": to } });
    let own = bot.create(for_the_agent("#own")).await;
    let other = api.create(for_the_agent("#other")).await;
    bot.get(&other).await.problem(404, "not_found", "");
    assert_eq!(
        bot.get("/v1/tasks").await.ok()["tasks"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let elsewhere = json!({ "channel": "irc", "to": "#other", "accountId": "default" });
    bot.post(
        "/v1/tasks",
        json!({ "runtime": "cli", "task": "x", "requesterOrigin": elsewhere }),
    )
    .await
    .problem(409, "refused", "irc.default");
    bot.post(&format!("{own}/retry"), json!({ "accountId": "default" }))
        .await
        .problem(409, "refused", "");
    let command = json!({ "channel": "irc", "to": "#other", "accountId": "default", "userId": "ann", "text": "/tasks" });
    bot.post("/v1/chat/commands", command)
        .await
        .problem(403, "forbidden", "");
    let hijack = bot
        .request(Method::PUT, "/v1/sessions/agent:main:telegram:group:-1")
        .json(&json!({ "lastChannel": "irc", "lastTo": "#own" }));
    Answer::to(hijack)
        .await
        .problem(409, "refused", "may not use the session");

    api.succeed(&other, "theirs").await;
    home.wait_until(id_of(&other), "deliveryStatus", "session_queued");
    bot.succeed(&own, "ours").await;
    let events = bot.get("/v1/agents/main/inbox?wait=30s").await.ok()["events"].take();
    assert!(
        events.as_array().unwrap().len() == 1 && says(&events[0], "ours"),
        "{events}"
    );
    let theirs = api.get("/v1/agents/main/inbox").await.ok()["events"][0].take();
    let acknowledgement =
        |event: &Value| format!("/v1/inbox/{}/ack", event["id"].as_str().unwrap());
    bot.signal(&acknowledgement(&theirs))
        .await
        .problem(404, "not_found", "");
    api.post(&acknowledgement(&theirs), json!({ "reply": "To them." }))
        .await
        .ok();
    bot.post(&acknowledgement(&events[0]), json!({ "reply": "To us." }))
        .await
        .ok();
    settle(&bot, &next(&api, IRC).await, json!({ "result": "sent" }))
        .await
        .problem(404, "not_found", "");
    assert_eq!(next(&bot, second).await["text"], "To us.");
}

#[tokio::test]
async fn a_bots_child_says_where_it_is_leaves_the_bots_token_alone_and_ends_with_it() {
    let home = Home::new("[server]");
    let mut command = home.command(&["serve", "--child"]);
    command
        .env("TELEGRAM_BOT_TOKEN", "1:the-bots-own")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let mut url = String::new();
    BufReader::new(child.stdout.take().unwrap())
        .read_line(&mut url)
        .unwrap();
    let api = Api::of(&home);
    assert_eq!(url.trim(), api.url);
    assert_eq!(
        api.get("/v1/status").await.ok()["version"],
        env!("CARGO_PKG_VERSION")
    );
    declare(&api, "/v1/accounts/telegram/default", json!({}))
        .await
        .ok();
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}
