//! Saying that a failure is in hand.

use super::TaskService;
use crate::base::{Error, Result};
use crate::db::Db;
use crate::job::JobService;
use crate::registry::Registry;
use crate::task::{self, Lookup, Seen, Task};
use crate::{job, phrase, text};

const WHO: usize = 80;

impl TaskService<'_> {
    /// Records that `who` has the task's failure in hand, which stops its job's reminders for as long as that trouble
    /// lasts. Only the first to say so is recorded.
    pub async fn acknowledge(self, task: impl Into<Lookup>, who: Option<&str>) -> Result<Task> {
        let (lookup, who) = (task.into(), name_of(self.0, who));
        let write = self.0.store().write(move |db| {
            let task = task::sql::find(db, &lookup)?;
            if task.seen.is_some() {
                return Ok(task);
            }
            if !task.awaits_seeing() {
                let id = task.task_id.short();
                return Err(Error::refused(phrase!("stored-nothing-to-see", id = id)));
            }
            mark(db, task, who)
        });
        write.await
    }
}

impl JobService<'_> {
    /// As [`TaskService::acknowledge`], of a job that is late or failing, and so of its last failure.
    pub async fn acknowledge(self, name: &str, who: Option<&str>) -> Result<()> {
        let (name, who) = (name.to_owned(), name_of(self.0, who));
        let write = self.0.store().write(move |db| {
            let failure = job::runs::take_in_hand(db, &name)?;
            (failure.filter(Task::awaits_seeing)).map_or(Ok(()), |run| mark(db, run, who).map(drop))
        });
        write.await
    }
}

/// `who`, as it may be stored.
pub(crate) fn name_of(registry: &Registry, who: Option<&str>) -> Option<String> {
    let who = text::excerpt(&registry.settings().redactor.redact(who?), WHO);
    Some(who).filter(|who| !who.is_empty())
}

pub(crate) fn mark(db: &Db<'_>, mut task: Task, by: Option<String>) -> Result<Task> {
    task.seen = Some(Seen { by, at: db.now });
    task::sql::save_seen(db, &task)?;
    job::runs::seen(db, &task)?;
    Ok(task)
}
