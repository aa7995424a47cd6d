//! An MCP server on stdio, through which an agent sees and records the work of one session and no other.

mod arguments;
mod reader;
mod tools;

use std::sync::Arc;

use anyhow::Context;
use rmcp::ServiceExt;
use taskbell_commands::Ledger;
use taskbell_core::route::{Origin, SessionKey};
use taskbell_core::{Error, Via};

use self::reader::SessionReader;
use crate::app::App;

struct Server {
    app: Arc<App>,
    ledger: Arc<dyn Ledger>,
    reader: Box<dyn SessionReader>,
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
    let (ledger, reader) = (app.ledger()?, reader::of(&app)?);
    let (session, via) = match session {
        Some(session) => (session, None),
        None if app.is_remote() => {
            let advice = "only the daemon knows a chat's session; pass the --session that `/tasks id` shows there";
            return Err(Error::Invalid(advice.into()).into());
        }
        None => (
            app.registry.session_of(origin.clone()).await?,
            Some(Via::Direct),
        ),
    };
    let server = Server {
        app,
        ledger,
        reader,
        session,
        origin,
        via,
    };
    let running = server.serve(rmcp::transport::stdio()).await;
    running
        .ok()
        .context("no MCP client began a session on stdin; start this command from one")?
        .waiting()
        .await?;
    Ok(())
}
