//! Chat platforms for taskbell: Telegram, Discord, Slack, Matrix and a terminal, each behind the cargo feature of its name.
//!
//! An adapter translates and classifies errors; it never writes state. There are three ways to use one:
//!
//! - **Send only:** hand it to the ledger as a [`Channel`]. It polls nothing and registers nothing.
//! - **Send and receive:** also run [`supervise`], which keeps it connected.
//! - **Inside a bot that has its own event loop:** pass the SDK's events to the adapter's `answer_*` methods.

#[cfg(feature = "console")]
pub mod console;
#[cfg(feature = "discord")]
pub mod discord;
pub mod kit;
#[cfg(feature = "matrix")]
pub mod matrix;
pub mod network;
#[cfg(feature = "chat")]
mod shared;
#[cfg(feature = "slack")]
pub mod slack;
mod supervise;
#[cfg(feature = "telegram")]
pub mod telegram;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use supervise::{listen_until_refused, supervise};
use taskbell_core::base::back_off;
use taskbell_core::channel::{Channel, CommandHandler, Health, SendError};
use taskbell_core::route::{Platform, Target};
use taskbell_core::{MessageId, Redactor};
use tokio::sync::watch;

/// A [`Channel`] that can also receive.
#[async_trait]
pub trait Adapter: Channel {
    /// Verifies the account's tokens with the platform, and returns the bot's name.
    async fn check(&self) -> Result<String, SendError>;

    /// Finds out whether the platform's API can be reached, and if not, where the way ends. It sends no token.
    async fn probe_api(&self) -> Result<(), network::Fault> {
        Ok(())
    }

    /// The same for the server that [`Adapter::listen`] opens its socket to, if the API names one.
    async fn probe_socket(&self) -> Result<(), network::Fault> {
        Ok(())
    }

    /// One connection's life: registers the commands, answers until the link fails, and returns why it did.
    ///
    /// [`SendError::Permanent`] means that someone has to step in, as when another program gets the bot's events.
    /// `health` turns to connected once events can arrive. Dropping the future closes the link and leaves no task.
    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError;

    /// Deletes a message or a file that it has sent.
    async fn delete(&self, _at: &Target, _id: &MessageId) -> Result<(), SendError> {
        Err(SendError::Permanent("nothing can be deleted here".into()))
    }

    /// Adds the account's tokens to what `redactor` hides.
    fn hide_tokens(&self, _redactor: &mut Redactor) {}

    /// What the bot lacks a right for, though its notices arrive, and what to do about that.
    async fn shortcomings(&self) -> Vec<String> {
        Vec::new()
    }

    /// An address that adds the bot to a server, on a platform where nobody can write to it before that.
    async fn invite_link(&self) -> Option<String> {
        None
    }

    /// How long this adapter waits, and how [`supervise`] spaces its attempts.
    fn timing(&self) -> Timing {
        Timing::default()
    }
}

tokio::task_local! {
    static REFUSED_FORM: Cell<Option<String>>;
}

/// The outcome of an adapter's `call`, and why the platform refused a native form in it, if the plain one had to go.
pub async fn noting_refused_form<T>(call: impl Future<Output = T>) -> (T, Option<String>) {
    let noting = async { (call.await, REFUSED_FORM.with(Cell::take)) };
    REFUSED_FORM.scope(Cell::new(None), noting).await
}

/// Why an adapter could not be built. The text never holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    /// The named token could not be sent in a request.
    #[error("the {0} is empty or holds a character that no token has; copy it again")]
    Token(&'static str),
    /// The API's address cannot have paths added to it.
    #[error("api_url must start with http:// or https:// and have no ? or # part")]
    ApiUrl,
    /// Slack's slash command has a name that Slack would refuse.
    #[error("command must be one word of up to 32 characters, like \"/tasks\"")]
    Command,
    /// The HTTP or TLS library refused its settings.
    #[error("cannot set up the HTTP client: {0}")]
    Client(String),
    /// The platform has no usual server, and this key names none.
    #[error("{0} must be the address of the bot's server, like \"https://matrix.example.org\"")]
    Server(&'static str),
    /// The adapter's cargo feature is off.
    #[error("this build of taskbell lacks the {0} feature")]
    Feature(Platform),
}

/// How patient an adapter is. The defaults suit the real platforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// How long the platform may take to answer a call or a heartbeat: 15 s.
    pub call: Duration,
    /// How often an idle link is checked, by a new poll or a heartbeat: 25 s.
    pub heartbeat: Duration,
    /// The pause after a first failure, which doubles with each further one: 0.5 s.
    pub first_retry: Duration,
    /// The longest such pause: 60 s. A refused token is tried five times less often.
    pub longest_retry: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            call: Duration::from_secs(15),
            heartbeat: Duration::from_secs(25),
            first_retry: Duration::from_millis(500),
            longest_retry: Duration::from_secs(60),
        }
    }
}

impl Timing {
    /// The pause after a failure that followed `earlier` others.
    fn back_off(&self, earlier: u32) -> Duration {
        back_off(
            self.first_retry,
            self.longest_retry,
            earlier.saturating_add(1),
        )
    }
}
