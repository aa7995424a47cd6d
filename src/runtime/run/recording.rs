//! A wrapper's dealings with the ledger. Past bad usage, each fault here is a warning, and each wait is short.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use futures_util::{FutureExt, TryStreamExt};
use taskbell_commands::Ledger;
use taskbell_commands::ops::{CreateTask, FinishTask, GetFlow, Heartbeat, ReportProgress};
use taskbell_commands::relay::Relay;
use taskbell_commands::terminal::{TASK_ID_VAR, adopting_parent};
use taskbell_core::files::Gathered;
use taskbell_core::message::{LeftOut, Omission};
use taskbell_core::registry::Mode;
use taskbell_core::task::Progress;
use taskbell_core::task::cancelled_with;
use taskbell_core::work::{ChangeKind, Watch};
use taskbell_core::{
    Ending, Error, Finish, NewTask, NotifyPolicy, Redactor, Result, Status, Task, TaskId, Text,
    Timestamp, limits, phrase, text,
};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::detach::DETACHED_VAR;
use super::{Exit, resender};
use crate::runtime::app::App;
use crate::runtime::lease::Lease;
use crate::runtime::os::{self, Process};
use crate::runtime::process::logs::{LogWriter, Logs};
use crate::runtime::process::receipts::{Receipt, Receipts, conceding};
use crate::runtime::process::{GRACE, Work, unblock};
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
    relay: Relay,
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
    kept: RefCell<Option<Kept>>,
    canceller: Cell<Option<Process>>,
    look_now: Notify,
}

enum Kept {
    Recorded,
    InReceipt,
    /// The disk has no room for it, so only we can tell of it.
    Unrecorded(Box<Finish>),
}

/// As an `async fn` it would hold `call` twice, and that is large.
fn within<T>(
    patience: Duration,
    call: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    let silent = move |_| {
        Error::Unavailable(format!(
            "the ledger did not answer within {}",
            text::duration(patience)
        ))
    };
    timeout(patience, call).map(move |answer| answer.map_err(silent)?)
}

async fn create(app: &App, relay: &Relay, ledger: &Ledger, new: NewTask) -> Result<Task> {
    if let Some(task) = relay.record(ledger, &new, None).await {
        return Ok(task);
    }
    let created = conceding(new, warn, |new| ledger.call::<CreateTask>((), new)).await?;
    app.registry.tasks().prepare_to_finish();
    app.nudge();
    Ok(created.task)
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
            relay: Relay::default(),
            receipts: Receipts::new(&app.paths.state_dir, app.remote_name()).complaining_aloud(),
            id,
            new: new.admitted(&app.config.settings.redactor)?,
            work,
            attach: Vec::new(),
            is_created: Cell::new(false),
            renewed_at: Cell::new(app.registry.now()),
            kept: RefCell::default(),
            canceller: Cell::new(None),
            look_now: Notify::new(),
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
                recording.kept.replace(Some(Kept::Recorded));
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
        recording.close().await;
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
        let (app, relay) = (self.app, &self.relay);
        let ledger = self.ledger.as_ref().map_err(Error::clone)?;
        let task = adopting_parent(&mut self.new, |new| create(app, relay, ledger, new)).await?;
        self.is_created.set(true);
        Ok(task)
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

    pub fn is_of_a_job(&self) -> bool {
        self.new.job().is_some()
    }
}

/// A job shorter than this costs no write between its start and its end.
const SETTLING: Duration = Duration::from_millis(150);
const REMOTE_TICK: Duration = Duration::from_secs(2);
/// A full daemon drops its streams first, and must not have them all back at once.
const RECONNECT: Duration = Duration::from_secs(30);
/// A canceller commits, and then signals. The second may not have happened when we see the first.
const SIGNAL_DELAY: Duration = Duration::from_millis(500);
/// By then, whoever is stopping the tree from outside has finished, or has died trying.
pub const STOPPER_HEAD_START: Duration = GRACE.saturating_add(Duration::from_secs(3));

