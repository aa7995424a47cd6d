//! The socket by which a command reaches the resident process: to nudge it, or to have it record a task or a result.
//! It has the ledger open and its statements compiled, and writes that come together share one commit.
//!
//! Both only save time. The resident also polls the ledger, and a command that hears anything but a success makes the
//! write itself, which is safe to repeat.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use taskbell_core::base::Json;
use taskbell_core::task::Handle;
use taskbell_core::{Finish, NewTask, Registry, Result, Task};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Ledger;
use crate::ops::{Body, EndedTask, Operation, RecordResult};

/// A daemon that takes longer is busy or stuck.
const PATIENCE: Duration = Duration::from_millis(250);
/// Bytes in a request, or in its answer.
const LONGEST: u64 = 1 << 20;
/// After a failure to accept, such as for lack of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    /// See [`rules_of`].
    rules: u64,
    task: NewTask,
    /// The two parts of a task that its JSON leaves out, since they mean nothing on another machine.
    handle: Option<Handle>,
    wake: Option<Json>,
    finish: Option<Finish>,
}

/// It is beside the ledger, so whoever can reach it could write to that too.
fn socket_of(registry: &Registry) -> PathBuf {
    registry.state_dir().join("tasks/relay.sock")
}

/// A digest of what a write depends on. The daemon may have started with another config, or another version.
fn rules_of(registry: &Registry) -> u64 {
    let mut digest = DefaultHasher::new();
    let settings = format!("{:?}", registry.settings());
    (env!("CARGO_PKG_VERSION"), settings).hash(&mut digest);
    digest.finish()
}

/// Tells the resident process to look at the ledger, by calling and saying nothing.
pub fn nudge(registry: &Registry) {
    // The call is made at the first poll, and there is no answer to wait for.
    let _ = UnixStream::connect(socket_of(registry)).now_or_never();
}

/// A command's end.
#[derive(Default)]
pub struct Relay {
    /// A daemon that has let the command down is not waited for again.
    has_failed: AtomicBool,
}

impl Relay {
    /// Has this machine's daemon record `task`, and its end if there is one. With `None`, it may or may not have, so
    /// the task needs an id of its own. Both must be redacted already, since the daemon does not know our secrets.
    pub async fn record(
        &self,
        ledger: &Ledger,
        task: &NewTask,
        finish: Option<&Finish>,
    ) -> Option<Task> {
        let (Ledger::Local(registry), false) = (ledger, self.has_failed.load(Relaxed)) else {
            return None;
        };
        let recorded = timeout(PATIENCE, ask(registry, task, finish)).await;
        let recorded = recorded.ok().flatten();
        self.has_failed.store(recorded.is_none(), Relaxed);
        recorded
    }

    /// [`RecordResult`], by the daemon if it will, and else by this process.
    pub async fn record_result(&self, ledger: &Ledger, ended: EndedTask) -> Result<Task> {
        let Body(ended) = RecordResult::outgoing(Body(ended), ledger.redactor())?;
        match self.record(ledger, &ended.task, Some(&ended.finish)).await {
            Some(task) => Ok(task),
            None => ledger.call::<RecordResult>((), ended).await,
        }
    }
}

async fn ask(registry: &Registry, task: &NewTask, finish: Option<&Finish>) -> Option<Task> {
    let mut daemon = UnixStream::connect(socket_of(registry)).await.ok()?;
    let write = Write {
        rules: rules_of(registry),
        task: task.clone(),
        handle: task.handle.clone(),
        wake: task.wake.clone(),
        finish: finish.cloned(),
    };
    send(&mut daemon, &write).await?;
    serde_json::from_slice(&receive(&mut daemon).await?).ok()
}

/// The resident's end, which goes on until it is dropped. Only the holder of the resident lock may call it.
pub async fn serve(registry: &Registry) {
    let (path, rules) = (socket_of(registry), rules_of(registry));
    let _ = tokio::fs::remove_file(&path).await;
    let listener = match UnixListener::bind(&path) {
        Ok(listener) => listener,
        Err(error) => {
            let path = path.display();
            return tracing::warn!(
                "cannot listen on {path}: {error}; notices may take a second longer"
            );
        }
    };
    let mut answers = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((command, _)) => drop(answers.spawn(answer(registry.clone(), rules, command))),
            Err(_) => sleep(PAUSE).await,
        }
        while answers.try_join_next().is_some() {}
    }
}

