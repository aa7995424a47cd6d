//! How a task ended, or that it has gone quiet: what, where, why, and then the rest.

use std::time::Duration;

use super::card::{TITLE, card};
use super::phrases::{
    self, brood, facts, icon, icon_of, last_progress, name, standing, status_word,
};
use super::style::Style;
use super::{bulletin, buttons, digest, files, question};
use crate::model::{
    Block, Button, Kind, LateResult, Message, Phrase, Status, Task, Text, TextFormat, Timestamp,
    text,
};
use crate::phrase;
use crate::rules::sweeps::Tally;

const OUTPUT_LINES: usize = 10;
const ALSO_CANCELLED: usize = 600;
/// A notice that goes later than this after its task's end says when that was.
const PROMPT: Duration = Duration::from_mins(2);

/// What a notice knows beyond its task.
#[derive(Default)]
pub(crate) struct Background {
    /// How many runs failed before this recovery, or in a row with this failure.
    pub failures: Option<u32>,
    /// The titles of the descendants that were cancelled with it, and get no notice of their own.
    pub also_cancelled: Vec<String>,
    /// The descendants that need attention, where its summary cannot be shown to name them.
    pub troubled: Vec<Task>,
    /// The sweep that it closes.
    pub sweep: Option<Tally>,
}

/// The notice of this kind about `task`.
pub(crate) fn notice(task: &Task, kind: Kind, background: &Background, style: &Style) -> Message {
    if let Some(own) = &task.bulletin {
        return bulletin::message(own, task, style);
    }
    let (blocks, read) = compose(task, kind, background, style);
    let failing = task
        .job()
        .filter(|_| task.is_unattended() && task.status.is_failure());
    let pause = failing.and_then(|job| buttons::pause(job, task, style));
    let row = [
        buttons::logs(task, style),
        buttons::run_again(task, style),
        pause,
    ];
    style.message(blocks).with_buttons(
        row.into_iter()
            .flatten()
            .filter(|_| kind.is_owed())
            .chain(read),
    )
}

/// All that fits about a task: its card while it is active, and then its result.
pub fn details(task: &Task, style: &Style) -> Message {
    let Some(ended_at) = task.ended_at.filter(|_| !task.status.is_active()) else {
        let asked = task
            .waiting_on
            .iter()
            .flat_map(|it| question::reminder(it, style));
        return asked.fold(card(task, style), |card, block| style.extended(card, block));
    };
    if let Some(own) = &task.bulletin {
        let message = bulletin::message(own, task, style);
        return style.extended(message, Block::time("", ended_at));
    }
    let (kind, ended_at) = match &task.late_result {
        Some(late) => (Kind::LateResult, late.ended_at),
        None => (Kind::Result, ended_at),
    };
    let (mut blocks, read) = compose(task, kind, &Background::default(), style);
    blocks.push(Block::time(style.say(phrase!("ended-at")), ended_at));
    let row = buttons::to_look_into(task, style).into_iter();
    style
        .message(blocks)
        .with_buttons(row.chain(buttons::run_again(task, style)).chain(read))
}

/// One page of a task's whole result, counted from 1.
#[doc(hidden)]
pub fn result_page(task: &Task, page: usize, style: &Style) -> Option<Message> {
    let prose = match &task.late_result {
        Some(late) => late_prose(late, style),
        None => prose(task, style),
    };
    let mut pages = prose.iter().flat_map(|block| style.split(block));
    let message = pages
        .nth(page.checked_sub(1)?)
        .filter(|_| style.is_detailed())?;
    Some(
        message.with_buttons(
            pages
                .next()
                .and_then(|_| buttons::read(task, page + 1, style)),
        ),
    )
}

/// `message`, saying when its news dates from if that is not just now.
pub(crate) fn dated(
    message: Message,
    ended_at: Timestamp,
    is_digest: bool,
    style: &Style,
) -> Message {
    let is_dated = message
        .blocks()
        .iter()
        .any(|block| matches!(block, Block::Time { .. }));
    if is_dated || style.now.since(ended_at) <= PROMPT {
        return message;
    }
    let lead = if is_digest {
        phrase!("first-ended-at")
    } else {
        phrase!("ended-at")
    };
    style.extended(message, Block::time(style.say(lead), ended_at))
}