// While the work runs: progress, signs of life, and learning that it is to stop.
impl Recording<'_> {
    /// Notes who sent a [`STOPPING`](crate::runtime::os::STOPPING), and has [`Self::watch`] look at once.
    pub fn note_canceller(&self, sender: Option<Process>) {
        self.canceller.set(sender);
        self.look_now.notify_one();
    }

    /// Whether another process is stopping the work, and will see to the notice.
    pub fn has_canceller(&self) -> bool {
        self.canceller.get().is_some()
    }

    /// How long to leave the stopping of the work to another process.
    pub fn head_start(&self) -> Duration {
        if self.has_canceller() {
            STOPPER_HEAD_START
        } else {
            Duration::ZERO
        }
    }

    /// Why the canceller is stopping the work. It takes the record's word, since anyone can send that signal.
    pub async fn cancellers_reason(&self) -> Option<Status> {
        self.canceller.get()?;
        within(TICK, self.report(None))
            .await
            .ok()
            .map(|task| task.status())
            .filter(|&status| calls_for_stop(status))
    }

    /// Stops what is left of `work` after `head_start`.
    pub async fn stop_tree(&self, work: &Work, head_start: Duration) {
        let mut work = work.clone();
        work.canceller = self.canceller.get();
        unblock(move || work.stop_tree(head_start)).await;
    }

    /// Reports `progress` and keeps the record alive. Returns when it says that the work should stop, and why.
    pub async fn watch(&self, work: &Work, progress: impl FnMut() -> Option<Text>) -> Status {
        let listening = async {
            sleep(SETTLING).await;
            loop {
                let _ = self.look_at_its_end().await;
                sleep(RECONNECT).await;
            }
        };
        tokio::select! {
            status = self.keep_reporting(work, progress) => status,
            never = listening, if self.app.is_remote() => never,
        }
    }

    /// Nobody can signal from another machine. Without the stream, the next heartbeat finds out.
    async fn look_at_its_end(&self) -> Result<()> {
        let mut watch = Watch::default();
        (watch.after, watch.task) = (Some(0), Some(self.id.to_string()));
        let mut changes = self.ledger()?.changes(watch).await?;
        while let Some(change) = changes.try_next().await? {
            if change.kind == ChangeKind::Ended {
                self.look_now.notify_one();
            }
        }
        Ok(())
    }

    async fn keep_reporting(
        &self,
        work: &Work,
        mut progress: impl FnMut() -> Option<Text>,
    ) -> Status {
        let is_local = !self.app.is_remote();
        let (mut pause, mut unreported) = (SETTLING, None);
        let mut is_settled = false;
        loop {
            let _ = timeout(pause, self.look_now.notified()).await;
            pause = if is_local { TICK } else { REMOTE_TICK };
            unreported = progress().or(unreported);
            is_settled = is_settled || self.settle(work).await.is_ok();
            let Ok(task) = self.report(unreported.clone()).await else {
                continue;
            };
            unreported = None;
            if calls_for_stop(task.status()) {
                if is_local && !self.has_canceller() {
                    let _ = timeout(SIGNAL_DELAY, self.look_now.notified()).await;
                }
                return task.status();
            }
        }
    }

    /// What a job that lasts is worth: a record that names its child, and the results that earlier runs left behind.
    async fn settle(&self, work: &Work) -> Result<()> {
        if !self.is_created.get() {
            create(self.app, &self.relay, self.ledger()?, self.new.clone()).await?;
            self.is_created.set(true);
        }
        if work.child.is_some() && !self.app.is_remote() {
            self.app
                .registry
                .tasks()
                .attach(&self.id, work.handle())
                .await?;
        }
        if self
            .receipts
            .replay(self.ledger()?, Mode::Apply)
            .await
            .is_ok_and(|recovered| !recovered.is_empty())
        {
            self.app.nudge();
        }
        Ok(())
    }

    /// Returns the task as it stands.
    async fn report(&self, progress: Option<Text>) -> Result<Task> {
        let (ledger, id) = (self.ledger()?, self.id.as_str());
        let now = self.now();
        let is_due = now.since(self.renewed_at.get()) >= Lease::of(self.app).renewal_interval();
        let renewed = match progress {
            Some(summary) => ledger
                .call::<ReportProgress>(id, Progress::from(summary))
                .await
                .inspect(|_| self.app.nudge())?,
            None if is_due || self.app.is_remote() => ledger.call::<Heartbeat>(id, ()).await?,
            None => return Ok(ledger.get(id).await?.task),
        };
        self.renewed_at.set(now);
        Ok(renewed)
    }
}

