//! taskbell inside a bot that has its own client and event loop.

mod builder;
mod futures;
mod handle;
mod host;
mod queued;
mod tasks;
mod watcher;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::{BoxFuture, Shared};
use taskbell_commands::chat::ChatCommands;
use taskbell_core::Result;
use taskbell_core::channel::{CommandHandler, Inbound, Reply};
use taskbell_core::message::Words;
use taskbell_core::route::Account;
use taskbell_core::work::{Changes, Watch};
use tokio_util::sync::DropGuard;

pub use builder::Builder;
pub use handle::{BoxError, Progress, TaskHandle};
pub use queued::QueuedTask;
pub use tasks::{TaskBuilder, Tasks};

/// A running taskbell: it sends notices, wakes agents and sweeps, and is the handler that the adapters' `answer_*`
/// methods take.
///
/// It is cheap to clone. Dropping the last clone begins [`Taskbell::shutdown`], but cannot wait for it.
#[derive(Clone)]
#[must_use = "it stops when it is dropped"]
pub struct Taskbell {
    tasks: Tasks,
    commands: Arc<ChatCommands>,
    served: Shared<BoxFuture<'static, Result<()>>>,
    _stop_on_drop: Arc<DropGuard>,
}

impl Taskbell {
    /// Where the host records its work.
    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    /// Follows the changes that the host, or any other process, makes to tasks.
    pub async fn watch(&self, watch: Watch) -> Result<Changes> {
        self.tasks.registry.tasks().watch(watch).await
    }

    /// Stops the host's tasks and records them as failed, spends a few seconds on the notices that are due, and frees
    /// the state dir. What could not be sent goes after the next start.
    pub async fn shutdown(&self) -> Result<()> {
        self.tasks.futures.shutdown.cancel();
        self.served.clone().await
    }
}

#[async_trait]
impl CommandHandler for Taskbell {
    async fn handle(&self, inbound: Inbound) -> Reply {
        self.commands.handle(inbound).await
    }

    async fn owns_button(&self, press: &Inbound) -> bool {
        self.commands.owns_button(press).await
    }

    fn words(&self, account: &Account) -> Words {
        self.commands.words(account)
    }

    async fn welcomes(&self, invitation: &Inbound) -> bool {
        self.commands.welcomes(invitation).await
    }

    async fn position(&self, account: &Account) -> Result<Option<String>> {
        self.commands.position(account).await
    }

    async fn keep_position(&self, account: &Account, position: String) -> Result<()> {
        self.commands.keep_position(account, position).await
    }
}
