//! `--detach`: the same command again in a session of its own, which prints the task's id and then lets go.

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};

use anyhow::Context;
use taskbell_core::TaskId;

use crate::runtime::coding;
use crate::runtime::os::{self, Session};

/// Set for the second copy, and never passed on by it.
pub const DETACHED_VAR: &str = "TASKBELL_DETACHED";

/// Whether this process is that second copy.
pub fn is_detached() -> bool {
    std::env::var_os(DETACHED_VAR).is_some()
}

/// Starts the second copy, and waits until it has recorded its task or has failed to.
pub async fn start() -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        !coding::is_in_codex_sandbox(),
        "nothing was started, because Codex's sandbox stops whatever a command leaves running. Ask to run this command \
         outside the sandbox, with sandbox_permissions set to require_escalated"
    );
    let mut command = Command::new(os::own_program());
    command
        .args(std::env::args_os().skip(1))
        .env(DETACHED_VAR, "1")
        .stdout(Stdio::piped());
    Session::Detached.apply_to(&mut command);
    let mut copy = tokio::process::Command::from(command)
        .spawn()
        .context("cannot start the job in the background")?;
    let mut id = Vec::new();
    if let Some(printed) = &mut copy.stdout {
        tokio::io::copy(printed, &mut id).await?;
    }
    if id.is_empty() {
        // It has said why on stderr.
        return Ok(copy
            .wait()
            .await?
            .code()
            .and_then(|code| u8::try_from(code).ok())
            .map_or(ExitCode::FAILURE, Into::into));
    }
    std::io::stdout().write_all(&id)?;
    Ok(ExitCode::SUCCESS)
}

/// The second copy's answer. If nobody is listening any more, the job still runs.
pub fn release(task: &TaskId) -> std::io::Result<()> {
    let _ = writeln!(std::io::stdout(), "{task}");
    os::release_stdio()
}
