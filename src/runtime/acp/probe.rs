//! Opening a session only to see what an agent offers. No prompt is sent.

use std::time::Duration;

use agent_client_protocol::{ByteStreams, Client};
use anyhow::anyhow;
use tokio::time::timeout;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::agent::{Agent, EXIT_PATIENCE, Pipes, command_of};
use super::session::Opening;
use super::{Fault, Modes};
use crate::config::AcpConfig;
use crate::runtime::process::{Work, unblock};

const PATIENCE: Duration = Duration::from_secs(45);

/// Starts the agent, returns its session's modes, and stops it again.
pub async fn modes(config: &AcpConfig) -> anyhow::Result<Modes> {
    let scratch = unblock(tempfile::tempdir).await?;
    let cwd = config.cwd.as_deref().unwrap_or(scratch.path());
    let mut command = command_of(config)?;
    let marker = format!("probe-{:x}", fastrand::u64(..));
    command.current_dir(cwd).env(Work::MARKER_VAR, &marker);
    let work = Work::of_wrapper(Some(marker));
    let (_agent, Pipes(stdin, stdout, mut stderr)) =
        Agent::start(command).map_err(|why| anyhow!(why))?;
    let draining =
        tokio::spawn(async move { tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await });

    let opening = Opening {
        cwd,
        earlier: None,
        auth_method: config.auth_method.as_deref(),
        takes_questions: false,
    };
    let streams = ByteStreams::new(stdin.compat_write(), stdout.compat());
    let connected = Client
        .v1()
        .connect_with(streams, async |agent| Ok(opening.open(&agent).await));
    let opened = match timeout(PATIENCE, connected).await {
        Ok(opened) => opened.unwrap_or(Err(Fault::Closed)),
        Err(_) => Err(Fault::silent_for(PATIENCE)),
    };
    unblock(move || work.stop_tree(EXIT_PATIENCE)).await;
    draining.abort();
    Ok(opened?.modes)
}
