//! Answers events side by side, without a task that could outlive the link.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::pin;

use futures_util::{FutureExt, StreamExt, stream};
use taskbell_core::channel::{Health, SendError};
use taskbell_core::route::Account;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::supervise::report_failure;
use crate::{Adapter, Timing};

const REPLY_RETRIES: u32 = 2;

/// Runs `receive`, and `answer` on each event that it passes on. Answers under way when the link fails get a
/// little time to finish, since replies do not travel over the link.
pub(crate) async fn while_receiving<E, R, A>(
    adapter: &impl Adapter,
    health: &watch::Sender<Health>,
    receive: impl FnOnce(mpsc::UnboundedSender<E>) -> R,
    answer: impl Fn(E) -> A,
) -> SendError
where
    R: Future<Output = Result<Infallible, SendError>>,
    A: Future<Output = ()>,
{
    let account = adapter.account();
    let (events, mut queue) = mpsc::unbounded_channel();
    let mut answering = pin!(
        stream::poll_fn(move |cx| queue.poll_recv(cx)).for_each_concurrent(None, |event| {
            AssertUnwindSafe(answer(event))
                .catch_unwind()
                .map(|outcome| {
                    if outcome.is_err() {
                        tracing::error!(%account, "the command handler panicked");
                    }
                })
        })
    );
    // Held so that `answering` cannot end first.
    let open = events.clone();
    let why = tokio::select! {
        Err(why) = receive(events) => why,
        () = &mut answering => SendError::Transient("stopped answering".into()),
    };
    drop(open);
    report_failure(health, &why);
    if timeout(adapter.timing().call, answering).await.is_err() {
        tracing::warn!(%account, "gave up on a command that was still being answered");
    }
    why
}

/// Makes a call that is part of a reply. No outbox stands behind it, so it rides out a brief failure itself.
pub(crate) async fn retrying<T, F>(timing: Timing, call: impl Fn() -> F) -> Result<T, SendError>
where
    F: Future<Output = Result<T, SendError>>,
{
    for earlier in 0..REPLY_RETRIES {
        let pause = match call().await {
            Err(SendError::Transient(_)) => timing.back_off(earlier),
            Err(SendError::Wait(asked) | SendError::WaitEverywhere(asked))
                if asked <= timing.call =>
            {
                asked
            }
            settled => return settled,
        };
        sleep(pause).await;
    }
    call().await
}

/// Tells the operator about a reply that the asker never saw.
pub(crate) fn log_unanswered<T>(account: &Account, replied: Result<T, SendError>) {
    if let Err(why) = replied {
        tracing::warn!(%account, "could not reply to a command: {why}");
    }
}
