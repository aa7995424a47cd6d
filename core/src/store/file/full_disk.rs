//! Connections that need no room on the disk.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::{Identity, Open, migrate};
use crate::Result;

impl Open {
    /// An empty ledger in memory.
    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        migrate(&connection, 0)?;
        // Nothing can replace it, so it takes the identity of a file that is never replaced.
        let identity = Identity::of(Path::new("/dev/null"));
        Ok(Self {
            connection,
            identity,
        })
    }
}

impl super::Reader {
    /// Reads a ledger that nobody else has open. A sole reader needs no file for the WAL's index.
    pub fn connect_alone(path: &Path) -> Result<Connection> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        Ok(connection)
    }
}
