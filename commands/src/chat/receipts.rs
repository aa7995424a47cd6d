//! The answers to commands whose effect is posted through the outbox, and so may need no message of their own.

use std::time::Duration;

use taskbell_core::channel::{Inbound, Reply, Request};
use taskbell_core::notice::{Kind, State};
use taskbell_core::view::Style;
use taskbell_core::work::Cancellation;
use taskbell_core::{Registry, TaskId, phrase};
use tokio::time::{sleep, timeout};

use super::answers;

/// How long the task's first message may take before the asker is answered without knowing its fate.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// A command can come from a channel where the bot may not post, and only trying shows it. The answer to the command
/// takes another way, so it is the one chance to tell the asker.
pub(super) async fn started(registry: &Registry, id: &TaskId, style: &Style) -> Reply {
    let short = id.short();
    Reply::Private(
        style.say(match timeout(PATIENCE, refusal(registry, id)).await {
            Ok(Some(why)) => phrase!(
                "start-cannot-post",
                id = short,
                why = why,
                command = style.how_to(&format!("show {short}"))
            ),
            _ => phrase!("start-done", id = short),
        }),
    )
}

/// Waits until a message about the task has been posted or refused, and says why it was refused.
async fn refusal(registry: &Registry, id: &TaskId) -> Option<String> {
    loop {
        for delivery in registry.tasks().get(id.as_str()).await.ok()?.deliveries {
            match delivery.state {
                _ if delivery.message_id.is_some() => return None,
                State::Held | State::Dropped
                    if delivery.attempts > 0 && delivery.last_error.is_some() =>
                {
                    return delivery.last_error;
                }
                _ => {}
            }
        }
        sleep(LOOK_AGAIN).await;
    }
}

/// The task's notice says who cancelled it and what went with it. If that is coming here, the answer does not repeat it.
pub(super) async fn cancelled(
    registry: &Registry,
    done: &Cancellation,
    inbound: &Inbound,
    style: &Style,
) -> Reply {
    let is_unstopped =
        done.task.handle().is_some() && done.stops.iter().any(|task| !task.stop.stopped);
    let is_told = is_told_here(registry, &done.task.task_id, inbound);
    if is_unstopped || timeout(PATIENCE / 5, is_told).await != Ok(true) {
        return Reply::Post(answers::cancelled(done, style));
    }
    // The notice does not say whether the work has stopped. For a tree it is still the one message, unless the answer
    // is for the asker's eyes alone.
    let is_aside = inbound.needs_answer || matches!(inbound.request, Request::Button(_));
    match &done.stops[..] {
        [own, others @ ..] if is_aside || others.is_empty() => {
            Reply::Private(style.word(&own.stop.detail))
        }
        _ => Reply::Silence,
    }
}

/// Waits until the task's result has been routed.
async fn is_told_here(registry: &Registry, id: &TaskId, inbound: &Inbound) -> bool {
    loop {
        let deliveries = registry.tasks().get(id).await.map(|task| task.deliveries);
        let mut deliveries = deliveries.into_iter().flatten();
        let Some(notice) = deliveries.rfind(|notice| notice.kind == Kind::Result) else {
            return false;
        };
        if notice.state != State::New {
            let is_on_its_way =
                matches!(notice.state, State::Pending | State::Sending | State::Sent);
            return is_on_its_way
                && notice.last_error.is_none()
                && notice.target.as_ref() == Some(&inbound.conversation);
        }
        sleep(LOOK_AGAIN).await;
    }
}
