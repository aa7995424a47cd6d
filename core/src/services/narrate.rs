//! One notice in words, with what the ledger knows around its task.

use std::collections::HashSet;

use crate::model::{Delivery, Kind, Message, Result, RuntimeKind, Task};
use crate::rules::wording::{self, Background, Style};
use crate::store::{Db, job_runs, tasks};

/// More descendants than a notice has room to name.
const MAX_NAMED: u32 = 200;

pub(super) fn notice(db: &Db<'_>, task: &Task, notice: &Delivery, style: Style) -> Result<Message> {
    let is_result = matches!(notice.kind, Kind::Result | Kind::Recovery);
    let mut background = Background {
        failures: notice.failures,
        ..Background::default()
    };
    if is_result {
        background.sweep =
            job_runs::closed_sweep(db, task, &HashSet::from([task.task_id.clone()]))?;
    }
    // A cron task has its descendants in its summary.
    if is_result && task.status.is_called_off() && task.runtime != RuntimeKind::Cron {
        let others = tasks::told_by(db, &task.task_id, MAX_NAMED)?;
        background.also_cancelled = others.iter().map(|it| style.word(&it.title())).collect();
    }
    let style = style.naming_hosts_if(job_runs::ran_elsewhere(db, task)?);
    let message = wording::notice(task, notice.kind, &background, &style);
    Ok(wording::continuable(message, task, &style))
}
