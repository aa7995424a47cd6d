//! Requests are handled side by side. These put some of them in the order in which they came.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use taskbell_core::route::Target;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

/// A queue for each conversation in which someone is waiting.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<Target, Weak<Queue<()>>>>);

impl Turns {
    /// Waits until everyone who asked earlier in `conversation` has dropped their turn.
    pub async fn take(&self, conversation: &Target) -> OwnedMutexGuard<()> {
        self.queue_of(conversation).lock_owned().await
    }

    fn queue_of(&self, conversation: &Target) -> Arc<Queue<()>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let known = queues.entry(conversation.clone()).or_default();
        let queue = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&queue);
        queue
    }
}