// The task's timeout, which its wrapper enforces.
impl Recording<'_> {
    fn timeout(&self) -> Option<Duration> {
        self.new.timeout_ms.map(Duration::from_millis)
    }

    /// Returns once the task's timeout has passed, if it has one.
    pub async fn overdue(&self) {
        let Some(timeout) = self.timeout() else {
            return std::future::pending().await;
        };
        sleep(timeout).await;
        let work = self.work.clone();
        if unblock(move || work.holds_other_tasks()).await {
            // That cancels them before they die, which their wrappers would report as failures of their own.
            let _ = within(START_PATIENCE, self.record_timeout()).await;
        }
    }

    async fn record_timeout(&self) -> Result<Task> {
        let mut finish = self.timed_out();
        finish.exit_code = Some(Exit::TIMED_OUT.code().into());
        finish.log_tail = self.logged_tail(true).await;
        self.ledger()?
            .call::<FinishTask>(self.id.as_str(), finish)
            .await
    }

    pub fn timed_out(&self) -> Finish {
        // Someone else may record `timed_out` for a task that has no timeout.
        let without_limit = || Finish::with_error(Ending::TimedOut, phrase!("stored-timeout"));
        self.timeout().map_or_else(without_limit, Finish::timed_out)
    }
}

/// The longest that a ledger which has been answering may delay the end.
const END_PATIENCE: Duration = Duration::from_secs(10);
/// The same for the files, which may cross a slow network. The notice does not wait that long.
const FILES_PATIENCE: Duration = Duration::from_mins(5);
/// Long enough for each attempt at a wake. Only a detached wrapper has one, so nobody waits for this.
const WAKE_PATIENCE: Duration = Duration::from_mins(3);

