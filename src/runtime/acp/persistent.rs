//! The asking side of a persistent session. Over the host's socket goes one [`Prompt`](super::Prompt) as a line of
//! JSON, and back come [`Update`]s. Closing our half is the cancel, so a wrapper that dies cancels too.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use taskbell_commands::terminal::{TASK_ID_VAR, adopting_parent};
use taskbell_core::NewTask;
use taskbell_core::phrase;
use taskbell_core::route::SessionKey;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::host::{Hosting, SUBCOMMAND};
use super::{Turn, Update};
use crate::config::Paths;
use crate::runtime::app::App;
use crate::runtime::os::{self, Session};
use crate::runtime::process::sessions::{OpenSession, Sessions};
use crate::runtime::process::{GRACE, Work, unblock};
use crate::runtime::run::detach::DETACHED_VAR;

/// A host that has not ended a cancelled turn by now is stuck.
const CANCEL_PATIENCE: Duration = GRACE.saturating_mul(3);

/// The session of the conversation that the task will belong to. If the ledger cannot say, that is an error: a guess
/// could give one chat the context of another.
pub async fn conversation(app: &App, new: &NewTask) -> taskbell_core::Result<Option<SessionKey>> {
    adopting_parent(&mut new.clone(), |new| {
        app.registry.tasks().requester_of(new)
    })
    .await
}

/// Puts `turn` to the session's host, starting one with `agent` if there is none. Unless `agent` has a folder,
/// it gets the session's own.
pub async fn ask(app: &App, session: OpenSession, agent: Command, turn: Turn) {
    let paths = app.paths.clone();
    let asking = async {
        relay(
            unblock(move || connect(&paths, session, agent)).await?,
            &turn,
        )
        .await
    };
    if let Err(error) = asking.await {
        turn.fail(phrase!(
            "stored-agent-session-unreachable",
            error = error.to_string()
        ));
    }
}

fn connect(paths: &Paths, fresh: OpenSession, mut agent: Command) -> io::Result<UnixStream> {
    let sessions = Sessions::new(&paths.state_dir);
    let _turn = sessions.lock()?;
    let session = sessions
        .all()
        .into_iter()
        .find(|open| open.key == fresh.key)
        .unwrap_or(fresh);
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
    if agent.get_current_dir().is_none() {
        agent.current_dir(sessions.own_folder(&session.name)?);
    }
    let mut host = Command::new(os::own_program());
    host.arg(SUBCOMMAND)
        .stdin(Stdio::piped())
        .stdout(OwnedFd::from(listener))
        .stderr(Stdio::null())
        .current_dir("/");
    let unset = agent.get_envs().map(|(name, _)| name);
    for name in unset.chain([TASK_ID_VAR, Work::MARKER_VAR, DETACHED_VAR].map(AsRef::as_ref)) {
        host.env_remove(name);
    }
    host.env(Work::SHARED_VAR, &session.name);
    paths.pass_to(&mut host);
    Session::Detached.apply_to(&mut host);
    let hosting = serde_json::to_vec(&Hosting::new(paths, session, &agent))?;
    host.spawn()?
        .stdin
        .map(|mut stdin| stdin.write_all(&hosting))
        .transpose()?;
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
        asking
            .write_all(format!("{}\n", serde_json::to_string(&turn.prompt)?).as_bytes())
            .await?;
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
