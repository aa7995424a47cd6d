//! The loop that claims notices, has the channels send them, and settles the answers.

use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::claim::{self, Claimed, Reach};
use super::rules::{self, Attempt};
use super::{hosted, settle, sql};
use crate::base::{Result, TaskId, Timestamp};
use crate::channel::{Channel, SendError, Sent};
use crate::db::{self, Db, SenderLock};
use crate::files::Copies;
use crate::message::LocalFile;
use crate::registry::Registry;

/// How long sends under way may take to finish once it is time to stop. Any that do not are uncertain.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// Adapters have timeouts of their own. This frees a conversation from a channel that has none.
const CALL_LIMIT: Duration = Duration::from_secs(120);
const LEDGER_RETRY: Duration = Duration::from_secs(1);
/// How long a command that is about to exit goes on with files.
const FILES_TIME: Duration = Duration::from_mins(3);
/// Timers do not follow the wall clock through a suspend, so no sleep is longer than this either.
const MAX_SLEEP: Duration = db::BEAT_INTERVAL;

/// Drains the outbox, each conversation in order and independently of the rest.
pub struct Sender {
    registry: Registry,
    reach: Reach,
    /// `None` until it has taken over from the last sender.
    last_claim: Option<Timestamp>,
    /// Whether its last claim succeeded. One that did not may have panicked on a notice.
    is_steady: bool,
    under_way: JoinSet<()>,
    /// Whether it has just begun to send a file.
    has_begun_upload: bool,
    turn: Turn,
}

/// The sender lock, shared with each queued write. A write outlives a caller that gives up on it, and a claim that
/// landed after the next sender's take-over would hold a notice that nobody is sending.
#[derive(Clone)]
struct Turn(Arc<Tenure>);

struct Tenure {
    lock: SenderLock,
    /// How many answers the ledger has refused and not yet taken.
    unrecorded: AtomicUsize,
}

impl Turn {
    async fn write<T: Send + 'static>(
        &self,
        registry: &Registry,
        operation: impl FnOnce(&Db<'_>, &SenderLock) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tenure = Arc::clone(&self.0);
        let in_turn = move |db: &Db<'_>| operation(db, &tenure.lock);
        registry.store().write(in_turn).await
    }
}

impl Sender {
    /// A sender that stays up. It hands notices to attached agents, and holds those for an account that it lacks.
    pub fn resident(
        registry: &Registry,
        lock: SenderLock,
        channels: Vec<Arc<dyn Channel>>,
    ) -> Self {
        Self::new(registry, lock, channels, true, None)
    }

    /// The sender of a command that is about to exit. It serves `first`'s conversation before the others, and
    /// leaves notices for an account that it lacks to a later sender.
    pub fn passing(
        registry: &Registry,
        lock: SenderLock,
        channels: Vec<Arc<dyn Channel>>,
        first: Option<TaskId>,
    ) -> Self {
        Self::new(registry, lock, channels, false, first)
    }

    fn new(
        registry: &Registry,
        lock: SenderLock,
        channels: Vec<Arc<dyn Channel>>,
        is_resident: bool,
        first: Option<TaskId>,
    ) -> Self {
        let named = |channel: Arc<dyn Channel>| (channel.account().to_string(), channel);
        Self {
            registry: registry.clone(),
            reach: Reach {
                channels: channels.into_iter().map(named).collect(),
                listening: HashSet::new(),
                is_resident,
                first,
            },
            last_claim: None,
            is_steady: false,
            under_way: JoinSet::new(),
            has_begun_upload: false,
            turn: Turn(Arc::new(Tenure {
                lock,
                unrecorded: AtomicUsize::new(0),
            })),
        }
    }

