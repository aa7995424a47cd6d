//! The board and the snapshot as messages.

use super::{AgentCounts, Board, Others, Snapshot, View};
use crate::flow::Flow;
use crate::message::{Block, Button, Message, Row, Tone};
use crate::task::{DeliveryStatus, Task};
use crate::text;
use crate::view::{
    Style, bar, brood, facts, gist, headline, id_in_button, runtime, standing, time_left, title,
    tone,
};
use crate::{job, phrase};

const TITLE: usize = 90;
const GIST: usize = 120;
const LATE_JOBS: usize = 3;

impl Board {
    /// The board as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        self.message_in(&[], style)
    }

    /// The same, with a style for each task, since a reader may see more of one than of another.
    pub fn message_in(&self, rows: &[Style], style: &Style) -> Message {
        let at_least = if self.truncated { "+" } else { "" };
        let (view, list) = match &self.view {
            View::Own | View::Home => ("list", "list".into()),
            View::EveryChat => ("all", "all".into()),
            View::ChildrenOf(parent) => (
                "children",
                format!("children {}", id_in_button(&parent.task_id)),
            ),
        };
        let (place, names_chats) = (format!("{view} {}", self.offset), view == "all");
        let late = (self.late_jobs.iter().filter(|_| self.offset == 0)).take(LATE_JOBS);
        let tasks = styled(&self.tasks, rows, style).map(|(task, style)| Row {
            buttons: row_buttons(task, &place, style),
            ..task_row(task, names_chats, style)
        });
        let all = (late.map(|job| job::words::row(job, style)))
            .chain(tasks)
            .chain(self.flows.iter().map(|flow| flow_row(flow, style)));
        let head = style.message(self.heading(at_least, style));
        let mut message = style.with_rows(head, all.collect());
        if self.more > 0 {
            let more = phrase!("board-more", count = self.more, plus = at_least);
            message = style.extended(message, Block::Note(style.say(more)));
        }
        let page = |label, offset| style.button(&style.say(label), format!("{list} {offset}"));
        let more =
            page(phrase!("button-more"), self.offset + self.tasks.len()).filter(|_| self.more > 0);
        let mut buttons =
            Vec::from_iter(page(phrase!("button-refresh"), 0).into_iter().chain(more));
        if let View::ChildrenOf(parent) = &self.view {
            buttons.extend(style.button(&style.say(phrase!("button-back")), "list 0".into()));
            if let Some(counts) = brood(parent) {
                message = message.planned(&style.say(counts));
            }
        }
        (message.with_buttons(buttons).in_tone(Tone::Neutral))
            .refreshing_by(format!("{list} {}", self.offset))
    }

    fn heading(&self, at_least: &str, style: &Style) -> Vec<Block> {
        if let Some(counts) = self.agent {
            return nothing_here(counts, self.others, style);
        }
        let total = self.offset + self.tasks.len() + self.more + self.folded;
        let counts = match &self.view {
            View::Home if total == 0 => phrase!("board-none-yours"),
            _ => phrase!(
                "board-title",
                active = self.active,
                total = total,
                plus = at_least
            ),
        };
        let mut blocks = vec![Block::Title(style.say(counts))];
        if let View::ChildrenOf(parent) = &self.view {
            let title = text::excerpt(&title(parent, style), TITLE);
            blocks.push(Block::Note(
                style.say(phrase!("board-part-of", title = title)),
            ));
        }
        blocks.extend(others(self.others, at_least, style));
        if let count @ 1.. = self.late_jobs.len().saturating_sub(LATE_JOBS) {
            blocks.extend(style.hint(phrase!("board-more-late", count = count), "jobs"));
        }
        blocks
    }
}

/// What can be done with a task from its row, the likeliest first.
fn row_buttons(task: &Task, place: &str, style: &Style) -> Vec<Button> {
    let button = |label, verb, is_wanted: bool| {
        (is_wanted.then(|| style.task_button(&style.say(label), verb, task))).flatten()
    };
    let has_logs = task.may_have_output() && style.is_detailed();
    let buttons = [
        button(phrase!("button-stop"), "cancel", task.is_active()).map(|it| it.at(place)),
        // The place to start from marks it as a board's button, and not a card's.
        button(
            phrase!("button-children"),
            "children",
            task.children.is_some(),
        )
        .map(|it| Button::new(&it.label, it.action + " 0")),
        button(phrase!("button-logs"), "logs", has_logs),
    ];
    buttons.into_iter().flatten().collect()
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
            .flat_map(|(task, style)| task_row(task, false, style).blocks);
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

fn task_row(task: &Task, names_chat: bool, style: &Style) -> Row {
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
        time_left(task, style),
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
    let bar = (task.fraction_done().filter(|_| style.is_detailed())).map(bar);
    let lines = bar
        .into_iter()
        .chain(gist.map(|it| text::excerpt(&it, GIST)));
    blocks.push(Block::Text(Vec::from_iter(lines).join("\n")));
    Row {
        name: title(task, style),
        key: task.task_id.short().into(),
        tone: tone(task),
        blocks,
        buttons: Vec::new(),
    }
}

fn flow_row(flow: &Flow, style: &Style) -> Row {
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
    Row {
        name: flow.goal.to_string(),
        key: flow.flow_id.short().into(),
        tone: Tone::Attention,
        blocks,
        buttons: Vec::new(),
    }
}
