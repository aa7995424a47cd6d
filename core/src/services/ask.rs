//! The asker's side of a question: putting it, waiting for it, and taking it back.

use std::time::Duration;

use tokio::time::Instant;

use super::follow::Alarm;
use super::handle::QuestionService;
use super::{asker, conclude_question, routing};
use crate::model::{
    Account, AccountState, Asked, Asker, Error, Kind, Lookup, NewQuestion, Phrase, Question,
    QuestionId, Result, Task, Withdrawal, limits,
};
use crate::phrase;
use crate::rules::answering::Closing;
use crate::rules::{asking, plan, transition};
use crate::store::{Db, deliveries, health, questions, task_search};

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
            let question = store.read(move |db| asker::load(db, &wanted)).await?;
            if !patience.is_zero() {
                store.leases.renew(id, store.clock().awake());
            }
            let question = asker::up_to_date(self.0, question).await?;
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
        asker::close(self.0, id.clone(), Closing::Withdrawn(reason)).await
    }

    async fn put(self, task: Lookup, new: NewQuestion, asker: Asker) -> Result<Question> {
        let new = new.admitted(&self.0.settings().redactor)?;
        if !self.0.store().has_resident().await? {
            return Err(unanswerable(phrase!("stored-part-no-daemon")));
        }
        let record = move |db: &Db<'_>| {
            let task = task_search::find_active(db, &task)?;
            let question = asking::open(new, task.task_id.clone(), asker, db.now);
            match questions::get(db, &question.question_id)? {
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
    transition::check_active(&task)?;
    routing::refill(db, &mut task)?;
    check_chat(db, &task)?;
    if questions::open_of(db, &task.task_id)?.len() >= limits::OPEN_QUESTIONS {
        return Err(Error::refused(format!(
            "task {} has {} open questions, which is the limit; wait for an answer first",
            task.task_id.short(),
            limits::OPEN_QUESTIONS
        )));
    }
    questions::insert(db, question)?;
    let mut notice = deliveries::add(db, &task, Kind::Question)?;
    notice.question_id = Some(question.question_id.clone());
    plan::address(&mut notice, &task, db.now);
    deliveries::save(db, &mut notice)?;
    conclude_question::note_activity(db, &mut task)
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
        .and_then(asking::deafness)
    {
        return Err(unanswerable(why));
    }
    let is_locked_out = health::all(db)?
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
