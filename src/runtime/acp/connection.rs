//! An agent's process, and the protocol with it: one session, a turn at a time.

use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, CreateElicitationRequest, CreateElicitationResponse,
    ElicitationAction, PromptRequest, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionNotification, TextContent,
};
use agent_client_protocol::{
    Agent, ByteStreams, Client, UntypedMessage, is_incoming_transport_closed,
};
use anyhow::anyhow;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use taskbell_core::{Ending, Text, phrase, text};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe::{self, Receiver, Sender};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::sync::CancellationToken;

use super::background::{CLAUDE_MESSAGE, ClaudeMessage, Orphans};
use super::course::{Course, Current, listed};
use super::questions::Request;
use super::session::{Opening, Session};
use super::{Fault, Modes, Turn, Update, alongside};
use crate::config::{AcpConfig, Permissions};
use crate::runtime::app::App;
use crate::runtime::json_lines;
use crate::runtime::os::{self, Child, Process};
use crate::runtime::process::{GRACE, Work, unblock};

/// How long an agent has to exit by itself once the connection is over.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(1);
const LAST_WORDS: Duration = Duration::from_millis(500);
/// A longer line of stderr is passed on in pieces.
const MAX_LINE: u64 = 64 * 1024;

pub struct AgentProcess {
    child: Child,
    status: Cell<Option<ExitStatus>>,
    exited: CancellationToken,
}

/// Our ends of its stdin, stdout and stderr.
pub struct Pipes(pub Sender, pub Receiver, pub Receiver);

/// The command that starts the agent, but for its folder.
pub fn command_of(config: &AcpConfig) -> io::Result<Command> {
    let program = &config.command.program;
    // With no `cwd` to start from, a relative path starts from here, wherever the agent is going to work.
    let mut command = if config.cwd.is_none() && program.contains('/') {
        Command::new(std::path::absolute(program)?)
    } else {
        Command::new(program)
    };
    command.args(&config.command.args);
    Ok(command)
}

impl AgentProcess {
    /// It gets a session of its own, so that Ctrl-C reaches it as a cancel and not as a signal.
    pub fn start(mut command: Command) -> Result<(Self, Pipes), Text> {
        let program = text::quoted(&command.get_program().to_string_lossy());
        let place = if command.get_current_dir().is_some_and(|dir| !dir.is_dir()) {
            "cwd"
        } else {
            "command"
        };
        let start = || {
            let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
            command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
            let pipes = Pipes(
                Sender::from_owned_fd(stdin.1.into())?,
                Receiver::from_owned_fd(stdout.0.into())?,
                Receiver::from_owned_fd(stderr.0.into())?,
            );
            os::adopt_orphans();
            let child = Child::spawn(command, os::Session::Detached)?;
            Ok((
                Self {
                    child,
                    status: Cell::new(None),
                    exited: CancellationToken::new(),
                },
                pipes,
            ))
        };
        start().map_err(|error: io::Error| {
            phrase!(
                "stored-agent-cannot-start",
                program = program.to_string(),
                error = error.to_string(),
                place = place.to_string()
            )
            .into()
        })
    }

    pub fn process(&self) -> Option<Process> {
        self.child.process()
    }

    /// Reaps whatever has exited, and returns the agent's status once it has.
    pub fn reap(&self) -> Option<ExitStatus> {
        if let Some(status) = self.child.reap() {
            self.status.set(Some(status));
            self.exited.cancel();
        }
        self.status.get()
    }

    /// Gives it each of `turns` until there are no more. If it fails first, returns the turn under way and its end.
    pub async fn serve(
        &self,
        Pipes(stdin, stdout, stderr): Pipes,
        connection: &Connection<'_>,
        turns: &mut UnboundedReceiver<Turn>,
    ) -> Option<(Turn, Update)> {
        let mut diagnostics = pin!(async {
            let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
            while let Ok(1..) = (&mut stderr)
                .take(MAX_LINE)
                .read_until(b'\n', &mut line)
                .await
            {
                connection.report(Update::Diagnostics(
                    String::from_utf8_lossy(&line).into_owned(),
                ));
                line.clear();
            }
            std::future::pending::<std::convert::Infallible>().await
        });
        // Something that it started may hold its stdout open, so the end of that is not the only sign of its death.
        let died = async {
            self.exited.cancelled().await;
            sleep(EXIT_PATIENCE).await;
        };
        let fault = tokio::select! {
            served = connection.serve(stdin, stdout, turns) => served.err()?,
            () = died => Fault::Closed,
            never = &mut diagnostics => match never {},
        };
        let end = if matches!(fault, Fault::Closed) {
            // Its last words on stderr usually say why.
            let _ = timeout(LAST_WORDS, diagnostics).await;
            Update::Unexplained(match self.reap() {
                Some(status) => phrase!("stored-agent-exited", status = status.to_string()).into(),
                None => fault.text(),
            })
        } else {
            Update::failed(fault.text())
        };
        Some((connection.take_turn()?, end))
    }
}

/// Long, because the agent's command may download it first.
const OPEN_PATIENCE: Duration = Duration::from_secs(300);

