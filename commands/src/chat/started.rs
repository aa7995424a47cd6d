//! The answer to a command that started work.

use std::time::Duration;

use taskbell_core::channel::Reply;
use taskbell_core::outbox::State;
use taskbell_core::render::Style;
use taskbell_core::{Registry, TaskId, phrase};
use tokio::time::{sleep, timeout};

/// How long the task's first message may take before the asker is answered without knowing its fate.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// A command can come from a channel where the bot may not post, and only trying shows it. The answer to the command
/// takes another way, so it is the one chance to tell the asker.
pub(super) async fn receipt(registry: &Registry, id: &TaskId, style: &Style) -> Reply {
    let short = id.short();
    Reply::Private(
        style.say(match timeout(PATIENCE, refusal(registry, id)).await {
            Ok(Some(why)) => phrase!(
                "start-cannot-post",
                id = short,
                why = style.restate(&why),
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
