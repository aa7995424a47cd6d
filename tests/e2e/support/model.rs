//! A stand-in for the model behind a real coding agent. It speaks Anthropic's Messages API and OpenAI's Responses API.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// What the model does with a prompt.
pub enum Script {
    /// Makes these calls, one after another, and then says [`Model::ANSWER`].
    Work(Vec<ToolCall>),
    /// Answers with this status, and [`Model::ERROR`].
    Fail(u16),
    Hang,
}

pub struct ToolCall {
    /// The MCP server that has the tool, unless it is the agent's own.
    pub server: Option<&'static str>,
    pub name: &'static str,
    pub input: Value,
}

struct Shared {
    script: Script,
    /// The conversation, as each request gave it.
    prompts: Mutex<Vec<String>>,
    /// The same, but for those on the side.
    turns: Mutex<Vec<String>>,
    strays: Mutex<Vec<String>>,
    delay: Mutex<Duration>,
}

/// It stops when it is dropped.
pub struct Model {
    pub url: String,
    shared: Arc<Shared>,
    _alive: oneshot::Sender<()>,
}

impl Model {
    pub const ANSWER: &str = "That is all from me.";
    /// What it says when it is told that work in the background has ended.
    pub const FOLLOW_UP: &str = "The build has ended.";
    pub const ERROR: &str = "the model is on fire";

    pub fn start(script: Script) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            script,
            prompts: Mutex::default(),
            turns: Mutex::default(),
            strays: Mutex::default(),
            delay: Mutex::default(),
        });
        let router = Router::new()
            .route("/v1/messages", post(answer))
            .route("/v1/responses", post(answer))
            .fallback(refuse)
            .with_state(Arc::clone(&shared));
        let (alive, dropped) = oneshot::channel();
        // A thread of its own, since tests block while an agent runs.
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime.unwrap().block_on(async {
                let serving =
                    axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router);
                tokio::select! {
                    _ = serving.into_future() => {}
                    _ = dropped => {}
                }
            });
        });
        Self {
            url,
            shared,
            _alive: alive,
        }
    }

    pub fn was_prompted(&self) -> bool {
        !self.shared.prompts.lock().unwrap().is_empty()
    }

    /// The conversation of each request that was part of a turn, oldest first.
    pub fn turns(&self) -> Vec<String> {
        self.shared.turns.lock().unwrap().clone()
    }

    /// Has it think for this long before each answer from now on.
    pub fn slow_down(&self, delay: Duration) {
        *self.shared.delay.lock().unwrap() = delay;
    }

    /// Whether one request held all of these `texts`.
    pub fn was_told(&self, texts: &[&str]) -> bool {
        let prompts = self.shared.prompts.lock().unwrap();
        prompts
            .iter()
            .any(|prompt| texts.iter().all(|text| prompt.contains(text)))
    }

    /// The other hosts that it was asked for as a proxy. It connects to none.
    pub fn strays(&self) -> Vec<String> {
        self.shared.strays.lock().unwrap().clone()
    }
}

async fn refuse(State(shared): State<Arc<Shared>>, uri: Uri) -> StatusCode {
    shared
        .strays
        .lock()
        .unwrap()
        .extend(uri.host().map(str::to_owned));
    StatusCode::NOT_FOUND
}

async fn answer(State(shared): State<Arc<Shared>>, Json(request): Json<Value>) -> Response {
    let conversation = json!([request["messages"], request["input"]]).to_string();
    // A request without tools is on the side, such as for the conversation's title.
    let has_tools = request["tools"][0].is_object();
    if has_tools {
        shared.turns.lock().unwrap().push(conversation.clone());
    }
    shared.prompts.lock().unwrap().push(conversation);
    let delay = *shared.delay.lock().unwrap();
    tokio::time::sleep(delay).await;
    let calls = match &shared.script {
        Script::Work(calls) => calls,
        Script::Fail(status) => {
            let error = json!({ "type": "error", "error": { "type": "api_error", "message": Model::ERROR } });
            return (StatusCode::from_u16(*status).unwrap(), Json(error)).into_response();
        }
        Script::Hang => std::future::pending().await,
    };
    let is_anthropic = request["messages"].is_array();
    let (history, result) = if is_anthropic {
        (request["messages"].to_string(), "\"tool_result\"")
    } else {
        (request["input"].to_string(), "\"function_call_output\"")
    };
    let call = calls
        .get(history.matches(result).count())
        .filter(|_| has_tools);
    let text = if history.contains("</task-notification>") {
        Model::FOLLOW_UP
    } else {
        Model::ANSWER
    };
    let id = format!("{:x}", fastrand::u64(..));
    let events = if is_anthropic {
        message(&id, call, text)
    } else {
        response(&id, call, text)
    };
    let frame = |event: &Value| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap()
        )
    };
    (
        [(header::CONTENT_TYPE, "text/event-stream")],
        events.iter().map(frame).collect::<String>(),
    )
        .into_response()
}

fn message(id: &str, call: Option<&ToolCall>, text: &str) -> Vec<Value> {
    let (block, delta, stop_reason) = match call {
        Some(ToolCall {
            server,
            name,
            input,
        }) => {
            let prefix = server
                .map(|server| format!("mcp__{server}__"))
                .unwrap_or_default();
            (
                json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": prefix + name, "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
                "tool_use",
            )
        }
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": id, "type": "message", "role": "assistant", "model": "loopback", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn response(id: &str, call: Option<&ToolCall>, text: &str) -> Vec<Value> {
    let mut events = vec![json!({ "type": "response.created", "response": { "id": id } })];
    let item = match call {
        Some(ToolCall {
            server,
            name,
            input,
        }) => json!({
            "type": "function_call", "call_id": id, "name": name, "arguments": input.to_string(),
            "namespace": server.map(|server| format!("mcp__{server}")),
        }),
        None => {
            let mut item =
                json!({ "type": "message", "id": id, "role": "assistant", "content": [] });
            events.push(json!({ "type": "response.output_item.added", "item": item }));
            events.push(json!({ "type": "response.output_text.delta", "delta": text }));
            item["content"] = json!([{ "type": "output_text", "text": text }]);
            item
        }
    };
    events.push(json!({ "type": "response.output_item.done", "item": item }));
    events.push(json!({ "type": "response.completed", "response": { "id": id } }));
    events
}
