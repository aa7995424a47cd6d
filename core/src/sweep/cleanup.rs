//! Closing what was tracked for sessions whose work has ended. Best effort: no outcome depends on it.

use tokio::task::JoinSet;

use crate::runtime::Handle;
use crate::{Registry, Result};

pub(super) async fn run(registry: &Registry) -> Result<()> {
    let sql = "SELECT id, handle FROM session_resources WHERE released";
    let released = registry
        .read(|db| db.map(sql, [], |row| <(i64, Handle)>::try_from(row)))
        .await?;
    let mut closing = JoinSet::new();
    for (id, handle) in released {
        // One that this process cannot close is left to the process that can.
        let Some(runtime) = registry.runtime_of(&handle) else {
            continue;
        };
        let registry = registry.clone();
        closing.spawn(async move {
            let stop = runtime.stop(&handle.work).await;
            tracing::debug!("cleanup by {}: {}", handle.runtime, stop.detail);
            registry
                .write(move |db| db.execute("DELETE FROM session_resources WHERE id = ?1", [id]))
                .await
        });
    }
    while let Some(closed) = closing.join_next().await {
        match closed {
            Ok(recorded) => drop(recorded?),
            Err(error) => tracing::warn!("a cleanup handler failed: {error}"),
        }
    }
    Ok(())
}
