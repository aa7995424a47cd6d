//! The run history that does not depend on the ledger: a file for each outcome that the ledger has yet to take.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use taskbell_commands::Ledger;
use taskbell_commands::attaching::attach_all;
use taskbell_commands::ops::{EndedTask, RecordResult};
use taskbell_core::files::without_secrets;
use taskbell_core::message::{LeftOut, LocalFile, Omission};
use taskbell_core::registry::Mode;
use taskbell_core::{Error, Finish, NewTask, Redactor, Result, Status, Task, TaskId};

use super::{files_in, unblock};

/// More than the ledger needs to open and commit a result.
const ROOM: usize = 512 * 1024;
const WAITING: &str = "json";
const FILES: &str = "files";
/// A receipt that can never be recorded is kept for a person to read, and is not tried again.
const REJECTED: &str = "rejected";

/// All that is needed to record a task and its end. Both are redacted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    /// The remote ledger that it belongs to, if not the one in this state dir.
    pub ledger: Option<String>,
    pub task: NewTask,
    pub finish: Finish,
    /// What is to be attached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<LocalFile>,
}

impl Receipt {
    /// Follows [`Receipts::record`], so that the text does not wait for a file.
    pub async fn attach(&self, ledger: &Ledger, task: &TaskId) -> Result<()> {
        attach_all(ledger, task.as_str(), &self.files)
            .await
            .map(drop)
    }
}

/// Gives up a part of a task that a ledger may refuse, and says whether the task had it.
type Concession = fn(&mut NewTask) -> bool;

/// The least costly first, each with what it means for the run.
const CONCESSIONS: [(Concession, &str); 3] = [
    (allow_unknown_account, "its notice will be held"),
    (
        |task| task.expectation.take().is_some(),
        "its schedule is not set",
    ),
    (leave_job, "counts for no job"),
];

fn allow_unknown_account(task: &mut NewTask) -> bool {
    let origin = task.requester_origin.as_ref();
    let may_name_one =
        origin.is_some_and(|it| it.account_id.is_some()) || task.requester_session_key.is_some();
    task.allow_unknown_account = may_name_one.then_some(true);
    may_name_one
}

fn leave_job(task: &mut NewTask) -> bool {
    let Some(job) = task.source_id.take() else {
        return false;
    };
    task.label.get_or_insert(job.into());
    true
}

/// Puts `task` to a ledger by `attempt`, and again with less while it is refused: the work runs, or has run, regardless.
pub async fn conceding<T, F>(
    mut task: NewTask,
    complain: fn(String),
    attempt: impl Fn(NewTask) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let (mut answer, mut warnings) = (attempt(task.clone()).await, Vec::new());
    for (concede, cost) in CONCESSIONS {
        let Err(Error::Refused(why)) = &answer else {
            break;
        };
        let why = why.to_string();
        if concede(&mut task) {
            answer = attempt(task.clone()).await;
            if !(answer.as_ref()).is_err_and(|still| still.to_string() == why) {
                warnings.push(format!("the run is recorded, but {cost}: {why}"));
            }
        }
    }
    answer.inspect(|_| warnings.into_iter().for_each(complain))
}

/// The receipts in a state dir that belong to one ledger.
#[derive(Clone, Debug)]
pub struct Receipts {
    dir: PathBuf,
    ledger: Option<String>,
    /// Tells of a receipt that cannot be recorded as it is.
    complain: fn(String),
}

impl Receipts {
    pub fn new(state_dir: &Path, ledger: Option<String>) -> Self {
        Self {
            dir: state_dir.join("tasks/receipts"),
            ledger,
            complain: |fault| tracing::warn!("{fault}"),
        }
    }

    /// For a command, which has a terminal and no log.
    pub fn complaining_aloud(self) -> Self {
        Self {
            complain: crate::runtime::warn,
            ..self
        }
    }

    fn path(&self, task: &TaskId) -> PathBuf {
        self.dir.join(format!("{task}.{WAITING}"))
    }

