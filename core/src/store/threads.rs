//! Sharing work between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::{Error, Result};

/// No holder of these locks leaves its data half changed, so a poisoned one is still good.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Unavailable(format!("the ledger failed: {error}")))?
}
