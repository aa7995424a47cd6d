//! One notice in words, with what the ledger knows around its task.

use std::collections::HashSet;
use std::time::Duration;

use super::card::{TITLE, card};
use super::phrases::{
    self, brood, facts, icon, icon_of, last_progress, name, standing, status_word,
};
use super::{
    Style, alert, continuable, digest, logs_button, offers_logs, page_button, pause_button,
    run_again_button, seen_button, to_look_into, with_host_buttons,
};
use crate::base::{QuestionId, Result, Timestamp};
use crate::db::Db;
use crate::message::{Block, Button, Message, Omission, TextFormat, Tone};
use crate::notice::{self, Kind, Notice, State};
use crate::task::{self, LateResult, Status, Tally, Task, WaitingOn};
use crate::text::{self, Phrase, Text};
use crate::{limits, phrase};

pub(crate) fn notice_in_context(
    db: &Db<'_>,
    task: &Task,
    notice: &Notice,
    style: Style,
) -> Result<Message> {
    if let Some(key) = task
        .sibling_key
        .as_ref()
        .filter(|_| notice.kind().tells_the_result())
    {
        let others = notice::sql::told_with(db, &task.task_id, &[State::Included])?;
        if !others.is_empty() {
            let all = Vec::from_iter(others.iter().chain([task]));
            let roundup =
                digest::roundup(db, &all, notice::sql::siblings_at_work(db, key)?, &style)?;
            return Ok(counting_files(roundup, notice, all, &style));
        }
    }
    let is_result = matches!(notice.kind(), Kind::Result | Kind::Recovery);
    let mut background = Background {
        failures: notice.says.failures(),
        ..Background::default()
    };
    if is_result {
        background.batch =
            task::sql::closed_batch(db, task, &HashSet::from([task.task_id.clone()]))?;
    }
    // A task that gathers has its descendants in its summary, where that is shown.
    let below = match is_result && !style.is_detailed() {
        true => task::sql::spoken_for(db, task)?,
        false => Vec::new(),
    };
    background.troubled = Vec::from_iter(below.iter().filter(|it| it.needs_attention()).cloned());
    if is_result && task.status().is_called_off() && !task.gathers() {
        let others = task::sql::told_by(db, &task.task_id)?;
        background.also_cancelled = others.iter().map(|it| style.word(&it.title())).collect();
    }
    let style = style.naming_hosts_if(task::sql::ran_elsewhere(db, task)?);
    let message = self::notice(task, notice.kind(), &background, &style);
    let message = counting_files(message, notice, below.iter().chain([task]), &style);
    Ok(continuable(message, task, &style))
}

/// A brief notice brings none of the files of the `tasks` that it tells of, so it says that there are some.
fn counting_files<'a>(
    message: Message,
    notice: &Notice,
    tasks: impl IntoIterator<Item = &'a Task>,
    style: &Style,
) -> Message {
    let files = tasks.into_iter().flat_map(Task::attachments);
    match files.filter(|file| file.kept).count() {
        count @ 1.. if notice.brief && notice.kind().tells_the_result() => {
            let note = style.say(phrase!("files-not-shown", count = count));
            style.extended(message, Block::Note(note))
        }
        _ => message,
    }
}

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
    /// The batch that it closes.
    pub batch: Option<Tally>,
}

/// The notice of this kind about `task`.
fn notice(task: &Task, kind: Kind, background: &Background, style: &Style) -> Message {
    if let Some(own) = &task.alert {
        return alert::alert_message(own, task, style);
    }
    let (blocks, read) = compose(task, kind, background, style);
    let failing = task
        .job()
        .filter(|_| task.is_unattended() && task.status().is_failure());
    let pause = failing.and_then(|job| pause_button(job, task, style));
    let row = [
        logs_button(task, style),
        run_again_button(task, style),
        pause,
        seen_button(task, style).filter(|_| kind != Kind::LateResult),
    ];
    let message = style.message(blocks).in_tone(tone(task, kind));
    with_host_buttons(message, task, style).with_buttons(
        row.into_iter()
            .flatten()
            .filter(|_| kind.is_owed())
            .chain(read),
    )
}

