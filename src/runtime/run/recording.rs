//! A wrapper's dealings with the ledger. Past bad usage, each fault here is a warning, and each wait is short.

mod ending;
mod timing_out;
mod watching;

pub use self::watching::STOPPER_HEAD_START;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use taskbell_commands::Ledger;
use taskbell_commands::ops::{CreateTask, GetFlow};
use taskbell_commands::terminal::{TASK_ID_VAR, adopting_parent};
use taskbell_core::task::cancelled_with;
use taskbell_core::{
    Ending, Error, Finish, NewTask, NotifyPolicy, Redactor, Result, Status, Task, TaskId, Text,
    Timestamp, limits, phrase, text,
};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::detach::DETACHED_VAR;
use crate::runtime::app::App;
use crate::runtime::lease::Lease;
use crate::runtime::os::{self, Process};
use crate::runtime::process::logs::{LogWriter, Logs};
use crate::runtime::process::receipts::{Receipts, insisting};
use crate::runtime::process::{Work, unblock};
use crate::runtime::warn;

/// The longest that the ledger may delay the start of a job.
const START_PATIENCE: Duration = Duration::from_secs(3);
/// How much longer it may take to look at what the job is part of.
const LOOK_PATIENCE: Duration = Duration::from_secs(2);
/// How often progress is written, and the record read for a cancel.
const TICK: Duration = Duration::from_secs(1);

/// One task, from before its work starts until its end is safe.
pub struct Recording<'a> {
    app: &'a App,
    ledger: Result<Ledger>,
    receipts: Receipts,
    id: TaskId,
    new: NewTask,
    work: Work,
    /// Paths and globs, which are read when the work ends.
    attach: Vec<PathBuf>,
    /// Whether the ledger has the task.
    is_created: Cell<bool>,
    renewed_at: Cell<Timestamp>,
    /// What became of the result.
    fate: RefCell<Option<Fate>>,
    canceller: Cell<Option<Process>>,
    knock: Notify,
}

enum Fate {
    Recorded,
    InReceipt,
    /// The disk has no room for it, so only we can tell of it.
    Unrecorded(Box<Finish>),
}

async fn within<T>(patience: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = || {
        Error::Unavailable(format!(
            "the ledger did not answer within {}",
            text::duration(patience)
        ))
    };
    timeout(patience, call).await.map_err(|_| silent())?
}

async fn create(ledger: &Ledger, new: NewTask) -> Result<Task> {
    let created = insisting(new, warn, |new| ledger.call::<CreateTask>((), new));
    Ok(created.await?.task)
}

/// Whether the work of a task with this status has to be stopped.
pub fn calls_for_stop(status: Status) -> bool {
    matches!(status, Status::Cancelled | Status::TimedOut)
}

impl<'a> Recording<'a> {
    /// Records that the task has started. An error means that the work must not start: the usage is bad, or the
    /// task that it is part of has been called off.
    pub async fn begin(app: &'a App, id: TaskId, mut new: NewTask, work: Work) -> Result<Self> {
        (new.task_id, new.host, new.created_at) =
            (Some(id.clone()), os::host_name(), Some(app.registry.now()));
        new.lease_ms = Some(Lease::of(app).millis());
        new.handle = (!app.is_remote()).then(|| work.handle());
        let mut recording = Self {
            app,
            ledger: app
                .ledger()
                .map_err(|error| Error::Unavailable(format!("{error:#}"))),
            receipts: Receipts::new(&app.paths.state_dir, app.remote_name()).complaining_aloud(),
            id,
            new: new.admitted(&app.config.settings.redactor)?,
            work,
            attach: Vec::new(),
            is_created: Cell::new(false),
            renewed_at: Cell::new(app.registry.now()),
            fate: RefCell::default(),
            canceller: Cell::new(None),
            knock: Notify::new(),
        };
        let why = match within(START_PATIENCE, recording.create_under_parent()).await {
            Err(Error::Unavailable(fault)) => {
                let Ok(Some(why)) = within(LOOK_PATIENCE, recording.why_unwanted()).await else {
                    warn(format_args!(
                        "the job runs, but is not recorded yet: {fault}"
                    ));
                    return Ok(recording);
                };
                let cancelled = Finish::with_error(Ending::Cancelled, &why);
                recording.end(cancelled).await;
                why
            }
            Ok(task) if calls_for_stop(task.status()) => {
                recording.fate.replace(Some(Fate::Recorded));
                task.error().cloned().unwrap_or_default()
            }
            created => {
                recording.warn_if_unheard(&created?);
                return Ok(recording);
            }
        };
        let refusal = Error::refused(format!(
            "task {} is cancelled, and nothing was started. {why}",
            recording.id.short()
        ));
        recording.hand_over().await;
        Err(refusal)
    }

