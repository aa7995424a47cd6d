//! Accounts that a host sends for: a bot that keeps its own token and connection, and fetches what is to be said.
//!
//! This file has the messages that a host is given, and its answers. To the outbox, its account is one more [`Channel`](crate::channel::Channel).

mod queue;

use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{MessageId, Result, UserId, check_platform_id, check_size, named};
use crate::channel::{SendError, Sent};
use crate::limits;
use crate::message::{Button, LocalFile, Message, to_markdown};
use crate::route::{Origin, Target, ThreadId};

pub use self::queue::{HostChannel, Hosts};

const LONGEST_WAIT: Duration = Duration::from_hours(24);
/// Stands for the id of a message whose host gave none.
const NO_ID: &str = "unnamed";

/// What a host is to do with a message.
#[apply(named)]
pub enum OutgoingKind {
    /// Post it.
    Send,
    /// Put its text and buttons in place of those of `messageId`.
    Edit,
    /// Post `file`, with the text as its caption.
    File,
}

/// A message for a host to send, and then to settle.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Outgoing {
    /// What to settle. A post that is offered again has the same one.
    pub id: String,
    /// What to do.
    pub kind: OutgoingKind,
    /// The chat, as the task's origin named it.
    pub to: String,
    /// The platform's own id for that chat, with nothing before or after it.
    pub chat_id: String,
    /// Whether that id is a person's, and stands for the DM with them.
    pub is_user: bool,
    /// The thread or topic.
    pub thread_id: Option<ThreadId>,
    /// The message that this one answers.
    pub reply_to_id: Option<MessageId>,
    /// The message to edit.
    pub message_id: Option<MessageId>,
    /// Plain text. It may hold a task's own, so send it with formatting and mentions off.
    pub text: String,
    /// The same as Markdown, with a task's own text escaped.
    pub markdown: String,
    /// Rows of buttons.
    pub buttons: Vec<Vec<Button>>,
    /// The one person to ping, who is not in the text.
    pub mention: Option<UserId>,
    /// The file, whose bytes are at `/v1/outbox/{id}/file`.
    pub file: Option<OutgoingFile>,
    /// Whether it should arrive without a sound.
    pub quiet: bool,
    /// Whether the chat may have it already. The text then says so.
    pub possible_repeat: bool,
}

/// The file of an [`Outgoing`] message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct OutgoingFile {
    /// Its name, with no folder.
    pub name: String,
    /// That of a picture, by its content, or else `application/octet-stream`.
    pub media_type: String,
}

impl Outgoing {
    /// A post of `message`. `given` is the route of its task, which spells the chat as the host does.
    fn new(id: String, target: &Target, given: Option<&Origin>, message: &Message) -> Self {
        let (to, thread_id) = Origin::as_written(target, given);
        Self {
            id,
            kind: OutgoingKind::Send,
            to,
            chat_id: target.address().map_or("", |it| it.id()).into(),
            is_user: target.address().is_some_and(|it| it.is_user()),
            thread_id,
            reply_to_id: message.addressee().reply_to.clone(),
            message_id: None,
            text: message.to_string(),
            markdown: message.laid_out(to_markdown::block),
            buttons: message.buttons().to_vec(),
            mention: message.addressee().user.clone(),
            file: None,
            quiet: message.is_quiet(),
            possible_repeat: message.may_be_a_repeat(),
        }
    }

    fn with_file(self, file: &LocalFile) -> Self {
        let (name, media_type) = (file.name.clone(), file.media_type().into());
        Self {
            kind: OutgoingKind::File,
            file: Some(OutgoingFile { name, media_type }),
            ..self
        }
    }
}

/// What came of a host's attempt.
#[apply(named)]
pub enum SendResult {
    /// The platform confirmed it.
    Sent,
    /// It was not posted, and may be later.
    Retry,
    /// The platform will never take it in this chat.
    Refused,
    /// It may or may not have been posted.
    Unknown,
}

/// A host's word on an [`Outgoing`] message.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settlement {
    /// What came of it.
    pub result: SendResult,
    /// With `sent`: the platform's id for the message. Without one it cannot be edited, and a reply to it is not understood.
    pub message_id: Option<MessageId>,
    /// With `retry`: the pause that the platform asked for in this chat.
    pub retry_after_ms: Option<u64>,
    /// What went wrong, for an operator: 1 KiB at most, and no token.
    pub reason: Option<String>,
}

impl Settlement {
    /// What a channel would have answered.
    fn outcome(self) -> Result<Result<Sent, SendError>> {
        (self.message_id.iter()).try_for_each(|id| check_platform_id("a message", id.as_str()))?;
        (self.reason.iter()).try_for_each(|reason| check_size("reason", reason, limits::NAME))?;
        let reason = |usual: &str| self.reason.unwrap_or_else(|| usual.into());
        Ok(match (self.result, self.retry_after_ms) {
            (SendResult::Sent, _) => {
                Ok(Sent::new(self.message_id.unwrap_or(MessageId::new(NO_ID))))
            }
            (SendResult::Retry, Some(millis @ 1..)) => Err(SendError::Wait(
                Duration::from_millis(millis).min(LONGEST_WAIT),
            )),
            (SendResult::Retry, _) => {
                Err(SendError::Transient(reason("its host could not send it")))
            }
            (SendResult::Refused, _) => Err(SendError::Permanent(reason("its host refused it"))),
            (SendResult::Unknown, _) => Err(SendError::Uncertain(reason(
                "its host cannot tell whether it was posted",
            ))),
        })
    }
}