    /// Returns the file, for the caller to sync. On a journalling file system that makes its name durable too.
    /// While that stays open, the receipt is the caller's to record, and no replay takes it.
    pub fn write(&self, task: &TaskId, receipt: &Receipt) -> std::io::Result<File> {
        let (path, draft) = (self.path(task), self.path(task).with_extension("draft"));
        let write = || {
            let mut file = super::open_private(&draft, File::options().write(true))?;
            file.lock()?;
            file.write_all(&serde_json::to_vec(receipt)?)?;
            std::fs::rename(&draft, path)?;
            Ok(file)
        };
        write().inspect_err(|_| drop(std::fs::remove_file(&draft)))
    }

    /// Has the receipt name redacted copies of those of its files that hold a secret. It comes before the receipt is
    /// written, since whoever else records that does not know the job's secrets.
    pub async fn hide_secrets(&self, task: &TaskId, receipt: &mut Receipt, redactor: &Redactor) {
        let redacted = async |file| without_secrets(&file, redactor).await;
        self.copy_files(task, receipt, redacted).await;
    }

    /// Has a receipt that must wait keep copies of all its files, which the job's next run may overwrite.
    pub async fn keep_files(&self, task: &TaskId, mut receipt: Receipt, redactor: &Redactor) {
        if receipt.files.is_empty() {
            return;
        }
        let whole = async |file| Ok(without_secrets(&file, redactor).await?.or(Some(file)));
        self.copy_files(task, &mut receipt, whole).await;
        let (receipts, task) = (self.clone(), task.clone());
        if let Err(error) = unblock(move || receipts.write(&task, &receipt)?.sync_all()).await {
            tracing::warn!("the files stay where they are until the result is recorded: {error}");
        }
    }

    /// Puts the `content` of each file that has one in its place. A copy that would leave the ledger no room is left
    /// out, and the notice names it.
    async fn copy_files(
        &self,
        task: &TaskId,
        receipt: &mut Receipt,
        content: impl AsyncFn(tokio::fs::File) -> std::io::Result<Option<tokio::fs::File>>,
    ) {
        let (folder, count) = (self.path(task).with_extension(FILES), receipt.files.len());
        for file in std::mem::take(&mut receipt.files) {
            let place = folder.join(&file.name);
            let copy = async {
                let path = std::path::absolute(&place)?;
                if path == file.path {
                    return Ok(path);
                }
                let Some(content) = content(tokio::fs::File::open(&file.path).await?).await? else {
                    return Ok(file.path.clone());
                };
                let (mut content, to) = (content.into_std().await, path.clone());
                unblock(move || {
                    let mut copy = super::open_private(&to, File::options().write(true))?;
                    std::io::copy(&mut content, &mut copy)?;
                    copy.sync_all()
                })
                .await?;
                match self.has_room(task).await {
                    true => Ok(path),
                    false => Err(std::io::Error::from(std::io::ErrorKind::StorageFull)),
                }
            };
            match copy.await {
                Ok(path) => receipt.files.push(LocalFile { path, ..file }),
                Err(_) => {
                    let _ = tokio::fs::remove_file(place).await;
                    (receipt.finish.left_out).push(LeftOut::new(file.name, Omission::NotKept));
                }
            }
        }
        if receipt.files.len() < count {
            receipt.finish.file_follows = receipt.files.len() == 1;
        }
    }

    /// Makes the names durable on any other file system too. Only a receipt that has to stay is worth the wait.
    pub async fn sync_names(&self) {
        let dir = self.dir.clone();
        let _ = unblock(move || File::open(dir)?.sync_all()).await;
    }

    /// Whether the disk has more room than a receipt takes. Only a write can tell, since quotas and limits count too.
    pub async fn has_room(&self, task: &TaskId) -> bool {
        let probe = self.path(task).with_extension("draft");
        let written = tokio::fs::write(&probe, vec![b' '; ROOM]).await;
        let _ = tokio::fs::remove_file(probe).await;
        written.is_ok()
    }

    pub async fn any_waiting(&self) -> bool {
        let receipts = self.clone();
        !unblock(move || receipts.waiting(Mode::Apply))
            .await
            .is_empty()
    }

