//! The buttons under a message about one task.

use super::style::Style;
use crate::model::{Button, Task};
use crate::phrase;

/// The most bytes in a button's action.
const ACTION: usize = 64;

/// For a card, or a task that someone asked to see.
pub(super) fn to_look_into(task: &Task, style: &Style) -> Vec<Button> {
    let is_active = task.status.is_active();
    let buttons = [
        (phrase!("button-stop"), "cancel", is_active),
        (
            phrase!("button-logs"),
            "logs",
            task.may_have_output() && style.is_detailed(),
        ),
        (
            phrase!("button-children"),
            "children",
            task.children.is_some(),
        ),
        (phrase!("button-refresh"), "show", is_active),
    ];
    let wanted = buttons.into_iter().filter(|(.., wanted)| *wanted);
    wanted
        .filter_map(|(label, verb, _)| style.task_button(&style.say(label), verb, task))
        .collect()
}

/// Whether its notice leads to its log, by a button or else by a hint.
pub(super) fn offers_logs(task: &Task, style: &Style) -> bool {
    task.status.is_failure() && task.log_tail.is_some() && style.is_detailed()
}

pub(super) fn logs(task: &Task, style: &Style) -> Option<Button> {
    style
        .task_button(&style.say(phrase!("button-logs")), "logs", task)
        .filter(|_| offers_logs(task, style))
}

pub(super) fn run_again(task: &Task, style: &Style) -> Option<Button> {
    for_job(
        &style.say(phrase!("button-run-again")),
        "run",
        style.job_to_run_again(task)?,
        style,
    )
}

/// `None` if the job's name does not fit in an action.
pub(super) fn for_job(label: &str, verb: &str, job: &str, style: &Style) -> Option<Button> {
    let action = format!("{verb} {job}");
    let fits = action.len() <= ACTION && action.split_whitespace().count() == 2;
    style.button(label, action).filter(|_| fits)
}

/// Where the job's name does not fit, a `task` about it stands for it.
pub(super) fn pause(job: &str, task: &Task, style: &Style) -> Option<Button> {
    let label = style.say(phrase!("button-pause"));
    for_job(&label, "pause", job, style).or_else(|| style.task_button(&label, "pause", task))
}

/// Shows one page of a result that is too long for a message.
pub(super) fn read(task: &Task, page: usize, style: &Style) -> Option<Button> {
    let label = if page == 1 {
        phrase!("button-read")
    } else {
        phrase!("button-more")
    };
    let mut button = style.task_button(&style.say(label), "read", task)?;
    button.action += &format!(" {page}");
    Some(button)
}
