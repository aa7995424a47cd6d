//! `taskbell mcp`: one session's tasks, served to an agent.

use std::process::ExitCode;
use std::sync::Arc;

use taskbell_core::AccountId;
use taskbell_core::route::{Origin, SessionKey};

use super::Globals;

#[derive(clap::Args)]
pub struct Args {
    /// The session whose tasks it sees and records
    #[arg(long, env = "TASKBELL_SESSION", value_name = "KEY")]
    session: Option<SessionKey>,
    /// Where its tasks report; without --session, also that chat's session [default: default_to]
    #[arg(long, value_name = "TARGET")]
    to: Option<Origin>,
    /// The bot account to report through
    #[arg(long, value_name = "ID")]
    account: Option<AccountId>,
}

pub async fn run(globals: &Globals, args: Args) -> anyhow::Result<ExitCode> {
    let app = Arc::new(globals.app()?);
    let mut origin = args.to.unwrap_or_default();
    origin.account_id = args.account;
    crate::api::mcp::serve(Arc::clone(&app), args.session, origin).await?;
    app.registry.close().await?;
    Ok(ExitCode::SUCCESS)
}
