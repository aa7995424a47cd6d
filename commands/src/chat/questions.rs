//! Answers to questions: a press, a reply, or a command.

use taskbell_core::channel::{Inbound, Reply, Request};
use taskbell_core::question::{Choice, Question};
use taskbell_core::view::Style;
use taskbell_core::{Error, Registry, Result, phrase};

use super::command::first_word;
use super::{Access, Action, Permission};

/// A request that may be an answer.
pub(super) struct Answer {
    lookup: String,
    choice: Choice,
}

impl Answer {
    /// Whether `request` has the form of one. The ledger is not asked.
    pub fn may_be(request: &Request) -> bool {
        match request {
            Request::Tasks(text) | Request::Button(text) => {
                matches!(Self::parse(text), Ok(Some(_)))
            }
            other => matches!(other, Request::Reply { .. }),
        }
    }

    /// `None` if `inbound` is about something else.
    pub async fn given_by(registry: &Registry, inbound: &Inbound) -> Result<Option<Self>> {
        match &inbound.request {
            Request::Tasks(text) | Request::Button(text) => Self::parse(text),
            Request::Reply { to, text } => {
                let notice = registry.chats().replied_to(inbound, to).await?;
                Ok(notice.and_then(|notice| notice.question_id).map(|id| Self {
                    lookup: id.to_string(),
                    choice: Choice::Text(text.clone()),
                }))
            }
            _ => Ok(None),
        }
    }

    fn parse(text: &str) -> Result<Option<Self>> {
        let (verb, rest) = first_word(text);
        let (lookup, given) = first_word(rest);
        let usage = |form: &str| Error::Invalid(phrase!("stored-usage", form = form).into());
        let choice = match verb.to_lowercase().as_str() {
            "answer" if given.is_empty() => return Err(usage("answer ID TEXT")),
            "answer" => Choice::Text(given.into()),
            "choose" => {
                let index = given.parse::<u8>().ok().and_then(|nth| nth.checked_sub(1));
                Choice::Option(index.ok_or_else(|| usage("choose ID NUMBER"))?)
            }
            _ => return Ok(None),
        };
        let lookup = lookup.into();
        Ok(Some(Self { lookup, choice }))
    }

    pub async fn give(
        self,
        registry: &Registry,
        inbound: &Inbound,
        access: &dyn Access,
        permission: Permission,
        style: &Style,
    ) -> Result<Reply> {
        let refuse = |why| Ok(Reply::Private(style.say(why)));
        let Some((question, task)) = registry.questions().asked_in(inbound, &self.lookup).await?
        else {
            return refuse(phrase!("answer-no-question"));
        };
        if !access
            .allows(inbound, permission, Action::Answer(&task, &question))
            .await
        {
            return refuse(phrase!("answer-not-allowed"));
        }
        // A command can name a task, so one that comes again or comes late could meet that task's next question.
        if matches!(inbound.request, Request::Tasks(_)) {
            if !registry.chats().is_first_delivery(inbound).await? {
                return Ok(Reply::Silence);
            }
            if !question
                .question_id
                .as_str()
                .starts_with(&self.lookup.to_ascii_lowercase())
                && was_sent_before(inbound, &question)
            {
                return refuse(phrase!("answer-not-shown"));
            }
        }
        registry
            .questions()
            .answer_in_chat(inbound, question, self.choice)
            .await
    }
}

/// Whether `inbound` answers a question as its task's requester, who needs no other right for that.
pub(super) async fn is_requesters_answer(
    registry: &Registry,
    inbound: &Inbound,
    access: &dyn Access,
) -> bool {
    let Ok(Some(answer)) = Answer::given_by(registry, inbound).await else {
        return false;
    };
    let Ok(Some((question, task))) = registry.questions().asked_in(inbound, &answer.lookup).await
    else {
        return false;
    };
    access
        .allows(
            inbound,
            Permission::Denied,
            Action::Answer(&task, &question),
        )
        .await
}

/// Platforms date a message to the second.
fn was_sent_before(inbound: &Inbound, question: &Question) -> bool {
    (inbound.sent_at).is_some_and(|sent| question.asked_at.since(sent).as_secs() > 0)
}
