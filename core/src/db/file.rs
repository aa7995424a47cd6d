//! Opening the ledger's file, migrating it, checking it and copying it.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use super::damaged;
use super::identity::{self, APPLICATION_ID, Identity};
use super::store::{Store, blocking};
use crate::base::{Error, Result};
use crate::text;

/// Append only: a released migration is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_ledger.sql"),
    include_str!("../../migrations/0002_deadlines.sql"),
    include_str!("../../migrations/0003_lanes.sql"),
    include_str!("../../migrations/0004_causes.sql"),
    include_str!("../../migrations/0005_requester.sql"),
    include_str!("../../migrations/0006_format.sql"),
    include_str!("../../migrations/0007_questions.sql"),
    include_str!("../../migrations/0008_stories.sql"),
    include_str!("../../migrations/0009_files.sql"),
    include_str!("../../migrations/0010_outages.sql"),
    include_str!("../../migrations/0011_jobs.sql"),
    include_str!("../../migrations/0012_changes.sql"),
    include_str!("../../migrations/0013_tokens.sql"),
    include_str!("../../migrations/0014_page.sql"),
    include_str!("../../migrations/0015_groups.sql"),
    include_str!("../../migrations/0016_queues.sql"),
    include_str!("../../migrations/0017_hosts.sql"),
    include_str!("../../migrations/0018_evidence.sql"),
    include_str!("../../migrations/0019_seen.sql"),
    include_str!("../../migrations/0020_spans.sql"),
    include_str!("../../migrations/0021_wakes.sql"),
    include_str!("../../migrations/0022_mirrors.sql"),
    include_str!("../../migrations/0023_index_order.sql"),
    include_str!("../../migrations/0024_children.sql"),
    include_str!("../../migrations/0025_stream.sql"),
];

pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Whatever a backup has yet to tell may have been told, or have ended, since it was taken.
const MARK_AS_RESTORED: &str = include_str!("../../migrations/after_restore.sql");
const CACHED_STATEMENTS: usize = 256;

/// A connection to the ledger's file.
pub(crate) struct Open {
    pub connection: Connection,
    identity: Identity,
}

impl Open {
    /// An empty ledger in memory. Nothing can replace it, so it takes the identity of a file that is never replaced.
    pub fn in_memory() -> Result<Self> {
        Ok(Self {
            connection: empty_ledger()?,
            identity: Identity::of(Path::new("/dev/null")),
        })
    }
    /// Whether the file is still the ledger.
    pub fn is_current(&self) -> bool {
        self.identity.is_current()
    }

    /// A number that changes when another connection commits.
    pub fn version(&self) -> Result<i64> {
        Ok(self
            .connection
            .prepare_cached("PRAGMA data_version")?
            .query_row([], |row| row.get(0))?)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // Closing would fold our WAL into whatever has taken the file's place.
        if !self.is_current() {
            let _ = self
                .connection
                .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
            self.identity.make_way();
        }
    }
}

/// Reads the ledger, and changes nothing: not even an older format.
pub(crate) enum Reader {
    Current(Open),
    /// A file of an older format, and a migrated copy of it as of that [`Open::version`].
    Older(Open, Connection, i64),
    /// An empty ledger, standing in for one that is not there yet.
    Missing(Connection),
}

impl Reader {
    pub fn connect(path: &Path) -> Result<Self> {
        let exists = path.try_exists().map_err(|error| io_error(path, &error))?;
        let Some((connection, format @ 1..)) = exists
            .then(|| connect(path, OpenFlags::empty()))
            .transpose()?
        else {
            return empty_ledger().map(Self::Missing);
        };
        connection.execute_batch("PRAGMA query_only = ON")?;
        let file = Open {
            connection,
            identity: Identity::of(path),
        };
        if format == MIGRATIONS.len() {
            return Ok(Self::Current(file));
        }
        // SQLite keeps a database with no name in memory, and spills it to a private temporary file.
        let (mut copy, version) = (Connection::open("")?, file.version()?);
        Backup::new(&file.connection, &mut copy)?.run_to_completion(
            i32::MAX,
            Duration::from_millis(10),
            None,
        )?;
        migrate(&copy, format_of(&copy, path)?)?;
        Ok(Self::Older(file, copy, version))
    }

    pub fn connection(&self) -> &Connection {
        match self {
            Self::Current(file) => &file.connection,
            Self::Older(_, stand_in, _) | Self::Missing(stand_in) => stand_in,
        }
    }

    pub fn file(&self) -> Option<&Open> {
        match self {
            Self::Current(file) | Self::Older(file, ..) => Some(file),
            Self::Missing(_) => None,
        }
    }

    /// Whether it shows what is in the file now.
    pub fn is_fresh(&self) -> bool {
        match self {
            Self::Current(_) => true,
            Self::Older(file, _, copied) => file.version().is_ok_and(|version| version == *copied),
            Self::Missing(_) => false,
        }
    }
}

/// Held while the file's format or its journal is changed.
fn take_turn(path: &Path) -> Result<File> {
    let turn = lock_file(&path.with_file_name("migration.lock"))?;
    turn.lock().map_err(|error| io_error(path, &error))?;
    Ok(turn)
}

fn io_error(path: &Path, error: &std::io::Error) -> Error {
    Error::Unavailable(format!(
        "cannot use {}: {error}; check the state dir",
        path.display()
    ))
}

