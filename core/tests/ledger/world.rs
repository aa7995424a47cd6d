//! The ledger that each test starts from, and the words that tests describe their tasks in.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use taskbell_core::audit::{AuditFilter, Code};
use taskbell_core::base::ManualClock;
use taskbell_core::channel::{Channel, Inbound, Request, SendError};
use taskbell_core::inbox::Event;
use taskbell_core::outbox::Sender;
use taskbell_core::registry::{Mode, RegistryBuilder, Runtime};
use taskbell_core::route::{Account, Target};
use taskbell_core::sweep::Sweep;
use taskbell_core::task::Scope;
use taskbell_core::*;
use tempfile::TempDir;
use tokio::sync::oneshot;

pub use crate::scripted::Call;
use crate::scripted::{ScriptedChannel, Wire};

pub const DM: &str = "telegram:700";
pub const OTHER_DM: &str = "telegram:800";
pub const GROUP: &str = "telegram:-100:topic:5";
pub const GROUP_KEY: &str = "agent:main:telegram:group:-100:topic:5";
pub const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn mins(minutes: u64) -> Duration {
    Duration::from_mins(minutes)
}

pub fn account(name: &str) -> AccountSettings {
    let (platform, id) = name.split_once('.').unwrap();
    let mut settings =
        AccountSettings::new(Account::new(platform.parse().unwrap(), id.parse().unwrap()));
    settings.command = Some("/tasks".into());
    settings.capabilities.files = platform != "slack";
    settings
}

/// A ledger with a clock, a resident sender and a channel for each account.
pub struct World {
    pub registry: Registry,
    pub clock: Arc<ManualClock>,
    pub dir: TempDir,
    wire: Arc<Mutex<Wire>>,
    sender: Option<Sender>,
}

impl Deref for World {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.registry
    }
}

impl World {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(configure: impl FnOnce(&mut Settings)) -> Self {
        let (dir, clock) = (
            tempfile::tempdir().unwrap(),
            Arc::new(ManualClock::new(START)),
        );
        let registry = Registry::builder(dir.path()).build();
        let mut world = Self {
            registry,
            clock,
            dir,
            wire: Arc::default(),
            sender: None,
        };
        world.restart_with(configure, None);
        world
    }

    /// A new process on the same state dir.
    pub fn restart_with(
        &mut self,
        configure: impl FnOnce(&mut Settings),
        runtime: Option<Arc<dyn Runtime>>,
    ) {
        let mut settings = Settings::default();
        settings.accounts = ["telegram.default", "discord.default", "slack.default"]
            .map(account)
            .into();
        configure(&mut settings);
        let builder = Registry::builder(self.dir.path())
            .settings(settings)
            .clock(self.clock.clone());
        self.registry = runtime
            .into_iter()
            .fold(builder, RegistryBuilder::runtime)
            .build();
        self.sender = None;
    }

