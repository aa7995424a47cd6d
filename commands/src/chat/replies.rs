//! The replies that are not a board or a task. Where the outbox posts the effect of a command, a reply says only the rest.

use std::time::Duration;

use taskbell_core::channel::{Inbound, Reply, Request};
use taskbell_core::message::{Block, Message};
use taskbell_core::notice::{Kind, State};
use taskbell_core::task::Scope;
use taskbell_core::view::Style;
use taskbell_core::work::Cancellation;
use taskbell_core::{Registry, Task, TaskId, phrase, text, view};
use tokio::time::{sleep, timeout};

use super::Access;

const LOG_LINES: usize = 25;
/// The answer to a press can be as short as 200 characters.
const TITLE: usize = 60;

/// The end of `output`, and whether the rest is owed as a file. Where none can be sent, a button leads to the rest.
pub(super) fn output(
    task: &Task,
    output: &str,
    takes_files: bool,
    style: &Style,
) -> (Message, bool) {
    let output = text::inert(output);
    let marked = |lines| view::marked_log(task, &text::last_lines(&output, lines));
    let message = |shown: &str, has_file: bool| {
        let title = Block::Title(style.say(phrase!("logs-title", title = task.title())));
        let body = match shown {
            "" => Block::Text(style.say(phrase!("logs-empty"))),
            _ => Block::Output(shown.into()),
        };
        let note = has_file.then(|| Block::Note(style.say(phrase!("logs-file-follows"))));
        style.message([title, body].into_iter().chain(note))
    };
    let uncut = |shown: &str, has_file| {
        Some(message(shown, has_file)).filter(|it| it.to_string().contains(shown.trim()))
    };
    let last = marked(LOG_LINES);
    let is_all = output.trim().lines().count() <= LOG_LINES;
    if let Some(whole) = uncut(&last, false).filter(|_| is_all) {
        return (whole, false);
    }
    // A message that is too long loses the start of its output, which is where the evidence may be.
    let mut counts = (1..=LOG_LINES).rev().filter(|_| task.evidence.is_some());
    let fitting = counts.find_map(|lines| uncut(&marked(lines), takes_files));
    let message = fitting.unwrap_or_else(|| message(&last, takes_files));
    match takes_files {
        true => (message, true),
        false => (view::with_log_button(message, task, style), false),
    }
}

fn what_stopped(Cancellation { task, stops, .. }: &Cancellation, style: &Style) -> Message {
    let mut blocks = vec![Block::Title(
        style.say(phrase!("cancel-title", title = task.title())),
    )];
    if let Some((own, descendants)) = stops.split_first() {
        blocks.push(Block::Note(style.word(&own.stop.detail)));
        // Descendants may report to other chats, so they are only counted.
        if !descendants.is_empty() {
            let stopped = descendants
                .iter()
                .filter(|other| other.stop.stopped)
                .count();
            let counts = phrase!(
                "cancel-descendants",
                count = descendants.len(),
                stopped = stopped
            );
            blocks.push(Block::Note(style.say(counts)));
        }
    }
    style.message(blocks)
}

pub(super) fn turn_away(inbound: &Inbound, access: &dyn Access, style: &Style) -> Reply {
    Reply::Private(style.say(match inbound.request {
        Request::Tasks(_) if inbound.role.is_some() => phrase!("chat-denied"),
        Request::Tasks(_) if inbound.conversation.is_direct() && !access.is_from_config() => {
            phrase!("chat-denied-by-host", user = inbound.user.as_str())
        }
        Request::Tasks(_) if inbound.conversation.is_direct() => phrase!(
            "chat-denied-in-dm",
            user = inbound.user.as_str(),
            account = inbound.account.to_string()
        ),
        Request::Button(_) => phrase!("chat-denied"),
        Request::Reply { .. } if inbound.needs_answer => phrase!("chat-denied"),
        _ => return Reply::Silence,
    }))
}

/// Their id is not shown, since whoever listed it would let everybody in.
pub(super) fn turn_nobody_away(inbound: &Inbound, is_an_answer: bool, style: &Style) -> Reply {
    match inbound.request {
        Request::Text(_) => Reply::Silence,
        Request::Reply { .. } if !is_an_answer && !inbound.needs_answer => Reply::Silence,
        _ => Reply::Private(style.say(phrase!("chat-denied-to-nobody"))),
    }
}

