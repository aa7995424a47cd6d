//! One loopback platform as a process, for tests in other languages: `loopback telegram`.
//!
//! It prints one line of JSON with the platform's address, its bots' tokens, some people and chats, and the address of the
//! routes below, by which a test acts as those people. The first of them is an admin of every group. It ends when its stdin closes.
//!
//! | Route | |
//! |---|---|
//! | `POST /act` | `{chat, user?}` with `command` and `args?`, or `say`; or `{message, user?}` with `press` (a label) or `reply` |
//! | `GET /messages` | What the bots have posted, as people now see it, oldest first |
//! | `GET /calls` | Every request of a bot |
//! | `GET /connected` | Answers once bot 0 can receive |
//! | `POST /faults/{name}` | Fails the next message: `rate-limited`, `unavailable`, `drop-reply` or `not-in-channel` |

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use taskbell_loopback::{Act, Call, Fault, Platform, Seen, Server};

type Shared = State<Arc<Server>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let platform = Platform::ALL.into_iter().find(|it| it.name() == name);
    let server = Arc::new(Server::start(platform.ok_or("name a platform")?));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let bot = |number| json!({ "token": server.bot(number).token, "appToken": server.bot(number).app_token });
    let introduction = json!({
        "apiUrl": server.api_url().as_str(),
        "control": format!("http://{}", listener.local_addr()?),
        "bots": ([0, 1].map(bot)),
        "users": ([0, 1, 2].map(|number| server.user(number).id)),
        "dms": ([0, 1, 2].map(|number| server.dm(number).target())),
        "groups": ([0, 1, 2].map(|number| server.group(number).target())),
        "threads": ([0, 1].map(|number| server.thread(&server.group(0), number).target())),
    });
    println!("{introduction}");
    let routes = Router::new()
        .route("/act", post(act))
        .route(
            "/messages",
            get(async |State(server): Shared| {
                Json(Value::from_iter(server.all_messages().iter().map(message)))
            }),
        )
        .route(
            "/calls",
            get(async |State(server): Shared| {
                Json(Value::from_iter(server.calls().iter().map(call)))
            }),
        )
        .route(
            "/connected",
            get(async |State(server): Shared| server.wait_until_connected().await),
        )
        .route("/faults/{name}", post(inject));
    tokio::spawn(axum::serve(listener, routes.with_state(server)).into_future());
    tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink()))
        .await??;
    Ok(())
}

/// Answers with the event as the platform delivers it.
async fn act(State(server): Shared, Json(asked): Json<Value>) -> Json<Value> {
    let mut act = deed(&server, &asked).expect("an act of one of the forms above");
    if let Some(number) = asked["user"].as_u64() {
        act = act.by(&server.user(number));
    }
    Json(server.act(act).payload)
}

fn deed(server: &Server, asked: &Value) -> Option<Act> {
    let text = |field: &str| asked[field].as_str();
    if let Some(chat) = text("chat").map(|target| server.chat(target)) {
        let command =
            text("command").map(|name| chat.command_named(name, text("args").unwrap_or_default()));
        return command.or_else(|| Some(chat.say(text("say")?)));
    }
    let seen = server
        .all_messages()
        .into_iter()
        .find(|seen| asked["message"] == seen.id)?;
    (text("press").map(|label| seen.press(label))).or_else(|| Some(seen.reply(text("reply")?)))
}

async fn inject(State(server): Shared, Path(name): Path<String>) {
    let fault = match name.as_str() {
        "rate-limited" => Fault::RateLimited(Duration::from_secs(1)),
        "unavailable" => Fault::Unavailable,
        "drop-reply" => Fault::DropReply,
        "not-in-channel" => Fault::NotInChannel,
        _ => panic!("there is no fault {name}"),
    };
    server.inject(fault.once());
}

fn message(seen: &Seen) -> Value {
    let buttons = seen
        .buttons
        .iter()
        .map(|it| json!({ "label": it.label, "action": it.action }));
    let file = seen
        .file
        .as_ref()
        .map(|it| json!({ "name": it.name, "size": it.bytes.len(), "isImage": it.is_image }));
    json!({
        "id": seen.id, "chat": seen.chat.target(), "text": seen.text, "buttons": Value::from_iter(buttons), "file": file,
        "earlier": seen.earlier, "pings": seen.pings, "repliesTo": seen.replies_to, "unfurls": seen.unfurls,
        "private": seen.private,
    })
}

fn call(call: &Call) -> Value {
    json!({ "method": call.method, "body": call.body, "fault": call.fault.map(|fault| format!("{fault:?}")) })
}
