//! Making a registry, and getting at its services.

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::{Clock, Settings, SystemClock};
use crate::services::handle::{
    AttachmentService, ChatService, FileService, FlowService, HealthService, InboxService,
    JobService, OutboxService, QuestionService, Registry, ResidencyService, Runtime,
    SessionService, SweepService, TaskService, TokenService,
};
use crate::store::Store;

/// Assembles a [`Registry`].
#[must_use]
pub struct RegistryBuilder {
    state_dir: PathBuf,
    settings: Settings,
    clock: Arc<dyn Clock>,
    runtimes: Vec<Arc<dyn Runtime>>,
}

impl RegistryBuilder {
    /// Replaces the default settings.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Replaces the system clock.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Lets this process observe and stop the work of one more runtime.
    pub fn runtime(mut self, runtime: Arc<dyn Runtime>) -> Self {
        self.runtimes.push(runtime);
        self
    }

    /// The registry. This touches no file.
    pub fn build(self) -> Registry {
        let store = Store::new(&self.state_dir, self.settings, self.clock);
        Registry::new(self.state_dir, store, self.runtimes)
    }
}

impl Registry {
    /// Starts on a registry for `state_dir`, with the default settings and the system clock.
    pub fn builder(state_dir: impl Into<PathBuf>) -> RegistryBuilder {
        let (settings, clock) = (Settings::default(), Arc::new(SystemClock));
        RegistryBuilder {
            state_dir: state_dir.into(),
            settings,
            clock,
            runtimes: Vec::new(),
        }
    }

    /// Recording, changing and finding tasks.
    pub fn tasks(&self) -> TaskService<'_> {
        TaskService(self)
    }

    /// The files that go with results.
    pub fn attachments(&self) -> AttachmentService<'_> {
        AttachmentService(self)
    }

    /// Jobs: what is expected of them, and their history.
    pub fn jobs(&self) -> JobService<'_> {
        JobService(self)
    }

    /// Flows, which group the steps of longer work.
    pub fn task_flows(&self) -> FlowService<'_> {
        FlowService(self)
    }

    /// Sessions, and where they were last heard from.
    pub fn sessions(&self) -> SessionService<'_> {
        SessionService(self)
    }

    /// What a conversation has said, and what it may see.
    pub fn chats(&self) -> ChatService<'_> {
        ChatService(self)
    }

    /// What work asks people, and their answers.
    pub fn questions(&self) -> QuestionService<'_> {
        QuestionService(self)
    }

    /// Notices that have not gone.
    pub fn outbox(&self) -> OutboxService<'_> {
        OutboxService(self)
    }

    /// Events for agents.
    pub fn inbox(&self) -> InboxService<'_> {
        InboxService(self)
    }

    /// The state of the whole, and the audit.
    pub fn health(&self) -> HealthService<'_> {
        HealthService(self)
    }

    /// Recovering, timing out, marking lost and pruning.
    pub fn sweeper(&self) -> SweepService<'_> {
        SweepService(self)
    }

    /// Which process sends, and which one stays up.
    pub fn residency(&self) -> ResidencyService<'_> {
        ResidencyService(self)
    }

    /// Tokens for the API and the page.
    #[doc(hidden)]
    pub fn tokens(&self) -> TokenService<'_> {
        TokenService(self)
    }

    /// The ledger's file as a whole.
    pub fn file(&self) -> FileService<'_> {
        FileService(self)
    }
}