    /// Sends until `shutdown`, and then lets the sends under way finish.
    pub async fn run(mut self, shutdown: CancellationToken) {
        let (mut work, mut last_beat) = (
            self.registry.store().signals().work.subscribe(),
            Instant::now(),
        );
        while !shutdown.is_cancelled() {
            work.mark_unchanged();
            let pause = match self.start_due().await {
                Ok(next_due) => {
                    if last_beat.elapsed() >= MAX_SLEEP / 2
                        && self.turn.0.unrecorded.load(Ordering::Relaxed) == 0
                    {
                        self.registry.store().beat().await;
                        last_beat = Instant::now();
                    }
                    next_due.map_or(MAX_SLEEP, |at| at.since(self.registry.now()).min(MAX_SLEEP))
                }
                Err(error) => {
                    tracing::error!("cannot read the outbox: {error}");
                    LEDGER_RETRY
                }
            };
            tokio::select! {
                () = shutdown.cancelled() => {}
                _ = work.changed() => {}
                () = self.one_done_or(pause) => {}
            }
        }
        self.registry.hosts().withdraw(None);
        self.finish_sends().await;
    }

    /// Sends what is due now, and what falls due within `patience`. Sends that it has begun get time to finish, and
    /// files get more.
    pub async fn flush(&mut self, patience: Duration) -> Result<()> {
        let started = self.registry.now();
        let (mut deadline, mut cutoff) =
            (started + patience, Instant::now() + patience + STOP_GRACE);
        let mut is_uploading = false;
        let outcome = loop {
            let next_due = match self.start_due().await {
                Ok(next_due) => next_due,
                Err(error) => break Err(error),
            };
            let now = self.registry.now();
            let has_begun_one = std::mem::take(&mut self.has_begun_upload);
            if (has_begun_one || is_uploading) && now.since(started) < FILES_TIME {
                // A file gives way to notices, and so may wait for twice as long.
                (deadline, cutoff) = (now + 2 * patience, Instant::now() + CALL_LIMIT);
                is_uploading = !self.under_way.is_empty();
            }
            let next_due = next_due.filter(|at| *at <= deadline);
            if now > deadline || (next_due.is_none() && self.under_way.is_empty()) {
                break Ok(());
            }
            let pause = next_due.map_or(MAX_SLEEP, |at| at.since(now));
            if timeout_at(cutoff, self.one_done_or(pause)).await.is_err() {
                // What is still under way began by the deadline, and has had its grace.
                self.under_way.shutdown().await;
                break Ok(());
            }
        };
        self.finish_sends().await;
        outcome
    }

    /// Starts every send that is due, and says when the next one is.
    async fn start_due(&mut self) -> Result<Option<Timestamp>> {
        while self.under_way.try_join_next().is_some() {}
        let (mut reach, last_claim) = (self.reach.clone(), self.last_claim);
        if reach.is_resident {
            reach.listening = self.registry.presence().listening();
        }
        let was_steady = std::mem::take(&mut self.is_steady);
        let (hosts, is_resident) = (self.registry.hosts().clone(), reach.is_resident);
        let claim = self.turn.write(&self.registry, move |db, lock| {
            // Only the resident process is where a host asks for its messages.
            for channel in hosted::channels(db, &hosts).filter(|_| is_resident) {
                reach
                    .channels
                    .insert(channel.account().to_string(), Arc::new(channel));
            }
            match last_claim {
                None => settle::take_over(db, reach.is_resident)?,
                // The clock has stepped back, so lanes were put off for too long.
                Some(last) if db.now < last => sql::reconsider(db)?,
                Some(_) => {}
            }
            let crashed_on = (!was_steady).then(|| lock.take_unfinished());
            let claimed = match crashed_on.filter(|notices| !notices.is_empty()) {
                // That must be committed before they are tried again.
                Some(notices) => settle::crashes(db, &notices).map(|()| Claimed::again_at(db.now)),
                None => claim::due(db, &reach, lock),
            }?;
            let of_hosts = (claimed.attempts.iter()).map(|it| hosted::channel_for(db, &hosts, it));
            Ok((Result::<Vec<_>>::from_iter(of_hosts)?, claimed, db.now))
        });
        let (of_hosts, claimed, now) = claim.await?;
        (self.last_claim, self.is_steady) = (Some(now), true);
        for (attempt, of_host) in claimed.attempts.into_iter().zip(of_hosts) {
            self.has_begun_upload |= attempt.file.is_some();
            let own = self.reach.channels.get(&attempt.account.to_string());
            if let Some(channel) = own.or(of_host.as_ref()) {
                self.under_way.spawn(make(
                    self.registry.clone(),
                    self.turn.clone(),
                    Arc::clone(channel),
                    Arc::new(attempt),
                ));
            }
        }
        Ok(claimed.next_due)
    }

