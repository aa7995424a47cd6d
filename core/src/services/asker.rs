//! Closing the questions that nobody waits for any more: their time has passed, or their asker is gone.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::conclude_question::conclude;
use super::handle::Registry;
use crate::model::{Asker, Error, Question, QuestionId, Result, Withdrawal};
use crate::rules::answering::Closing;
use crate::store::{Db, questions};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// An asker that is waiting renews its lease more often than this.
const BETWEEN_WAITS: Duration = Duration::from_millis(500);
const LONGEST_HOLD: Duration = Duration::from_secs(15);

/// The question, closed if that is due.
pub(super) async fn up_to_date(registry: &Registry, question: Question) -> Result<Question> {
    let closing = if !question.is_open() {
        return Ok(question);
    } else if registry.now() >= question.expires_at {
        Closing::Expired
    } else if is_gone(registry, &question).await? {
        Closing::Withdrawn(Withdrawal::AskerGone)
    } else {
        return Ok(question);
    };
    close(registry, question.question_id, closing).await
}

/// As [`up_to_date`], before an answer is taken. If the asker has stopped waiting and its lease is about to run out, the
/// answer is held until one or the other has changed, so that nobody is told that a dead asker has their answer.
pub(super) async fn vouched_for(registry: &Registry, question: Question) -> Result<Question> {
    let (store, started) = (registry.store(), Instant::now());
    if let Asker::Leased { millis } = question.asker {
        let lease = Duration::from_millis(millis);
        let is_in_doubt = || {
            let away = store
                .leases
                .unattended_for(&question.question_id, store.clock().awake());
            away > BETWEEN_WAITS && away <= lease && lease - away < LONGEST_HOLD
        };
        while question.is_open() && is_in_doubt() && started.elapsed() < LONGEST_HOLD {
            sleep(BETWEEN_WAITS / 4).await;
        }
    }
    up_to_date(registry, question).await
}

pub(super) async fn close(registry: &Registry, id: QuestionId, how: Closing) -> Result<Question> {
    let store = registry.store();
    store
        .write(move |db| conclude(db, load(db, &id)?, how))
        .await
}

pub(super) fn load(db: &Db<'_>, id: &QuestionId) -> Result<Question> {
    questions::get(db, id)?.ok_or_else(|| Error::not_found(format!("there is no question {id}")))
}

async fn is_gone(registry: &Registry, question: &Question) -> Result<bool> {
    let (store, id) = (registry.store(), &question.question_id);
    Ok(match question.asker {
        Asker::Unseen => false,
        Asker::Local => store.has_asker_left(id).await?,
        Asker::Leased { millis } => {
            store.leases.unattended_for(id, store.clock().awake()) > Duration::from_millis(millis)
        }
    })
}

/// Says whether any question was open.
pub(super) async fn close_abandoned(registry: &Registry) -> Result<bool> {
    let open = registry.store().read(questions::open).await?;
    let is_open = |id: &QuestionId| open.iter().any(|question| question.question_id == *id);
    registry.store().leases.keep_only(is_open);
    let any = !open.is_empty();
    for question in open {
        up_to_date(registry, question).await?;
    }
    Ok(any)
}

/// Never returns. With no question open, it sleeps until something is written.
pub(super) async fn keep_watch(registry: &Registry) {
    let mut work = registry.store().signals().work.subscribe();
    loop {
        match close_abandoned(registry).await {
            Ok(true) => {}
            Ok(false) => drop(work.changed().await),
            Err(error) => {
                tracing::error!("cannot look at the open questions: {error}");
                sleep(registry.settings().sweep_interval).await;
            }
        }
        sleep(WATCH_INTERVAL).await;
    }
}
