//! The one thread that writes, and how it gets SQLite's write lock.

use std::fs::{File, TryLockError};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::oneshot;

use super::file::{BUSY_TIMEOUT, Open, lock_file};
use super::signals::Wakes;
use super::store::{Shared, locked};
use super::{Db, last_change};
use crate::base::{Error, Result};

/// Bounds how long one commit holds the write lock against other processes.
const MAX_BATCH: usize = 256;

/// Tells a caller its result, once the fate of the commit is known.
type Reply = Box<dyn FnOnce(Result<()>)>;

/// Runs an operation, or learns why it cannot run. Says whether its changes should be kept.
type Write = Box<dyn FnOnce(Result<&Db<'_>>) -> (bool, Reply) + Send>;

/// Runs between transactions, and may close the connection.
type Chore = Box<dyn FnOnce(&mut Option<Open>) + Send>;

/// Whether a write may share its commit with others.
#[derive(Clone, Copy)]
pub(crate) enum Commit {
    Shared,
    /// For a large write. Sharing takes a savepoint, which keeps each page that is changed under it, and SQLite walks
    /// them all after each statement.
    Own,
}

enum Job {
    Write(Commit, Write),
    Chore(Chore),
}

/// The thread that owns the write connection. Writes that queue up during one commit share the next.
pub(crate) struct Writer(mpsc::Sender<Job>);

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
        commit: Commit,
        operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        let write: Write = Box::new(move |db| {
            let result = db.and_then(operation);
            (
                result.is_ok(),
                Box::new(move |outcome| drop(reply.send(outcome.and(result)))),
            )
        });
        self.submit(Job::Write(commit, write), result).await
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

    /// Does not wait. A fault is left for the write that uses `sql` to report.
    pub fn compile(&self, sql: &'static str) {
        let _ = self.0.send(Job::Chore(Box::new(|open| {
            if let Some(open) = open {
                let _ = open.connection.prepare_cached(sql);
            }
        })));
    }

    async fn submit<T>(&self, job: Job, result: oneshot::Receiver<Result<T>>) -> Result<T> {
        let stopped = || Error::Unavailable("the ledger's writer failed; try again".into());
        self.0.send(job).map_err(|_| stopped())?;
        result.await.map_err(|_| stopped())?
    }
}

fn serve(shared: &Shared, queue: &mpsc::Receiver<Job>) {
    while let Ok(first) = queue.recv() {
        let (mut commits, mut chores) = (vec![Vec::new()], Vec::new());
        for job in std::iter::once(first)
            .chain(queue.try_iter())
            .take(MAX_BATCH)
        {
            match job {
                Job::Write(Commit::Shared, write) => commits[0].push(write),
                Job::Write(Commit::Own, write) => commits.push(vec![write]),
                Job::Chore(chore) => chores.push(chore),
            }
        }
        for writes in commits.into_iter().filter(|writes| !writes.is_empty()) {
            // A bug in one operation rolls its batch back and fails its callers, but must not end all writing.
            let _ = catch_unwind(AssertUnwindSafe(|| commit_together(shared, writes)));
        }
        for chore in chores {
            chore(&mut locked(&shared.writers));
        }
    }
    // Closing it can take a while, so it is not left to whoever drops the rest.
    locked(&shared.writers).take();
}

