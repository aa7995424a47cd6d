//! The asking side of a persistent session. Over the host's socket goes one [`Prompt`](super::Prompt) as a line of
//! JSON, and back come [`Update`]s. Closing our half is the cancel, so a wrapper that dies cancels too.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use taskbell_commands::terminal::TASK_ID_VAR;
use taskbell_core::NewTask;
use taskbell_core::route::{Account, Origin, SessionKey};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::host::{Hosting, SUBCOMMAND};
use super::{Turn, Update};
use crate::app::App;
use crate::config::Paths;
use crate::process::os::{self, Session};
use crate::process::sessions::{OpenSession, Sessions};
use crate::process::{GRACE, Work, unblock};
use crate::run::detach::DETACHED_VAR;

/// A host that has not ended a cancelled turn by now is stuck.
const CANCEL_PATIENCE: Duration = GRACE.saturating_mul(3);

/// The session of the conversation that the task will belong to. It is needed before the ledger has worked that out.
pub async fn conversation(app: &App, new: &NewTask) -> Option<SessionKey> {
    let settings = &app.config.settings;
    let origin = new.requester_origin.as_ref();
    let session_of = |target: taskbell_core::route::Target| {
        let account = origin.and_then(|origin| origin.account_id.clone());
        let account = account.or_else(|| settings.default_account(target.platform())).unwrap_or_default();
        let agent = settings.account(&Account::new(target.platform(), account.clone())).agent;
        SessionKey::of(&agent, settings.dm_scope, &account, &target)
    };
    if let Some(own) = new.requester_session_key.clone().or_else(|| origin.and_then(Origin::target).map(session_of)) {
        return Some(own);
    }
    let inherited = async {
        let parent = new.parent_task_id.clone().or_else(|| std::env::var(TASK_ID_VAR).ok());
        let of_parent = async { app.registry.get(parent?.as_str()).await.ok()?.task.requester_session_key };
        match (of_parent.await, &new.parent_flow_id) {
            (None, Some(flow)) => app.registry.flow(flow).await.ok()?.flow.owner_key,
            (of_parent, _) => of_parent,
        }
    };
    inherited.await.or_else(|| settings.default_to.clone().map(session_of))
}

/// Puts `turn` to the session's host, starting one with `agent` if there is none.
pub async fn ask(app: &App, session: OpenSession, agent: Command, turn: Turn) {
    let paths = app.paths.clone();
    let asking = async { relay(unblock(move || connect(&paths, session, &agent)).await?, &turn).await };
    if let Err(error) = asking.await {
        turn.fail(format!("The agent's session cannot be reached: {error}."));
    }
}

fn connect(paths: &Paths, fresh: OpenSession, agent: &Command) -> io::Result<UnixStream> {
    let sessions = Sessions::new(&paths.state_dir);
    let _turn = sessions.lock()?;
    let session = sessions.all().into_iter().find(|open| open.key == fresh.key).unwrap_or(fresh);
    let (socket, _folder) = os::short_name(&sessions.socket(&session.name))?;
    if let Ok(stream) = UnixStream::connect(&socket) {
        return Ok(stream);
    }
    // A host that was killed may have left its agent behind.
    session.work.stop_with_wrapper();
    let _ = std::fs::remove_file(&socket);
    // The host is given a socket that is listening already, so nobody has to wait for it to start.
    let listener = UnixListener::bind(&socket)?;
    sessions.save(&session)?;
    let mut host = Command::new(os::own_program());
    host.arg(SUBCOMMAND).stdin(Stdio::piped()).stdout(OwnedFd::from(listener)).stderr(Stdio::null()).current_dir("/");
    let unset = agent.get_envs().map(|(name, _)| name);
    for name in unset.chain([TASK_ID_VAR, Work::MARKER_VAR, DETACHED_VAR].map(AsRef::as_ref)) {
        host.env_remove(name);
    }
    host.env(Work::SHARED_VAR, &session.name);
    paths.pass_to(&mut host);
    Session::Detached.apply_to(&mut host);
    let hosting = serde_json::to_vec(&Hosting::new(paths, session, agent))?;
    host.spawn()?.stdin.map(|mut stdin| stdin.write_all(&hosting)).transpose()?;
    UnixStream::connect(&socket)
}

async fn relay(stream: UnixStream, turn: &Turn) -> io::Result<()> {
    stream.set_nonblocking(true)?;
    let (answers, mut asking) = tokio::net::UnixStream::from_std(stream)?.into_split();
    let listening = async {
        let mut lines = BufReader::new(answers).lines();
        while let Some(line) = lines.next_line().await? {
            turn.report(serde_json::from_str::<Update>(&line)?);
        }
        Ok(())
    };
    let cancelling = async {
        asking.write_all(format!("{}\n", serde_json::to_string(&turn.prompt)?).as_bytes()).await?;
        turn.cancel.cancelled().await;
        asking.shutdown().await?;
        tokio::time::sleep(CANCEL_PATIENCE).await;
        Err(io::ErrorKind::TimedOut.into())
    };
    tokio::select! {
        biased;
        ended = listening => ended,
        ended = cancelling => ended,
    }
}
