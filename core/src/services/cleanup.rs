//! Closing what was tracked for sessions whose work has ended. Best effort: no outcome depends on it.

use tokio::task::JoinSet;

use super::handle::Registry;
use crate::model::Result;
use crate::store::resources;

pub(super) async fn run(registry: &Registry) -> Result<()> {
    let released = registry.store().read(resources::released).await?;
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
                .store()
                .write(move |db| resources::delete(db, id))
                .await
        });
    }
    while let Some(closed) = closing.join_next().await {
        match closed {
            Ok(recorded) => recorded?,
            Err(error) => tracing::warn!("a cleanup handler failed: {error}"),
        }
    }
    Ok(())
}