fn tone(task: &Task, kind: Kind) -> Tone {
    match (kind, task.late_result()) {
        (Kind::LateResult, Some(late)) => phrases::tone_of(late.status),
        (Kind::Stall, _) => Tone::Attention,
        _ => phrases::tone(task),
    }
}

/// All that fits about a task: its card while it is active, and then its result.
pub fn details(task: &Task, style: &Style) -> Message {
    let Some(ended_at) = task.ended_at().filter(|_| !task.is_active()) else {
        let asked = task
            .waiting_on()
            .into_iter()
            .flat_map(|it| reminder(it, style));
        return asked.fold(card(task, style), |card, block| style.extended(card, block));
    };
    if let Some(own) = &task.alert {
        let message = alert::alert_message(own, task, style);
        return style.extended(message, Block::time("", ended_at));
    }
    let (kind, ended_at) = match task.late_result() {
        Some(late) => (Kind::LateResult, late.ended_at),
        None => (Kind::Result, ended_at),
    };
    let (mut blocks, read) = compose(task, kind, &Background::default(), style);
    blocks.push(Block::time("", ended_at));
    let row = to_look_into(task, style).into_iter();
    with_host_buttons(style.message(blocks).in_tone(tone(task, kind)), task, style)
        .with_buttons(row.chain(run_again_button(task, style)).chain(read))
}

/// One page of a task's whole result, counted from 1.
pub fn result_page(task: &Task, page: usize, style: &Style) -> Option<Message> {
    let prose = match task.late_result() {
        Some(late) => late_prose(late, style),
        None => prose(task, style),
    };
    page_of(&prose, "read", task, page, style)
}

/// One page of a task's `output`, counted from 1, for a reader who cannot be sent it as a file.
pub fn log_page(task: &Task, output: &str, page: usize, style: &Style) -> Option<Message> {
    page_of(&[Block::Output(output.into())], "logs", task, page, style)
}

/// `message` with a button that leads to the first [`log_page`].
pub fn with_log_button(message: Message, task: &Task, style: &Style) -> Message {
    message.with_buttons(page_button("logs", task, 1, style))
}

fn page_of(
    blocks: &[Block],
    verb: &str,
    task: &Task,
    page: usize,
    style: &Style,
) -> Option<Message> {
    let mut pages = blocks.iter().flat_map(|block| style.split(block));
    let message = pages
        .nth(page.checked_sub(1)?)
        .filter(|_| style.is_detailed())?;
    let next = pages
        .next()
        .and_then(|_| page_button(verb, task, page + 1, style));
    Some(message.with_buttons(next))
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
    let lead = is_digest.then(|| style.say(phrase!("first-ended-at")));
    style.extended(message, Block::time(lead.unwrap_or_default(), ended_at))
}

