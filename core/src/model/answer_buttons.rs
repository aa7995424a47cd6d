//! The two kinds of button that an adapter treats apart from the rest.

use super::ids::QuestionId;
use super::message::Button;

const CHOOSE: &str = "choose ";

impl Button {
    /// The action of a button that asks for text. Where a press can open a form, the adapter opens one under the button's
    /// label, and passes on what is typed as a [`Request::Reply`](crate::channel::Request::Reply) to its message.
    pub const REPLY: &str = "reply";

    /// Whether a press with this action answers a question. It counts at most once however often it is passed on, so
    /// an adapter passes it on even if it cannot acknowledge it.
    pub fn is_answer(action: &str) -> bool {
        action.starts_with(CHOOSE)
    }

    /// The action that chooses an option. People count options from 1.
    pub(crate) fn choosing(question: &QuestionId, index: u8) -> String {
        format!("{CHOOSE}{} {}", question.in_button(), index + 1)
    }
}
