//! The board and the snapshot as messages.

use super::{AgentCounts, Board, Others, Snapshot, View};
use crate::flow::Flow;
use crate::message::{Block, Button, Message};
use crate::task::{DeliveryStatus, Task};
use crate::text::{self, Phrase};
use crate::view::{Style, brood, facts, gist, headline, id_in_button, runtime, standing, title};
use crate::{job, phrase};

const TITLE: usize = 90;
const GIST: usize = 120;
const LATE_JOBS: usize = 3;
const TITLE_IN_BUTTON: usize = 20;

impl Board {
    /// The board as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        self.message_in(&[], style)
    }

    /// The same, with a style for each task, since a reader may see more of one than of another.
    pub fn message_in(&self, rows: &[Style], style: &Style) -> Message {
        let at_least = if self.truncated { "+" } else { "" };
        let mut blocks = match self.agent {
            Some(counts) => nothing_here(counts, self.others, style),
            None => {
                let total = self.offset + self.tasks.len() + self.more + self.folded;
                let counts = phrase!(
                    "board-title",
                    active = self.active,
                    total = total,
                    plus = at_least
                );
                let title = Block::Title(style.say(counts));
                Vec::from_iter(
                    [title]
                        .into_iter()
                        .chain(others(self.others, at_least, style)),
                )
            }
        };
        let names_chats = self.view == View::EveryChat;
        let late = self
            .late_jobs
            .iter()
            .filter(|_| self.offset == 0)
            .take(LATE_JOBS);
        blocks.extend(late.flat_map(|job| job::words::row(job, style)));
        if self.late_jobs.len() > LATE_JOBS {
            blocks.extend(style.hint(
                phrase!(
                    "board-more",
                    count = self.late_jobs.len() - LATE_JOBS,
                    plus = ""
                ),
                "jobs",
            ));
        }
        blocks.extend(
            styled(&self.tasks, rows, style)
                .flat_map(|(task, style)| task_row(task, names_chats, style)),
        );
        blocks.extend(self.flows.iter().flat_map(|flow| flow_row(flow, style)));
        if self.more > 0 {
            blocks.push(Block::Note(style.say(phrase!(
                "board-more",
                count = self.more,
                plus = at_least
            ))));
        }
        self.with_buttons(style.message(blocks), rows, style)
    }

    fn with_buttons(&self, message: Message, rows: &[Style], style: &Style) -> Message {
        let per_task = |verb: Phrase, action, wanted: fn(&Task, &Style) -> bool| {
            let verb = style.say(verb);
            styled(&self.tasks, rows, style)
                .filter(move |(task, style)| wanted(task, style))
                .filter_map(move |(task, style)| {
                    let title = text::head(&title(task, style), TITLE_IN_BUTTON);
                    style.task_button(&format!("{verb} {title}"), action, task)
                })
        };
        let stops = per_task(phrase!("button-stop"), "cancel", |task, _| task.is_active());
        let logs = per_task(phrase!("button-logs"), "logs", |task, style| {
            task.may_have_output() && style.is_detailed()
        });
        let children = per_task(phrase!("button-children"), "children", |task, _| {
            task.children.is_some()
        });
        // The place to start from marks it as a board's button, and not a card's.
        let children = children.map(|it| Button::new(&it.label, it.action + " 0"));
        let for_tasks: Vec<_> = stops.chain(logs).chain(children).collect();
        // A message has five rows of buttons at most, and the last is for the board itself.
        let rows = for_tasks.chunks(for_tasks.len().div_ceil(4).max(2));
        let message = rows.fold(message, |message, row| message.with_buttons(row.to_vec()));
        let list = match &self.view {
            View::Own => "list".into(),
            View::EveryChat => "all".into(),
            View::ChildrenOf(parent) => format!("children {}", id_in_button(parent)),
        };
        let page = |label, offset| style.button(&style.say(label), format!("{list} {offset}"));
        let more =
            page(phrase!("button-more"), self.offset + self.tasks.len()).filter(|_| self.more > 0);
        message.with_buttons(page(phrase!("button-refresh"), 0).into_iter().chain(more))
    }
}

