//! taskbell's ledger: it records background work, and sees to it that whoever asked is told how it ended.
//!
//! Everything starts from a [`Registry`], which hands out a service for each subject. This crate knows no SDK and no
//! network; it reaches the world through four traits: [`channel::Channel`], [`channel::CommandHandler`],
//! [`registry::Runtime`] and [`inbox::InboxHandler`].

// From the bottom up: a subject uses only those before it. The blank lines keep rustfmt from sorting them.

pub mod limits;

pub mod text;

pub mod base;

pub mod message;

pub mod route;

pub mod channel;

pub mod schedule;

pub mod settings;

pub mod host;

pub mod reach;

pub mod db;

pub mod task;

pub mod registry;

pub mod session;

pub mod notice;

pub mod view;

mod alert;

pub mod job;

pub mod flow;

pub mod files;

pub mod inbox;

pub mod work;

pub mod question;

pub mod ping;

pub mod resident;

pub mod outbox;

pub mod chat;

pub mod audit;

pub mod sweep;

pub mod import;

pub mod whole_file;

pub mod token;

pub use base::{
    AccountId, AgentId, Error, EventId, FlowId, MessageId, Result, TaskId, Timestamp, UserId,
};
pub use message::{Mention, TextFormat};
pub use registry::Registry;
pub use settings::{AccountSettings, Detail, Settings};
pub use task::{
    DeliveryStatus, Ending, Finish, NewTask, NotifyPolicy, Outcome, RuntimeKind, Status, Task, Via,
};
pub use text::{Redactor, Text, json};
