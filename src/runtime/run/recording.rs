//! A wrapper's dealings with the ledger. Past bad usage, each fault here is a warning, and each wait is short.

use std::cell::{Cell, RefCell};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use taskbell_commands::Ledger;
use taskbell_commands::terminal::TASK_ID_VAR;
use taskbell_core::sweep::Mode;
use taskbell_core::{
    Ending, Error, Finish, NewTask, Redactor, Result, Status, Task, TaskId, Timestamp, text,
};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::courier;
use super::detach::DETACHED_VAR;
use super::job::Exit;
use crate::runtime::app::App;
use crate::runtime::os::{self, Process};
use crate::runtime::process::logs::{LogWriter, Logs};
use crate::runtime::process::receipts::{Receipt, Receipts};
use crate::runtime::process::{Work, unblock};
use crate::runtime::warn;

/// The longest that the ledger may delay the start of a job.
const START_PATIENCE: Duration = Duration::from_secs(3);
/// The longest that a ledger which has been answering may delay the end.
const END_PATIENCE: Duration = Duration::from_secs(10);
/// A job shorter than this costs no write between its start and its end.
const SETTLING: Duration = Duration::from_millis(150);
/// How often progress is written, and the record read for a cancel.
const TICK: Duration = Duration::from_secs(1);
const REMOTE_TICK: Duration = Duration::from_secs(2);
const LONGEST_LEASE: Duration = Duration::from_secs(60);
/// A busy machine can hold a renewal up for seconds.
const SHORTEST_LEASE: Duration = Duration::from_secs(10);
const RENEWALS_PER_LEASE: u32 = 3;
/// A canceller commits, and then knocks. The second may not have happened when we see the first.
const KNOCK_DELAY: Duration = Duration::from_millis(500);

/// One task, from before its work starts until its end is safe.
pub struct Recording<'a> {
    app: &'a App,
    ledger: Result<Arc<dyn Ledger>>,
    receipts: Receipts,
    id: TaskId,
    new: NewTask,
    work: Work,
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