    /// The files of the results that no ledger has, whether they wait or were rejected.
    pub async fn unrecorded(&self) -> Vec<PathBuf> {
        let dir = self.dir.clone();
        unblock(move || {
            Vec::from_iter(
                [WAITING, REJECTED]
                    .iter()
                    .flat_map(|kind| files_in(&dir, kind)),
            )
        })
        .await
    }

    /// If this fails, the receipt is replayed, which changes nothing.
    pub async fn remove(&self, task: &TaskId) {
        let path = self.path(task);
        unblock(move || {
            let _ = std::fs::remove_file(&path);
            let _ = std::fs::remove_dir_all(path.with_extension(FILES));
        })
        .await;
    }

    /// Oldest first, so that a job's failure is recorded before its recovery.
    fn waiting(&self, mode: Mode) -> Vec<(TaskId, Receipt)> {
        let read = |path: &Path| {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            file.try_lock_shared()?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        let mut waiting = Vec::new();
        for path in files_in(&self.dir, WAITING) {
            // Its writer may be recording it, or another process may just have.
            let Ok(bytes) = read(&path) else {
                continue;
            };
            match serde_json::from_slice::<Receipt>(&bytes) {
                Ok(receipt) if receipt.ledger != self.ledger => {}
                Ok(receipt) => waiting.extend(receipt.task.task_id.clone().map(|id| (id, receipt))),
                Err(error) if mode == Mode::Apply => self.reject(&path, &error.to_string()),
                Err(_) => {}
            }
        }
        waiting.sort_by_key(|(_, receipt)| receipt.finish.ended_at);
        waiting
    }

    /// A result is not given up because its parent or its flow has gone meanwhile.
    pub async fn record(&self, receipt: &Receipt, ledger: &Ledger) -> Result<Task> {
        let record = |task| {
            let finish = receipt.finish.clone();
            ledger.call::<RecordResult>((), EndedTask { task, finish })
        };
        let mut task = receipt.task.clone();
        loop {
            match conceding(task.clone(), self.complain, record).await {
                answer @ (Ok(_) | Err(Error::Unavailable(_))) => return answer,
                Err(_) if task.parent_task_id.is_some() || task.parent_flow_id.is_some() => {
                    (task.parent_task_id, task.parent_flow_id) = (None, None);
                }
                answer => return answer,
            }
        }
    }

    /// Records what is waiting, and returns the tasks whose end the ledger did not have.
    pub async fn replay(&self, ledger: &Ledger, mode: Mode) -> Result<Vec<TaskId>> {
        let receipts = self.clone();
        let waiting = unblock(move || receipts.waiting(mode)).await;
        let mut recovered = Vec::new();
        for (id, receipt) in waiting {
            let is_new = match ledger.get(id.as_str()).await {
                Ok(known) => known.task.is_active() || is_lost_without_result(&known.task),
                Err(Error::NotFound(_)) => true,
                Err(error) => return Err(error),
            };
            if mode == Mode::Apply {
                match self.record(&receipt, ledger).await {
                    Ok(_) => {
                        if receipt.attach(ledger, &id).await.is_ok() {
                            self.remove(&id).await;
                        }
                    }
                    Err(error @ (Error::Invalid(_) | Error::TooLarge(_))) => {
                        let (receipts, path) = (self.clone(), self.path(&id));
                        unblock(move || receipts.reject(&path, &error.to_string())).await;
                        continue;
                    }
                    Err(error @ Error::Unavailable(_)) => return Err(error),
                    // A token that reaches further may yet record it, and the others must not wait for that.
                    Err(error) => {
                        let path = self.path(&id);
                        (self.complain)(format!("a result waits in {}: {error}", path.display()));
                        continue;
                    }
                }
            }
            recovered.extend(is_new.then_some(id));
        }
        Ok(recovered)
    }

    fn reject(&self, path: &Path, reason: &str) {
        let kept = path.with_extension(REJECTED);
        (self.complain)(format!(
            "a receipt cannot be recorded ({reason}); it is kept as {}",
            kept.display()
        ));
        let _ = std::fs::rename(path, kept);
    }
}

fn is_lost_without_result(task: &Task) -> bool {
    task.status() == Status::Lost && task.late_result().is_none()
}
