//! The other side of a question: finding it, and answering it. The first valid answer wins.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::asking::{self, conclude};
use super::rules::{self, Answerer, Closing};
use super::{Choice, NewAnswer, Question, QuestionService, Rejection, sql, words};
use crate::base::{Error, Result, TaskId};
use crate::channel::{Inbound, Reply, Request};
use crate::db::Db;
use crate::notice::{self, Notice};
use crate::registry::Registry;
use crate::task::{self, Lookup, Part, Scope, Task, Window};
use crate::view::Style;
use crate::{phrase, text};

/// A shorter prefix of a question's id could as well be a task's run id.
const MIN_PREFIX: usize = 8;
const MAX_NAME: usize = 40;
const CONFIRMATION_TIME: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(25);

impl QuestionService<'_> {
    /// The question that a lookup names: by its id or the start of that, or as the one open question of a task.
    pub async fn get(self, lookup: impl Into<Lookup>) -> Result<Question> {
        let lookup = lookup.into();
        let question = self.0.store().read(move |db| find(db, &lookup)).await?;
        asking::up_to_date(self.0, question).await
    }

    /// A task's open questions, oldest first, and one page of its others, newest first.
    pub async fn of_task(
        self,
        task: &Task,
        window: Window,
    ) -> Result<(Vec<Question>, Part<Question>)> {
        let id = task.task_id.clone();
        let read = self.0.store().read(move |db| {
            let closed = window.of(&sql::closed_of(db, &id)?, |place| sql::at(db, place))?;
            Ok((sql::open_of(db, &id)?, closed))
        });
        read.await
    }

    /// Answers as an operator. An answer that comes late, or is not among the options, is refused.
    pub async fn answer(self, lookup: impl Into<Lookup>, answer: NewAnswer) -> Result<Question> {
        let id = asking::vouched_for(self.0, self.get(lookup).await?)
            .await?
            .question_id;
        let write = move |db: &Db<'_>| {
            let question = asking::load(db, &id)?;
            if let Some(caller) = &answer.from_task_id
                && root_of(db, caller)? == root_of(db, &question.task_id)?
            {
                return Err(Error::Refused(
                    "work cannot answer its own question; answer in the chat, or from another terminal".into(),
                ));
            }
            let choice = Choice::Text(answer.answer);
            let accepted = rules::accept(&question, &choice, true, &db.settings.redactor).map_err(
                |rejection| {
                    let why = words::rejection(&question, rejection, &Style::unrestricted(db.now));
                    match rejection {
                        Rejection::Late => Error::refused(why),
                        Rejection::TooLong => Error::too_large(why),
                        _ => Error::invalid(why),
                    }
                },
            )?;
            conclude(db, question, Closing::Answered(accepted, None))
        };
        self.0.store().write(write).await
    }

    /// The question that a lookup names, with its task, if it was put in the chat that `inbound` came from.
    pub async fn asked_in(
        self,
        inbound: &Inbound,
        lookup: &str,
    ) -> Result<Option<(Question, Task)>> {
        let scope = Scope::of(inbound, self.0.settings());
        let lookup = Lookup::from(lookup).within(&scope);
        let (account, here) = (inbound.account.clone(), inbound.conversation.clone());
        let read = move |db: &Db<'_>| {
            let question = match find(db, &lookup) {
                Err(Error::NotFound(_)) => return Ok(None),
                found => found?,
            };
            let is_here = notice::sql::of_question(db, &question.task_id, &question.question_id)?
                .is_some_and(|notice| rules::is_posted_in(&notice, &account, &here));
            let task = task::sql::get(db, &question.task_id)?.filter(|_| is_here);
            Ok(task.map(|task| (question, task)))
        };
        self.0.store().read(read).await
    }

    /// Answers a question that [`Self::asked_in`] found, for someone whom the caller lets answer. The reply tells them
    /// whether it counted.
    pub async fn answer_in_chat(
        self,
        inbound: &Inbound,
        question: Question,
        choice: Choice,
    ) -> Result<Reply> {
        let is_press = matches!(inbound.request, Request::Button(_));
        if !is_press {
            await_confirmations(self.0, inbound).await?;
        }
        let id = asking::vouched_for(self.0, question).await?.question_id;
        let (account, needs_answer) = (inbound.account.clone(), inbound.needs_answer);
        let pressed = inbound.pressed.clone();
        let by = Answerer {
            user: inbound.user.clone(),
            name: (inbound.user_name.as_deref()).map(|name| text::excerpt(name, MAX_NAME)),
        };
        let write = move |db: &Db<'_>| {
            let question = asking::load(db, &id)?;
            let style = Style::new(db.settings.account(&account), db.now);
            let notice = notice::sql::of_question(db, &question.task_id, &question.question_id)?;
            let shown = notice.filter(|it| rules::is_shown(&question, it, is_press));
            let is_shown = shown.is_some();
            let choice = words::as_option(&question, choice, &style);
            let accepted = match rules::accept(&question, &choice, is_shown, &db.settings.redactor)
            {
                Ok(accepted) => accepted,
                Err(why) => {
                    return Ok(Reply::Private(words::rejection(&question, why, &style)));
                }
            };
            // If the platform never confirmed the message, only the press says which one to edit.
            if let Some(mut notice) = shown.filter(|it| it.message_id.is_none()) {
                notice.message_id = pressed;
                notice::sql::save(db, &mut notice)?;
            }
            let question = conclude(db, question, Closing::Answered(accepted, Some(by)))?;
            // The outbox edits the message too, so the buttons go even if this reply is lost.
            Ok(match task::sql::get(db, &question.task_id)? {
                Some(task) if is_press => Reply::Replace(words::question(&question, &task, &style)),
                _ if needs_answer => Reply::Private(style.say(phrase!("answer-taken"))),
                _ => Reply::Silence,
            })
        };
        self.0.store().write(write).await
    }
}

