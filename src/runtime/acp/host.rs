//! The process that keeps a persistent session's agent running between prompts, since few agents can load a session.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_commands::terminal::ACP_SESSION_VAR;
use taskbell_core::phrase;
use taskbell_core::{Ending, Text};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::agent::{Agent, EXIT_PATIENCE};
use super::connection::Connection;
use super::{Turn, Update};
use crate::config::Paths;
use crate::runtime::app::App;
use crate::runtime::os::{Event, Signals};
use crate::runtime::process::sessions::{OpenSession, Sessions};
use crate::runtime::process::{Work, unblock};

/// The hidden command that runs [`serve`].
pub const SUBCOMMAND: &str = "acp-session";
/// How long askers have to take their last updates when the host ends.
const FAREWELL: Duration = Duration::from_secs(2);

/// What a host is told on its stdin. Its stdout is the socket to listen on.
#[derive(Serialize, Deserialize)]
pub(super) struct Hosting {
    state_dir: OsString,
    session: OpenSession,
    program: OsString,
    args: Vec<OsString>,
    cwd: OsString,
}

impl Hosting {
    pub(super) fn new(paths: &Paths, session: OpenSession, agent: &Command) -> Self {
        Self {
            state_dir: paths.state_dir.clone().into(),
            session,
            program: agent.get_program().into(),
            args: agent.get_args().map(Into::into).collect(),
            cwd: agent.get_current_dir().map(Into::into).unwrap_or_default(),
        }
    }
}

/// Serves prompts, one at a time, until the agent fails or a signal says to stop. With no `app`, the agent's questions
/// go unanswered.
pub async fn serve(app: Option<&App>, signals: Signals) -> anyhow::Result<()> {
    let hosting: Hosting = unblock(|| serde_json::from_reader(io::stdin())).await?;
    let listener =
        std::os::unix::net::UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    crate::runtime::os::release_stdio()?;
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;

    let (queue, mut turns) = unbounded_channel();
    let (floor, mut askers) = (Arc::new(Semaphore::new(1)), JoinSet::new());
    let accepting = async {
        while let Ok((stream, _)) = listener.accept().await {
            while askers.try_join_next().is_some() {}
            askers.spawn(attend(stream, queue.clone(), Arc::clone(&floor)));
        }
        std::future::pending::<std::convert::Infallible>().await
    };
    let failed = tokio::select! {
        failed = keep_agent(app, hosting, &signals, &mut turns) => failed?,
        never = accepting => match never {},
    };
    // From here on a new prompt starts a new host.
    drop((listener, turns));
    if let Some((turn, end)) = failed {
        turn.report(end);
    }
    let _ = tokio::time::timeout(FAREWELL, askers.join_all()).await;
    Ok(())
}

/// Returns once the agent and all that it started have stopped, with the turn that this cut short and its end.
async fn keep_agent(
    app: Option<&App>,
    Hosting {
        state_dir,
        mut session,
        program,
        args,
        cwd,
    }: Hosting,
    signals: &Signals,
    turns: &mut UnboundedReceiver<Turn>,
) -> io::Result<Option<(Turn, Update)>> {
    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(&cwd)
        .env(Work::MARKER_VAR, &session.name)
        .env(ACP_SESSION_VAR, session.key.as_str());
    let (agent, pipes) = match Agent::start(command) {
        Ok(started) => started,
        Err(error) => return Ok(turns.recv().await.map(|turn| (turn, Update::failed(error)))),
    };
    session.work = Work::of_wrapper(Some(session.name.clone()));
    session.work.child = agent.process();
    let (work, sessions) = (
        session.work.clone(),
        Sessions::new(&PathBuf::from(state_dir)),
    );
    let connection = Connection::new(app, cwd.into(), session.acp_id.clone());
    let saving = async {
        let mut acp_id = connection.acp_id.subscribe();
        loop {
            session.acp_id = acp_id.borrow_and_update().clone();
            let (sessions, session) = (sessions.clone(), session.clone());
            // A host that the sweeper does not know of would never be closed.
            unblock(move || sessions.save(&session)).await?;
            acp_id.changed().await.map_err(io::Error::other)?;
        }
    };
    let signalled = async {
        loop {
            match signals.next().await? {
                Event::Key(_) | Event::Sent(_) => {
                    return Ok(phrase!("stored-agent-session-closed").into());
                }
                _ => drop(agent.reap()),
            }
        }
    };
    let cut_short = |reason: io::Result<Text>| {
        Some((
            connection.take_turn()?,
            Update::failed(reason.unwrap_or_else(|error| {
                phrase!("stored-agent-session-failed", error = error.to_string()).into()
            })),
        ))
    };
    let failed = tokio::select! {
        failed = agent.serve(pipes, &connection, turns) => failed,
        reason = saving => cut_short(reason),
        reason = signalled => cut_short(reason),
    };
    unblock(move || work.stop_tree(EXIT_PATIENCE)).await;
    Ok(failed)
}

/// Serves one asker: waits for the `floor`, queues its turn and sends back the updates.
async fn attend(
    stream: UnixStream,
    queue: UnboundedSender<Turn>,
    floor: Arc<Semaphore>,
) -> io::Result<()> {
    let (asked, mut answers) = stream.into_split();
    let (mut asked, mut line) = (BufReader::new(asked), String::new());
    asked.read_line(&mut line).await?;
    let (updates, mut heard) = unbounded_channel();
    let turn = Turn {
        prompt: serde_json::from_str(&line)?,
        updates,
        cancel: CancellationToken::new(),
    };
    let cancel = turn.cancel.clone();
    let hanging_up = async {
        let _ = asked.read_u8().await;
        cancel.cancel();
        std::future::pending::<std::convert::Infallible>().await
    };
    let mut send = async |update: &Update| {
        answers
            .write_all(format!("{}\n", serde_json::to_string(update)?).as_bytes())
            .await
    };
    let taking_turn = async {
        send(&Update::Environment(std::env::vars_os().collect())).await?;
        if floor.available_permits() == 0 {
            send(&Update::Activity(phrase!("stored-agent-queued").into())).await?;
        }
        let Some(_floor) = cancel.run_until_cancelled(floor.acquire()).await else {
            return send(&Update::End(Ending::Cancelled, None)).await;
        };
        let _ = queue.send(turn);
        while let Some(update) = heard.recv().await {
            // The floor is kept to the end of the turn, even if the asker has gone.
            let _ = send(&update).await;
            if update.is_last() {
                break;
            }
        }
        Ok(())
    };
    tokio::select! {
        served = taking_turn => served,
        never = hanging_up => match never {},
    }
}
