//! Reading another program's database without touching it.
//!
//! Even read-only, SQLite creates and writes files beside a WAL database, and its `immutable` mode ignores the WAL.
//! So it is given a private copy.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use rusqlite::Connection;
use tempfile::TempDir;

const ATTEMPTS: usize = 5;
/// The WAL's header, which changes whenever the WAL starts again from its beginning.
const WAL_HEADER: u64 = 32;

pub(super) struct Snapshot {
    pub connection: Connection,
    _folder: TempDir,
}

impl Snapshot {
    pub fn of(database: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let (database, copy) = (database.canonicalize()?, folder.path().join("copy.sqlite"));
        for _ in 0..ATTEMPTS {
            let before = generation(&database)?;
            io::copy(&mut File::open(&database)?, &mut File::create(&copy)?)?;
            io::copy(
                &mut wal_of(&database)?,
                &mut File::create(copy.with_extension("sqlite-wal"))?,
            )?;
            // Commits that were only appended meanwhile do no harm, but a checkpoint would have torn the copy.
            if generation(&database)? == before {
                return Ok(Self {
                    connection: Connection::open(copy).map_err(io::Error::other)?,
                    _folder: folder,
                });
            }
        }
        Err(io::Error::other(
            "it keeps changing; stop OpenClaw and try again",
        ))
    }

    pub fn has_column(&self, table: &str, column: &str) -> rusqlite::Result<bool> {
        self.connection
            .prepare("SELECT 1 FROM pragma_table_info(?1) WHERE name = ?2")?
            .exists([table, column])
    }
}

fn wal_of(database: &Path) -> io::Result<Box<dyn Read>> {
    let mut path = database.as_os_str().to_owned();
    path.push("-wal");
    match File::open(path) {
        Ok(wal) => Ok(Box::new(wal)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Box::new(io::empty())),
        Err(error) => Err(error),
    }
}

fn generation(database: &Path) -> io::Result<(u64, SystemTime, Vec<u8>)> {
    let (metadata, mut header) = (database.metadata()?, Vec::new());
    wal_of(database)?
        .take(WAL_HEADER)
        .read_to_end(&mut header)?;
    Ok((metadata.len(), metadata.modified()?, header))
}