/// The blocks, and a button for the rest if they will be cut.
fn compose(
    task: &Task,
    kind: Kind,
    background: &Background,
    style: &Style,
) -> (Vec<Block>, Option<Button>) {
    let late = task.late_result().filter(|_| kind == Kind::LateResult);
    let (icon, change, body) = match (kind, late) {
        (_, Some(late)) => {
            let (status, was) = (status_word(late.status), status_word(task.status()));
            let change = phrase!("notice-late-result", status = status, was = was);
            (icon_of(late.status), Some(change), late_prose(late, style))
        }
        (Kind::Stall, _) => {
            let change = phrase!(
                "notice-stalled",
                time = style.now.since(task.last_activity())
            );
            (
                "⚠️",
                Some(change),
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
    blocks.extend(change.map(|it| Block::Text(style.say(it))));
    blocks.extend(body.into_iter().filter(|_| style.is_detailed()));
    let after_body = blocks.len();
    blocks.extend(left_out(task, style).filter(|_| style.is_detailed() && kind.is_owed()));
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
            .batch
            .iter()
            .map(|tally| digest::total(tally, style)),
    );
    if style.is_detailed() && late.is_none() && kind != Kind::Stall {
        let output = super::output::of_failure(task, &blocks, style);
        blocks.splice(after_body..after_body, output);
    }

    let id = task.task_id.short();
    let is_cut = blocks.iter().map(Block::weight).sum::<usize>() > style.room();
    let has_more = is_cut
        && blocks
            .iter()
            .any(|block| !matches!(block, Block::Output(_)) && block.weight() > 2 * TITLE);
    let read = page_button("read", task, 1, style).filter(|_| has_more);
    if has_more {
        let hint = style
            .hint(phrase!("hint-read"), &format!("read {id}"))
            .filter(|_| read.is_none());
        blocks.push(hint.unwrap_or_else(|| Block::Note(style.say(phrase!("notice-cut")))));
    }
    if offers_logs(task, style) && logs_button(task, style).is_none() {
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
    worded(
        super::output::why(task, style),
        task.terminal_summary(),
        task.end().and_then(|end| end.format),
        style,
    )
}

fn late_prose(late: &LateResult, style: &Style) -> Vec<Block> {
    let why = late.error.iter().map(|it| style.word(it));
    worded(why, late.summary.as_ref(), late.format, style)
}

fn worded(
    why: impl IntoIterator<Item = String>,
    summary: Option<&Text>,
    format: Option<TextFormat>,
    style: &Style,
) -> Vec<Block> {
    let summary = summary.map(|it| format.unwrap_or_default().block(style.word(it)));
    why.into_iter().map(Block::Text).chain(summary).collect()
}

/// What an ended task has to show, but for a failure's output. Progress is never passed off as a result.
fn result(task: &Task, style: &Style) -> Vec<Block> {
    let mut blocks = prose(task, style);
    match &task.log_tail.as_ref().map(|it| style.word(it)) {
        Some(output) if task.status() == Status::Succeeded => {
            let Some(lines) = tail_lines(task) else {
                return blocks;
            };
            let shown = text::last_lines(output, lines.into());
            // The summary is often one of these lines.
            blocks.retain(|block| shown.lines().all(|line| line.trim() != block.text()));
            blocks.push(Block::Output(shown));
        }
        Some(_) => {}
        None if task.status() != Status::Succeeded && task.terminal_summary().is_none() => {
            blocks.extend(last_progress(task, style).map(Block::Text))
        }
        None => {}
    }
    blocks
}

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
fn left_out(task: &Task, style: &Style) -> Option<Block> {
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
pub(crate) fn afterword(task: &Task, stragglers: &[Notice], style: &Style) -> Message {
    let title = Block::Title(format!("📎 {}", name(task, style)));
    let late = stragglers.iter().filter_map(|row| {
        let (name, why) = (row.file()?, row.last_error.as_ref()?);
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

/// What a message keeps free for its title and its notes, which are cut so that the question never is.
pub(crate) const FRAME: usize = 480;

/// What a task's details say of the question that it waits on.
fn reminder(question: &WaitingOn, style: &Style) -> Vec<Block> {
    let asked = style.word(&question.text);
    let asked = style
        .is_detailed()
        .then(|| Block::Text(text::excerpt(&asked, FRAME)));
    let deadline = deadline(&question.question_id, question.expires_at, style);
    asked.into_iter().chain([deadline]).collect()
}

pub(crate) fn deadline(id: &QuestionId, at: Timestamp, style: &Style) -> Block {
    Block::time(style.say(phrase!("question-expires", id = id.short())), at)
}

fn tail_lines(task: &Task) -> Option<u16> {
    task.end()?.tail_lines
}
