//! A persistent session: its asker, and the host process that keeps its agent running, since few can load a session.
//!
//! Over the host's socket goes one [`Prompt`](super::Prompt) as a line of JSON, and back come [`Update`]s. Closing the
//! asker's half is the cancel, so a wrapper that dies cancels too.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_commands::terminal::{ACP_SESSION_VAR, TASK_ID_VAR, adopting_parent};
use taskbell_core::route::SessionKey;
use taskbell_core::{Ending, NewTask, Text, phrase};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::connection::{AgentProcess, Connection, EXIT_PATIENCE};
use super::{Turn, Update, alongside};
use crate::config::Paths;
use crate::runtime::app::App;
use crate::runtime::os::{self, Event, Session, Signals};
use crate::runtime::process::sessions::{OpenSession, Sessions};
use crate::runtime::process::{GRACE, Work, unblock};
use crate::runtime::run::detach::DETACHED_VAR;

/// A host that has not ended a cancelled turn by now is stuck.
const CANCEL_PATIENCE: Duration = GRACE.saturating_mul(3);

/// The session of the conversation that the task will belong to. If the ledger cannot say, that is an error: a guess
/// could give one chat the context of another.
pub(super) async fn conversation(
    app: &App,
    new: &NewTask,
) -> taskbell_core::Result<Option<SessionKey>> {
    adopting_parent(&mut new.clone(), |new| {
        app.registry.tasks().requester_of(new)
    })
    .await
}

/// Puts `turn` to the session's host, starting one with `agent` if there is none. Unless `agent` has a folder,
/// it gets the session's own.
pub(super) async fn ask(app: &App, session: OpenSession, agent: Command, turn: Turn) {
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

fn connect(paths: &Paths, fresh: OpenSession, mut agent: Command) -> io::Result<net::UnixStream> {
    let sessions = Sessions::new(&paths.state_dir);
    let _turn = sessions.lock()?;
    let session = sessions
        .all()
        .into_iter()
        .find(|open| open.key == fresh.key)
        .unwrap_or(fresh);
    let (socket, _folder) = os::short_name(&sessions.socket(&session.name))?;
    if let Ok(stream) = net::UnixStream::connect(&socket) {
        return Ok(stream);
    }
    // A host that was killed may have left its agent behind.
    session.work.stop_with_wrapper();
    let _ = std::fs::remove_file(&socket);
    // The host is given a socket that is listening already, so nobody has to wait for it to start.
    let listener = net::UnixListener::bind(&socket)?;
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
    net::UnixStream::connect(&socket)
}

async fn relay(stream: net::UnixStream, turn: &Turn) -> io::Result<()> {
    stream.set_nonblocking(true)?;
    let (answers, mut asking) = UnixStream::from_std(stream)?.into_split();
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

/// The hidden command that runs [`serve`].
pub const SUBCOMMAND: &str = "acp-session";
/// How long askers have to take their last updates when the host ends.
const FAREWELL: Duration = Duration::from_secs(2);

/// What a host is told on its stdin. Its stdout is the socket to listen on.
#[derive(Serialize, Deserialize)]
struct Hosting {
    state_dir: OsString,
    session: OpenSession,
    program: OsString,
    args: Vec<OsString>,
    cwd: OsString,
}

impl Hosting {
    fn new(paths: &Paths, session: OpenSession, agent: &Command) -> Self {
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
    let listener = net::UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    os::release_stdio()?;
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;

    let (queue, mut turns) = unbounded_channel();
    let (floor, mut askers) = (Arc::new(Semaphore::new(1)), JoinSet::new());
    let accepting = async {
        while let Ok((stream, _)) = listener.accept().await {
            while askers.try_join_next().is_some() {}
            askers.spawn(attend(stream, queue.clone(), Arc::clone(&floor)));
        }
    };
    let failed = alongside(keep_agent(app, hosting, &signals, &mut turns), accepting).await?;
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
    let (agent, pipes) = match AgentProcess::start(command) {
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
    alongside(taking_turn, hanging_up).await
}
