//! Receiving: our slash commands, added beside whatever else the application has, and the gateway that brings their
//! interactions.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::builder::{CreateCommand, CreateCommandOption};
use serenity::constants::{GATEWAY_VERSION, Opcode, close_codes};
use serenity::http::{LightMethod, Route};
use serenity::model::application::{CommandOptionType, InteractionContext, InteractionType};
use serenity::model::gateway::GatewayIntents;
use serenity::model::id::ApplicationId;
use taskbell_core::channel::{AccountState, CommandHandler, Health, SendError};
use taskbell_core::message::Words;
use taskbell_core::phrase;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::answer::{Asked, Layout};
use super::{BAD_TOKEN, Created, Discord, FIELD, NAME};
use crate::shared::lock;
use crate::shared::socket::{Heard, Socket};
use crate::shared::text::{describe_command, is_our_command};
use crate::supervise::report;

/// Discord resets the token of a bot that spends its day's 1,000 logins, so the last few are never used.
const SPARE_IDENTIFIES: u64 = 50;
const IDENTIFY_SPACING: Duration = Duration::from_secs(5);
const SHORTEST_HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(super) struct Gateway {
    pub url: String,
    #[serde(default)]
    session_start_limit: Value,
}

impl Discord {
    pub(super) async fn locate_gateway(&self) -> Result<Gateway, SendError> {
        self.call(LightMethod::Get, Route::GatewayBot, None).await
    }

    pub(super) async fn receive(
        &self,
        interactions: mpsc::UnboundedSender<Value>,
        words: &Words,
        health: &watch::Sender<Health>,
    ) -> Result<Infallible, SendError> {
        self.register_commands(words).await?;
        loop {
            let (mut socket, greeting) = self.connect().await?;
            self.read_frames(&mut socket, greeting, &interactions, health)
                .await?;
            if !socket.has_lasted() {
                return Err(socket.lost("Discord asked for a new one"));
            }
        }
    }

    /// Opens a socket, at no address but one that the API gave, and says how to log in on it.
    async fn connect(&self) -> Result<(Socket, Value), SendError> {
        let gateway = self.locate_gateway().await?;
        let token = self.token.expose_secret();
        let session = lock(&self.gateway).session.clone();
        let (url, greeting) = match session {
            Some(Session {
                session_id,
                resume_gateway_url,
                seq,
            }) => {
                let resume = json!({ "token": token, "session_id": session_id, "seq": seq });
                (
                    resume_gateway_url,
                    json!({ "op": Opcode::Resume, "d": resume }),
                )
            }
            None => {
                self.wait_for_a_login(gateway.session_start_limit["remaining"].as_u64())
                    .await?;
                let properties = json!({ "os": std::env::consts::OS, "browser": "taskbell", "device": "taskbell" });
                let identify = json!({ "token": token, "intents": GatewayIntents::empty(), "properties": properties });
                (
                    gateway.url,
                    json!({ "op": Opcode::Identify, "d": identify }),
                )
            }
        };
        let url = format!(
            "{}/?v={GATEWAY_VERSION}&encoding=json",
            url.trim_end_matches('/')
        );
        // The API has just answered, so if the session's own address does not, it is the session that is gone.
        let socket = Socket::open(NAME, &url, self.timing)
            .await
            .inspect_err(|_| self.forget_session())?;
        Ok((socket, greeting))
    }

    async fn wait_for_a_login(&self, left: Option<u64>) -> Result<(), SendError> {
        if left.is_some_and(|left| left <= SPARE_IDENTIFIES) {
            return Err(SendError::Transient(
                "this bot has nearly used up Discord's logins for the day, so commands wait until they are renewed; \
                 look for another program that keeps reconnecting with its token"
                    .into(),
            ));
        }
        let earliest = lock(&self.gateway).next_identify;
        sleep_until(earliest.unwrap_or_else(Instant::now)).await;
        lock(&self.gateway).next_identify = Some(Instant::now() + IDENTIFY_SPACING);
        Ok(())
    }

    /// Returns when Discord asks for a new socket.
    async fn read_frames(
        &self,
        socket: &mut Socket,
        greeting: Value,
        interactions: &mpsc::UnboundedSender<Value>,
        health: &watch::Sender<Health>,
    ) -> Result<(), SendError> {
        let mut every = self.timing.heartbeat;
        loop {
            let frame = match socket.next(every).await? {
                Heard::Frame(frame) => frame,
                Heard::HeartbeatDue => json!({ "op": Opcode::Heartbeat }),
                Heard::Closed(code) => return Err(self.closed(socket, code)),
            };
            match Opcode::deserialize(&frame["op"]) {
                Ok(Opcode::Hello) => {
                    let asked = frame["d"]["heartbeat_interval"]
                        .as_u64()
                        .map_or(every, Duration::from_millis);
                    every = every.min(asked.max(SHORTEST_HEARTBEAT));
                    socket.send(greeting.clone()).await?;
                }
                Ok(Opcode::Heartbeat) => {
                    let seq = lock(&self.gateway)
                        .session
                        .as_ref()
                        .map(|session| session.seq);
                    socket
                        .send(json!({ "op": Opcode::Heartbeat, "d": seq }))
                        .await?;
                }
                Ok(Opcode::Dispatch) => self.take_event(&frame, interactions, health),
                Ok(Opcode::InvalidSession) if frame["d"] != true => {
                    self.forget_session();
                    return Ok(());
                }
                Ok(Opcode::InvalidSession | Opcode::Reconnect) => return Ok(()),
                _ => {}
            }
        }
    }

