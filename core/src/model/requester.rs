//! The person who asked, and how a message reaches for them.

use super::ids::{MessageId, UserId};
use super::macros::named_enum;

named_enum! {
    /// When a notice in a group pings the person who asked.
    pub enum Mention as "rule for mentions" {
        /// However the task ends.
        Always = "always",
        /// Only when it needs them.
        Failures = "failures",
        /// Not at all.
        Never = "never",
    }
}

/// Whom a new message is for, within its conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Addressee {
    /// The one user to ping. The id is a caller's, so an adapter leaves out one that its platform could not have.
    pub user: Option<UserId>,
    /// The message that this one answers. If the platform refuses that, the outbox sends again without it.
    pub reply_to: Option<MessageId>,
}