pub struct Connection<'a> {
    /// For asking in the chat.
    app: Option<&'a App>,
    pub cwd: PathBuf,
    /// The agent's id for the session. One that is there at the start is loaded, if the agent can do that.
    pub acp_id: watch::Sender<Option<String>>,
    current: Current,
}

impl<'a> Connection<'a> {
    pub fn new(app: Option<&'a App>, cwd: PathBuf, acp_id: Option<String>) -> Self {
        Self {
            app,
            cwd,
            acp_id: watch::Sender::new(acp_id),
            current: Current::default(),
        }
    }

    fn report(&self, update: Update) {
        self.current.with(|course| course.turn.report(update));
    }

    pub fn take_turn(&self) -> Option<Turn> {
        self.current.take_turn()
    }

    async fn serve(
        &self,
        stdin: pipe::Sender,
        stdout: pipe::Receiver,
        turns: &mut UnboundedReceiver<Turn>,
    ) -> Result<(), Fault> {
        // The first turn is taken up before the session opens, so that it hears why if that fails.
        let Some(first) = turns.recv().await else {
            return Ok(());
        };
        self.current.begin(&first);
        let is_open = Arc::new(AtomicBool::new(false));
        let is_listening = Arc::clone(&is_open);
        let [updated, told, asked, questioned] = std::array::from_fn(|_| self.current.clone());
        // A handler that waited for a person would hold up all else that the agent sends.
        let (permissions, mut for_chat) = unbounded_channel();
        let forms = permissions.clone();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    // Loading a session replays its history, which is not this turn's answer.
                    if is_listening.load(Ordering::Relaxed) {
                        updated.with(|course| course.hear(notification.update));
                    }
                    Ok(())
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_notification(
                async move |other: UntypedMessage, _| {
                    if other.method == CLAUDE_MESSAGE
                        && let Ok(message) = ClaudeMessage::deserialize(&other.params["message"])
                    {
                        told.with(|course| course.hear_claude(message));
                    }
                    Ok(())
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_request(
                async move |mut request: RequestPermissionRequest, responder, _| {
                    if let Some(turn) = asked
                        .with(|course| course.refer_to_chat(&mut request))
                        .flatten()
                    {
                        let _ = permissions
                            .send((turn, Request::Permission(request.into(), responder)));
                        return Ok(());
                    }
                    let outcome = asked.with(|course| course.decide(&request));
                    responder.respond(RequestPermissionResponse::new(
                        outcome.unwrap_or(RequestPermissionOutcome::Cancelled),
                    ))
                },
                agent_client_protocol::on_receive_request!(),
            )
            .on_receive_request(
                async move |request: CreateElicitationRequest, responder, _| {
                    let Some(turn) = questioned.with(|course| course.turn.clone()) else {
                        return responder
                            .respond(CreateElicitationResponse::new(ElicitationAction::Cancel));
                    };
                    let _ = forms.send((turn, Request::Form(request.into(), responder)));
                    Ok(())
                },
                agent_client_protocol::on_receive_request!(),
            );
        let asking = async {
            let requests = stream::poll_fn(|context| for_chat.poll_recv(context));
            let answer = |(turn, request): (Turn, Request)| async move {
                // That the agent has gone is noticed below.
                let _ = request.answer(self.app, &turn, &self.current).await;
            };
            requests.for_each_concurrent(None, answer).await;
        };
        let talk = async |agent: ConnectionTo<Agent>| {
            let session = before_prompt(&first, self.open(&agent, &first)).await?;
            is_open.store(true, Ordering::Relaxed);
            let mut next = Some(first);
            while let Some(turn) = next {
                self.current.begin(&turn);
                before_prompt(&turn, enter_mode(&agent, &session, &turn, &self.current)).await?;
                let end = self.take(&agent, &session, &turn).await?;
                self.take_turn();
                turn.report(end);
                next = tokio::select! {
                    turn = turns.recv() => turn,
                    () = agent.incoming_closed() => return Err(Fault::Closed),
                };
            }
            Ok(())
        };
        let streams = ByteStreams::new(stdin.compat_write(), json_lines::mended(stdout).compat());
        let talking = client.connect_with(streams, async |agent| Ok(talk(agent).await));
        alongside(talking, asking)
            .await
            .unwrap_or(Err(Fault::Closed))
    }

    async fn open(&self, agent: &ConnectionTo<Agent>, turn: &Turn) -> Result<Session, Fault> {
        let opening = Opening {
            cwd: &self.cwd,
            earlier: self.acp_id.borrow().clone(),
            auth_method: turn.prompt.auth_method.as_deref(),
            takes_questions: turn.prompt.permissions == Permissions::Ask,
        };
        let session = opening.open(agent).await?;
        if turn.prompt.continues && !session.is_loaded {
            return Err(Fault::CannotLoad);
        }
        if opening.earlier.is_some() && !session.is_loaded {
            turn.report(Update::Activity(phrase!("stored-agent-afresh").into()));
        }
        self.acp_id.send_replace(Some(session.id.to_string()));
        Ok(session)
    }

    /// Sends the prompt, and returns the turn's end.
    async fn take(
        &self,
        agent: &ConnectionTo<Agent>,
        session: &Session,
        turn: &Turn,
    ) -> Result<Update, Fault> {
        let cancel = || {
            agent
                .send_notification(CancelNotification::new(session.id.clone()))
                .map_err(|_| Fault::Closed)
        };
        let orphans = Orphans::from_now().await;
        let prompt = vec![ContentBlock::Text(TextContent::new(
            turn.prompt.text.clone(),
        ))];
        let mut answer = pin!(
            agent
                .send_request(PromptRequest::new(session.id.clone(), prompt))
                .block_task()
        );
        let answer = tokio::select! {
            answer = &mut answer => answer,
            () = turn.cancel.cancelled() => {
                cancel()?;
                timeout(GRACE, answer).await.map_err(|_| Fault::IgnoredCancel)?
            }
        };
        if answer.as_ref().is_err_and(is_incoming_transport_closed) {
            return Err(Fault::Closed);
        }
        let answer = answer.map(|answer| answer.stop_reason);
        if let Some(end) = self
            .current
            .with(|course| course.answered(answer))
            .flatten()
        {
            return Ok(end);
        }
        let mut unfinished = tokio::select! {
            biased;
            unfinished = self.wait_for_background(turn) => unfinished,
            () = agent.incoming_closed() => return Err(Fault::Closed),
            () = turn.cancel.cancelled() => return cancel().map(|()| Update::End(Ending::Cancelled, None)),
        };
        unfinished.extend(orphans.lingering().await);
        self.current
            .with(|course| course.conclude(&unfinished))
            .ok_or(Fault::Closed)
    }

    /// Returns what is unfinished when the wait is over.
    async fn wait_for_background(&self, turn: &Turn) -> Vec<Text> {
        let running = || {
            self.current
                .with(|course| course.background.running())
                .unwrap_or_default()
        };
        let (work, patience) = (running(), turn.prompt.background_wait);
        if patience.is_zero() {
            return work;
        }
        if !work.is_empty() {
            turn.report(Update::Activity(
                phrase!(
                    "stored-agent-waiting",
                    patience = patience,
                    things = listed(&work)
                )
                .into(),
            ));
        }
        let _ = timeout(patience, self.current.settled()).await;
        let mut work = running();
        if work.is_empty() && self.current.with(|course| course.background.is_busy()) == Some(true)
        {
            work.push(phrase!("stored-part-follow-up").into());
        }
        work
    }
}

/// Runs a `step` that the protocol has no cancel for.
async fn before_prompt<T>(
    turn: &Turn,
    step: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    match turn
        .cancel
        .run_until_cancelled(timeout(OPEN_PATIENCE, step))
        .await
    {
        Some(Ok(result)) => result,
        Some(Err(_)) => Err(Fault::silent_for(OPEN_PATIENCE)),
        None => Err(Fault::NoSession(
            phrase!("stored-part-cancelled-first").into(),
        )),
    }
}

/// This is done before every prompt, since both the config and the agent can change the mode.
async fn enter_mode(
    agent: &ConnectionTo<Agent>,
    Session { id, modes, .. }: &Session,
    turn: &Turn,
    current: &Current,
) -> Result<(), Fault> {
    let prompt = &turn.prompt;
    match modes.choose(prompt.mode.as_deref(), prompt.permissions)? {
        Some(mode) => modes.enter(agent, id, mode).await?,
        None if prompt.permissions == Permissions::Grant => {}
        None => drop(current.with(Course::watch_for_unasked_changes)),
    }
    Ok(())
}

const PROBE_PATIENCE: Duration = Duration::from_secs(45);

/// Starts the agent, returns its session's modes, and stops it again. No prompt is sent.
pub async fn probe(config: &AcpConfig) -> anyhow::Result<Modes> {
    let scratch = unblock(tempfile::tempdir).await?;
    let cwd = config.cwd.as_deref().unwrap_or(scratch.path());
    let mut command = command_of(config)?;
    let marker = format!("probe-{:x}", fastrand::u64(..));
    command.current_dir(cwd).env(Work::MARKER_VAR, &marker);
    let work = Work::of_wrapper(Some(marker));
    let (_agent, Pipes(stdin, stdout, mut stderr)) =
        AgentProcess::start(command).map_err(|why| anyhow!(why))?;
    let draining =
        tokio::spawn(async move { tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await });

    let opening = Opening {
        cwd,
        earlier: None,
        auth_method: config.auth_method.as_deref(),
        takes_questions: false,
    };
    let streams = ByteStreams::new(stdin.compat_write(), json_lines::mended(stdout).compat());
    let connected = Client
        .v1()
        .connect_with(streams, async |agent| Ok(opening.open(&agent).await));
    let opened = match timeout(PROBE_PATIENCE, connected).await {
        Ok(opened) => opened.unwrap_or(Err(Fault::Closed)),
        Err(_) => Err(Fault::silent_for(PROBE_PATIENCE)),
    };
    unblock(move || work.stop_tree(EXIT_PATIENCE)).await;
    draining.abort();
    Ok(opened?.modes)
}
