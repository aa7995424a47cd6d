//! What an agent's host asks: its sessions, what each of them may see, and its inbox.

use serde::{Deserialize, Serialize};
use taskbell_core::chat::{Board, Snapshot};
use taskbell_core::inbox::Event;
use taskbell_core::route::SessionKey;
use taskbell_core::session::{LastRoute, Session};
use taskbell_core::task::Lookup;
use taskbell_core::view::Style;
use taskbell_core::work::TaskDetail;
use taskbell_core::{
    AccountSettings, AgentId, Detail, Error, EventId, Registry, Result, Task, TextFormat,
};

use super::Method::{Delete, Get, Post, Put};
use super::{Operation, OptionalBody, Query, Scope, Spec, TaskList, Wait};

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<OpenSession>();
    server.serve::<CloseSession>();
    server.serve::<SessionBoard>();
    server.serve::<SessionStatus>();
    server.serve::<SessionTasks>();
    server.serve::<SessionTask>();
    server.serve::<ReadInbox>();
    server.serve::<Acknowledge>();
}

pub struct OpenSession;

impl Operation for OpenSession {
    const SPEC: Spec = Spec {
        name: "open_session",
        about: "Register or reopen a session\n\n\
            A route that says anything replaces the stored one whole.",
        route: (Put, "/v1/sessions/{key}"),
        scopes: &[Scope::Agent],
        answers: &[(200, "The session")],
    };
    type Path = SessionKey;
    type Input = OptionalBody<LastRoute>;
    type Answer = Session;

    async fn run(
        registry: &Registry,
        key: SessionKey,
        OptionalBody(route): Self::Input,
    ) -> Result<Session> {
        registry.sessions().open(key.clone(), route.into()).await?;
        stored(registry, key).await
    }
}

pub struct CloseSession;

impl Operation for CloseSession {
    const SPEC: Spec = Spec {
        name: "close_session",
        about: "Close a session",
        route: (Delete, "/v1/sessions/{key}"),
        scopes: &[Scope::Agent],
        answers: &[(200, "The session")],
    };
    type Path = SessionKey;
    type Input = ();
    type Answer = Session;

    async fn run(registry: &Registry, key: SessionKey, (): ()) -> Result<Session> {
        registry.sessions().close(key.clone()).await?;
        stored(registry, key).await
    }
}

async fn stored(registry: &Registry, key: SessionKey) -> Result<Session> {
    let session = registry.sessions().get(key).await?;
    session.ok_or_else(|| Error::not_found("the session has been pruned; register it again"))
}

pub struct SessionBoard;

impl Operation for SessionBoard {
    const SPEC: Spec = Spec {
        name: "session_board",
        about: "What `/tasks` shows in this session",
        route: (Get, "/v1/sessions/{key}/board"),
        scopes: &[Scope::Agent, Scope::Read],
        answers: &[(200, "One page of the board")],
    };
    type Path = SessionKey;
    type Input = Query<BoardPage>;
    type Answer = WordedBoard;

