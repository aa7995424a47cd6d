//! The wrapper of one prompt, the agent that it starts for a one-shot session, and the way back into an earlier session.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::pin::pin;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use taskbell_commands::terminal::ACP_SESSION_VAR;
use taskbell_core::question::NewQuestion;
use taskbell_core::route::SessionKey;
use taskbell_core::{
    AgentId, Ending, Error, Finish, NewTask, Result, Status, Task, TaskId, Text, phrase,
};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::{AgentProcess, Connection, EXIT_PATIENCE, Pipes, command_of};
use super::transcript::{self, Transcript};
use super::{Prompt, Turn, alongside, persistent};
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
    /// The session to go on in, whatever its kind.
    pub earlier: Option<Earlier>,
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
        earlier,
        is_detached,
        has_own_folder,
        unset,
    } = ask;
    let id = TaskId::random();
    let continues = earlier.is_some();
    let (lifetime, suffix) = match earlier {
        Some(earlier) => (earlier.lifetime, earlier.suffix),
        None if is_persistent => {
            let conversation = persistent::conversation(app, &new).await?;
            let suffix = conversation
                .as_ref()
                .map_or(TERMINAL, SessionKey::as_str)
                .to_owned();
            (Lifetime::Persistent(conversation), suffix)
        }
        None => (Lifetime::OneShot, id.to_string()),
    };
    let is_persistent = matches!(lifetime, Lifetime::Persistent(_));
    let key: SessionKey = format!("agent:{agent}:acp:{suffix}").parse()?;
    // A persistent agent is not this task's to stop, so then the wrapper has no tree.
    let mut work = Work::of_wrapper((!is_persistent).then(|| id.to_string()));
    work.winds_down = true;
    let mut session = OpenSession {
        name: id.short().into(),
        key: key.clone(),
        lifetime,
        work: work.clone(),
        acp_id: None,
    };
    let prompt = Prompt {
        text: new.task.clone(),
        task: id.clone(),
        answer_wait: config.answer_wait.unwrap_or(NewQuestion::DEFAULT_TIMEOUT),
        permissions: config.permissions,
        continues,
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
    let sessions = Sessions::new(&app.paths.state_dir);
    // Without one, all that is lost is the chance to go on in this session.
    let (place, bookmark) = unblock(move || {
        let bookmark = (!is_persistent)
            .then(|| Bookmark::take(&sessions, &suffix).ok())
            .flatten();
        (bookmark.as_ref().and_then(Bookmark::place), bookmark)
    })
    .await;
    if let Some(Place { acp_id, cwd }) = place {
        session.acp_id = Some(acp_id);
        command.current_dir(cwd);
    } else if let Some(cwd) = &config.cwd {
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
    let story = Output::new(None, recording.redactor());
    let transcript = Transcript::new(
        Output::new(Some(recording.log()), recording.redactor()),
        story.clone(),
        heard,
        speech,
    );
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
            wrapper.see_through(recording.work(), None, transcript)
        )
        .1?
    } else {
        recording.introduce(&mut command);
        command.env(ACP_SESSION_VAR, session.key.as_str());
        wrapper
            .one_shot(session, bookmark, command, turn, transcript)
            .await?
    };
    drop(wrapper);
    recording.close().await;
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
    /// Runs an agent that lives for this one prompt.
    async fn one_shot(
        &self,
        mut session: OpenSession,
        mut bookmark: Option<Bookmark>,
        command: Command,
        turn: Turn,
        transcript: Transcript,
    ) -> anyhow::Result<Exit> {
        let sessions = Sessions::new(&self.app.paths.state_dir);
        let started = start(self.app, command, &sessions, &session).await;
        let (agent, link) = started.map_err(|error| turn.fail(error)).ok().unzip();
        session.work.child = agent.as_ref().and_then(AgentProcess::process);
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
            // A reply can come as soon as the task has ended, however it ends.
            let mut opened = connection.acp_id.subscribe();
            let marking = async {
                if let (Ok(()), Some(mut taken)) = (opened.changed().await, bookmark.take()) {
                    let acp_id = opened.borrow().clone().unwrap_or_default();
                    let place = Place {
                        acp_id,
                        cwd: connection.cwd.clone(),
                    };
                    bookmark = unblock(move || taken.keep(&place).ok().map(|()| taken)).await;
                }
            };
            let failed = alongside(agent.serve(pipes, &connection, &mut turns), marking).await;
            if let Some((turn, end)) = failed {
                turn.report(end);
            }
        };
        let ((), exit) = tokio::join!(
            serving,
            self.see_through(&session.work, agent.as_ref(), transcript)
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
        agent: Option<&AgentProcess>,
        transcript: Transcript,
    ) -> anyhow::Result<Exit> {
        let Self {
            recording,
            signals,
            cancel,
            story,
            ..
        } = self;
        let redactor = recording.redactor().clone();
        let mut following = pin!(unblock(move || transcript.follow(redactor)));
        // Some agents say their model's error aloud, as its JSON, just before they report it.
        let progress = || story.progress().filter(|line| !line.contains("{\""));
        let mut ended_in_ledger = pin!(recording.watch(work, progress));
        let mut overdue = pin!(recording.overdue());
        let mut reason = None;
        let finish = loop {
            let why = tokio::select! {
                finish = &mut following => break finish,
                () = &mut overdue, if reason.is_none() => Reason::Overdue,
                status = &mut ended_in_ledger, if reason.is_none() => Reason::Ledger(status),
                event = signals.next() => match event? {
                    Event::Key(signal) | Event::Sent(signal) => Reason::Signal(signal),
                    Event::Stopping(sender) => { recording.note_canceller(sender); continue }
                    Event::Child => { agent.map(AgentProcess::reap); continue }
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

/// Starts a one-shot agent. Unless `command` has a folder, it gets that of its `session`.
async fn start<'a>(
    app: &'a App,
    mut command: Command,
    sessions: &Sessions,
    session: &OpenSession,
) -> Result<(AgentProcess, (Pipes, Connection<'a>)), Text> {
    let cwd = match command.get_current_dir() {
        Some(cwd) => cwd.to_owned(),
        None => {
            let (sessions, name) = (sessions.clone(), session.name.clone());
            unblock(move || sessions.own_folder(&name))
                .await
                .map_err(|error| phrase!("stored-agent-no-folder", error = error.to_string()))?
        }
    };
    command.current_dir(&cwd);
    let (agent, pipes) = AgentProcess::start(command)?;
    Ok((
        agent,
        (
            pipes,
            Connection::new(Some(app), cwd, session.acp_id.clone()),
        ),
    ))
}

/// Ends the key of a persistent session that has no conversation.
const TERMINAL: &str = "terminal";

/// A session that a prompt can go on in.
pub struct Earlier {
    pub agent: AgentId,
    lifetime: Lifetime,
    /// The end of its key: the id of its first task, or its conversation.
    suffix: String,
}

impl Earlier {
    /// The session that `task` ran in, if a prompt can follow there now.
    pub async fn of(app: &App, task: &Task) -> Result<Self> {
        let none =
            || Error::Refused(phrase!("stored-no-session", id = task.task_id.short()).into());
        let key = task.acp_session().ok_or_else(none)?;
        let (_, suffix) = key.as_str().split_once(":acp:").ok_or_else(none)?;
        let lifetime = match suffix {
            TERMINAL => Lifetime::Persistent(None),
            _ if suffix.contains(':') => Lifetime::Persistent(Some(suffix.parse::<SessionKey>()?)),
            _ => Lifetime::OneShot,
        };
        if matches!(lifetime, Lifetime::OneShot) {
            let path = Sessions::new(&app.paths.state_dir).bookmark(suffix);
            if app
                .registry
                .tasks()
                .get(key.as_str())
                .await?
                .task
                .is_active()
            {
                return Err(Error::Refused(phrase!("stored-session-busy").into()));
            }
            unblock(move || Place::in_file(&File::open(path).ok()?))
                .await
                .ok_or_else(none)?;
        }
        Ok(Self {
            agent: key.agent(),
            lifetime,
            suffix: suffix.into(),
        })
    }
}

/// What an agent needs to load a session.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    acp_id: String,
    cwd: PathBuf,
}

impl Place {
    fn in_file(file: &File) -> Option<Self> {
        serde_json::from_reader(io::BufReader::new(file)).ok()
    }
}

/// Keeps a one-shot session's [`Place`]. Whoever holds it has the session to themselves. Every call blocks.
struct Bookmark(File);

impl Bookmark {
    /// Waits for the session's last agent to have stopped.
    fn take(sessions: &Sessions, suffix: &str) -> io::Result<Self> {
        let file = crate::runtime::process::open_private(
            &sessions.bookmark(suffix),
            File::options().read(true).write(true),
        )?;
        file.lock().map(|()| Self(file))
    }

    fn place(&self) -> Option<Place> {
        Place::in_file(&self.0)
    }

    fn keep(&mut self, place: &Place) -> io::Result<()> {
        self.0.set_len(0)?;
        self.0.rewind()?;
        io::Write::write_all(&mut self.0, &serde_json::to_vec(place)?)
    }
}
