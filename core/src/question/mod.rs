//! Questions that work puts to a person, in the chat that it reports to.

pub(crate) mod answering;
pub(crate) mod asking;
pub(crate) mod rules;
pub(crate) mod sql;
pub(crate) mod words;

use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{QuestionId, TaskId, Timestamp, UserId, millis, named};
use crate::message::Block;
use crate::registry::service;
use crate::task::WaitingOn;
use crate::text::{Text, with_phrases};

service! {
    /// What work asks people, and their answers.
    questions -> QuestionService
}

/// Where a question stands. Only an open one changes.
#[apply(named)]
pub enum QuestionStatus {
    /// It waits for an answer.
    Open,
    /// Someone gave a valid answer.
    Answered,
    /// Its time passed with no answer.
    Expired,
    /// It was taken back, or could not be put.
    Withdrawn,
}

/// Why a question was withdrawn.
#[apply(named)]
pub enum Withdrawal {
    /// Its asker no longer wants an answer.
    GaveUp,
    /// Its asker was answered at its own terminal.
    AnsweredAtTerminal,
    /// Its asker died, or stopped waiting.
    AskerGone,
    /// Its task ended, or was cancelled.
    TaskEnded,
    /// It cannot be delivered, or nobody would hear an answer in its chat.
    Undeliverable,
}

/// Why a question is not shown whole. A request for permission can then only be denied.
#[apply(named)]
pub enum Withheld {
    /// It would take too many messages.
    TooLarge,
    /// Redaction hid more of it than a token.
    Redacted,
    /// Its account shows status only.
    StatusOnly,
}

/// A question, and what became of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// Its id.
    pub question_id: QuestionId,
    /// The task that asks.
    pub task_id: TaskId,
    /// Where it stands.
    pub status: QuestionStatus,
    /// What is asked.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub text: Text,
    /// The command or change that it is about.
    pub detail: Option<String>,
    /// The answers to choose from.
    pub options: Options,
    /// Whether any text is an answer.
    pub free_text: bool,
    /// Whether it is a request for permission.
    pub permission: bool,
    /// The options that grant nothing.
    pub denials: Options,
    /// Why it is not shown whole.
    pub withheld: Option<Withheld>,
    /// When it was asked.
    pub asked_at: Timestamp,
    /// When it expires.
    pub expires_at: Timestamp,
    /// When it stopped being open.
    pub closed_at: Option<Timestamp>,
    /// One of the options, or the text that was given.
    pub answer: Option<String>,
    /// The answer's place among the options, from 0.
    pub option_index: Option<u8>,
    /// Who answered in the chat. An answer from a terminal or the API has nobody.
    pub answered_by: Option<UserId>,
    /// What the platform calls that person.
    pub answered_by_name: Option<String>,
    /// Why it was withdrawn.
    pub reason: Option<Withdrawal>,
    /// Why it could not be delivered.
    pub error: Option<String>,
    #[serde(skip)]
    pub(crate) asker: Asker,
    #[serde(skip)]
    pub(crate) ends_task: bool,
    /// Empty until a sender has laid it out.
    #[serde(skip)]
    pub(crate) pages: Pages,
    /// How many messages before the last one the platform has confirmed.
    #[serde(skip)]
    pub(crate) pages_sent: u8,
}

/// Some of a question's answers, in the order that its asker gave them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Deref)]
#[deref(forward)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
pub struct Options(pub(crate) Vec<Text>);

/// What each of a question's messages holds. The last has the buttons.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pages(pub Vec<Vec<Block>>);

/// What shows that someone still waits for the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Asker {
    /// Nothing does. The question stays until it expires or its task ends.
    #[default]
    Unseen,
    /// A process on this machine holds a lock.
    Local,
    /// Someone waits through the resident process, with no break longer than this.
    Leased { millis: u64 },
}

impl Question {
    /// Whether it still waits for an answer.
    pub fn is_open(&self) -> bool {
        self.status == QuestionStatus::Open
    }

    /// The options that can be chosen, each with its index.
    pub fn offered(&self) -> impl Iterator<Item = (u8, &Text)> {
        let only_denials = self.permission && self.withheld.is_some();
        (0..)
            .zip(self.options.iter())
            .filter(move |(_, option)| !only_denials || self.denials.contains(option))
    }

    /// Its answer, as the option that was chosen if one was.
    pub(crate) fn chosen(&self) -> Option<Text> {
        let option = self
            .option_index
            .and_then(|at| self.options.get(usize::from(at)));
        option
            .cloned()
            .or_else(|| self.answer.as_ref().map(Text::from))
    }

    /// Whether every message before the one with the buttons has been confirmed.
    pub(crate) fn is_at_last_page(&self) -> bool {
        usize::from(self.pages_sent) + 1 == self.pages.0.len()
    }

