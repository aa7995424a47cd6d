//! While the work runs: progress, signs of life, and learning that it is to stop.

use std::time::Duration;

use futures_util::TryStreamExt;
use taskbell_commands::ops::{Heartbeat, Progress, ReportProgress};
use taskbell_core::registry::Mode;
use taskbell_core::work::{ChangeKind, Watch};
use taskbell_core::{Result, Status, Task, Text};
use tokio::time::{sleep, timeout};

use super::{Recording, TICK, calls_for_stop, create, within};
use crate::runtime::lease::Lease;
use crate::runtime::os::Process;
use crate::runtime::process::{GRACE, Work, unblock};

/// A job shorter than this costs no write between its start and its end.
const SETTLING: Duration = Duration::from_millis(150);
const REMOTE_TICK: Duration = Duration::from_secs(2);
/// A full daemon drops its streams first, and must not have them all back at once.
const RECONNECT: Duration = Duration::from_secs(30);
/// A canceller commits, and then knocks. The second may not have happened when we see the first.
const KNOCK_DELAY: Duration = Duration::from_millis(500);
/// By then, whoever is stopping the tree from outside has finished, or has died trying.
pub const STOPPER_HEAD_START: Duration = GRACE.saturating_add(Duration::from_secs(3));

impl Recording<'_> {
    /// Notes an [`KNOCK`](crate::runtime::os::KNOCK), and has [`Self::watch`] look at once.
    pub fn knock(&self, sender: Option<Process>) {
        self.canceller.set(sender);
        self.knock.notify_one();
    }

    /// Whether another process is stopping the work, and will see to the notice.
    pub fn was_knocked(&self) -> bool {
        self.canceller.get().is_some()
    }

    /// How long to leave the stopping of the work to another process.
    pub fn head_start(&self) -> Duration {
        if self.was_knocked() {
            STOPPER_HEAD_START
        } else {
            Duration::ZERO
        }
    }

    /// Why whoever knocked is stopping the work. It takes the record's word, since anyone can send that signal.
    pub async fn reason_for_knock(&self) -> Option<Status> {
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
                let _ = self.knock_at_its_end().await;
                sleep(RECONNECT).await;
            }
        };
        tokio::select! {
            status = self.keep_reporting(work, progress) => status,
            never = listening, if self.app.is_remote() => never,
        }
    }

    /// Nobody can knock from another machine. Without the stream, the next heartbeat finds out.
    async fn knock_at_its_end(&self) -> Result<()> {
        let mut watch = Watch::default();
        (watch.after, watch.task) = (Some(0), Some(self.id.to_string()));
        let mut changes = self.ledger()?.changes(watch).await?;
        while let Some(change) = changes.try_next().await? {
            if change.kind == ChangeKind::Ended {
                self.knock.notify_one();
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
            let _ = timeout(pause, self.knock.notified()).await;
            pause = if is_local { TICK } else { REMOTE_TICK };
            unreported = progress().or(unreported);
            is_settled = is_settled || self.settle(work).await.is_ok();
            let Ok(task) = self.report(unreported.clone()).await else {
                continue;
            };
            unreported = None;
            if calls_for_stop(task.status()) {
                if is_local && !self.was_knocked() {
                    let _ = timeout(KNOCK_DELAY, self.knock.notified()).await;
                }
                return task.status();
            }
        }
    }

    /// What a job that lasts is worth: a record that names its child, and the results that earlier runs left behind.
    async fn settle(&self, work: &Work) -> Result<()> {
        if !self.is_created.get() {
            create(self.ledger()?, self.new.clone()).await?;
            self.note_creation();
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
                .call::<ReportProgress>(id, Progress { summary })
                .await
                .inspect(|_| self.app.nudge())?,
            None if is_due || self.app.is_remote() => ledger.call::<Heartbeat>(id, ()).await?,
            None => return Ok(ledger.get(id).await?.task),
        };
        self.renewed_at.set(now);
        Ok(renewed)
    }
}
