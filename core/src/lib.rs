//! taskbell's ledger: it records background work, and sees to it that whoever asked is told how it ended.
//!
//! Everything starts from a [`Registry`]. This crate knows no SDK and no network; it reaches the world through four
//! traits: [`channel::Channel`], [`channel::CommandHandler`], [`runtime::Runtime`] and [`inbox::InboxHandler`].

pub mod audit;
pub mod board;
pub mod channel;
mod chat;
pub mod clock;
mod error;
pub mod flow;
mod ids;
pub mod import;
pub mod inbox;
pub mod limits;
pub mod lock;
mod macros;
pub mod message;
pub mod outbox;
mod redact;
mod registry;
pub mod render;
pub mod route;
pub mod runtime;
mod settings;
mod stand_in;
pub mod status;
mod store;
pub mod sweep;
pub mod task;
pub mod text;
mod upkeep;

pub use clock::Timestamp;
pub use error::{Error, Result};
pub use ids::{AccountId, AgentId, EventId, FlowId, MessageId, TaskId, UserId};
pub use redact::Redactor;
pub use registry::{Registry, RegistryBuilder};
pub use settings::{AccountSettings, Detail, Settings};
pub use task::{
    DeliveryStatus, Ending, Finish, NewTask, NotifyPolicy, Outcome, RuntimeKind, Status, Task, Via,
};
