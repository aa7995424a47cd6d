//! The asker's side of a question: putting it, waiting for it, and closing it, also when nobody waits any more.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::rules::{self, Closing};
use super::{Asked, Asker, NewQuestion, Question, QuestionService, Withdrawal, sql};
use crate::base::{Error, QuestionId, Result};
use crate::channel::AccountState;
use crate::db::Db;
use crate::notice::{self, Says};
use crate::registry::Registry;
use crate::route::Account;
use crate::task::{self, Lookup, Task};
use crate::text::Phrase;
use crate::work::{Alarm, announce, ending};
use crate::{limits, phrase, session};

/// How often a waiter shows that it is still there.
const RECHECK: Duration = Duration::from_millis(200);

impl QuestionService<'_> {
    /// Puts a question to the task's chat, even if the task is silent. It is refused if no chat could answer.
    pub async fn ask(self, task: impl Into<Lookup>, mut new: NewQuestion) -> Result<Asked> {
        let (task, id) = (
            task.into(),
            new.question_id.get_or_insert_with(QuestionId::random),
        );
        let lock = self.0.store().lock_as_asker(id).await?;
        Ok(Asked::new(self.put(task, new, Asker::Local).await?, lock))
    }

    /// As [`Self::ask`], on behalf of an asker elsewhere. Only [`NewQuestion::lease_ms`] tells when that one is gone.
    pub async fn relay(self, task: impl Into<Lookup>, new: NewQuestion) -> Result<Question> {
        let asker = new.lease_ms.map(|millis| Asker::Leased { millis });
        self.put(task.into(), new, asker.unwrap_or_default()).await
    }

    /// The question once it has closed, or as it stands after `patience`. Waiting renews its lease.
    pub async fn wait(self, id: &QuestionId, patience: Duration) -> Result<Question> {
        let (store, started) = (self.0.store(), Instant::now());
        loop {
            let wanted = id.clone();
            let question = store.read(move |db| load(db, &wanted)).await?;
            if !patience.is_zero() {
                store.leases.renew(id, store.clock().awake());
            }
            let question = up_to_date(self.0, question).await?;
            let mut alarm = Alarm::set(self.0, Some(&question.task_id));
            match patience.checked_sub(started.elapsed()) {
                Some(left) if question.is_open() && !left.is_zero() => {
                    alarm.wait(left.min(RECHECK)).await
                }
                _ => return Ok(question),
            }
        }
    }

    /// Takes a question back. One that has closed already is returned as it is, so the asker may find it answered.
    pub async fn withdraw(self, id: &QuestionId, reason: Withdrawal) -> Result<Question> {
        close(self.0, id.clone(), Closing::Withdrawn(reason)).await
    }

    async fn put(self, task: Lookup, new: NewQuestion, asker: Asker) -> Result<Question> {
        let new = new.admitted(&self.0.settings().redactor)?;
        if !self.0.store().has_resident().await? {
            return Err(unanswerable(phrase!("stored-part-no-daemon")));
        }
        let record = move |db: &Db<'_>| {
            let task = task::sql::find_active(db, &task)?;
            let question = rules::open(new, task.task_id.clone(), asker, db.now);
            match sql::get(db, &question.question_id)? {
                Some(repeated) if repeated.task_id == task.task_id => Ok(repeated),
                Some(_) => Err(Error::Refused(
                    "another task's question has that id; choose a new one".into(),
                )),
                None => open(db, task, &question).map(|()| question),
            }
        };
        self.0.store().write(record).await
    }
}

fn open(db: &Db<'_>, mut task: Task, question: &Question) -> Result<()> {
    task::rules::check_active(&task)?;
    session::refill(db, &mut task)?;
    check_chat(db, &task)?;
    if sql::open_of(db, &task.task_id)?.len() >= limits::OPEN_QUESTIONS {
        return Err(Error::refused(format!(
            "task {} has {} open questions, which is the limit; wait for an answer first",
            task.task_id.short(),
            limits::OPEN_QUESTIONS
        )));
    }
    sql::insert(db, question)?;
    let mut notice = notice::sql::add(db, &task, Says::Question(question.question_id.clone()))?;
    notice::rules::address(&mut notice, &task, db.now);
    notice::sql::save(db, &mut notice)?;
    note_activity(db, &mut task)
}

/// Refuses what is known here to be hopeless. The sender, which may have other accounts, finds out the rest.
fn check_chat(db: &Db<'_>, task: &Task) -> Result<()> {
    let Some(chat) = &task.conversation else {
        return Err(unanswerable(phrase!("stored-part-no-chat")));
    };
    let account = Account::new(
        chat.platform(),
        task.account_id().cloned().unwrap_or_default(),
    );
    let mut configured = db.settings.accounts.iter();
    if let Some(why) = configured
        .find(|settings| settings.account == account)
        .and_then(rules::deafness)
    {
        return Err(unanswerable(why));
    }
    let is_locked_out = session::sql::health_of_accounts(db)?
        .iter()
        .any(|it| it.account == account && it.health.state == AccountState::BadCredentials);
    if is_locked_out {
        return Err(unanswerable(phrase!(
            "stored-part-token-refused",
            account = account.to_string()
        )));
    }
    Ok(())
}

fn unanswerable(why: Phrase) -> Error {
    Error::refused(phrase!("stored-unanswerable", why = why))
}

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

async fn close(registry: &Registry, id: QuestionId, how: Closing) -> Result<Question> {
    let store = registry.store();
    store
        .write(move |db| conclude(db, load(db, &id)?, how))
        .await
}

pub(super) fn load(db: &Db<'_>, id: &QuestionId) -> Result<Question> {
    sql::get(db, id)?.ok_or_else(|| Error::not_found(format!("there is no question {id}")))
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
pub(crate) async fn close_abandoned(registry: &Registry) -> Result<bool> {
    let open = registry.store().read(sql::open).await?;
    let is_open = |id: &QuestionId| open.iter().any(|question| question.question_id == *id);
    registry.store().leases.keep_only(is_open);
    let any = !open.is_empty();
    for question in open {
        up_to_date(registry, question).await?;
    }
    Ok(any)
}

/// Never returns. With no question open, it sleeps until something is written.
pub(crate) async fn keep_watch(registry: &Registry) {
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

/// The first closing wins: a question that is not open is returned as it is.
pub(crate) fn conclude(db: &Db<'_>, mut question: Question, closing: Closing) -> Result<Question> {
    if !question.is_open() {
        return Ok(question);
    }
    rules::close(&mut question, closing, db.now);
    sql::save(db, &question)?;
    notice::close_question(db, &question.task_id, &question.question_id)?;
    if let Some(mut task) = task::sql::get(db, &question.task_id)? {
        note_activity(db, &mut task)?;
        if question.ends_task {
            ending::finish(db, task, rules::ending(&question))?;
        }
    }
    Ok(question)
}

/// A question's opening and its closing are both activity of its task.
fn note_activity(db: &Db<'_>, task: &mut Task) -> Result<()> {
    task.last_event_at = Some(db.now.max(task.last_activity()));
    announce::withdraw_stall(db, task)?;
    refresh_waiting(db, task)?;
    notice::refresh_card(db, task)
}

pub(crate) fn refresh_waiting(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let open = sql::open_of(db, &task.task_id)?;
    task.wait_on(open.first().map(Question::waiting_on));
    task::sql::save_waiting(db, task)
}
