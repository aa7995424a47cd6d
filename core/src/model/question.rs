//! A question that work has put to a person, and what became of it.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::clock::Timestamp;
use super::ids::{QuestionId, TaskId, UserId};
use super::macros::named_enum;
use super::phrase::Text;

named_enum! {
    /// Where a question stands. Only an open one changes.
    pub enum QuestionStatus as "status of a question" {
        /// It waits for an answer.
        Open = "open",
        /// Someone gave a valid answer.
        Answered = "answered",
        /// Its time passed with no answer.
        Expired = "expired",
        /// It was taken back, or could not be put.
        Withdrawn = "withdrawn",
    }
}

named_enum! {
    /// Why a question was withdrawn.
    pub enum Withdrawal as "reason" {
        /// Its asker no longer wants an answer.
        GaveUp = "gave_up",
        /// Its asker was answered at its own terminal.
        AnsweredAtTerminal = "answered_at_terminal",
        /// Its asker died, or stopped waiting.
        AskerGone = "asker_gone",
        /// Its task ended, or was cancelled.
        TaskEnded = "task_ended",
        /// It cannot be delivered, or nobody would hear an answer in its chat.
        Undeliverable = "undeliverable",
    }
}

named_enum! {
    /// Why a question is not shown whole. A request for permission can then only be denied.
    pub enum Withheld as "reason" {
        /// It would take too many messages.
        TooLarge = "too_large",
        /// Redaction hid more of it than a token.
        Redacted = "redacted",
        /// Its account shows status only.
        StatusOnly = "status_only",
    }
}

/// A question, and what became of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
pub struct Options(pub(crate) Vec<Text>);

impl Deref for Options {
    type Target = [Text];

    fn deref(&self) -> &[Text] {
        &self.0
    }
}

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

/// The open question that a task has waited on longest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WaitingOn {
    /// The question's id.
    pub question_id: QuestionId,
    /// What is asked.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub text: Text,
    /// The answers that are offered.
    pub options: Vec<String>,
    /// When it was asked.
    pub asked_at: Timestamp,
    /// When it expires.
    pub expires_at: Timestamp,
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
