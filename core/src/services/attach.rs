//! Keeping copies of a task's files, and letting them go.

use tokio::io::AsyncRead;

use super::dispatch;
use super::handle::AttachmentService;
use crate::model::{
    AccountId, Error, Kind, LeftOut, LocalFile, Lookup, Omission, Result, State, Target, Task, text,
};
use crate::rules::attaching;
use crate::store::shelf::{Draft, Shelf};
use crate::store::{Db, deliveries, task_search, tasks};

impl AttachmentService<'_> {
    /// Keeps a copy of `bytes` under `name`. It goes to the chat with or after the task's notice, or at once if that has gone.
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
        let (task, store, shelf) = (task.into(), self.0.store(), self.shelf());
        let task = store.read(move |db| task_search::find(db, &task)).await?;
        let name = self.0.settings().redactor.redact(name);
        let drafted = match attaching::check_name(&name).and(attaching::check_room(&task, &name)) {
            Ok(()) => shelf.draft(bytes).await,
            Err(reason) => Err(reason),
        };
        let added = store.write(move |db| {
            let mut task = task_search::find(db, &(&task.task_id).into())?;
            let kept = match drafted {
                Ok(draft) => keep(db, &mut task, &name, draft)?,
                Err(reason) => Err(reason),
            };
            deliveries::put_off_new(db, &task.task_id, None)?;
            let Err(reason) = kept else {
                return Ok(Ok(task));
            };
            let file = LeftOut::new(name, reason);
            dispatch::leave_out(db, &mut task, vec![file.clone()]).map(|()| Err(file))
        });
        Ok(added.await??)
    }

    /// Has the chat told that these files do not go with the task.
    pub async fn leave_out(self, task: impl Into<Lookup>, files: Vec<LeftOut>) -> Result<Task> {
        let (task, files) = (task.into(), self.0.settings().redactor.admit_files(files));
        let noted = self.0.store().write(move |db| {
            let mut task = task_search::find(db, &task)?;
            dispatch::leave_out(db, &mut task, files).map(|()| task)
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
            ..LocalFile::new(name, self.shelf().path(&task.task_id, name))
        })
    }

    /// Sends the task's whole log, redacted, as a file to a conversation that has asked for it.
    pub async fn send_log(self, task: &Task, to: Target, account: AccountId) -> Result<()> {
        let (id, shelf) = (task.task_id.clone(), self.shelf());
        let log = super::handle::TaskService(self.0)
            .whole_log(task)
            .await
            .unwrap_or_default();
        let end = log
            .len()
            .saturating_sub(crate::model::limits::FILE as usize);
        let not_kept = |reason: Omission| Error::from(LeftOut::new("the log", reason));
        let draft = shelf.draft(&log.as_bytes()[log.ceil_char_boundary(end)..]);
        let draft = draft.await.map_err(not_kept)?;
        let queued = self.0.store().write(move |db| {
            let task = task_search::find(db, &(&id).into())?;
            draft.place_at(&shelf.log_path(&id)).map_err(not_kept)?;
            let mut row = deliveries::add(db, &task, Kind::Log)?;
            row.file = Some(format!("{}.log.txt", id.short()));
            (row.target, row.account_id) = (Some(to), Some(account));
            row.enter(State::Pending, Some(db.now));
            deliveries::save(db, &mut row)
        });
        queued.await
    }

    /// Removes the oldest copies until all of them weigh no more than `budget`, and returns what they then weigh.
    /// Those of a task that is active, or whose notice has not been delivered, stay.
    pub async fn keep_within(self, budget: u64) -> Result<u64> {
        let (store, shelf) = (self.0.store(), self.shelf());
        let leftovers = shelf.leftovers().await;
        if !leftovers.is_empty() && !store.read(deliveries::any_log_waits).await? {
            for path in leftovers {
                let _ = tokio::fs::remove_file(path).await;
            }
        }
        let mut total = store.read(tasks::bytes_of_files).await?;
        while total > budget {
            let cleared = store.write(|db| {
                let Some(mut task) = tasks::oldest_with_spare_files(db)? else {
                    return Ok(None);
                };
                attaching::mark_cleared(&mut task);
                tasks::save_files(db, &task)?;
                Ok(Some((task.task_id, tasks::bytes_of_files(db)?)))
            });
            let Some((id, left)) = cleared.await? else {
                break;
            };
            shelf.remove(vec![id]).await;
            total = left;
        }
        Ok(total)
    }

    fn shelf(self) -> Shelf {
        Shelf::in_state_dir(self.0.state_dir())
    }
}

/// Makes `draft` one of the task's files. Only under the write lock is it known that the task has room, and has not
/// been pruned.
pub(super) fn keep(
    db: &Db<'_>,
    task: &mut Task,
    name: &str,
    draft: Draft,
) -> Result<Result<(), Omission>> {
    let (size, image) = (draft.size, draft.image.clone());
    let path = draft.shelf.path(&task.task_id, name);
    let placed = attaching::check_room(task, name).and_then(|()| draft.place_at(&path));
    if placed.is_ok() {
        attaching::keep(task, name.into(), size, image);
        tasks::save_files(db, task)?;
        dispatch::files(db, task)?;
    }
    Ok(placed)
}
