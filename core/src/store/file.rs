use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use crate::{Error, Result};

/// Append only: a released migration is never edited.
const MIGRATIONS: &[&str] = &[include_str!("../../migrations/0001_ledger.sql")];
/// "TBEL", which tells our file from another program's at the same path.
const APPLICATION_ID: i32 = 0x5442_454c;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const CACHED_STATEMENTS: usize = 128;

fn io_error(path: &Path, error: &std::io::Error) -> Error {
    Error::Unavailable(format!(
        "cannot use {}: {error}; check the state dir",
        path.display()
    ))
}

fn create_private_dir(dir: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .map_err(|error| io_error(dir, &error))
}

/// Opens, creating it if need be, a file whose only use is to be locked.
pub(crate) fn lock_file(path: &Path) -> Result<File> {
    path.parent().map(create_private_dir).transpose()?;
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map_err(|error| io_error(path, &error))
}

/// The file's format: how many migrations it has had. Refuses a file that is not ours to change.
fn format_of(connection: &Connection, path: &Path) -> Result<usize> {
    let snapshot = connection.unchecked_transaction()?;
    let pragma = |name| snapshot.query_row(name, [], |row| row.get::<_, i32>(0));
    let (application, format) = (
        pragma("PRAGMA application_id")?,
        pragma("PRAGMA user_version")?,
    );
    let refuse = |why: &str| Err(Error::Unavailable(format!("{} {why}", path.display())));
    if application != APPLICATION_ID && pragma("PRAGMA schema_version")? != 0 {
        return refuse(
            "is not a taskbell ledger; choose another state dir (for OpenClaw's tasks, use `taskbell import openclaw`)",
        );
    }
    match usize::try_from(format) {
        Ok(format) if format <= MIGRATIONS.len() => Ok(format),
        _ => refuse(&format!(
            "has format {format}, from a newer taskbell; upgrade taskbell"
        )),
    }
}

fn connect(path: &Path, flags: OpenFlags) -> Result<(Connection, usize)> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // Closing would checkpoint, and a refused file must stay untouched.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let format = format_of(&connection, path)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok((connection, format))
}

fn migrate(connection: &Connection, from: usize) -> Result<()> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    for migration in &MIGRATIONS[from..] {
        transaction.execute_batch(migration)?;
    }
    let format = MIGRATIONS.len();
    transaction.execute_batch(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {format}"
    ))?;
    Ok(transaction.commit()?)
}

/// Opens the ledger for writing, creating and migrating it as needed.
pub(super) fn connect_writer(path: &Path) -> Result<Connection> {
    path.parent().map(create_private_dir).transpose()?;
    let (connection, format) = connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    // A restored backup has our format, but is not in WAL mode.
    let journal: String = connection.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
    if format < MIGRATIONS.len() || journal != "wal" {
        // SQLite's busy handler does not cover the switch to WAL, so first users take turns.
        let turn = lock_file(&path.with_file_name("migration.lock"))?;
        turn.lock().map_err(|error| io_error(path, &error))?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        migrate(&connection, format_of(&connection, path)?)?;
    }
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 16777216",
    )?;
    Ok(connection)
}

/// Opens the ledger for reading. Where there is none yet, this is an empty one in memory, and creates nothing.
pub(crate) fn connect_reader(path: &Path) -> Result<Connection> {
    if path.try_exists().map_err(|error| io_error(path, &error))? {
        let (connection, format) = connect(path, OpenFlags::empty())?;
        if format > 0 {
            let connection = if format < MIGRATIONS.len() {
                connect_writer(path)?
            } else {
                connection
            };
            connection.execute_batch("PRAGMA query_only = ON")?;
            return Ok(connection);
        }
    }
    let empty = Connection::open_in_memory()?;
    migrate(&empty, 0)?;
    Ok(empty)
}
