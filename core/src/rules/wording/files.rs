//! The words that go with a task's files, and those for the files that do not go.

use super::phrases::name;
use super::style::Style;
use crate::model::{Block, Delivery, Message, Omission, Phrase, Task, limits, text};
use crate::phrase;

/// A caption has far less room than a message.
const CAPTION: usize = 120;

pub(crate) fn omission(reason: Omission) -> Phrase {
    phrase!(
        "file-omission",
        reason = reason.as_str(),
        mib = limits::FILE >> 20,
        most = limits::FILES
    )
}

/// A line for each reason that a file was left out, if any was.
pub(super) fn left_out(task: &Task, style: &Style) -> Option<Block> {
    let mut reasons: Vec<(String, Vec<&str>)> = Vec::new();
    for file in task.attachments() {
        let why = match (&file.error, file.left_out) {
            (Some(error), _) => error.clone(),
            (None, Some(reason)) => style.say(omission(reason)),
            (None, None) => continue,
        };
        match reasons.iter_mut().find(|(other, _)| *other == why) {
            Some((_, names)) => names.push(&file.name),
            None => reasons.push((why, vec![&file.name])),
        }
    }
    let lines = Vec::from_iter(reasons.into_iter().map(|(why, names)| {
        style.say(phrase!(
            "files-left-out",
            names = names.join(", "),
            why = why
        ))
    }));
    (!lines.is_empty()).then(|| Block::Text(lines.join("\n")))
}

/// For files that turned out to be left out after the notice had gone, and for the `stragglers` that keep failing.
pub(crate) fn afterword(task: &Task, stragglers: &[Delivery], style: &Style) -> Message {
    let title = Block::Title(format!("📎 {}", name(task, style)));
    let late = stragglers.iter().filter_map(|row| {
        let (name, why) = (row.file.as_ref()?, row.last_error.as_ref()?);
        let late = phrase!("file-delayed", name = name, why = why);
        Some(Block::Text(style.say(late)))
    });
    style.message([title].into_iter().chain(left_out(task, style)).chain(late))
}

/// Other messages may come between a notice and its files, so each says whose it is.
pub(crate) fn caption(task: &Task, file: &str, style: &Style) -> Message {
    let [file, title] = [file, &name(task, style)].map(|part| text::head(part, CAPTION));
    let caption = style.message([Block::Note(format!("📎 {file} · {title}"))]);
    // The notice before it has rung already.
    caption.quietly()
}

pub(crate) fn log_refused(task: &Task, why: &str, style: &Style) -> Message {
    let title = name(task, style);
    style.message([Block::Text(style.say(phrase!(
        "logs-file-refused",
        title = title,
        why = why
    )))])
}
