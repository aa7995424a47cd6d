//! The files that go with a task's result: keeping copies, and letting them go.

mod disk;
pub(crate) mod rules;
pub(crate) mod sending;

use tokio::io::AsyncRead;

use crate::base::{AccountId, Error, Result};
use crate::db::Db;
use crate::message::{LeftOut, LocalFile, Omission};
use crate::notice::{self, Says, Stands};
use crate::registry::service;
use crate::route::Target;
use crate::task::{self, Lookup, Task};
use crate::{limits, text};

pub(crate) use self::disk::{Copies, Draft};
pub use self::disk::{Fence, Gathered, without_secrets};

service! {
    /// The files that go with results.
    attachments -> AttachmentService
}

impl AttachmentService<'_> {
    /// Keeps a copy of `bytes` under `name`, redacted if it is text.
    /// It goes to the chat with or after the task's notice, or at once if that has gone.
    /// The same name again replaces the copy, and is not sent again.
    ///
    /// # Errors
    ///
    /// If the file cannot be taken. The chat is then told that it was left out.
    pub async fn add(
        self,
        task: impl Into<Lookup>,
        name: &str,
        bytes: impl AsyncRead + Unpin,
    ) -> Result<Task> {
        let (task, store, copies) = (task.into(), self.0.store(), self.copies());
        let task = store.read(move |db| task::sql::find(db, &task)).await?;
        let redactor = &self.0.settings().redactor;
        let name = redactor.redact(name);
        let drafted = match rules::check_name(&name).and(rules::check_room(&task, &name)) {
            Ok(()) => copies.draft_without_secrets(bytes, redactor).await,
            Err(reason) => Err(reason),
        };
        let added = store.write(move |db| {
            let mut task = task::sql::find(db, &(&task.task_id).into())?;
            let kept = match drafted {
                Ok(draft) => keep(db, &mut task, &name, draft)?,
                Err(reason) => Err(reason),
            };
            notice::sql::put_off_new(db, &task.task_id, None)?;
            let Err(reason) = kept else {
                return Ok(Ok(task));
            };
            let file = LeftOut::new(name, reason);
            sending::leave_out(db, &mut task, vec![file.clone()]).map(|()| Err(file))
        });
        Ok(added.await??)
    }

    /// Has the chat told that these files do not go with the task.
    pub async fn leave_out(self, task: impl Into<Lookup>, files: Vec<LeftOut>) -> Result<Task> {
        let (task, files) = (task.into(), self.0.settings().redactor.admit_files(files));
        let noted = self.0.store().write(move |db| {
            let mut task = task::sql::find(db, &task)?;
            sending::leave_out(db, &mut task, files).map(|()| task)
        });
        noted.await
    }

    /// Where the copy of the task's file `name` is.
    pub fn find(self, task: &Task, name: &str) -> Result<LocalFile> {
        let mut kept = task.attachments().iter().filter(|file| file.kept);
        let file = kept.find(|file| file.name == name).ok_or_else(|| {
            let (id, name) = (task.task_id.short(), text::quoted(name));
            Error::not_found(format!("task {id} has no file {name}; see its files"))
        })?;
        Ok(LocalFile {
            image: file.image.clone(),
            ..LocalFile::new(name, self.copies().path(&task.task_id, name))
        })
    }

    /// Sends the task's whole log, redacted, as a file to a conversation that has asked for it.
    pub async fn send_log(self, task: &Task, to: Target, account: AccountId) -> Result<()> {
        let (id, copies) = (task.task_id.clone(), self.copies());
        let log = self.whole_log(task).await.unwrap_or_default();
        let end = log.len().saturating_sub(limits::FILE as usize);
        let not_kept = |reason: Omission| Error::from(LeftOut::new("the log", reason));
        let draft = copies.draft(&log.as_bytes()[log.ceil_char_boundary(end)..]);
        let draft = draft.await.map_err(not_kept)?;
        let queued = self.0.store().write(move |db| {
            let task = task::sql::find(db, &(&id).into())?;
            draft.place_at(&copies.log_path(&id)).map_err(not_kept)?;
            let name = format!("{}.log.txt", id.short());
            let mut row = notice::sql::add(db, &task, Says::Log(name))?;
            (row.target, row.account_id) = (Some(to), Some(account));
            row.stands = Stands::Pending(db.now);
            notice::sql::save(db, &mut row)
        });
        queued.await
    }

    /// Removes the oldest copies until all of them weigh no more than `budget`, and returns what they then weigh.
    /// Those of a task that is active, or whose notice has not been delivered, stay.
    pub async fn keep_within(self, budget: u64) -> Result<u64> {
        let (store, copies) = (self.0.store(), self.copies());
        let leftovers = copies.leftovers().await;
        if !leftovers.is_empty() && !store.read(notice::sql::any_log_waits).await? {
            for path in leftovers {
                let _ = tokio::fs::remove_file(path).await;
            }
        }
        let mut total = store.read(task::sql::bytes_of_files).await?;
        while total > budget {
            let cleared = store.write(|db| {
                let Some(mut task) = task::sql::oldest_with_spare_files(db)? else {
                    return Ok(None);
                };
                rules::mark_cleared(&mut task);
                task::sql::save_files(db, &task)?;
                Ok(Some((task.task_id, task::sql::bytes_of_files(db)?)))
            });
            let Some((id, left)) = cleared.await? else {
                break;
            };
            copies.remove(vec![id]).await;
            total = left;
        }
        Ok(total)
    }

    /// All that is kept of a task's output, redacted: from its runtime's log, else as it was reported.
    pub async fn whole_log(self, task: &Task) -> Option<String> {
        for runtime in self.0.runtimes() {
            if let Some(log) = runtime.whole_log(task).await {
                return Some(log);
            }
        }
        task.log_tail.clone().map(String::from)
    }

    fn copies(self) -> Copies {
        Copies::in_state_dir(self.0.state_dir())
    }
}

/// Makes `draft` one of the task's files. Only under the write lock is it known that the task has room, and has not
/// been pruned.
pub(crate) fn keep(
    db: &Db<'_>,
    task: &mut Task,
    name: &str,
    draft: Draft,
) -> Result<Result<(), Omission>> {
    let (size, image) = (draft.size, draft.image.clone());
    let path = draft.copies.path(&task.task_id, name);
    let placed = rules::check_room(task, name).and_then(|()| draft.place_at(&path));
    if placed.is_ok() {
        rules::keep(task, name.into(), size, image);
        task::sql::save_files(db, task)?;
        sending::queue_files(db, task)?;
    }
    Ok(placed)
}