    pub fn restart(&mut self) {
        self.restart_with(|_| {}, None);
    }

    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.dir.path().join("tasks/runs.sqlite")).unwrap()
    }

    pub fn channels(&self) -> Vec<Arc<dyn Channel>> {
        let channel = |settings: &AccountSettings| {
            Arc::new(ScriptedChannel {
                account: settings.account.clone(),
                wire: self.wire.clone(),
            }) as _
        };
        self.settings().accounts.iter().map(channel).collect()
    }

    /// Lets the resident sender do what is due, and returns the calls that it made.
    pub async fn send(&mut self) -> Vec<Call> {
        if self.sender.is_none() {
            // The sends of a sender that was dropped let go of its lock a moment later.
            let lock = loop {
                match self.residency().try_become_sender().await.unwrap() {
                    Some(lock) => break lock,
                    None => tokio::task::yield_now().await,
                }
            };
            self.sender = Some(Sender::resident(&self.registry, lock, self.channels()));
        }
        self.sender
            .as_mut()
            .unwrap()
            .flush(Duration::ZERO)
            .await
            .unwrap();
        std::mem::take(&mut self.wire.lock().unwrap().calls)
    }

    /// As [`Self::send`], but the process is killed: between a message and its confirmation, if any is due.
    pub async fn send_and_die(&mut self) -> Vec<Call> {
        let (listener, posted) = oneshot::channel();
        self.wire.lock().unwrap().last_words = Some(listener);
        let mut calls = tokio::select! {
            calls = self.send() => calls,
            _ = posted => Vec::new(),
        };
        self.restart();
        self.residency().start_afresh().await.unwrap();
        calls.append(&mut self.wire.lock().unwrap().calls);
        calls
    }

    pub async fn send_after(&mut self, wait: Duration) -> Vec<Call> {
        self.clock.advance(wait);
        self.send().await
    }

    /// Sends once a second for this long.
    pub async fn send_for(&mut self, seconds: u64) -> Vec<Call> {
        let mut calls = self.send().await;
        for _ in 0..seconds {
            calls.extend(self.send_after(secs(1)).await);
        }
        calls
    }

    pub fn fail_next(&self, error: SendError) {
        self.wire.lock().unwrap().failures.push_back(error);
    }

    pub fn fail_chat(&self, chat: &str, error: SendError) {
        self.wire.lock().unwrap().dead.push((chat.into(), error));
    }

    pub fn fail_file(&self, name: &str, error: SendError) {
        self.fail_chat(name, error);
    }

    pub fn allow_captions(&self) {
        self.wire.lock().unwrap().has_captions = true;
    }

    pub fn heal(&self) {
        self.wire.lock().unwrap().dead.clear();
    }

    pub async fn add(&self, new: NewTask) -> TaskId {
        self.tasks().create(new).await.unwrap().task.task_id
    }

    pub async fn succeed(&self, id: &TaskId, summary: &str) {
        self.tasks()
            .finish(id, Finish::succeeded(summary))
            .await
            .unwrap();
    }

    pub async fn fail(&self, id: &TaskId, error: &str) {
        self.tasks()
            .finish(id, Finish::with_error(Ending::Failed, error))
            .await
            .unwrap();
    }

    /// Records a task that has succeeded with the summary "the result".
    pub async fn done(&self, new: NewTask) -> TaskId {
        self.tasks()
            .record(new, Finish::succeeded("the result"))
            .await
            .unwrap()
            .task_id
    }

    pub async fn task(&self, id: &TaskId) -> Task {
        self.tasks().get(id).await.unwrap().task
    }

    pub async fn delivery(&self, id: &TaskId) -> DeliveryStatus {
        self.task(id).await.delivery_status
    }

    /// Reads the main agent's inbox, which attaches it.
    pub async fn events(&self) -> Vec<Event> {
        self.inbox()
            .read(AgentId::default(), Duration::ZERO)
            .await
            .unwrap()
    }

    /// Previews a sweep, applies it, and checks that the two agree.
    pub async fn sweep_after(&self, wait: Duration) -> Sweep {
        self.clock.advance(wait);
        let preview = self.sweeper().sweep(Mode::Preview).await.unwrap();
        assert_eq!(self.sweeper().sweep(Mode::Apply).await.unwrap(), preview);
        preview
    }

    pub async fn findings(&self) -> Vec<Code> {
        self.health()
            .audit(AuditFilter::default())
            .await
            .unwrap()
            .findings
            .iter()
            .map(|finding| finding.code)
            .collect()
    }

    pub fn scope_in(&self, chat: &str) -> Scope {
        task::Scope::of(&message_from(chat), self.settings())
    }

    pub async fn board_in(&self, chat: &str) -> String {
        let style = view::Style::new(
            self.settings().account(&message_from(chat).account),
            self.now(),
        );
        self.chats()
            .board(self.scope_in(chat), 0)
            .await
            .unwrap()
            .message(&style)
            .to_string()
    }
}

pub fn message_from(chat: &str) -> Inbound {
    let chat: Target = chat.parse().unwrap();
    let account = Account::new(chat.platform(), AccountId::default());
    Inbound::new(
        account,
        chat,
        UserId::new(1),
        "1".into(),
        Request::Text("hello".into()),
    )
}

pub fn task(runtime: RuntimeKind, label: &str) -> NewTask {
    NewTask::new(runtime, "the prompt").with(|new| new.label = Some(label.into()))
}

/// A command that reports straight to `chat`.
pub fn job(label: &str, chat: &str) -> NewTask {
    task(RuntimeKind::Cli, label).to(chat)
}

pub trait Describe: Sized {
    fn with(self, change: impl FnOnce(&mut NewTask)) -> Self;

    fn to(self, target: &str) -> Self {
        self.with(|new| new.requester_origin = Some(target.parse().unwrap()))
    }

    fn by(self, session: &str) -> Self {
        self.with(|new| new.requester_session_key = Some(session.parse().unwrap()))
    }

    fn notifying(self, policy: NotifyPolicy) -> Self {
        self.with(|new| new.notify_policy = Some(policy))
    }

    fn under(self, parent: &TaskId) -> Self {
        self.with(|new| new.parent_task_id = Some(parent.to_string()))
    }

    /// Asked for by this user's message of the same number, in the chat that `to` has named.
    fn asked_by(self, user: u64) -> Self {
        self.with(|new| {
            new.requester_user_id = Some(UserId::new(user));
            new.requester_origin.as_mut().unwrap().reply_to_id = Some(MessageId::new(user));
        })
    }

    fn gathering(self) -> Self {
        self.with(|new| new.gather = Some(true))
    }

    fn of_job(self, job: &str) -> Self {
        self.with(|new| new.source_id = Some(job.into()))
    }
}

impl Describe for NewTask {
    fn with(mut self, change: impl FnOnce(&mut NewTask)) -> Self {
        change(&mut self);
        self
    }
}

/// The one item.
#[track_caller]
pub fn only<T: std::fmt::Debug>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "{items:#?}");
    items.remove(0)
}

#[track_caller]
pub fn assert_none<T: std::fmt::Debug>(items: Vec<T>) {
    assert!(items.is_empty(), "{items:#?}");
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "wanted {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(
        !text.contains(unwanted),
        "did not want {unwanted:?} in:\n{text}"
    );
}

/// The seed is fixed, so a failure repeats.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7465),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn block_on(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
        .block_on(test);
}