    fn take_event(
        &self,
        frame: &Value,
        interactions: &mpsc::UnboundedSender<Value>,
        health: &watch::Sender<Health>,
    ) {
        let mut state = lock(&self.gateway);
        let kind = frame["t"].as_str().unwrap_or_default();
        if kind == "READY" {
            state.session = Session::deserialize(&frame["d"]).ok();
        }
        if let Some((session, seq)) = state.session.as_mut().zip(frame["s"].as_u64()) {
            session.seq = seq;
        }
        match kind {
            "READY" | "RESUMED" => report(health, Health::new(AccountState::Connected)),
            "INTERACTION_CREATE" => drop(interactions.send(frame["d"].clone())),
            _ => {}
        }
    }

    fn closed(&self, socket: &Socket, code: u16) -> SendError {
        use close_codes::*;
        // A normal close ends the session only when it is the bot that sends it, so a socket is just dropped.
        if matches!(
            code,
            NOT_AUTHENTICATED | AUTHENTICATION_FAILED | INVALID_SEQUENCE | SESSION_TIMEOUT..
        ) {
            self.forget_session();
        }
        match code {
            AUTHENTICATION_FAILED => SendError::BadCredentials(BAD_TOKEN.into()),
            INVALID_SHARD..=DISALLOWED_GATEWAY_INTENTS => SendError::BadCredentials(format!(
                "Discord refuses this bot's gateway session (code {code}); set receive = false or use another bot"
            )),
            _ => socket.lost(&format!("closed with code {code}")),
        }
    }

    fn forget_session(&self) {
        lock(&self.gateway).session = None;
    }
}

/// What outlives a socket.
#[derive(Default)]
pub(super) struct GatewayState {
    session: Option<Session>,
    next_identify: Option<Instant>,
}

/// Resuming costs no login, and replays what was missed.
#[derive(Clone, Deserialize)]
struct Session {
    session_id: String,
    resume_gateway_url: String,
    #[serde(skip)]
    seq: u64,
}

/// The other types are entries in menus, whose names are their own.
const SLASH_COMMAND: u64 = 1;

#[derive(Deserialize)]
struct Application {
    id: ApplicationId,
    interactions_endpoint_url: Option<String>,
}

impl Discord {
    /// Registers once in a process, one command at a time: the bulk call would delete the application's others.
    async fn register_commands(&self, words: &Words) -> Result<(), SendError> {
        if self.commands.get().is_some() {
            return Ok(());
        }
        let application: Application = self
            .call(LightMethod::Get, Route::Oauth2ApplicationCurrent, None)
            .await?;
        if application
            .interactions_endpoint_url
            .is_some_and(|url| !url.is_empty())
        {
            return Err(SendError::Permanent(
                "Discord sends this bot's commands to its Interactions Endpoint URL; clear that in the Developer \
                 Portal, or set receive = false"
                    .into(),
            ));
        }
        let route = Route::Commands {
            application_id: application.id,
        };
        let existing: Vec<Value> = self.call(LightMethod::Get, route, None).await?;
        let (tasks, status) = (phrase!("slash-tasks"), phrase!("slash-status"));
        let is_taken = |name: &str, ours| {
            existing.iter().any(|command| {
                command["name"] == name
                    && command["type"]
                        .as_u64()
                        .is_none_or(|kind| kind == SLASH_COMMAND)
                    && !is_our_command(command["description"].as_str().unwrap_or_default(), ours)
            })
        };
        if is_taken("tasks", &tasks) {
            return Err(SendError::Permanent(
                "this bot's /tasks belongs to another program; set receive = false, or give taskbell a bot of its own"
                    .into(),
            ));
        }
        // One optional string: with subcommands, Discord would not offer the bare command.
        let args = CreateCommandOption::new(
            CommandOptionType::String,
            FIELD,
            describe_command(words, &phrase!("slash-arguments")),
        );
        let mut ours = vec![(
            "tasks",
            CreateCommand::new("tasks")
                .description(describe_command(words, &tasks))
                .add_option(args),
        )];
        if is_taken("status", &status) {
            tracing::info!(account = %self.account, "/status belongs to another program; use /tasks status");
        } else {
            ours.push((
                "status",
                CreateCommand::new("status").description(describe_command(words, &status)),
            ));
        }
        let mut names = HashMap::new();
        for (name, command) in ours {
            let command =
                command.contexts(vec![InteractionContext::Guild, InteractionContext::BotDm]);
            let created: Created<String> = self
                .call(LightMethod::Post, route, Some(&json!(command)))
                .await?;
            names.insert(created.id, name);
        }
        self.commands.get_or_init(|| names);
        Ok(())
    }

    pub(super) async fn dispatch(&self, handler: &dyn CommandHandler, interaction: Value) {
        let Some(asked) = Asked::read(&interaction) else {
            return tracing::warn!(account = %self.account, "skipped an interaction that could not be read");
        };
        let text = |pointer| {
            interaction
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        // One server's command, or a menu's, can have the same name as ours.
        let ours = self
            .commands
            .get()
            .and_then(|ours| ours.get(text("/data/id")));
        match InteractionType::deserialize(&interaction["type"]) {
            Ok(InteractionType::Command) => {
                let args = match ours {
                    Some(&"status") => "status",
                    Some(_) => text("/data/options/0/value"),
                    None => return,
                };
                self.answer_tasks(handler, asked, args).await;
            }
            Ok(InteractionType::Component) => {
                self.answer_press(
                    handler,
                    asked,
                    text("/data/custom_id"),
                    &interaction["message"],
                    Layout::Label,
                )
                .await
            }
            Ok(InteractionType::Modal) => {
                self.answer_form(handler, asked, &interaction["data"]).await
            }
            _ => {}
        }
    }
}
