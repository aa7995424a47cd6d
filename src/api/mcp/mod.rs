//! An MCP server on stdio, through which an agent sees and records the work of one session and no other.

mod files;
mod questions;
mod tools;
mod waits;

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use rmcp::ServiceExt;
use taskbell_commands::Ledger;
use taskbell_commands::ops::Heartbeat;
use taskbell_commands::terminal::ACP_SESSION_VAR;
use taskbell_core::route::{Origin, SessionKey};
use taskbell_core::{Error, NewTask, Task, TaskId, Via};

use self::questions::Questions;
use crate::runtime::app::App;
use crate::runtime::json_lines;
use crate::runtime::lease::Lease;

/// The kind of a task whose lease is a server's to renew. By it a restarted server knows its predecessor's.
const KIND: &str = "mcp";

struct Server {
    app: Arc<App>,
    ledger: Ledger,
    leases: Arc<Leases>,
    questions: Questions,
    session: SessionKey,
    /// Where the tasks that it creates report, if not to the session's stored route.
    origin: Origin,
    via: Option<Via>,
}

/// Serves until stdin ends. Without a `session`, it is that of the conversation in `origin`.
pub async fn serve(
    app: Arc<App>,
    session: Option<SessionKey>,
    origin: Origin,
) -> anyhow::Result<()> {
    let ledger = app.ledger()?;
    let via = session.is_none().then_some(Via::Direct);
    let (session, origin) = match session {
        Some(session) => (session, origin),
        None => conversation(&app, &ledger, origin).await?,
    };
    let leases = Arc::new(Leases::new(Lease::of(&app)));
    let server = Server {
        app,
        ledger: ledger.clone(),
        leases: Arc::clone(&leases),
        questions: Questions::default(),
        session,
        origin,
        via,
    };
    let (stdin, stdout) = rmcp::transport::stdio();
    let running = server.serve((json_lines::mended(stdin), stdout)).await;
    let running = running
        .ok()
        .context("no MCP client began a session on stdin; start this command from one")?;
    tokio::select! {
        ended = running.waiting() => Ok(ended.map(drop)?),
        never = leases.renew(&ledger) => match never {},
    }
}

/// The session and route of the chat in `origin`. With none there, it is the chat that the agent was asked from, so
/// that a prompt from one chat sees nothing of another's; or else `default_to`.
async fn conversation(
    app: &App,
    ledger: &Ledger,
    mut origin: Origin,
) -> anyhow::Result<(SessionKey, Origin)> {
    if origin.channel.is_none() {
        if let Ok(acp_session) = std::env::var(ACP_SESSION_VAR) {
            let asked = ledger.get(&acp_session).await?.task;
            if let Some(session) = asked.requester_session_key {
                return Ok((session, asked.route.unwrap_or(origin)));
            }
        }
        let default_to = app.config.settings.default_to.as_ref().ok_or_else(|| {
            Error::Invalid(
                "say whose tasks to serve with --to or --session, or set default_to".into(),
            )
        })?;
        origin = Origin::new(default_to, origin.account_id);
    }
    if app.is_remote() {
        let advice = "only the daemon knows a chat's session; pass the --session that `/tasks id` shows there";
        return Err(Error::Invalid(advice.into()).into());
    }
    Ok((
        app.registry.sessions().key_of(origin.clone()).await?,
        origin,
    ))
}

/// Keeps alive the tasks that this server answers for, so that they become `lost` when its agent is gone.
struct Leases {
    lease: Lease,
    held: Mutex<HashSet<TaskId>>,
}

impl Leases {
    fn new(lease: Lease) -> Self {
        Self {
            lease,
            held: Mutex::default(),
        }
    }

    fn held(&self) -> MutexGuard<'_, HashSet<TaskId>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `new` a lease of the server's, unless it has its own.
    fn grant(&self, new: &mut NewTask) {
        if new.lease_ms.is_none() {
            new.lease_ms = Some(self.lease.millis());
            new.task_kind = Some(KIND.into());
        }
    }

    /// From now on renews the lease of `task`, if a server granted it.
    fn hold(&self, task: &Task) {
        if task.task_kind.as_deref() == Some(KIND) {
            self.held().insert(task.task_id.clone());
        }
    }

    async fn renew(&self, ledger: &Ledger) -> Infallible {
        loop {
            tokio::time::sleep(self.lease.renewal_interval()).await;
            let held = self.held().clone();
            for id in held {
                let is_over = match ledger.call::<Heartbeat>(id.as_str(), ()).await {
                    Ok(task) => !task.is_active(),
                    Err(error) => matches!(error, Error::NotFound(_)),
                };
                if is_over {
                    self.held().remove(&id);
                }
            }
        }
    }
}
