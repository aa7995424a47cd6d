//! Prompts on agents that speak the Agent Client Protocol.
//!
//! A task's wrapper hands a [`Turn`] to whatever holds the agent: itself for a one-shot session, and for a
//! persistent one a [`host`] process that outlives it.

mod agent;
mod connection;
pub mod host;
mod persistent;
mod task;
mod transcript;

use serde::{Deserialize, Serialize};
use taskbell_core::Ending;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

pub use self::task::{Ask, run};

/// What an agent is asked.
#[derive(Clone, Serialize, Deserialize)]
struct Prompt {
    text: String,
    grant_permissions: bool,
}

/// What comes back. The last is an `End`.
#[derive(Serialize, Deserialize)]
enum Update {
    /// The next piece of a message, and the message's id if it has one.
    Text(String, Option<String>),
    /// Something that the agent is doing, in a line.
    Activity(String),
    /// What it wrote on stderr.
    Diagnostics(String),
    /// How the turn ended, and why if not well.
    End(Ending, Option<String>),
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

    fn fail(&self, error: impl Into<String>) {
        self.report(Update::End(Ending::Failed, Some(error.into())));
    }
}
