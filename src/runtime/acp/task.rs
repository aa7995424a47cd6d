//! The wrapper of one prompt.

use std::ffi::OsString;
use std::pin::pin;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use taskbell_commands::terminal::ACP_SESSION_VAR;
use taskbell_core::route::SessionKey;
use taskbell_core::{AgentId, Ending, Finish, NewTask, Status, TaskId, phrase};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::agent::{Agent, EXIT_PATIENCE, Pipes, command_of};
use super::connection::Connection;
use super::transcript::{self, Transcript};
use super::{Prompt, Turn, Update, persistent};
use crate::config::AcpConfig;
use crate::runtime::app::App;
use crate::runtime::os::{Event, Signals};
use crate::runtime::process::sessions::{Lifetime, OpenSession, Sessions};
use crate::runtime::process::{Work, unblock};
use crate::runtime::run::{Exit, Output, Recording, detach};
use crate::runtime::warn;

/// The sweeper closes a session that the ledger is too busy to.
const CLOSE_PATIENCE: Duration = Duration::from_secs(3);
/// Long enough for a build. What runs for longer may be a server, which would never end.
const BACKGROUND_WAIT: Duration = Duration::from_secs(600);

/// A prompt for a configured agent.
pub struct Ask<'a> {
    pub agent: AgentId,
    pub config: &'a AcpConfig,
    /// Its `task` is the prompt.
    pub new: NewTask,
    pub is_persistent: bool,
    pub is_detached: bool,
    /// Whether an agent with no `cwd` gets an empty folder, and not this process's.
    pub has_own_folder: bool,
    /// Variables that the agent does not get.
    pub unset: Vec<OsString>,
}

/// Why we cancelled a turn.
#[derive(Clone, Copy)]
enum Reason {
    Overdue,
    Ledger(Status),
    Signal(Signal),
}

/// Runs the prompt to its end as a task.
pub async fn run(app: &App, ask: Ask<'_>, signals: Signals) -> anyhow::Result<Exit> {
    let Ask {
        agent,
        config,
        mut new,
        is_persistent,
        is_detached,
        has_own_folder,
        unset,
    } = ask;
    let id = TaskId::random();
    let lifetime = if is_persistent {
        Lifetime::Persistent(persistent::conversation(app, &new).await?)
    } else {
        Lifetime::OneShot
    };
    let suffix = match &lifetime {
        Lifetime::OneShot => id.as_str(),
        Lifetime::Persistent(conversation) => {
            conversation.as_ref().map_or("terminal", SessionKey::as_str)
        }
    };
    let key: SessionKey = format!("agent:{agent}:acp:{suffix}").parse()?;
    // A persistent agent is not this task's to stop, so then the wrapper has no tree.
    let mut work = Work::of_wrapper((!is_persistent).then(|| id.to_string()));
    work.winds_down = true;
    let session = OpenSession {
        name: id.short().into(),
        key: key.clone(),
        lifetime,
        work: work.clone(),
        acp_id: None,
    };
    let prompt = Prompt {
        text: new.task.clone(),
        grant_permissions: config.grant_permissions,
        mode: config.mode.clone(),
        auth_method: config.auth_method.clone(),
        // A persistent agent's work goes on anyway, and waiting for it would hold up the next prompt.
        background_wait: config.background_wait.unwrap_or(if is_persistent {
            Duration::ZERO
        } else {
            BACKGROUND_WAIT
        }),
        keeps_agent: is_persistent,
    };
    let mut command = command_of(config)?;
    if let Some(cwd) = &config.cwd {
        command.current_dir(cwd);
    } else if !has_own_folder {
        command.current_dir(std::env::current_dir()?);
    }
    new.child_session_key = Some(key);
    let recording = Recording::begin(app, id, new, work).await?;
    if is_detached {
        detach::release(recording.id())?;
    }

    for name in unset {
        command.env_remove(name);
    }
    let (speech, spoken) = unbounded_channel();
    let printing = tokio::spawn(transcript::print(spoken));
    let (updates, heard) = unbounded_channel();
    let turn = Turn {
        prompt,
        updates,
        cancel: CancellationToken::new(),
    };
    let story = Output::new(None);
    let transcript = Transcript::new(Output::new(Some(recording.log())), story.clone(), speech);
    let wrapper = Wrapper {
        app,
        recording: &recording,
        signals,
        cancel: turn.cancel.clone(),
        story,
    };
    let exit = if is_persistent {
        let asking = persistent::ask(app, session, command, turn);
        tokio::join!(
            asking,
            wrapper.see_through(recording.work(), None, transcript, heard)
        )
        .1?
    } else {
        recording.introduce(&mut command);
        command.env(ACP_SESSION_VAR, session.key.as_str());
        wrapper
            .one_shot(session, command, turn, (transcript, heard))
            .await?
    };
    drop(wrapper);
    recording.hand_over().await;
    // A reader that has gone does not change how the task ended.
    let _ = printing.await;
    Ok(exit)
}

struct Wrapper<'a> {
    app: &'a App,
    recording: &'a Recording<'a>,
    signals: Signals,
    cancel: CancellationToken,
    story: Output,
}