pub(super) fn identity(inbound: &Inbound, scope: &Scope, style: &Style) -> Message {
    // These are for pasting into a shell.
    let quoted = |word: String| match word.contains(['!', '$', '^']) {
        true => format!("'{}'", word.replace('\'', "'\\''")),
        false => word,
    };
    let [to, session] = [
        inbound.conversation.to_string(),
        scope.session().to_string(),
    ]
    .map(quoted);
    let account = &inbound.account.id;
    style.message([
        Block::Title(style.say(phrase!("id-title"))),
        Block::Output(format!(
            "--to {to}\n--account {account}\n--session {session}"
        )),
        Block::Note(style.say(phrase!("id-user", user = inbound.user.as_str()))),
    ])
}

/// How long the task's first message may take before the asker is answered without knowing its fate.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// A command can come from a channel where the bot may not post, and only trying shows it. The answer to the command
/// takes another way, so it is the one chance to tell the asker.
pub(super) async fn started(registry: &Registry, id: &TaskId, style: &Style) -> Reply {
    let short = id.short();
    Reply::Private(
        style.say(match timeout(PATIENCE, refusal(registry, id)).await {
            Ok(Some(why)) => phrase!(
                "start-cannot-post",
                id = short,
                why = why,
                command = style.how_to(&format!("show {short}"))
            ),
            _ => phrase!("start-done", id = short),
        }),
    )
}

/// Waits until a message about the task has been posted or refused, and says why it was refused.
async fn refusal(registry: &Registry, id: &TaskId) -> Option<String> {
    loop {
        for delivery in registry.tasks().get(id.as_str()).await.ok()?.deliveries {
            match delivery.state() {
                _ if delivery.message_id.is_some() => return None,
                State::Held | State::Dropped
                    if delivery.attempts > 0 && delivery.last_error.is_some() =>
                {
                    return delivery.last_error;
                }
                _ => {}
            }
        }
        sleep(LOOK_AGAIN).await;
    }
}

/// The task's notice says who cancelled it and what went with it. If that is coming here, the answer does not repeat it.
pub(super) async fn cancelled(
    registry: &Registry,
    done: &Cancellation,
    inbound: &Inbound,
    style: &Style,
) -> Reply {
    let is_unstopped =
        done.task.handle().is_some() && done.stops.iter().any(|task| !task.stop.stopped);
    let is_told = is_told_here(registry, &done.task.task_id, inbound);
    if is_unstopped || timeout(PATIENCE / 5, is_told).await != Ok(true) {
        return Reply::Post(what_stopped(done, style));
    }
    // The notice does not say whether the work has stopped. For a tree it is still the one message, unless the answer
    // is for the asker's eyes alone.
    let is_aside = inbound.needs_answer || matches!(inbound.request, Request::Button(_));
    match &done.stops[..] {
        [own, others @ ..] if is_aside || others.is_empty() => {
            let (title, what) = (done.task.title(), style.word(&own.stop.detail));
            let title = text::head(&style.word(&title), TITLE);
            Reply::Private(style.say(phrase!("cancel-done", title = title, what = what)))
        }
        _ => Reply::Silence,
    }
}

/// Waits until the task's result has been routed.
async fn is_told_here(registry: &Registry, id: &TaskId, inbound: &Inbound) -> bool {
    loop {
        let deliveries = registry.tasks().get(id).await.map(|task| task.deliveries);
        let mut deliveries = deliveries.into_iter().flatten();
        let Some(notice) = deliveries.rfind(|notice| notice.kind() == Kind::Result) else {
            return false;
        };
        if notice.state() != State::New {
            let is_on_its_way = matches!(
                notice.state(),
                State::Pending | State::Sending | State::Sent
            );
            return is_on_its_way
                && notice.last_error.is_none()
                && notice.target.as_ref() == Some(&inbound.conversation);
        }
        sleep(LOOK_AGAIN).await;
    }
}
