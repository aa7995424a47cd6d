//! Background tasks for a Rust bot: a `/tasks` board, and results that reach the chat and thread that asked.
//!
//! Your bot keeps its own teloxide, serenity or slack-morphism client and its own event loop. taskbell sends as that
//! bot and answers the commands that you pass it. There is no daemon and no second poller.
//!
//! ```toml
//! taskbell = { version = "0.1", default-features = false, features = ["telegram"] }  # or "discord", "slack", "matrix"
//! ```
//!
//! ```no_run
//! # #[cfg(feature = "telegram")]
//! # async fn host(bot: teloxide::Bot, message: teloxide::types::Message, args: &str) -> taskbell::Result<()> {
//! use std::sync::Arc;
//! use taskbell::{AccountId, AllowList, Taskbell, Telegram};
//!
//! let telegram = Arc::new(Telegram::from_bot(AccountId::default(), bot));
//! let bell = Taskbell::builder("bot-state")
//!     .account(telegram.clone(), "/tasks")
//!     .access(AllowList::from_iter([700100200]))
//!     .start()
//!     .await?;
//!
//! // Where your bot handles /tasks:
//! telegram.answer_command(&bell, &message, args).await;
//!
//! // Where it starts something slow. The chat is told how this ends, even if it panics.
//! let task = bell.tasks().create("Index the docs").asked_in(telegram.origin_of(&message));
//! task.spawn(async |progress| {
//!     progress.report("1/2 folders").await?;
//!     Ok("Indexed 412 pages".into())
//! })
//! .await?;
//!
//! bell.shutdown().await
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Start and stop | [`Taskbell`], [`Builder`] |
//! | Run a future as a task | [`TaskBuilder::spawn`], or a [`TaskHandle`] |
//! | Have work wait for its turn | [`TaskBuilder::queue`] |
//! | Send files with the result | [`Progress::attach`] |
//! | Ask the chat, and wait for the answer | [`Progress::confirm`], [`Progress::ask`] |
//! | Decide who may look and act; nobody may by default | [`Access`], [`AllowList`] |
//! | Have your agent write the reply in a group | [`InboxHandler`] |
//! | Start work from `/tasks run` and `/tasks ask` | [`Launcher`] |
//! | Hear of every change to a task | [`Taskbell::watch`] |
//! | Add a platform of your own | [`Channel`], [`Adapter`], [`Syntax`] |
//! | Track work that outlives your process | [`Runtime`], [`Registry`] |
//!
//! The package's `examples` folder has a whole bot for each SDK. The default features build the `taskbell` command,
//! which can work on your bot's state dir while it runs.

#[cfg(any(feature = "http", feature = "mcp"))]
mod api;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod config;
#[cfg(feature = "cli")]
mod daemon;
mod embed;
mod runtime;

pub use async_trait::async_trait;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use embed::{
    BoxError, Builder, Progress, QueuedTask, TaskBuilder, TaskHandle, Taskbell, Tasks,
};
pub use runtime::process::process_handle;
#[cfg(feature = "discord")]
pub use taskbell_adapters::discord::Discord;
#[cfg(feature = "matrix")]
pub use taskbell_adapters::matrix::Matrix;
#[cfg(feature = "slack")]
pub use taskbell_adapters::slack::Slack;
#[cfg(feature = "telegram")]
pub use taskbell_adapters::telegram::Telegram;
pub use taskbell_adapters::{Adapter, SetupError, Timing, supervise};
pub use taskbell_commands::chat::{Access, Action, AllowList, Launch, Launcher, Permission, Work};
pub use taskbell_core::channel::{
    AccountState, Capabilities, Channel, CommandHandler, Health, Inbound, Pace, Reply, Request,
    SendError, Sent,
};
pub use taskbell_core::inbox::{Answer, BatchHandler, Event, EventKind, InboxHandler};
pub use taskbell_core::message::Words;
pub use taskbell_core::message::{Addressee, Block, Button, Line, Message, Rich, Role, Span};
pub use taskbell_core::message::{Attachment, LocalFile};
pub use taskbell_core::question::{NewQuestion, Question};
pub use taskbell_core::registry::Mode;
pub use taskbell_core::registry::Runtime;
pub use taskbell_core::route::{
    Account, Address, DmScope, Origin, Platform, SessionKey, Syntax, Target,
};
pub use taskbell_core::task::{Cursor, Filter, Lookup, Page, StatusFilter};
pub use taskbell_core::task::{Handle, Liveness, Stop};
pub use taskbell_core::work::{Cancellation, Created, TaskDetail};
pub use taskbell_core::work::{Change, ChangeKind, Changes, Watch};
pub use taskbell_core::{
    AccountId, AccountSettings, AgentId, DeliveryStatus, Detail, Ending, Error, Finish, Mention,
    NewTask, NotifyPolicy, Outcome, Registry, Result, RuntimeKind, Settings, Status, Task, TaskId,
    TextFormat, UserId, Via,
};
pub use taskbell_core::{MessageId, Redactor, Timestamp, audit, flow, job, outbox, question};