    /// A config that cannot be read may name a chat, and has been warned of already.
    fn warn_if_unheard(&self, task: &Task) {
        let has_chat = task.route.as_ref().is_some_and(|it| it.target().is_some());
        if self.new.expectation.is_some() && !has_chat && !self.app.config.is_stand_in {
            warn(
                "the job runs, but has no chat to tell if it is late or fails; give --to, or set default_to",
            );
        }
        // Whoever names a session may well expect it to hear. A child is heard of through its parent.
        let names_session =
            self.new.requester_session_key.is_some() && task.parent_task_id.is_none();
        if names_session
            && self.new.notify_policy.is_none()
            && task.notify_policy == NotifyPolicy::Silent
        {
            warn(
                "the job runs, but --session alone announces nothing; add --notify done_only, or --notify silent",
            );
        }
    }

    /// Whether what the task is part of has been called off. A ledger that takes no write can usually still be read.
    async fn why_unwanted(&self) -> Result<Option<Text>> {
        let ledger = self.ledger()?;
        if let Some(flow) = &self.new.parent_flow_id {
            let flow = ledger.call::<GetFlow>(flow, ()).await?.flow;
            if flow.cancel_requested_at.is_some() {
                let why = phrase!("stored-flow-cancelled", id = flow.flow_id.short());
                return Ok(Some(why.into()));
            }
        }
        let mut above = self.new.parent_task_id.clone();
        for _ in 0..limits::DEPTH {
            let Some(lookup) = above else { break };
            let ancestor = ledger.get(&lookup).await?.task;
            if calls_for_stop(ancestor.status()) {
                return Ok(cancelled_with(&ancestor).error);
            }
            above = ancestor.parent_task_id.map(|id| id.to_string());
        }
        Ok(None)
    }

    /// Has these paths and globs go with the result.
    pub fn attaching(self, attach: Vec<PathBuf>) -> Self {
        Self { attach, ..self }
    }

    async fn create_under_parent(&mut self) -> Result<Task> {
        let ledger = self.ledger.clone()?;
        let task = adopting_parent(&mut self.new, |new| create(&ledger, new)).await?;
        self.note_creation();
        Ok(task)
    }

    fn note_creation(&self) {
        self.is_created.set(true);
        self.app.nudge();
    }

    fn ledger(&self) -> Result<&Ledger> {
        self.ledger.as_ref().map_err(Error::clone)
    }

    pub fn id(&self) -> &TaskId {
        &self.id
    }

    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn redactor(&self) -> &Redactor {
        &self.app.config.settings.redactor
    }

    pub fn now(&self) -> Timestamp {
        self.app.registry.now()
    }

    pub fn log(&self) -> LogWriter {
        LogWriter::new(Logs::new(&self.app.paths.state_dir), self.id.clone())
    }

    /// Tells `command` which task it is part of, and where its own taskbell commands should go.
    pub fn introduce(&self, command: &mut Command) {
        self.app.paths.pass_to(command);
        command
            .env(TASK_ID_VAR, self.id.as_str())
            .env(Work::MARKER_VAR, self.id.as_str());
        command
            .env_remove(DETACHED_VAR)
            .env_remove(Work::SHARED_VAR);
    }

    /// The end of the log, as a chat would get it.
    pub async fn logged_tail(&self, is_growing: bool) -> Option<Text> {
        let logs = Logs::new(&self.app.paths.state_dir);
        let (id, redactor) = (self.id.clone(), self.redactor().clone());
        unblock(move || logs.tail(&id, is_growing, &redactor)).await
    }
}
