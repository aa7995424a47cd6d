//! Closing a question while its task goes on, or along with a task that was made only to ask it.

use super::{announce, close_question, ending, live_card};
use crate::model::{Question, Result, Task};
use crate::rules::answering::{self, Closing};
use crate::store::{Db, tasks};

/// The first closing wins: a question that is not open is returned as it is.
pub(super) fn conclude(db: &Db<'_>, mut question: Question, closing: Closing) -> Result<Question> {
    if !question.is_open() {
        return Ok(question);
    }
    close_question::one(db, &mut question, closing)?;
    if let Some(mut task) = tasks::get(db, &question.task_id)? {
        note_activity(db, &mut task)?;
        if question.ends_task {
            ending::finish(db, task, answering::ending(&question))?;
        }
    }
    Ok(question)
}

/// A question's opening and its closing are both activity of its task.
pub(super) fn note_activity(db: &Db<'_>, task: &mut Task) -> Result<()> {
    task.last_event_at = Some(db.now.max(task.last_activity()));
    announce::withdraw_stall(db, task)?;
    close_question::refresh_waiting(db, task)?;
    live_card::refresh(db, task)
}