async fn answer(registry: Registry, rules: u64, mut command: UnixStream) -> Option<()> {
    let request = receive(&mut command).await?;
    if request.is_empty() {
        registry.nudge();
        return None;
    }
    let write: Write = serde_json::from_slice(&request).ok()?;
    // A wrapper that has given up on us may since have told the chat of a result that it could not record.
    let has_given_up = command
        .ready(Interest::WRITABLE)
        .await
        .ok()?
        .is_write_closed();
    if write.rules != rules || has_given_up {
        return None;
    }
    let mut new = write.task;
    (new.handle, new.wake) = (write.handle, write.wake);
    let task = match write.finish {
        Some(finish) => registry.tasks().record(new, finish).await.ok()?,
        None => registry.tasks().create(new).await.ok()?.task,
    };
    tracing::debug!(
        "recorded {} as {} for a command",
        task.task_id.short(),
        task.status()
    );
    send(&mut command, &task).await
}

async fn send(stream: &mut UnixStream, message: &impl Serialize) -> Option<()> {
    let json = serde_json::to_vec(message).ok()?;
    stream.write_all(&json).await.ok()?;
    stream.shutdown().await.ok()
}

async fn receive(stream: &mut UnixStream) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    stream.take(LONGEST).read_to_end(&mut json).await.ok()?;
    Some(json)
}

#[cfg(test)]
mod tests {
    use taskbell_core::task::Filter;
    use taskbell_core::{RuntimeKind, Settings, Status, TaskId};

    use super::*;

    /// Runs `test` on the registry of a daemon that is listening.
    async fn with_daemon(test: impl AsyncFnOnce(&Registry)) {
        let dir = tempfile::tempdir().unwrap();
        let daemon = Registry::builder(dir.path()).build();
        daemon.file().prepare().await.unwrap();
        let testing = async {
            while UnixStream::connect(socket_of(&daemon)).await.is_err() {
                tokio::task::yield_now().await;
            }
            test(&daemon).await;
        };
        tokio::select! {
            () = serve(&daemon) => panic!("the daemon stopped listening"),
            () = testing => {}
        }
    }

    fn make() -> NewTask {
        let mut new = NewTask::new(RuntimeKind::Cli, "make");
        new.task_id = Some(TaskId::random());
        new.handle = Some(Handle::new("process", serde_json::json!({ "pid": 7 })));
        new
    }

    #[tokio::test]
    async fn the_daemon_records_the_start_with_its_handle_and_then_the_end() {
        with_daemon(async |daemon| {
            let (wrapper, new) = (Registry::builder(daemon.state_dir()).build(), make());
            let id = ask(&wrapper, &new, None).await.unwrap().task_id;
            let started = daemon.tasks().get(&id).await.unwrap().task;
            assert_eq!(started.handle(), new.handle.as_ref());

            let ended = ask(&wrapper, &new, Some(&Finish::succeeded("done"))).await;
            let ended = ended.unwrap();
            assert_eq!((ended.status(), ended.task_id), (Status::Succeeded, id));
        })
        .await;
    }

    #[tokio::test]
    async fn the_daemon_takes_no_write_from_a_wrapper_that_has_given_up() {
        let dir = tempfile::tempdir().unwrap();
        let registry = Registry::builder(dir.path()).build();
        registry.file().prepare().await.unwrap();
        let stuck = UnixListener::bind(socket_of(&registry)).unwrap();
        assert!(
            Relay::default()
                .record(&Ledger::Local(registry.clone()), &make(), None)
                .await
                .is_none()
        );

        let (wrapper, _) = stuck.accept().await.unwrap();
        answer(registry.clone(), rules_of(&registry), wrapper).await;

        let recorded = registry.tasks().list(Filter::default()).await.unwrap();
        assert_eq!(recorded.tasks.len(), 0);
    }

    #[tokio::test]
    async fn a_nudge_is_a_call_that_says_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let registry = Registry::builder(dir.path()).build();
        registry.file().prepare().await.unwrap();
        let listener = std::os::unix::net::UnixListener::bind(socket_of(&registry)).unwrap();
        listener.set_nonblocking(true).unwrap();

        nudge(&registry);

        let (call, _) = listener.accept().unwrap();
        assert_eq!(std::io::read_to_string(call).unwrap(), "");
    }

    #[tokio::test]
    async fn it_takes_no_write_under_other_settings_or_that_is_refused_or_too_long() {
        with_daemon(async |daemon| {
            let mut settings = Settings::default();
            settings.default_to = "telegram:1".parse().ok();
            let other = Registry::builder(daemon.state_dir()).settings(settings);
            assert!(ask(&other.build(), &make(), None).await.is_none());

            let (mut orphan, mut long) = (make(), make());
            orphan.parent_task_id = Some("nobody".into());
            long.task = "\u{1}".repeat(200_000);
            for new in [orphan, long] {
                assert!(ask(daemon, &new, None).await.is_none());
            }
            let recorded = daemon.tasks().list(Filter::default()).await.unwrap();
            assert_eq!(recorded.tasks.len(), 0);
        })
        .await;
    }
}
