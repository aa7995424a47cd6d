//! Getting SQLite's write lock, which keeps no queue. Commands that write without a pause would keep it from the
//! resident process, and so hold up their own notices. They therefore stand back while that process is waiting.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};

use super::file::{BUSY_TIMEOUT, lock_file};
use crate::model::Result;

/// Locked by the resident process for as long as it waits for the write lock.
const WAITING_LOCK: &str = "waiting.lock";
/// A resident process that was suspended while it waited must not stop every command.
const LONGEST_COURTESY: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// Many commands that all ask often would take the CPU from the one that is writing.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Begins a write transaction on the ledger at `path`.
pub(super) fn begin(connection: &Connection, path: &Path, is_resident: bool) -> Result<()> {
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
    use super::*;
    use crate::store::file::connect_writer;

    #[test]
    fn the_resident_shows_that_it_waits_until_it_has_the_lock() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("runs.sqlite");
        let [command, resident] = [(); 2].map(|()| connect_writer(&path).unwrap());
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
        let command = connect_writer(&path).unwrap();
        let suspended = lock_file(&path.with_file_name(WAITING_LOCK)).unwrap();
        suspended.lock().unwrap();

        let started = Instant::now();
        begin(&command.connection, &path, false).unwrap();

        assert!(started.elapsed() >= LONGEST_COURTESY);
        assert!(!command.connection.is_autocommit());
    }
}
