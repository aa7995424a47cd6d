//! Prompts on agents that speak the Agent Client Protocol.
//!
//! A task's wrapper hands a [`Turn`] to whatever holds the agent: itself for a one-shot session, and for a
//! persistent one a [`host`] process that outlives it.

mod agent;
mod background;
mod chat;
mod connection;
mod course;
mod current;
mod earlier;
mod fault;
mod form;
pub mod host;
mod modes;
mod one_shot;
mod permission;
mod persistent;
pub mod probe;
mod session;
mod task;
mod transcript;

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_core::text::with_phrases;
use taskbell_core::{Ending, TaskId, Text};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use self::fault::Fault;
use crate::config::Permissions;

pub use self::earlier::Earlier;
pub use self::modes::Modes;
pub use self::task::{Ask, run};

/// What an agent is asked.
#[derive(Clone, Serialize, Deserialize)]
struct Prompt {
    text: String,
    /// The task that the agent's questions belong to.
    task: TaskId,
    /// How long each of them stays open.
    answer_wait: Duration,
    permissions: Permissions,
    /// Whether it makes sense only in the session of an earlier prompt.
    continues: bool,
    mode: Option<String>,
    auth_method: Option<String>,
    /// How long the turn's end waits for work that outlives it.
    background_wait: Duration,
    /// Whether the agent, and so that work, goes on afterwards.
    keeps_agent: bool,
}

/// What comes back. The last three each end the turn.
#[derive(Serialize, Deserialize)]
enum Update {
    /// The variables of a persistent agent, which may have been started with other secrets than its asker has.
    Environment(Vec<(OsString, OsString)>),
    /// The next piece of a message, and the message's id if it has one.
    Text(String, Option<String>),
    /// Something that the agent is doing, in a line.
    Activity(#[serde(serialize_with = "with_phrases")] Text),
    /// What it wrote on stderr.
    Diagnostics(String),
    /// How the turn ended, and why if not well.
    End(
        Ending,
        #[serde(serialize_with = "with_phrases")] Option<Text>,
    ),
    /// It has answered, but the work is not all done, for these reasons.
    Blocked(#[serde(serialize_with = "with_phrases")] Text),
    /// It has failed, and only its stderr may say why.
    Unexplained(#[serde(serialize_with = "with_phrases")] Text),
}

impl Update {
    fn is_last(&self) -> bool {
        matches!(
            self,
            Self::End(..) | Self::Blocked(_) | Self::Unexplained(_)
        )
    }

    fn failed(error: impl Into<Text>) -> Self {
        Self::End(Ending::Failed, Some(error.into()))
    }
}

/// One prompt, and the way back to whoever asked.
#[derive(Clone)]
struct Turn {
    prompt: Prompt,
    updates: UnboundedSender<Update>,
    cancel: CancellationToken,
}

impl Turn {
    /// An asker that has gone has also cancelled, so it does not matter that nobody hears.
    fn report(&self, update: Update) {
        let _ = self.updates.send(update);
    }

    fn fail(&self, error: impl Into<Text>) {
        self.report(Update::failed(error));
    }
}
