//! The one thread that writes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc;

use tokio::sync::oneshot;

use super::db::Db;
use super::file::Open;
use super::file::connect_writer;
use super::shared::Shared;
use super::signals::Wakes;
use super::{changes, write_lock};
use crate::model::{Error, Result};

/// Bounds how long one commit holds the write lock against other processes.
const MAX_BATCH: usize = 256;

/// Tells a caller its result, once the fate of the commit is known.
type Reply = Box<dyn FnOnce(Result<()>)>;
/// Runs an operation, or learns why it cannot run. Says whether its changes should be kept.
type Write = Box<dyn FnOnce(Result<&Db<'_>>) -> (bool, Reply) + Send>;
/// Runs between transactions, and may close the connection.
type Chore = Box<dyn FnOnce(&mut Option<Open>) + Send>;

enum Job {
    Write(Write),
    Chore(Chore),
}

/// The thread that owns the write connection. Writes that queue up during one commit share the next.
pub(super) struct Writer(mpsc::Sender<Job>);

impl Writer {
    pub fn start(shared: Arc<Shared>) -> Self {
        let (jobs, queue) = mpsc::channel();
        // If the thread cannot start, the queue closes and each write says so.
        let _ = std::thread::Builder::new()
            .name("ledger".into())
            .spawn(move || serve(&shared, &queue));
        Self(jobs)
    }

    /// Runs `operation` all or nothing, and returns once it is durable.
    pub async fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        let write: Write = Box::new(move |db| {
            let result = db.and_then(operation);
            (
                result.is_ok(),
                Box::new(move |commit| drop(reply.send(commit.and(result)))),
            )
        });
        self.submit(Job::Write(write), result).await
    }

    /// Runs `chore` outside any transaction, after the writes queued before it.
    pub async fn chore<T: Send + 'static>(
        &self,
        chore: impl FnOnce(&mut Option<Open>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.submit(
            Job::Chore(Box::new(move |connection| {
                drop(reply.send(chore(connection)))
            })),
            result,
        )
        .await
    }

    async fn submit<T>(&self, job: Job, result: oneshot::Receiver<Result<T>>) -> Result<T> {
        let stopped = || Error::Unavailable("the ledger's writer failed; try again".into());
        self.0.send(job).map_err(|_| stopped())?;
        result.await.map_err(|_| stopped())?
    }
}

fn serve(shared: &Shared, queue: &mpsc::Receiver<Job>) {
    let mut connection = None;
    while let Ok(first) = queue.recv() {
        let (mut writes, mut chores) = (Vec::new(), Vec::new());
        for job in std::iter::once(first)
            .chain(queue.try_iter())
            .take(MAX_BATCH)
        {
            match job {
                Job::Write(write) => writes.push(write),
                Job::Chore(chore) => chores.push(chore),
            }
        }
        if !writes.is_empty() {
            // A bug in one operation rolls its batch back and fails its callers, but must not end all writing.
            let _ = catch_unwind(AssertUnwindSafe(|| {
                commit_together(shared, &mut connection, writes)
            }));
        }
        for chore in chores {
            chore(&mut connection);
        }
    }
}

fn commit_together(shared: &Shared, slot: &mut Option<Open>, writes: Vec<Write>) {
    let mut waiting = writes.into_iter();
    let mut answers = Vec::new();
    let wakes = Wakes::default();
    let mut transact = || {
        let kept = slot.take();
        shared.check(kept.as_ref())?;
        let open = kept.map_or_else(|| connect_writer(&shared.path), Ok)?;
        let connection = &open.connection;
        let run = |sql| connection.prepare_cached(sql)?.execute([]);
        write_lock::begin(connection, &shared.path, shared.pinned().is_some())?;
        let db = Db {
            connection,
            settings: &shared.settings,
            now: shared.clock.now(),
            wakes: &wakes,
            token: None,
        };
        while waiting.len() > 0 {
            run("SAVEPOINT operation")?;
            if let Some(write) = waiting.next() {
                let (keep, answer) = write(Ok(&db));
                answers.push(answer);
                if connection.is_autocommit() {
                    return Err(Error::Unavailable(
                        "the ledger's disk failed; free some space and try again".into(),
                    ));
                }
                if !keep {
                    run("ROLLBACK TO operation")?;
                }
            }
            run("RELEASE operation")?;
        }
        wakes.last_change.set(changes::last(&db)?);
        run("COMMIT")?;
        shared.check(Some(&open))?;
        // On any failure the connection is dropped instead, which rolls back; the next batch opens a new one.
        *slot = Some(open);
        Ok(())
    };
    let outcome = transact();
    match &outcome {
        Ok(()) => shared.signals.fire(wakes),
        Err(error) => answers.extend(waiting.map(|write| write(Err(error.clone())).1)),
    }
    for answer in answers {
        answer(outcome.clone());
    }
}
