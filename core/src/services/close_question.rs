//! Closing a question, and keeping its message and its task's `waitingOn` in step.

use crate::model::{Question, Result, Task, Withdrawal};
use crate::rules::answering::{self, Closing};
use crate::store::{Db, deliveries, questions, tasks};

pub(super) fn one(db: &Db<'_>, question: &mut Question, closing: Closing) -> Result<()> {
    answering::close(question, closing, db.now);
    questions::save(db, question)?;
    let Some(mut notice) = deliveries::of_question(db, question)? else {
        return Ok(());
    };
    answering::outdate(&mut notice, db.now);
    db.wakes.work();
    deliveries::save(db, &mut notice)
}

/// Withdraws the questions of a task that is ending.
pub(super) fn all_of(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if task.waiting_on.is_none() {
        return Ok(());
    }
    for mut question in questions::open_of(db, &task.task_id)? {
        one(db, &mut question, Closing::Withdrawn(Withdrawal::TaskEnded))?;
    }
    refresh_waiting(db, task)
}

pub(super) fn refresh_waiting(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let open = questions::open_of(db, &task.task_id)?;
    task.waiting_on = open.first().map(Question::waiting_on);
    tasks::save_waiting(db, task)
}
