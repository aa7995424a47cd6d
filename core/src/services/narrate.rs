//! One notice in words, with what the ledger knows around its task.

use std::collections::HashSet;

use super::drain;
use crate::model::{Delivery, Kind, Message, Result, State, Task};
use crate::rules::wording::{self, Background, Style};
use crate::store::{Db, job_runs, siblings, tasks};

/// More descendants than a notice has room to name.
const MAX_NAMED: u32 = 200;

pub(super) fn notice(db: &Db<'_>, task: &Task, notice: &Delivery, style: Style) -> Result<Message> {
    if let Some(key) = task
        .sibling_key
        .as_ref()
        .filter(|_| notice.kind.tells_the_result())
    {
        let others = siblings::told_with(db, &task.task_id, &[State::Included])?;
        if !others.is_empty() {
            let all = Vec::from_iter(others.iter().chain([task]));
            return Ok(wording::roundup(&all, siblings::at_work(db, key)?, &style));
        }
    }
    let is_result = matches!(notice.kind, Kind::Result | Kind::Recovery);
    let mut background = Background {
        failures: notice.failures,
        ..Background::default()
    };
    if is_result {
        background.sweep =
            job_runs::closed_sweep(db, task, &HashSet::from([task.task_id.clone()]))?;
    }
    // A task that gathers has its descendants in its summary, where that is shown.
    if is_result && !style.is_detailed() {
        background.troubled = drain::spoken_for(db, task)?;
        background.troubled.retain(Task::needs_attention);
    }
    if is_result && task.status.is_called_off() && !task.gathers() {
        let others = tasks::told_by(db, &task.task_id, MAX_NAMED)?;
        background.also_cancelled = others.iter().map(|it| style.word(&it.title())).collect();
    }
    let style = style.naming_hosts_if(job_runs::ran_elsewhere(db, task)?);
    let message = wording::notice(task, notice.kind, &background, &style);
    Ok(wording::continuable(message, task, &style))
}
