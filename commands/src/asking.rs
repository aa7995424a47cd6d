//! Asking a person and waiting for the answer, the same on a ledger here and on one elsewhere.

use std::time::Duration;

use taskbell_core::question::{Asked, NewQuestion, Question, Withdrawal};
use taskbell_core::{Ending, Error, Finish, NewTask, NotifyPolicy, Result, TaskId, phrase};
use tokio::time::{Instant, sleep};

use crate::Ledger;
use crate::ops::{
    AskQuestion, CreateTask, FinishTask, GetQuestion, Wait, Withdraw, WithdrawQuestion,
};

const RETRY: Duration = Duration::from_secs(1);
/// A task that only asks outlives its question by this much, should its asker die before asking.
const TASK_MARGIN: Duration = Duration::from_mins(1);

/// Puts `new` to the chat of the task that `lookup` names, and returns the question once it has closed.
///
/// `give_up` is first polled once the question is recorded. If it completes, the question is withdrawn for that reason,
/// unless it has just been answered.
/// Dropping this future withdraws it too. A ledger that cannot be reached is tried until the question's time is up.
pub async fn ask(
    ledger: &Ledger,
    lookup: &str,
    new: NewQuestion,
    give_up: impl Future<Output = Withdrawal>,
) -> Result<Question> {
    let asked = match ledger {
        // An asker on the ledger's machine holds a lock while it lives. One elsewhere has a lease.
        Ledger::Local(registry) => registry.questions().ask(lookup, new).await?,
        Ledger::Remote(_) => Asked::new(ledger.call::<AskQuestion>(lookup, new).await?, ()),
    };
    let id = asked.question.question_id.as_str();
    tokio::select! {
        closed = until_closed(ledger, &asked.question) => closed,
        reason = give_up => ledger.call::<WithdrawQuestion>(id, Withdraw { reason }).await,
    }
}

/// As [`ask`], for an asker that runs in no task: `task` is recorded for the question, and ends with it. It is silent
/// unless it has a policy, since the question's own message says how it went.
pub async fn ask_alone(
    ledger: &Ledger,
    task: NewTask,
    new: NewQuestion,
    give_up: impl Future<Output = Withdrawal>,
) -> Result<Question> {
    let (id, new) = task_for(ledger, task, new).await?;
    let closed = ask(ledger, id.as_str(), new, give_up).await;
    ending_on_error(ledger, &id, closed).await
}

/// Puts `new` and returns at once. The question stays open whatever becomes of this process.
pub async fn leave(ledger: &Ledger, lookup: &str, mut new: NewQuestion) -> Result<Question> {
    // Another machine's question would get a short lease.
    new.lease_ms = matches!(ledger, Ledger::Remote(_)).then(|| millis(new.timeout()));
    ledger.call::<AskQuestion>(lookup, new).await
}

/// As [`leave`], with a `task` of its own as in [`ask_alone`].
pub async fn leave_alone(ledger: &Ledger, task: NewTask, new: NewQuestion) -> Result<Question> {
    let (id, new) = task_for(ledger, task, new).await?;
    let asked = leave(ledger, id.as_str(), new).await;
    ending_on_error(ledger, &id, asked).await
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Records `task` for nothing but the question, and returns that as it should be put.
async fn task_for(
    ledger: &Ledger,
    mut task: NewTask,
    mut new: NewQuestion,
) -> Result<(TaskId, NewQuestion)> {
    if task.label.is_none() && task.source_id.is_none() {
        task.label = Some(match &task.host {
            Some(host) => phrase!("stored-question-title-from", host = host).into(),
            None => phrase!("stored-question-title").into(),
        });
    }
    task.notify_policy.get_or_insert(NotifyPolicy::Silent);
    // The task is nothing but its question, so a timeout for the one is a deadline for the other.
    if let Some(limit) = task.timeout_ms.map(Duration::from_millis) {
        let timeout = new.timeout().min(limit);
        new = new.within(timeout);
    }
    let lifetime = new.timeout().saturating_add(TASK_MARGIN);
    task.timeout_ms = Some(millis(lifetime));
    new.ends_task = true;
    // A question that makes no sense must leave no task behind.
    new.clone().admitted(&Default::default())?;
    let id = ledger.call::<CreateTask>((), task).await?.task.task_id;
    Ok((id, new))
}

async fn ending_on_error(
    ledger: &Ledger,
    id: &TaskId,
    asked: Result<Question>,
) -> Result<Question> {
    if let Err(error) = &asked {
        // Its timeout ends it if this fails too.
        let failure = Finish::with_error(Ending::Failed, error.text());
        let _ = ledger.call::<FinishTask>(id.as_str(), failure).await;
    }
    asked
}

async fn until_closed(ledger: &Ledger, asked: &Question) -> Result<Question> {
    // The two machines' clocks may differ.
    let (started, timeout) = (Instant::now(), asked.expires_at.since(asked.asked_at));
    loop {
        let (id, wait) = (asked.question_id.as_str(), Wait::new(Wait::LONGEST));
        match ledger.call::<GetQuestion>(id, wait).await {
            Ok(question) if question.is_open() => {}
            Err(Error::Unavailable(_)) if started.elapsed() < timeout => sleep(RETRY).await,
            closed => return closed,
        }
    }
}