/// How long a sign of life counts, where the sweeper cannot see our processes. A short grace asks for a short lease,
/// but a remote ledger's grace is not known here.
fn lease(app: &App) -> Duration {
    if app.is_remote() {
        LONGEST_LEASE
    } else {
        app.config
            .settings
            .lost_grace
            .clamp(SHORTEST_LEASE, LONGEST_LEASE)
    }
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
        new.lease_ms = lease(app).as_millis().try_into().ok();
        new.handle = (!app.is_remote()).then(|| work.handle());
        let mut recording = Self {
            app,
            ledger: app
                .ledger()
                .map_err(|error| Error::Unavailable(format!("{error:#}"))),
            receipts: Receipts::new(&app.paths.state_dir, app.remote_name()),
            id,
            new: new.admitted(&app.config.settings.redactor)?,
            work,
            is_created: Cell::new(false),
            renewed_at: Cell::new(app.registry.now()),
            fate: RefCell::default(),
            canceller: Cell::new(None),
            knock: Notify::new(),
        };
        match within(START_PATIENCE, recording.create_under_parent()).await {
            Err(Error::Unavailable(fault)) => warn(format_args!(
                "the job runs, but is not recorded yet: {fault}"
            )),
            Ok(task) if calls_for_stop(task.status) => {
                recording.fate.replace(Some(Fate::Recorded));
                recording.hand_over().await;
                let reason = task.error.unwrap_or_default();
                return Err(Error::Refused(format!(
                    "task {} is cancelled, and nothing was started. {reason}",
                    task.task_id.short()
                )));
            }
            created => drop(created?),
        }
        Ok(recording)
    }

    /// Without `--parent`, the task that we run inside is the parent, if it can be: it may be another ledger's, or
    /// too deep in its tree.
    async fn create_under_parent(&mut self) -> Result<Task> {
        if let (None, Ok(parent)) = (&self.new.parent_task_id, std::env::var(TASK_ID_VAR)) {
            self.new.parent_task_id = Some(parent);
            match self.create().await {
                created @ (Ok(_) | Err(Error::Unavailable(_))) => return created,
                Err(_) => self.new.parent_task_id = None,
            }
        }
        self.create().await
    }

    async fn create(&self) -> Result<Task> {
        let task = self.ledger()?.create(self.new.clone()).await?.task;
        self.is_created.set(true);
        self.app.nudge();
        Ok(task)
    }

    fn ledger(&self) -> Result<&dyn Ledger> {
        self.ledger.as_deref().map_err(Error::clone)
    }

    pub fn id(&self) -> &TaskId {
        &self.id
    }

    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn program(&self) -> &str {
        self.new.program.as_deref().unwrap_or_default()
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
        self.ledger()?.finish(self.id.as_str(), finish).await
    }

    /// The end of the log, as a chat would get it.
    pub async fn logged_tail(&self, is_growing: bool) -> Option<String> {
        let logs = Logs::new(&self.app.paths.state_dir);
        let (id, redactor) = (self.id.clone(), self.redactor().clone());
        unblock(move || logs.tail(&id, is_growing, &redactor)).await
    }

    pub fn timed_out(&self) -> Finish {
        // Someone else may record `timed_out` for a task that has no timeout.
        let without_limit = || Finish::with_error(Ending::TimedOut, "It ran past its timeout.");
        self.timeout().map_or_else(without_limit, Finish::timed_out)
    }

    /// Notes an [`os::KNOCK`], and has [`Self::watch`] look at once.
    pub fn knock(&self, sender: Option<Process>) {
        self.canceller.set(sender);
        self.knock.notify_one();
    }

    /// Whether another process is stopping the work, and will see to the notice.
    pub fn was_knocked(&self) -> bool {
        self.canceller.get().is_some()
    }

    /// Why whoever knocked is stopping the work. It takes the record's word, since anyone can send that signal.
    pub async fn reason_for_knock(&self) -> Option<Status> {
        self.canceller.get()?;
        within(TICK, self.report(None))
            .await
            .ok()
            .map(|task| task.status)
            .filter(|&status| calls_for_stop(status))
    }

    /// Stops what is left of `work` after `head_start`.
    pub async fn stop_tree(&self, work: &Work, head_start: Duration) {
        let mut work = work.clone();
        work.canceller = self.canceller.get();
        unblock(move || work.stop_tree(head_start)).await;
    }

    /// Reports `progress` and keeps the record alive. Returns when it says that the work should stop, and why.
    pub async fn watch(&self, work: &Work, mut progress: impl FnMut() -> Option<String>) -> Status {
        let is_local = !self.app.is_remote();
        let (mut pause, mut unreported) = (SETTLING, None);
        let mut is_settled = false;
        loop {
            let _ = timeout(pause, self.knock.notified()).await;
            pause = if is_local { TICK } else { REMOTE_TICK };
            unreported = progress().or(unreported);
            is_settled = is_settled || self.settle(work).await.is_ok();
            let Ok(task) = self.report(unreported.clone()).await else {
                continue;
            };
            unreported = None;
            if calls_for_stop(task.status) {
                if is_local && !self.was_knocked() {
                    let _ = timeout(KNOCK_DELAY, self.knock.notified()).await;
                }
                return task.status;
            }
        }
    }

    /// What a job that lasts is worth: a record that names its child, and the results that earlier runs left behind.
    async fn settle(&self, work: &Work) -> Result<()> {
        if !self.is_created.get() {
            self.create().await?;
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
    async fn report(&self, progress: Option<String>) -> Result<Task> {
        let (ledger, id) = (self.ledger()?, self.id.as_str());
        let now = self.now();
        let is_due = now.since(self.renewed_at.get()) >= lease(self.app) / RENEWALS_PER_LEASE;
        let renewed = match progress {
            Some(line) => ledger
                .progress(id, line)
                .await
                .inspect(|_| self.app.nudge())?,
            None if is_due || self.app.is_remote() => ledger.heartbeat(id).await?,
            None => return Ok(ledger.get(id).await?.task),
        };
        self.renewed_at.set(now);
        Ok(renewed)
    }

    /// Makes the outcome safe: first in a receipt, then in the ledger. Returns the status that the ledger now has.
    pub async fn end(&self, mut finish: Finish) -> Option<Status> {
        finish.ended_at.get_or_insert_with(|| self.now());
        let finish = finish
            .admitted(self.redactor())
            .inspect_err(|error| warn(error))
            .ok()?;
        let receipt = Receipt {
            ledger: self.app.remote_name(),
            task: self.new.clone(),
            finish,
        };
        let (receipts, id, copy) = (self.receipts.clone(), self.id.clone(), receipt.clone());
        let has_receipt = unblock(move || receipts.write(&id, &copy)).await.is_ok();
        let recorded = within(
            if self.is_created.get() {
                END_PATIENCE
            } else {
                TICK
            },
            self.commit(&receipt),
        )
        .await;
        let fate = match &recorded {
            Ok(_) => {
                self.receipts.remove(&self.id).await;
                Fate::Recorded
            }
            Err(error) if has_receipt => {
                self.receipts.sync_names().await;
                warn(format_args!(
                    "the result is kept in a receipt, to be recorded later: {error}"
                ));
                // A receipt that took the last of the room may wait for days.
                if self.app.is_remote() || self.receipts.has_room(&self.id).await {
                    Fate::InReceipt
                } else {
                    Fate::Unrecorded(receipt.finish.into())
                }
            }
            Err(error) => {
                warn(format_args!("the result could not be recorded: {error}"));
                Fate::Unrecorded(receipt.finish.into())
            }
        };
        self.fate.replace(Some(fate));
        recorded.ok()
    }

    async fn commit(&self, receipt: &Receipt) -> Result<Status> {
        let ledger = self.ledger()?;
        // Earlier results go first, but a fault in one of them is not ours.
        let _ = self
            .receipts
            .replay_except(Some(&self.id), ledger, Mode::Apply)
            .await;
        Ok(receipt.record(ledger).await?.status)
    }

    /// Sees the notice off. A ledger that did not take the end is not waited for again.
    pub async fn hand_over(self) {
        match self.fate.take() {
            Some(Fate::Recorded) => self.deliver_and_close().await,
            Some(Fate::InReceipt) if self.app.is_remote() => {
                if let Err(error) = courier::start(self.app) {
                    warn(format_args!("the receipt waits for the next run: {error}"));
                }
            }
            Some(Fate::Unrecorded(finish)) => self.app.announce_unrecorded(self.new, *finish).await,
            Some(Fate::InReceipt) | None => {}
        }
    }

    async fn deliver_and_close(&self) {
        if self.was_knocked() {
            self.app.nudge();
        } else {
            self.app.hand_over(Some(&self.id)).await;
        }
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