    pub(crate) fn waiting_on(&self) -> WaitingOn {
        WaitingOn {
            question_id: self.question_id.clone(),
            text: self.text.clone(),
            options: self
                .offered()
                .map(|(_, option)| option.to_string())
                .collect(),
            asked_at: self.asked_at,
            expires_at: self.expires_at,
        }
    }
}

/// A question to ask.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewQuestion {
    /// What is asked.
    #[serde(serialize_with = "with_phrases")]
    pub text: Text,
    /// The answers to choose from, at most 10. With none, any text is an answer.
    #[serde(default, serialize_with = "with_phrases")]
    pub options: Vec<Text>,
    /// Takes any text as an answer, besides the options.
    #[serde(default)]
    pub free_text: bool,
    /// How long it stays open, in milliseconds: an hour unless given.
    pub timeout_ms: Option<u64>,
    /// The command or change that it is about, shown verbatim.
    pub detail: Option<String>,
    /// Makes it a request for permission, which only a listed user who was shown all of it can grant.
    #[serde(default)]
    pub permission: bool,
    /// The options that grant nothing. A request for permission needs at least one.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub denials: Vec<Text>,
    /// Says that the detail is not whole, because the caller has cut or redacted it.
    pub withheld: Option<Withheld>,
    /// Its id, for a caller that may repeat the request. Asking again returns the same question.
    pub question_id: Option<QuestionId>,
    /// Withdraws it once nobody has waited for it for this many milliseconds.
    pub lease_ms: Option<u64>,
    /// Ends the task when the question closes, for a task that was made only to ask it.
    #[serde(default)]
    pub ends_task: bool,
}

impl NewQuestion {
    /// How long a question stays open unless its asker says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_hours(1);
    /// The option of [`Self::confirm`] that agrees.
    pub const YES: &str = "yes";
    /// The option of [`Self::confirm`] that does not.
    pub const NO: &str = "no";

    /// A question that any text answers.
    pub fn new(text: impl Into<Text>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// A question that one of `options` answers.
    pub fn choice(text: impl Into<Text>, options: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self {
            options: options.into_iter().map(Into::into).collect(),
            ..Self::new(text)
        }
    }

    /// A question that is answered [`Self::YES`] or [`Self::NO`].
    pub fn confirm(text: impl Into<Text>) -> Self {
        Self::choice(text, [Self::YES, Self::NO])
    }

    /// A request for permission to do `detail`. Its options are `grants`, and then `denials`.
    pub fn permission(
        text: impl Into<Text>,
        detail: impl Into<String>,
        grants: impl IntoIterator<Item: Into<Text>>,
        denials: impl IntoIterator<Item: Into<Text>>,
    ) -> Self {
        let denials: Vec<Text> = denials.into_iter().map(Into::into).collect();
        let options = grants.into_iter().map(Into::into).chain(denials.clone());
        Self {
            detail: Some(detail.into()),
            permission: true,
            denials,
            ..Self::choice(text, options)
        }
    }

    /// How long it stays open.
    pub fn timeout(&self) -> Duration {
        self.timeout_ms
            .map_or(Self::DEFAULT_TIMEOUT, Duration::from_millis)
    }

    /// Sets how long it stays open.
    #[must_use]
    pub fn within(self, timeout: Duration) -> Self {
        Self {
            timeout_ms: Some(millis(timeout).unsigned_abs()),
            ..self
        }
    }
}

/// A question that has been put. Keep it while you wait: if it is dropped, or its process dies, the question is withdrawn.
#[must_use = "dropping it withdraws the question"]
pub struct Asked {
    /// The question as it was recorded.
    pub question: Question,
    _sign_of_life: Box<dyn Send + Sync>,
}

impl Asked {
    /// For an implementation of a ledger: `sign_of_life` is whatever must be kept while the asker waits.
    pub fn new(question: Question, sign_of_life: impl Send + Sync + 'static) -> Self {
        Self {
            question,
            _sign_of_life: Box::new(sign_of_life),
        }
    }
}

/// An answer from outside a chat.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewAnswer {
    /// One of the options, in any case, or any text where the question takes that.
    pub answer: String,
    /// The task that the caller runs in. It cannot answer a question of its own tree.
    pub from_task_id: Option<TaskId>,
}

impl NewAnswer {
    /// An answer from someone who runs in no task.
    pub fn new(answer: impl Into<String>) -> Self {
        Self {
            answer: answer.into(),
            from_task_id: None,
        }
    }
}

/// What someone in a chat answers with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// The option with this index.
    Option(u8),
    /// An option's words, or free text.
    Text(String),
}

/// Why an answer does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    Late,
    NotOffered,
    Empty,
    TooLong,
    HoldsSecret,
    /// The chat has not yet been shown all that the answer would approve.
    NotShown,
}
