//! A channel that records its calls, and fails as a test has told it to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::MessageId;
use taskbell_core::channel::{Capabilities, Channel, SendError, Sent};
use taskbell_core::message::{Addressee, LocalFile, Message};
use taskbell_core::route::{Account, Target};
use tokio::sync::oneshot;

/// A call that a channel received, whatever it answered.
#[derive(Clone, Debug)]
pub struct Call {
    pub account: String,
    pub to: String,
    pub text: String,
    pub addressee: Addressee,
    /// Each button's label and action.
    pub buttons: Vec<(String, String)>,
    pub nonce: Option<String>,
    pub succeeded: bool,
    /// The name and content of its file.
    pub file: Option<(String, String)>,
}

/// What the channels have received, and how they are to answer.
#[derive(Default)]
pub struct Wire {
    pub calls: Vec<Call>,
    pub failures: VecDeque<SendError>,
    /// Chats, and names of files, that always fail.
    pub dead: Vec<(String, SendError)>,
    pub has_captions: bool,
    /// Is told of the next message, which is posted but never confirmed.
    pub last_words: Option<oneshot::Sender<()>>,
}

pub struct ScriptedChannel {
    pub account: Account,
    pub wire: Arc<Mutex<Wire>>,
}

impl ScriptedChannel {
    fn call(
        &self,
        to: &Target,
        message: &Message,
        nonce: Option<&str>,
        file: Option<&LocalFile>,
    ) -> Result<Sent, SendError> {
        let (mut wire, to) = (self.wire.lock().unwrap(), to.to_string());
        let dead = wire
            .dead
            .iter()
            .find(|(name, _)| *name == to || file.is_some_and(|file| file.name == *name))
            .map(|(_, error)| error.clone());
        let failure = dead.or_else(|| wire.failures.pop_front());
        let (account, text, nonce) = (
            self.account.to_string(),
            message.to_string(),
            nonce.map(str::to_owned),
        );
        wire.calls.push(Call {
            account,
            to,
            text,
            addressee: message.addressee().clone(),
            buttons: (message.buttons().iter().flatten())
                .map(|button| (button.label.clone(), button.action.clone()))
                .collect(),
            nonce,
            succeeded: failure.is_none(),
            file: file.map(|file| {
                (
                    file.name.clone(),
                    std::fs::read_to_string(&file.path).unwrap(),
                )
            }),
        });
        failure.map_or(Ok(Sent::new(MessageId::new(wire.calls.len()))), Err)
    }
}

#[async_trait]
impl Channel for ScriptedChannel {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        let sent = self.call(to, message, Some(nonce), None);
        let last_words = self.wire.lock().unwrap().last_words.take();
        if last_words.is_some_and(|listener| listener.send(()).is_ok()) {
            std::future::pending().await
        }
        sent
    }

    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        self.call(to, caption, Some(nonce), Some(file))
    }

    fn fits_caption(&self, _: &Message) -> bool {
        self.wire.lock().unwrap().has_captions
    }

    async fn edit(&self, at: &Target, _: &MessageId, message: &Message) -> Result<(), SendError> {
        self.call(at, message, None, None).map(drop)
    }

    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        if self.account.platform.as_str() != "telegram" {
            can.group_pace = can.direct_pace;
        }
        can.files = true;
        can.limits_edits_apart = self.account.platform.as_str() == "slack";
        can
    }

    fn nonce_window(&self) -> Duration {
        if self.account.platform.as_str() == "discord" {
            Duration::from_mins(2)
        } else {
            Duration::ZERO
        }
    }
}