    async fn finish_sends(&mut self) {
        let _ = timeout(STOP_GRACE, async {
            while self.under_way.join_next().await.is_some() {}
        })
        .await;
        self.under_way.shutdown().await;
    }

    async fn one_done_or(&mut self, pause: Duration) {
        tokio::select! {
            Some(_) = self.under_way.join_next() => {}
            () = sleep(pause) => {}
        }
    }
}

async fn call(
    channel: Arc<dyn Channel>,
    attempt: Arc<Attempt>,
    copies: Copies,
) -> Result<Sent, SendError> {
    let Attempt {
        target,
        message,
        nonce,
        edits,
        ..
    } = &*attempt;
    if let Some(file) = &attempt.file {
        let path = match file.is_log {
            true => copies.log_path(&file.task),
            false => copies.path(&file.task, &file.name),
        };
        let file = LocalFile {
            image: file.image.clone(),
            ..LocalFile::new(&file.name, path)
        };
        return channel.send_file(target, &file, message, nonce).await;
    }
    match edits {
        Some(id) => channel
            .edit(target, id, message)
            .await
            .map(|()| Sent::new(id.clone())),
        None => {
            let mut outcome = channel.send(target, message, nonce).await;
            for plainer in rules::plainer_forms(message, channel.capabilities().message_budget) {
                if matches!(outcome, Err(SendError::Permanent(_))) {
                    outcome = channel.send(target, &plainer, nonce).await;
                }
            }
            outcome
        }
    }
}

async fn make(registry: Registry, turn: Turn, channel: Arc<dyn Channel>, attempt: Arc<Attempt>) {
    // A task of its own, so that a channel that panics costs one attempt and not its conversation.
    let mut calling = JoinSet::new();
    let copies = Copies::in_state_dir(registry.state_dir());
    let (call, tenure) = (call(channel, Arc::clone(&attempt), copies), turn.clone());
    let notice = attempt.notice;
    calling.spawn(async move {
        let mut call = pin!(call);
        poll_fn(|context| {
            tenure
                .0
                .lock
                .working_on(notice, || call.as_mut().poll(context))
        })
        .await
    });
    let answer = timeout(CALL_LIMIT, calling.join_next())
        .await
        .ok()
        .flatten()
        .and_then(Result::ok);
    let outcome =
        answer.unwrap_or_else(|| Err(SendError::Uncertain("the channel gave no answer".into())));
    drop(calling);
    let Attempt {
        account, target, ..
    } = &*attempt;
    match &outcome {
        Ok(sent) => tracing::debug!("{account} sent message {} to {target}", sent.message_id),
        Err(error) => {
            let reason = registry.settings().redactor.redact(&error.to_string());
            tracing::warn!("{account} could not send to {target}: {reason}");
        }
    }
    // Until the answer is recorded the conversation stays busy, so a full disk cannot cause a repeat.
    let mut is_stuck = false;
    loop {
        let (attempt, outcome) = (Arc::clone(&attempt), outcome.clone());
        match turn
            .write(&registry, move |db, _| {
                settle::answer(db, &attempt, &outcome)
            })
            .await
        {
            Ok(()) => break,
            Err(error) => tracing::error!("cannot record a send to {target}: {error}"),
        }
        if !std::mem::replace(&mut is_stuck, true) {
            turn.0.unrecorded.fetch_add(1, Ordering::Relaxed);
        }
        sleep(LEDGER_RETRY).await;
    }
    turn.0
        .unrecorded
        .fetch_sub(is_stuck.into(), Ordering::Relaxed);
}
