//! A command that runs inside a task makes that task the parent of its own.

use taskbell_core::{Error, NewTask, Result};

use crate::Ledger;

/// Tells a process which task it is part of, so that the tasks that it starts become descendants.
pub const TASK_ID_VAR: &str = "TASKBELL_TASK_ID";

/// The task that this process runs inside.
pub(super) fn enclosing_task() -> Option<String> {
    std::env::var(TASK_ID_VAR).ok()
}

/// The same, if it is one of this `ledger`'s.
pub(super) async fn enclosing_task_in(ledger: &Ledger) -> Option<String> {
    let id = enclosing_task()?;
    ledger.get(&id).await.is_ok().then_some(id)
}

/// Puts `new` to a ledger by `attempt`. If it names no parent, it gets the task that this process runs inside, unless
/// the ledger refuses that: it may be another ledger's, long pruned, or too deep in its tree.
///
/// `new` is left as it was last tried, so that it can be tried again when a ledger did not answer.
pub async fn adopting_parent<T, F>(new: &mut NewTask, attempt: impl Fn(NewTask) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    if let (None, Some(parent)) = (&new.parent_task_id, enclosing_task()) {
        new.parent_task_id = Some(parent);
        match attempt(new.clone()).await {
            answer @ (Ok(_) | Err(Error::Unavailable(_))) => return answer,
            Err(_) => new.parent_task_id = None,
        }
    }
    attempt(new.clone()).await
}