fn find(db: &Db<'_>, lookup: &Lookup) -> Result<Question> {
    let id = lookup.text.to_ascii_lowercase();
    if let Some(question) = sql::starting_with(db, &id)?
        .filter(|it| id.len() >= MIN_PREFIX || it.question_id.as_str() == id)
        && task::sql::get(db, &question.task_id)?.is_none_or(|task| db.sees(&task))
    {
        return Ok(question);
    }
    let nothing = || {
        Error::not_found(format!(
            "no question matches {}; name a question, or a task that has asked one",
            text::quoted(&lookup.text)
        ))
    };
    let task = match task::sql::find_active(db, lookup) {
        Err(Error::NotFound(_)) => return Err(nothing()),
        found => found?,
    };
    let mut open = sql::open_of(db, &task.task_id)?;
    if open.len() > 1 {
        let ids: Vec<_> = open.iter().map(|it| it.question_id.short()).collect();
        return Err(Error::Refused(
            phrase!("stored-several-questions", ids = ids.join(", ")).into(),
        ));
    }
    match open.pop() {
        Some(only) => Ok(only),
        None => sql::latest_of(db, &task.task_id)?.ok_or_else(nothing),
    }
}

fn root_of(db: &Db<'_>, id: &TaskId) -> Result<TaskId> {
    let ancestors = task::sql::get(db, id)?.map(|task| task::sql::ancestors(db, &task));
    let root = ancestors.transpose()?.and_then(|mut above| above.pop());
    Ok(root.map_or_else(|| id.clone(), |root| root.task_id))
}

/// Someone quick can react to a message before the platform has confirmed it to us.
pub(crate) async fn await_confirmations(registry: &Registry, inbound: &Inbound) -> Result<()> {
    let is_here = |it: &Notice| rules::is_posted_in(it, &inbound.account, &inbound.conversation);
    let started = Instant::now();
    while started.elapsed() < CONFIRMATION_TIME
        && registry
            .store()
            .read(notice::sql::being_sent)
            .await?
            .iter()
            .any(is_here)
    {
        sleep(LOOK_AGAIN).await;
    }
    Ok(())
}
