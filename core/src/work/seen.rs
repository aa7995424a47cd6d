//! Saying that a failure is in hand.

use super::TaskService;
use crate::base::{Error, Result};
use crate::task::{self, Lookup, Seen, Task};
use crate::{job, phrase, text};

const WHO: usize = 80;

impl TaskService<'_> {
    /// Records that `who` has the task's failure in hand, which stops its job's reminders for as long as that trouble
    /// lasts. Only the first to say so is recorded.
    pub async fn acknowledge(self, task: impl Into<Lookup>, who: Option<&str>) -> Result<Task> {
        let lookup = task.into();
        let who = who.map(|who| text::excerpt(&self.0.settings().redactor.redact(who), WHO));
        let write = self.0.store().write(move |db| {
            let mut task = task::sql::find(db, &lookup)?;
            if task.seen.is_some() {
                return Ok(task);
            }
            if !task.awaits_seeing() {
                let id = task.task_id.short();
                return Err(Error::refused(phrase!("stored-nothing-to-see", id = id)));
            }
            task.seen = Some(Seen {
                by: who.filter(|who| !who.is_empty()),
                at: db.now,
            });
            task::sql::save_seen(db, &task)?;
            job::runs::seen(db, &task)?;
            Ok(task)
        });
        write.await
    }
}
