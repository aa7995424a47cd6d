//! Telling our buttons from a host's, where nothing marks them.
//!
//! A host's `cancel 17` reads like a command too. So a press is ours only in the exact form that we give a button, and
//! about something of ours.

use taskbell_core::channel::Inbound;
use taskbell_core::message::Button;
use taskbell_core::task::Lookup;
use taskbell_core::{Error, Registry};

/// People are shown this much of an id.
const SHORT_ID: usize = 8;

pub(super) async fn is_ours(registry: &Registry, press: &Inbound, action: &str) -> bool {
    let is_number = |word: &str| word.parse::<usize>().is_ok();
    match Vec::from_iter(action.splitn(4, ' '))[..] {
        [Button::REPLY] => {
            !registry
                .settings()
                .account(&press.account)
                .capabilities
                .hears_replies
        }
        ["list" | "all" | "jobs", offset] => is_number(offset),
        ["show" | "logs" | "cancel" | "children", id] => names_a_task(registry, id).await,
        ["children" | "read", id, number] => is_number(number) && names_a_task(registry, id).await,
        ["choose", id, number] => is_number(number) && names_a_question(registry, press, id).await,
        ["run" | "pause" | "resume", job] => names_a_job(registry, job).await,
        _ => false,
    }
}

/// The ids that we make are UUIDs. One counts even when its task has been pruned, so that the presser is told.
fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// A lookup also takes the first letter of an id, which a host's own number could be.
fn spells(given: &str, id: &str) -> bool {
    given == id || given.len() >= SHORT_ID && id.starts_with(given)
}

/// If the ledger cannot be read, the presser is told that.
fn is_unknowable(error: &Error) -> bool {
    matches!(error, Error::Unavailable(_))
}

async fn names_a_task(registry: &Registry, id: &str) -> bool {
    is_uuid(id)
        || (registry.tasks().get(Lookup::from(id)).await).map_or_else(
            |error| is_unknowable(&error),
            |it| spells(id, it.task.task_id.as_str()),
        )
}

async fn names_a_question(registry: &Registry, press: &Inbound, id: &str) -> bool {
    is_uuid(id)
        || (registry.questions().asked_in(press, id).await).map_or_else(
            |error| is_unknowable(&error),
            |it| it.is_some_and(|(question, _)| spells(id, question.question_id.as_str())),
        )
}

/// A task stands for a job whose name does not fit in a button.
async fn names_a_job(registry: &Registry, name: &str) -> bool {
    let job = registry.jobs().find(name, None).await;
    job.is_ok_and(|job| job.name == name) || names_a_task(registry, name).await
}
