//! Which answers count, and what closing a question does to it, to its message and to its task.

use super::asking::is_same;
use crate::model::{
    Account, Choice, Delivery, Ending, Finish, Question, QuestionStatus, Redactor, Rejection,
    State, Target, Timestamp, UserId, Withdrawal, limits, text,
};

/// How a question closes.
#[derive(Clone)]
pub(crate) enum Closing {
    Answered(Accepted, Option<Answerer>),
    Expired,
    Withdrawn(Withdrawal),
    Undeliverable(String),
}

/// A valid answer.
#[derive(Clone)]
pub(crate) struct Accepted {
    text: String,
    option_index: Option<u8>,
}

/// Someone in a chat.
#[derive(Clone)]
pub(crate) struct Answerer {
    pub user: UserId,
    pub name: Option<String>,
}

/// The answer that `choice` gives. `is_shown` says that whoever gives it could see the whole question.
pub(crate) fn accept(
    question: &Question,
    choice: &Choice,
    is_shown: bool,
    redactor: &Redactor,
) -> Result<Accepted, Rejection> {
    if !question.is_open() {
        return Err(Rejection::Late);
    }
    if matches!(choice, Choice::Text(text) if text.len() > limits::QUESTION) {
        return Err(Rejection::TooLong);
    }
    let chosen = question.offered().find(|(index, option)| match choice {
        Choice::Option(wanted) => index == wanted,
        Choice::Text(text) => is_same(option, text),
    });
    let (text, option_index) = match (chosen, choice) {
        (Some((index, option)), _) => (option.to_string(), Some(index)),
        (None, Choice::Text(text)) if question.free_text => (free_text(text, redactor)?, None),
        (None, _) => return Err(Rejection::NotOffered),
    };
    if is_shown || question.denials.iter().any(|denial| *denial == text) {
        Ok(Accepted { text, option_index })
    } else {
        Err(Rejection::NotShown)
    }
}

fn free_text(given: &str, redactor: &Redactor) -> Result<String, Rejection> {
    let text = text::inert(given).trim().to_owned();
    if text.is_empty() {
        Err(Rejection::Empty)
    } else if redactor.redact(&text) != text {
        // The ledger keeps no secret, and the asker must not act on an altered answer.
        Err(Rejection::HoldsSecret)
    } else {
        Ok(text)
    }
}

/// Whether `notice` went to this chat, or to one of its threads, through this bot.
pub(crate) fn is_posted_in(notice: &Delivery, account: &Account, here: &Target) -> bool {
    notice.account_id.as_ref() == Some(&account.id)
        && notice.target.as_ref().map(Target::room) == Some(here.room())
}

/// Whether the chat has all of the question. A press proves that its last message arrived, even if the platform never
/// confirmed that.
pub(crate) fn is_shown(question: &Question, notice: &Delivery, is_press: bool) -> bool {
    let may_be_posted = notice.state == State::Sending || notice.uncertain_since.is_some();
    question.is_at_last_page()
        && (notice.message_id.is_some() || may_be_posted && (is_press || !question.permission))
}

pub(crate) fn close(question: &mut Question, closing: Closing, now: Timestamp) {
    question.closed_at = Some(now);
    question.status = match closing {
        Closing::Answered(answer, by) => {
            (question.answer, question.option_index) = (Some(answer.text), answer.option_index);
            if let Some(Answerer { user, name }) = by {
                (question.answered_by, question.answered_by_name) = (Some(user), name);
            }
            QuestionStatus::Answered
        }
        Closing::Expired => QuestionStatus::Expired,
        Closing::Withdrawn(reason) => {
            question.reason = Some(reason);
            QuestionStatus::Withdrawn
        }
        Closing::Undeliverable(why) => {
            (question.reason, question.error) = (Some(Withdrawal::Undeliverable), Some(why));
            QuestionStatus::Withdrawn
        }
    };
}

/// Makes a closed question's message due for its one edit, or calls it off if it has not been posted.
pub(crate) fn outdate(notice: &mut Delivery, now: Timestamp) {
    match notice.state {
        State::Sending => notice.outdated = true,
        _ if notice.message_id.is_some() => notice.enter(State::Pending, Some(now)),
        _ => notice.enter(State::Dropped, None),
    }
}

/// After the platform has confirmed one of a question's messages, queues the next page or the edit.
pub(crate) fn turn_page(question: &mut Question, notice: &mut Delivery, now: Timestamp) {
    let has_closed_meanwhile = std::mem::take(&mut notice.outdated);
    if !question.is_at_last_page() {
        question.pages_sent += 1;
        (notice.message_id, notice.nonce, notice.uncertain_since) = (None, None, None);
        notice.attempts = 0;
        notice.enter(State::Pending, Some(now));
    } else if has_closed_meanwhile {
        notice.enter(State::Pending, Some(now));
    }
}

/// Why an open question's message will not arrive, if so. One that counts as failed is not waited for.
pub(crate) fn undeliverable(notice: &Delivery) -> Option<Closing> {
    let is_lost = notice.state == State::Dropped || notice.escalated;
    (is_lost && notice.message_id.is_none())
        .then(|| Closing::Undeliverable(notice.last_error.clone().unwrap_or_default()))
}

/// How a task ends that was made only to ask this closed question.
pub(crate) fn ending(question: &Question) -> Finish {
    let status = match question.status {
        QuestionStatus::Answered => Ending::Succeeded,
        QuestionStatus::Expired => Ending::TimedOut,
        _ if question.error.is_some() => Ending::Failed,
        _ => Ending::Cancelled,
    };
    Finish {
        summary: question.chosen(),
        error: question.error.clone().map(Into::into),
        ..Finish::new(status)
    }
}