impl Snapshot {
    /// The snapshot as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        self.message_in(&[], style)
    }

    /// The same, with a style for each task, since a reader may see more of one than of another.
    pub fn message_in(&self, rows: &[Style], style: &Style) -> Message {
        let heading = match (self.agent, self.active) {
            (Some(counts), _) => return style.message(nothing_here(counts, self.others, style)),
            (_, 0) => phrase!("snapshot-idle", failures = self.recent_failures),
            (_, active) => phrase!("snapshot-active", active = active),
        };
        let focus = styled(self.focus.as_slice(), rows, style)
            .flat_map(|(task, style)| task_row(task, false, style));
        let heading = [Block::Title(style.say(heading))].into_iter();
        style.message(heading.chain(others(self.others, "", style)).chain(focus))
    }
}

/// Each task with its own style, or else with the `usual` one.
fn styled<'a>(
    tasks: &'a [Task],
    own: &'a [Style],
    usual: &'a Style,
) -> impl Iterator<Item = (&'a Task, &'a Style)> {
    tasks.iter().zip(own.iter().chain(std::iter::repeat(usual)))
}

fn others(Others { active, total }: Others, plus: &str, style: &Style) -> Option<Block> {
    let counts = phrase!("board-others", active = active, total = total, plus = plus);
    (total > 0).then(|| Block::Note(style.say(counts)))
}

fn nothing_here(agent: AgentCounts, hidden: Others, style: &Style) -> Vec<Block> {
    let elsewhere = phrase!(
        "board-elsewhere",
        active = agent.active,
        total = agent.total
    );
    match others(hidden, "", style) {
        Some(counts) => vec![Block::Title(style.say(phrase!("board-none-yours"))), counts],
        None => vec![
            Block::Title(style.say(phrase!("board-empty"))),
            Block::Note(style.say(elsewhere)),
        ],
    }
}

fn task_row(task: &Task, names_chat: bool, style: &Style) -> Vec<Block> {
    let ago = task
        .ended_at()
        .map(|end| phrase!("board-ago", time = style.now.since(end)));
    let delivery = task.is_undelivered().then(|| match task.delivery_status {
        DeliveryStatus::Pending => phrase!("board-notice-pending"),
        DeliveryStatus::SessionQueued => phrase!("board-notice-with-agent"),
        _ => phrase!("board-notice-undelivered"),
    });
    let chat = task.conversation.as_ref().filter(|_| names_chat);
    let chat = chat.map(|chat| phrase!("board-chat", chat = chat.to_string()));
    let all = [
        runtime(task),
        task.alert.is_none().then(|| standing(task, style)),
        brood(task),
        ago,
        delivery,
        chat,
    ];
    let mut blocks = vec![
        Block::Title(headline(task, TITLE, style)),
        Block::Note(facts(task, all, style)),
    ];
    let gist = gist(task, style).filter(|_| style.is_detailed());
    blocks.extend(gist.map(|gist| Block::Text(text::excerpt(&gist, GIST))));
    blocks
}

fn flow_row(flow: &Flow, style: &Style) -> Vec<Block> {
    let (status, time) = (
        phrase!("flow-status", status = flow.status.as_str()),
        style.now.since(flow.updated_at),
    );
    let standing = match &flow.current_step {
        Some(step) => phrase!(
            "board-flow-at",
            status = status,
            step = text::excerpt(step, TITLE),
            time = time
        ),
        None => phrase!("board-flow", status = status, time = time),
    };
    let mut blocks = vec![
        Block::Title(format!("⏸️ {}", text::excerpt(&flow.goal, TITLE))),
        Block::Note(format!(
            "{} · {}",
            style.say(standing),
            flow.flow_id.short()
        )),
    ];
    let awaited = flow.awaited().filter(|_| style.is_detailed());
    let awaited =
        awaited.map(|what| phrase!("board-flow-awaits", what = text::excerpt(&what, GIST)));
    blocks.extend(awaited.map(|awaited| Block::Text(style.say(awaited))));
    blocks
}