// After the work: making its result safe, and seeing the notice off.
impl Recording<'_> {
    /// Makes the outcome safe: first in a receipt, then in the ledger. Returns the status that the ledger now has.
    pub async fn end(&self, mut finish: Finish) -> Option<Status> {
        finish.ended_at.get_or_insert_with(|| self.now());
        let gathered = Gathered::from_patterns(&self.attach, None).await;
        gathered
            .left_out
            .iter()
            .take(3)
            .for_each(|file| warn(Error::from(file.clone())));
        gathered.add_to(&mut finish);
        let finish = finish
            .admitted(self.redactor())
            .inspect_err(|error| warn(error))
            .ok()?;
        let mut receipt = Receipt {
            ledger: self.app.remote_name(),
            task: self.new.clone(),
            finish,
            files: gathered.files,
        };
        (self.receipts)
            .hide_secrets(&self.id, &mut receipt, self.redactor())
            .await;
        let (receipts, id, copy) = (self.receipts.clone(), self.id.clone(), receipt.clone());
        let written = unblock(move || receipts.write(&id, &copy)).await;
        let patience = if self.is_created.get() {
            END_PATIENCE
        } else {
            TICK
        };
        // Side by side, since each waits for the disk.
        let (held, recorded) = tokio::join!(
            unblock(move || written.and_then(|file| file.sync_all().map(|()| file))),
            within(patience, self.commit(&receipt))
        );
        let has_receipt = held.is_ok();
        let kept = match &recorded {
            Ok(_) => self.attach(receipt).await,
            Err(error) if has_receipt => {
                self.receipts.sync_names().await;
                warn(format_args!(
                    "the result is kept in a receipt, to be recorded later: {error}"
                ));
                // A receipt that took the last of the room may wait for days.
                if self.app.is_remote() || self.receipts.has_room(&self.id).await {
                    self.receipts
                        .keep_files(&self.id, receipt, self.redactor())
                        .await;
                    Kept::InReceipt
                } else {
                    unrecorded(receipt)
                }
            }
            Err(error) => {
                warn(format_args!("the result could not be recorded: {error}"));
                unrecorded(receipt)
            }
        };
        self.kept.replace(Some(kept));
        recorded.ok()
    }

    /// The result is in the ledger, and its receipt stays until the files are too.
    async fn attach(&self, receipt: Receipt) -> Kept {
        if !receipt.files.is_empty() {
            self.app.nudge();
        }
        let attaching = async { receipt.attach(self.ledger()?, &self.id).await };
        let Err(error) = within(FILES_PATIENCE, attaching).await else {
            self.receipts.remove(&self.id).await;
            return Kept::Recorded;
        };
        warn(format_args!("the files will be attached later: {error}"));
        self.receipts
            .keep_files(&self.id, receipt, self.redactor())
            .await;
        if self.app.is_remote() {
            Kept::InReceipt
        } else {
            Kept::Recorded
        }
    }

    async fn commit(&self, receipt: &Receipt) -> Result<Status> {
        let ledger = self.ledger()?;
        // Earlier results go first, but a fault in one of them is not ours.
        let _ = self.receipts.replay(ledger, Mode::Apply).await;
        let task = match self
            .relay
            .record(ledger, &receipt.task, Some(&receipt.finish))
            .await
        {
            Some(task) => task,
            None => self.receipts.record(receipt, ledger).await?,
        };
        Ok(task.status())
    }

    /// Sees the notice off. A ledger that did not take the end is not waited for again.
    pub async fn close(self) {
        match self.kept.take() {
            Some(Kept::Recorded) => self.deliver_and_close().await,
            Some(Kept::InReceipt) if self.app.is_remote() => {
                if let Err(error) = resender::start(self.app) {
                    warn(format_args!("the receipt waits for the next run: {error}"));
                }
            }
            Some(Kept::Unrecorded(finish)) => self.app.announce_unrecorded(self.new, *finish).await,
            Some(Kept::InReceipt) | None => {}
        }
    }

    async fn deliver_and_close(&self) {
        let sending = async {
            if self.has_canceller() {
                self.app.nudge();
            } else {
                self.app.send_notices(Some(&self.id)).await;
            }
        };
        // There may be no daemon to try again, and a bot that embeds taskbell wakes no coding agent.
        let waking = async {
            if self.new.wake.is_some() {
                self.app.wake_agents(WAKE_PATIENCE).await;
            }
        };
        tokio::join!(biased; waking, sending);
        // No sweeper looks after the logs of a machine whose ledger is elsewhere.
        if let (true, Ok(ledger)) = (self.app.is_remote(), self.ledger()) {
            let logs = Logs::new(&self.app.paths.state_dir);
            within(END_PATIENCE, logs.keep_within_budget(ledger))
                .await
                .unwrap_or_else(warn);
        }
        if let Err(error) = self.app.registry.close().await {
            warn(error);
        }
    }
}

/// With no room for the result, there is none for its files.
fn unrecorded(
    Receipt {
        mut finish, files, ..
    }: Receipt,
) -> Kept {
    let lost = files
        .into_iter()
        .map(|file| LeftOut::new(file.name, Omission::NotKept));
    finish.left_out.extend(lost);
    finish.file_follows = false;
    Kept::Unrecorded(finish.into())
}