impl Wrapper<'_> {
    async fn one_shot(
        &self,
        mut session: OpenSession,
        command: Command,
        turn: Turn,
        (transcript, heard): (Transcript, UnboundedReceiver<Update>),
    ) -> anyhow::Result<Exit> {
        let sessions = Sessions::new(&self.app.paths.state_dir);
        let started = start(command, &sessions, &session.name).await;
        let (agent, link) = started.map_err(|error| turn.fail(error)).ok().unzip();
        session.work.child = agent.as_ref().and_then(Agent::process);
        let (saving, saved) = (sessions.clone(), session.clone());
        // Without the file, only the sweeper's repair is lost, and only if we die.
        let _ = unblock(move || saving.save(&saved)).await;

        let serving = async {
            let Some((agent, (pipes, connection))) = agent.as_ref().zip(link) else {
                return;
            };
            let (only, mut turns) = unbounded_channel();
            let _ = only.send(turn);
            drop(only);
            if let Some((turn, end)) = agent.serve(pipes, &connection, &mut turns).await {
                turn.report(end);
            }
        };
        let ((), exit) = tokio::join!(
            serving,
            self.see_through(&session.work, agent.as_ref(), transcript, heard)
        );
        self.recording.stop_tree(&session.work, EXIT_PATIENCE).await;
        // A remote ledger's child session goes with its task.
        let is_closed = self.app.is_remote()
            || matches!(
                timeout(
                    CLOSE_PATIENCE,
                    self.app.registry.sessions().close(session.key)
                )
                .await,
                Ok(Ok(()))
            );
        if is_closed {
            unblock(move || sessions.remove(&session.name)).await;
        }
        exit
    }

    /// Follows the turn, cancels it if there is reason to, and records its end.
    async fn see_through(
        &self,
        work: &Work,
        agent: Option<&Agent>,
        transcript: Transcript,
        heard: UnboundedReceiver<Update>,
    ) -> anyhow::Result<Exit> {
        let Self {
            recording,
            signals,
            cancel,
            story,
            ..
        } = self;
        let redactor = recording.redactor().clone();
        let mut following = pin!(unblock(move || transcript.follow(heard, &redactor)));
        let mut ended_in_ledger =
            pin!(recording.watch(work, || story.progress(recording.redactor())));
        let mut overdue = pin!(recording.overdue());
        let mut reason = None;
        let finish = loop {
            let why = tokio::select! {
                finish = &mut following => break finish,
                () = &mut overdue, if reason.is_none() => Reason::Overdue,
                status = &mut ended_in_ledger, if reason.is_none() => Reason::Ledger(status),
                event = signals.next() => match event? {
                    Event::Key(signal) | Event::Sent(signal) => Reason::Signal(signal),
                    Event::Knock(sender) => { recording.knock(sender); continue }
                    Event::Child => { agent.map(Agent::reap); continue }
                    Event::Resize => continue,
                },
            };
            reason.get_or_insert(why);
            cancel.cancel();
        };
        let (exit, finish) = conclude(finish, reason, recording);
        if let Some(error) = &finish.error {
            warn(error);
        } else if finish.status == Ending::Cancelled {
            warn("The task was cancelled.");
        } else if finish.terminal_outcome.is_some() {
            warn(
                finish
                    .summary
                    .as_deref()
                    .and_then(|summary| summary.split("\n\n").next())
                    .unwrap_or_default(),
            );
        }
        recording.end(finish).await;
        Ok(exit)
    }
}

/// Starts a one-shot agent. Unless `command` has a folder, it gets that of the session called `name`.
async fn start(
    mut command: Command,
    sessions: &Sessions,
    name: &str,
) -> Result<(Agent, (Pipes, Connection)), String> {
    let cwd = match command.get_current_dir() {
        Some(cwd) => cwd.to_owned(),
        None => {
            let (sessions, name) = (sessions.clone(), name.to_owned());
            unblock(move || sessions.own_folder(&name))
                .await
                .map_err(|error| {
                    phrase!("stored-agent-no-folder", error = error.to_string()).to_string()
                })?
        }
    };
    command.current_dir(&cwd);
    let (agent, pipes) = Agent::start(command)?;
    Ok((agent, (pipes, Connection::new(cwd, None))))
}

/// Once we have cancelled, our reason is how the task ended, whatever the agent answered.
fn conclude(finish: Finish, reason: Option<Reason>, recording: &Recording<'_>) -> (Exit, Finish) {
    let (exit, mut overruled) = match reason {
        None => {
            return (
                Exit::Code(u8::from(finish.status != Ending::Succeeded)),
                finish,
            );
        }
        Some(Reason::Overdue | Reason::Ledger(Status::TimedOut)) => {
            (Exit::TIMED_OUT, recording.timed_out())
        }
        Some(Reason::Ledger(_)) => (Exit::Code(1), Finish::new(Ending::Cancelled)),
        Some(Reason::Signal(signal)) => (
            Exit::Signal(signal as i32),
            Finish::with_error(
                Ending::Cancelled,
                phrase!("stored-stopped-by", signal = signal.as_str()),
            ),
        ),
    };
    overruled.log_tail = finish.log_tail;
    (exit, overruled)
}
