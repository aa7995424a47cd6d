use std::fs::File;

use super::SenderLock;
use crate::{Error, Result};

impl SenderLock {
    /// For a ledger that no other process can reach.
    pub(crate) fn unshared() -> Result<Self> {
        let file =
            File::open("/dev/null").map_err(|error| Error::Unavailable(error.to_string()))?;
        Ok(Self { _file: file })
    }
}
