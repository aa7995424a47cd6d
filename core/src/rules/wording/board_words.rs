//! The board and the snapshot as messages.

use super::phrases::{gist, headline, on_host, standing};
use super::style::Style;
use crate::model::{
    AgentCounts, Block, Board, DeliveryStatus, Flow, Message, Snapshot, Task, text,
};

const TITLE: usize = 90;
const GIST: usize = 120;
const TITLE_IN_BUTTON: usize = 20;

impl Board {
    /// The board as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        let at_least = if self.truncated { "+" } else { "" };
        let mut blocks = match self.agent {
            Some(counts) => nothing_here(counts),
            None => {
                let rows = self.offset + self.tasks.len() + self.more;
                vec![Block::Title(format!(
                    "Tasks: {} active · {rows}{at_least} in all",
                    self.active
                ))]
            }
        };
        blocks.extend(self.tasks.iter().flat_map(|task| task_row(task, style)));
        blocks.extend(self.flows.iter().flat_map(|flow| flow_row(flow, style)));
        let list = if self.is_of_every_chat { "all" } else { "list" };
        let next_page = format!("{list} {}", self.offset + self.tasks.len());
        if self.more > 0 {
            blocks.push(Block::Note(format!("and {}{at_least} more", self.more)));
        }
        // A message has five rows of buttons at most, and the last is for the board itself.
        let per_task = |verb: &'static str, action, wanted: fn(&Task) -> bool| {
            self.tasks
                .iter()
                .filter(move |task| wanted(task))
                .filter_map(move |task| {
                    style.task_button(
                        &format!("{verb} {}", text::head(&task.title(), TITLE_IN_BUTTON)),
                        action,
                        task,
                    )
                })
        };
        let stops = per_task("Stop", "cancel", |task| task.status.is_active());
        let logs = per_task("Logs", "logs", Task::may_have_output);
        let for_tasks: Vec<_> = stops.chain(logs.filter(|_| style.is_detailed())).collect();
        let message = for_tasks
            .chunks(for_tasks.len().div_ceil(4).max(2))
            .fold(style.message(blocks), |message, row| {
                message.with_buttons(row.to_vec())
            });
        let more = style.button("More", next_page).filter(|_| self.more > 0);
        message.with_buttons(
            style
                .button("Refresh", format!("{list} 0"))
                .into_iter()
                .chain(more),
        )
    }
}

impl Snapshot {
    /// The snapshot as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        let heading = match (self.agent, self.active, self.recent_failures) {
            (Some(counts), ..) => return style.message(nothing_here(counts)),
            (_, 0, 0) => "Tasks: none active".into(),
            (_, 0, 1) => "Tasks: none active · 1 recent failure".into(),
            (_, 0, failures) => format!("Tasks: none active · {failures} recent failures"),
            (_, active, _) => format!("Tasks: {active} active"),
        };
        style.message(
            std::iter::once(Block::Title(heading))
                .chain(self.focus.iter().flat_map(|task| task_row(task, style))),
        )
    }
}

fn nothing_here(AgentCounts { active, total }: AgentCounts) -> Vec<Block> {
    vec![
        Block::Title("No active or recent tasks here".into()),
        Block::Note(format!(
            "This agent overall: {active} active · {total} total"
        )),
    ]
}

fn task_row(task: &Task, style: &Style) -> Vec<Block> {
    let ago = task
        .ended_at
        .map(|end| format!(" · {} ago", text::duration(style.now.since(end))))
        .unwrap_or_default();
    let delivery = match task.delivery_status {
        _ if !task.is_undelivered() => "",
        DeliveryStatus::Pending => " · notice on its way",
        DeliveryStatus::SessionQueued => " · waiting for the agent",
        _ => " · notice not delivered",
    };
    let facts = format!(
        "{} · {}{}{ago} · {}{delivery}",
        task.runtime,
        standing(task, style.now),
        on_host(task),
        task.task_id.short()
    );
    let gist = gist(task).filter(|_| style.is_detailed());
    let mut blocks = vec![Block::Title(headline(task, TITLE)), Block::Note(facts)];
    blocks.extend(gist.map(|gist| Block::Text(text::excerpt(&gist, GIST))));
    blocks
}

fn flow_row(flow: &Flow, style: &Style) -> Vec<Block> {
    let step = flow
        .current_step
        .as_ref()
        .map(|step| format!(" at {}", text::excerpt(step, TITLE)))
        .unwrap_or_default();
    let waited = text::duration(style.now.since(flow.updated_at));
    let mut blocks = vec![
        Block::Title(format!("⏸️ {}", text::excerpt(&flow.goal, TITLE))),
        Block::Note(format!(
            "flow · {}{step} for {waited} · {}",
            flow.status,
            flow.flow_id.short()
        )),
    ];
    let awaited = flow.awaited().filter(|_| style.is_detailed());
    blocks.extend(
        awaited
            .map(|awaited| Block::Text(format!("Waiting for: {}", text::excerpt(&awaited, GIST)))),
    );
    blocks
}
