//! The way on from an agent's result.

use super::style::Style;
use crate::model::{Block, Message, Task};
use crate::phrase;

/// The notice of `task`, with how to go on in its session if it has one.
pub(crate) fn continuable(notice: Message, task: &Task, style: &Style) -> Message {
    let label = style.say(phrase!("continue-button"));
    // Where a press would not be heard, neither would a reply.
    if task.acp_session().is_none()
        || task.status.is_active()
        || style.button(&label, String::new()).is_none()
    {
        return notice;
    }
    if let Some(button) = style.reply_button(&label) {
        return notice.with_buttons([button]);
    }
    let hint = Block::Note(style.say(phrase!("continue-hint")));
    style
        .extended(notice, hint.clone())
        .awaiting_reply(hint, &label)
}
