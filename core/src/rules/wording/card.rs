//! A task in brief, while it runs.

use super::phrases::{PROGRESS, brood, facts, headline, runtime, standing, usual_time};
use super::style::Style;
use super::{buttons, progress};
use crate::model::{Block, Message, Task, text};

pub(super) const TITLE: usize = 300;

/// The live card.
pub(crate) fn card(task: &Task, style: &Style) -> Message {
    let facts = facts(
        task,
        [
            runtime(task),
            Some(standing(task, style)),
            usual_time(task),
            brood(task),
        ],
        style,
    );
    let mut blocks = vec![
        Block::Title(headline(task, TITLE, style)),
        Block::Note(facts),
    ];
    // Once it has ended, the notice has the details, and the card does not say them again.
    if let Some(progress) = &task.progress_summary
        && task.status.is_active()
        && style.is_detailed()
    {
        let progress = text::excerpt(&style.word(progress), PROGRESS);
        blocks.extend(progress::bar(&progress).map(Block::Text));
        blocks.push(Block::Text(progress));
    }
    style
        .message(blocks)
        .with_buttons(buttons::to_look_into(task, style))
}