    async fn run(
        registry: &Registry,
        key: SessionKey,
        Query(page): Self::Input,
    ) -> Result<WordedBoard> {
        let style = style_of(registry, &key).await?;
        let scope = registry.sessions().scope(key).await?;
        let mut board = registry.chats().board(scope, page.offset).await?;
        if !style.is_detailed() {
            board.tasks.iter_mut().for_each(Task::withhold_output);
            for flow in &mut board.flows {
                (flow.blocked_summary, flow.state_json, flow.wait_json) = (None, None, None);
            }
        }
        let text = board.message(&style).to_string();
        Ok(WordedBoard { text, board })
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
pub struct BoardPage {
    /// How many rows to skip.
    #[serde(default)]
    pub offset: usize,
}

/// Data, and the same in words.
#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Worded_Board))]
pub struct WordedBoard {
    /// Plain text, which fits in one message on any platform.
    pub text: String,
    #[serde(flatten)]
    pub board: Board,
}

pub struct SessionStatus;

impl Operation for SessionStatus {
    const SPEC: Spec = Spec {
        name: "session_status",
        about: "What `/status` shows in this session",
        route: (Get, "/v1/sessions/{key}/status"),
        scopes: &[Scope::Agent, Scope::Read],
        answers: &[(200, "The snapshot")],
    };
    type Path = SessionKey;
    type Input = ();
    type Answer = WordedSnapshot;

    async fn run(registry: &Registry, key: SessionKey, (): ()) -> Result<WordedSnapshot> {
        let style = style_of(registry, &key).await?;
        let scope = registry.sessions().scope(key).await?;
        let mut snapshot = registry.chats().snapshot(scope).await?;
        if !style.is_detailed() {
            snapshot.focus.iter_mut().for_each(Task::withhold_output);
        }
        let text = snapshot.message(&style).to_string();
        Ok(WordedSnapshot { text, snapshot })
    }
}

/// Data, and the same in words.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Worded_Snapshot))]
pub struct WordedSnapshot {
    /// Plain text, which fits in one message on any platform.
    pub text: String,
    #[serde(flatten)]
    pub snapshot: Snapshot,
}

/// A program may post a board or a status in the session's chat, so the account's `detail` applies.
/// The stored route, or else the key, narrows down the session's account. If several remain, the strictest counts.
async fn style_of(registry: &Registry, key: &SessionKey) -> Result<Style> {
    let route = registry
        .sessions()
        .get(key.clone())
        .await?
        .and_then(|session| session.route)
        .unwrap_or_default();
    let registry = registry.with_hosted_accounts().await?;
    let accounts = &registry.settings().accounts;
    let named_in_key = || {
        let mut platforms = accounts
            .iter()
            .map(|settings| settings.account.platform.as_str());
        platforms.find(|platform| key.as_str().split(':').nth(2) == Some(platform))
    };
    let platform = route.channel.as_deref().or_else(named_in_key);
    let may_be_its_own = |settings: &&AccountSettings| {
        platform.is_none_or(|platform| platform == settings.account.platform.as_str())
            && route
                .account_id
                .as_ref()
                .is_none_or(|id| *id == settings.account.id)
    };
    let strict = accounts
        .iter()
        .filter(may_be_its_own)
        .find(|settings| settings.detail != Detail::Full);
    let now = registry.now();
    Ok(strict.map_or_else(
        || Style::unrestricted(now),
        |settings| Style::new(settings.clone(), now),
    ))
}

pub struct SessionTasks;

impl Operation for SessionTasks {
    const SPEC: Spec = Spec {
        name: "session_tasks",
        about: "The session's active, undelivered and recent tasks, in full",
        route: (Get, "/v1/sessions/{key}/tasks"),
        scopes: &[Scope::Agent, Scope::Read],
        answers: &[(200, "The tasks, in the board's order")],
    };
    type Path = SessionKey;
    type Input = ();
    type Answer = TaskList;

    async fn run(registry: &Registry, key: SessionKey, (): ()) -> Result<TaskList> {
        let scope = registry.sessions().scope(key).await?;
        let tasks = registry.chats().visible_tasks(scope).await?;
        Ok(TaskList { tasks })
    }
}

pub struct SessionTask;

impl Operation for SessionTask {
    const SPEC: Spec = Spec {
        name: "session_task",
        about: "Get a task, if this session may see it",
        route: (Get, "/v1/sessions/{key}/tasks/{lookup}"),
        scopes: &[Scope::Agent, Scope::Read],
        answers: &[(200, "The task and its notices")],
    };
    type Path = (SessionKey, String);
    type Input = ();
    type Answer = TaskDetail;

    async fn run(registry: &Registry, (key, task): Self::Path, (): ()) -> Result<TaskDetail> {
        let scope = registry.sessions().scope(key).await?;
        let lookup = Lookup::from(task.as_str()).within(&scope);
        registry.tasks().get(lookup).await
    }
}

pub struct ReadInbox;

impl Operation for ReadInbox {
    const SPEC: Spec = Spec {
        name: "read_inbox",
        about: "Read an agent's unacknowledged events, optionally waiting for one",
        route: (Get, "/v1/agents/{id}/inbox"),
        scopes: &[Scope::Agent],
        answers: &[(200, "The events, if any")],
    };
    type Path = AgentId;
    type Input = Wait;
    type Answer = Inbox;

    async fn run(registry: &Registry, agent: AgentId, wait: Wait) -> Result<Inbox> {
        let events = registry.inbox().read(agent, wait.patience()?).await?;
        Ok(Inbox { events })
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Inbox {
    /// Oldest first. Each is hidden from other reads for 30 seconds.
    pub events: Vec<Event>,
}

pub struct Acknowledge;

impl Operation for Acknowledge {
    const SPEC: Spec = Spec {
        name: "acknowledge",
        about: "Acknowledge an event\n\n\
            It is safe to repeat. A second acknowledgement with another reply gets a 409.",
        route: (Post, "/v1/inbox/{id}/ack"),
        scopes: &[Scope::Agent],
        answers: &[(200, "The event is handled")],
    };
    type Path = EventId;
    type Input = OptionalBody<Acknowledgement>;
    type Answer = Acknowledged;

    async fn run(
        registry: &Registry,
        id: EventId,
        OptionalBody(answer): Self::Input,
    ) -> Result<Acknowledged> {
        let inbox = registry.inbox();
        inbox
            .acknowledge_in(answer.format, id.clone(), answer.reply)
            .await?;
        Ok(Acknowledged { id })
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    /// What to post in the task's chat. Without it, nothing is said.
    pub reply: Option<String>,
    /// How the reply is written, if not in the agent's configured format.
    pub format: Option<TextFormat>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Acknowledged {
    pub id: EventId,
}
