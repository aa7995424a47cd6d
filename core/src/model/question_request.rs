//! What callers send about a question, and what they get back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clock::millis;
use super::ids::{QuestionId, TaskId};
use super::phrase::{Text, with_phrases};
use super::question::{Question, Withheld};

/// A question to ask.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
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
#[non_exhaustive]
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
#[non_exhaustive]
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
