//! Local processes as a [`Runtime`]: evidence that they live, stopping them, and their logs and receipts.

pub(crate) mod logs;
pub(crate) mod receipts;
pub(crate) mod screen;
pub(crate) mod sessions;
pub(crate) mod tail;
mod work;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use taskbell_commands::Ledger;
use taskbell_core::registry::{Mode, Runtime};
use taskbell_core::task::{Handle, Liveness, Stop};
use taskbell_core::{Error, Redactor, Registry, Result, Task, TaskId, phrase};

use self::logs::Logs;
use self::receipts::Receipts;
use self::sessions::Sessions;
#[cfg(feature = "cli")]
pub(crate) use self::work::GRACE;
use self::work::NAME;
pub(crate) use self::work::Work;
use super::os;

/// Observes and stops what `taskbell run` and `taskbell acp` start, and any process named by [`process_handle`].
#[derive(Debug)]
pub struct ProcessRuntime {
    logs: Logs,
    receipts: Receipts,
    sessions: Sessions,
    redactor: Redactor,
}

impl ProcessRuntime {
    /// The runtime for the ledger in `state_dir`. This touches no file.
    pub fn new(state_dir: impl AsRef<Path>) -> Self {
        let dir = state_dir.as_ref();
        Self {
            logs: Logs::new(dir),
            receipts: Receipts::new(dir, None),
            sessions: Sessions::new(dir),
            redactor: Redactor::default(),
        }
    }

    /// Has it know the configured secrets when it reads a log.
    pub(crate) fn redacting(self, redactor: &Redactor) -> Self {
        Self {
            redactor: redactor.clone(),
            ..self
        }
    }
}

/// A handle on the running process `pid` and its descendants. It never matches a later process with the same pid.
pub fn process_handle(pid: u32) -> Result<Handle> {
    Ok(Work::of_process(named(pid)?).handle())
}

/// The process that someone gave the pid of, if a task may stand for it.
pub(crate) fn named(pid: u32) -> Result<os::Process> {
    let missing = || {
        Error::not_found(format!(
            "no process {pid} is running on this machine; check the pid"
        ))
    };
    let process = i32::try_from(pid)
        .ok()
        .and_then(os::Process::find)
        .ok_or_else(missing)?;
    if pid == 1 || pid == std::process::id() {
        return Err(Error::refused(format!(
            "process {pid} is not a task's to stop; name one that the task started"
        )));
    }
    Ok(process)
}

#[async_trait]
impl Runtime for ProcessRuntime {
    fn name(&self) -> &str {
        NAME
    }

    async fn probe(&self, work: &Value) -> Liveness {
        let Ok(work) = Work::deserialize(work) else {
            return Liveness::Unknown;
        };
        unblock(move || work.liveness()).await
    }

    async fn stop(&self, work: &Value) -> Stop {
        match Work::deserialize(work) {
            Ok(work) => unblock(move || work.stop()).await,
            Err(_) => Stop::not_done(phrase!("stored-stop-unknown-process")),
        }
    }

    async fn recover(&self, registry: &Registry, mode: Mode) -> Result<Vec<TaskId>> {
        let ledger = Ledger::Local(registry.clone());
        self.receipts.replay(&ledger, mode).await
    }

    async fn tidy(&self, registry: &Registry, mode: Mode) -> Result<u64> {
        if mode == Mode::Apply {
            self.logs.keep_within_budget_with_files(registry).await?;
        }
        self.sessions.repair(registry, mode).await
    }

    async fn forget(&self, tasks: &[TaskId]) {
        let (logs, tasks) = (self.logs.clone(), tasks.to_vec());
        unblock(move || logs.remove(&tasks)).await;
    }

    async fn log_tail(&self, task: &Task) -> Option<String> {
        let (logs, id, is_growing) = (self.logs.clone(), task.task_id.clone(), task.is_active());
        let redactor = self.redactor.clone();
        unblock(move || logs.tail(&id, is_growing, &redactor).map(String::from)).await
    }

    async fn whole_log(&self, task: &Task) -> Option<String> {
        let (logs, id, redactor) = (
            self.logs.clone(),
            task.task_id.clone(),
            self.redactor.clone(),
        );
        let is_growing = task.is_active();
        unblock(move || logs.whole(&id, is_growing, &redactor)).await
    }
}

/// Runs `work` off the async runtime. A panic in it carries on in the caller.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // Or else the runtime's machinery is compiled anew for each caller.
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels it, and that drops the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Makes a folder that only its owner may enter, and any that are missing above it.
pub(crate) fn private_folder(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Opens a file that only its owner may read, creating it and its folder if need be.
pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    path.parent().map(private_folder).transpose()?;
    options.create(true).mode(0o600).open(path)
}

/// The files in `dir` with this extension. A missing folder has none.
pub(crate) fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}