pub(crate) fn private_folder(dir: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

fn create_private_dir(dir: &Path) -> Result<()> {
    private_folder(dir).map_err(|error| io_error(dir, &error))
}

/// Opens, creating it if need be, a file that is there to be locked.
pub(super) fn lock_file(path: &Path) -> Result<File> {
    path.parent().map(create_private_dir).transpose()?;
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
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
    if identity::has_foreign_wal(path) {
        let _turn = take_turn(path)?;
        if identity::has_foreign_wal(path) {
            identity::set_wal_aside(path);
        }
    }
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // Or else SQLite compiles a query anew at each use, in case the value of its LIMIT suggests another plan.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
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

/// Opens the ledger for writing, creating and migrating it as needed. A reader's connection that is `spare` saves
/// SQLite reading the schema again.
pub(super) fn connect_writer(path: &Path, spare: Option<Reader>) -> Result<Open> {
    let open = match spare {
        Some(Reader::Current(mut open))
            if open.is_current() && is_ready(&open.connection, path)? =>
        {
            // The file may have had no WAL when the reader opened it.
            open.identity = Identity::of(path);
            open.connection.execute_batch("PRAGMA query_only = OFF")?;
            open
        }
        _ => make_ready(path)?,
    };
    // On macOS only `fullfsync` reaches the disk itself. Elsewhere it has no effect.
    // A large commit keeps its pages until it ends, or it would write some of them twice.
    open.connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 16777216; PRAGMA cache_spill = 4000",
    )?;
    Ok(open)
}

/// A restored backup has our format, but is not in WAL mode.
fn is_ready(connection: &Connection, path: &Path) -> Result<bool> {
    Ok(format_of(connection, path)? == MIGRATIONS.len() && is_in_wal_mode(connection)?)
}

fn make_ready(path: &Path) -> Result<Open> {
    path.parent().map(create_private_dir).transpose()?;
    let (connection, _) = connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    if !is_ready(&connection, path)? {
        // SQLite's busy handler does not cover the switch to WAL, so first users take turns.
        let _turn = take_turn(path)?;
        let format = format_of(&connection, path)?;
        if format > 0 && !is_in_wal_mode(&connection)? {
            migrate(&connection, format)?;
            connection.execute_batch(MARK_AS_RESTORED)?;
        }
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        migrate(&connection, format_of(&connection, path)?)?;
    }
    Ok(Open {
        connection,
        identity: Identity::of(path),
    })
}

fn is_in_wal_mode(connection: &Connection) -> Result<bool> {
    let journal: String = connection.query_row("PRAGMA journal_mode", [], |row| row.get(0))?;
    Ok(journal == "wal")
}

fn empty_ledger() -> Result<Connection> {
    let connection = Connection::open_in_memory()?;
    migrate(&connection, 0).map(|()| connection)
}

/// Opens a ledger that nobody else has open. A sole reader needs no file for the WAL's index.
pub(crate) fn connect_alone(path: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

impl Store {
    /// Copies what it can of the WAL into the ledger, waiting for nobody.
    pub async fn checkpoint(&self) -> Result<()> {
        self.between_writes("PRAGMA wal_checkpoint(PASSIVE)").await
    }

    /// Copies the whole WAL into the ledger and empties it.
    pub async fn truncate_wal(&self) -> Result<()> {
        self.between_writes("PRAGMA wal_checkpoint(TRUNCATE)").await
    }

    async fn between_writes(&self, sql: &'static str) -> Result<()> {
        let checkpoint = self.writer().chore(|open| {
            let mut current = open.iter().filter(|open| open.is_current());
            Ok(current.try_for_each(|open| open.connection.execute_batch(sql))?)
        });
        checkpoint.await
    }

    /// Reads every page, and fails if any is damaged.
    pub async fn verify(&self) -> Result<()> {
        match self
            .read(|db| db.value::<String>("PRAGMA integrity_check(1)", []))
            .await?
        {
            Some(fault) if fault != "ok" => Err(damaged(&text::one_line(&fault))),
            _ => Ok(()),
        }
    }

    /// Writes a consistent copy of the ledger to the new file `to`, while others go on writing.
    pub async fn backup(&self, to: &Path) -> Result<()> {
        let (from, to) = (self.shared.path.clone(), to.to_owned());
        blocking(move || {
            let reader = Reader::connect(&from)?;
            let missing = || {
                Error::not_found(format!(
                    "there is no ledger at {}; check the state dir",
                    from.display()
                ))
            };
            let ledger = reader
                .file()
                .map(|file| &file.connection)
                .ok_or_else(missing)?;
            let name = to
                .to_str()
                .ok_or_else(|| Error::Invalid("give the backup a UTF-8 file name".into()))?;

            let cannot_write =
                |error| Error::refused(format!("cannot write {name}: {error}; name a new file"));
            let copy = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&to)
                .map_err(cannot_write)?;
            let fill = || {
                ledger.execute_batch("PRAGMA query_only = OFF")?;
                ledger.execute("VACUUM INTO ?1", [name])?;
                copy.sync_all().map_err(cannot_write)
            };
            // Half a copy must not pass for a backup.
            fill().inspect_err(|_| drop(std::fs::remove_file(&to)))
        })
        .await
    }
}