/// The blocks, and a button for the rest if they will be cut.
fn compose(
    task: &Task,
    kind: Kind,
    background: &Background,
    style: &Style,
) -> (Vec<Block>, Option<Button>) {
    let late = task
        .late_result
        .as_ref()
        .filter(|_| kind == Kind::LateResult);
    let (icon, news, body) = match (kind, late) {
        (_, Some(late)) => {
            let (status, was) = (status_word(late.status), status_word(task.status));
            let news = phrase!("notice-late-result", status = status, was = was);
            (icon_of(late.status), Some(news), late_prose(late, style))
        }
        (Kind::Stall, _) => {
            let news = phrase!(
                "notice-stalled",
                time = style.now.since(task.last_activity())
            );
            (
                "⚠️",
                Some(news),
                Vec::from_iter(last_progress(task, style).map(Block::Text)),
            )
        }
        _ => (
            icon(task),
            turn(task, kind, background),
            result(task, style),
        ),
    };
    let mut blocks = vec![Block::Title(format!("{icon} {}", name(task, style)))];
    blocks.extend(news.map(|news| Block::Text(style.say(news))));
    blocks.extend(body.into_iter().filter(|_| style.is_detailed()));
    blocks.extend(files::left_out(task, style).filter(|_| style.is_detailed() && kind.is_owed()));
    blocks.extend(digest::list(&Vec::from_iter(&background.troubled), style));
    if !background.also_cancelled.is_empty() {
        let titles = text::excerpt(&background.also_cancelled.join(", "), ALSO_CANCELLED);
        blocks.push(Block::Text(
            style.say(phrase!("notice-also-cancelled", titles = titles)),
        ));
    }
    let standing = late.is_none().then(|| standing(task, style));
    blocks.push(Block::Note(facts(
        task,
        [standing, phrases::usual_time(task), brood(task)],
        style,
    )));
    blocks.extend(
        background
            .sweep
            .iter()
            .map(|tally| digest::total(tally, style)),
    );

    let id = task.task_id.short();
    let is_cut = blocks.iter().map(Block::weight).sum::<usize>() > style.room();
    let has_more = is_cut
        && blocks
            .iter()
            .any(|block| !matches!(block, Block::Output(_)) && block.weight() > 2 * TITLE);
    let read = buttons::read(task, 1, style).filter(|_| has_more);
    if has_more {
        let hint = style
            .hint(phrase!("hint-read"), &format!("read {id}"))
            .filter(|_| read.is_none());
        blocks.push(hint.unwrap_or_else(|| Block::Note(style.say(phrase!("notice-cut")))));
    }
    if buttons::offers_logs(task, style) && buttons::logs(task, style).is_none() {
        blocks.extend(style.hint(phrase!("hint-logs"), &format!("logs {id}")));
    }
    (blocks, read)
}

/// How this result differs from what the chat was last told.
fn turn(task: &Task, kind: Kind, background: &Background) -> Option<Phrase> {
    match (kind, background.failures) {
        (Kind::Correction, _) => Some(phrase!("notice-correction")),
        (Kind::Flapping, _) => Some(phrase!("job-flapping")),
        (Kind::Result, Some(count)) => Some(phrase!("job-failures-in-a-row", count = count)),
        (Kind::Recovery, _) if task.needs_attention() => None,
        (Kind::Recovery, Some(count)) => Some(phrase!("notice-recovered-after", count = count)),
        (Kind::Recovery, None) => Some(phrase!("notice-recovered")),
        _ => None,
    }
}

fn prose(task: &Task, style: &Style) -> Vec<Block> {
    let why = task.cause.iter().chain(phrases::error(task));
    worded(why, task.terminal_summary.as_ref(), task.format, style)
}

fn late_prose(late: &LateResult, style: &Style) -> Vec<Block> {
    worded(late.error.iter(), late.summary.as_ref(), late.format, style)
}

fn worded<'a>(
    why: impl Iterator<Item = &'a Text>,
    summary: Option<&Text>,
    format: Option<TextFormat>,
    style: &Style,
) -> Vec<Block> {
    let summary = summary.map(|it| format.unwrap_or_default().block(style.word(it)));
    why.map(|it| Block::Text(style.word(it)))
        .chain(summary)
        .collect()
}

/// What an ended task has to show. Progress is never passed off as a result.
fn result(task: &Task, style: &Style) -> Vec<Block> {
    let mut blocks = prose(task, style);
    match &task.log_tail.as_ref().map(|it| style.word(it)) {
        Some(output) if task.status == Status::Succeeded => {
            let Some(lines) = task.tail_lines else {
                return blocks;
            };
            let shown = text::last_lines(output, lines.into());
            // The summary is often one of these lines.
            blocks.retain(|block| shown.lines().all(|line| line.trim() != block.text()));
            blocks.push(Block::Output(shown));
        }
        Some(output) => blocks.extend(unexplained(task, output, style).map(Block::Output)),
        None if task.status != Status::Succeeded && task.terminal_summary.is_none() => {
            blocks.extend(last_progress(task, style).map(Block::Text))
        }
        None => {}
    }
    blocks
}

/// The end of a failure's output, less the lines that its cause quotes. Where the log can be asked for, a cause that
/// was found in it is enough.
fn unexplained(task: &Task, output: &str, style: &Style) -> Option<String> {
    let cause = task.cause.as_deref().unwrap_or_default();
    let quoted = cause
        .rsplit_once(" (")
        .map_or(cause, |(what, _place)| what)
        .trim_end_matches('…');
    let is_quoted = |line: &str| {
        let line = text::one_line(line);
        !quoted.is_empty()
            && (line.contains(quoted) || line.len() > quoted.len() / 4 && quoted.starts_with(&line))
    };
    if style.hears_commands() && task.tail_lines.is_none() && output.lines().any(is_quoted) {
        return None;
    }
    let last = text::last_lines(output, task.tail_lines.map_or(OUTPUT_LINES, usize::from));
    Some(Vec::from_iter(last.lines().filter(|line| !is_quoted(line))).join("\n"))
}