fn commit_together(shared: &Shared, writes: Vec<Write>) {
    let guard = if writes.len() > 1 { SAVEPOINT } else { ALONE };
    let mut waiting = writes.into_iter();
    let mut answers = Vec::new();
    let wakes = Wakes::default();
    let mut transact = || {
        let open = shared.take_connection_to_write()?;
        let connection = &open.connection;
        let run = |sql| connection.prepare_cached(sql)?.execute([]).map(drop);
        begin(connection, &shared.path, shared.pinned().is_some())?;
        let settings = shared.settings(connection)?;
        let db = Db {
            connection,
            settings: &settings,
            now: shared.clock.now(),
            wakes: &wakes,
            token: None,
        };
        while waiting.len() > 0 {
            guard.enter.into_iter().try_for_each(run)?;
            let Some(write) = waiting.next() else { break };
            let (keep, answer) = write(Ok(&db));
            answers.push(answer);
            if connection.is_autocommit() {
                return Err(Error::Unavailable(
                    "the ledger's disk failed; free some space and try again".into(),
                ));
            }
            if !keep {
                run(guard.undo)?;
            }
            guard.leave.into_iter().try_for_each(run)?;
        }
        wakes.last_change.set(last_change(&db)?);
        if !connection.is_autocommit() {
            run("COMMIT")?;
        }
        shared.check(Some(&open))?;
        // On any failure the connection is dropped instead, which rolls back; the next batch opens a new one.
        *locked(&shared.writers) = Some(open);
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

/// The statements around one write of a commit, by which it can be undone.
struct Guard {
    enter: Option<&'static str>,
    undo: &'static str,
    leave: Option<&'static str>,
}

const SAVEPOINT: Guard = Guard {
    enter: Some("SAVEPOINT operation"),
    undo: "ROLLBACK TO operation",
    leave: Some("RELEASE operation"),
};
const ALONE: Guard = Guard {
    enter: None,
    undo: "ROLLBACK",
    leave: None,
};

/// Locked by the resident process for as long as it waits for the write lock.
const WAITING_LOCK: &str = "waiting.lock";
/// A resident process that was suspended while it waited must not stop every command.
const LONGEST_COURTESY: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// Many commands that all ask often would take the CPU from the one that is writing.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Begins a write transaction on the ledger at `path`.
fn begin(connection: &Connection, path: &Path, is_resident: bool) -> Result<()> {
    connection.busy_timeout(Duration::ZERO)?;
    if is_resident {
        go_first(connection, path)?;
    } else {
        give_way(connection, path)?;
    }
    Ok(connection.busy_timeout(BUSY_TIMEOUT)?)
}

fn go_first(connection: &Connection, path: &Path) -> Result<()> {
    let (started, mut waiting) = (Instant::now(), None);
    while !try_begin(connection, started)? {
        waiting = waiting.or_else(|| {
            let file = lock_file(&path.with_file_name(WAITING_LOCK)).ok()?;
            file.try_lock().is_ok().then_some(file)
        });
        // The lock lies idle until we ask again, so we ask often.
        pause(started.elapsed() / 20);
    }
    Ok(())
}

fn give_way(connection: &Connection, path: &Path) -> Result<()> {
    let (started, mut giving_way_since) = (Instant::now(), None);
    loop {
        giving_way_since =
            is_resident_waiting(path).then(|| giving_way_since.unwrap_or_else(Instant::now));
        if giving_way_since.is_none_or(|since| since.elapsed() > LONGEST_COURTESY)
            && try_begin(connection, started)?
        {
            return Ok(());
        }
        pause(started.elapsed() / 2);
    }
}

fn is_resident_waiting(path: &Path) -> bool {
    File::open(path.with_file_name(WAITING_LOCK))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Says whether it got the lock. Not getting it is an error once patience has run out.
fn try_begin(connection: &Connection, started: Instant) -> Result<bool> {
    match connection.prepare_cached("BEGIN IMMEDIATE")?.execute([]) {
        Err(error)
            if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                && started.elapsed() < BUSY_TIMEOUT =>
        {
            Ok(false)
        }
        begun => Ok(begun.map(|_| true)?),
    }
}

fn pause(time: Duration) {
    sleep(time.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
}

#[cfg(test)]
mod tests {
    use super::super::file::connect_writer;
    use super::*;

    #[test]
    fn the_resident_shows_that_it_waits_until_it_has_the_lock() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("runs.sqlite");
        let [command, resident] = [(); 2].map(|()| connect_writer(&path, None).unwrap());
        begin(&command.connection, &path, false).unwrap();
        assert!(!is_resident_waiting(&path));

        let its_path = path.clone();
        let waiter = std::thread::spawn(move || begin(&resident.connection, &its_path, true));
        while !is_resident_waiting(&path) {
            assert!(!waiter.is_finished());
            sleep(SHORTEST_PAUSE);
        }
        command.connection.execute_batch("COMMIT").unwrap();

        waiter.join().unwrap().unwrap();
        assert!(!is_resident_waiting(&path));
    }

    #[test]
    fn a_command_gives_way_but_not_for_ever() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("runs.sqlite");
        let command = connect_writer(&path, None).unwrap();
        let suspended = lock_file(&path.with_file_name(WAITING_LOCK)).unwrap();
        suspended.lock().unwrap();

        let started = Instant::now();
        begin(&command.connection, &path, false).unwrap();

        assert!(started.elapsed() >= LONGEST_COURTESY);
        assert!(!command.connection.is_autocommit());
    }
}
