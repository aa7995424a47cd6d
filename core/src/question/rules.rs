//! What may be asked, which answers count, and what closing a question does to its message and its task.

use super::{
    Asker, Choice, NewQuestion, Options, Pages, Question, QuestionStatus, Rejection, Withdrawal,
    Withheld,
};
use crate::base::{Error, QuestionId, Result, TaskId, Timestamp, UserId, check_size};
use crate::notice::{Notice, Stands, State};
use crate::route::{Account, Target};
use crate::settings::AccountSettings;
use crate::task::{Ending, Finish};
use crate::text::{self, Phrase, Redactor, Text};
use crate::{limits, phrase};

/// The most that a detail may weigh and still be shown whole: about eight messages.
const MAX_DETAIL: usize = 12_000;
/// How much of a larger one is kept.
const DETAIL_EXCERPT: usize = 800;

impl NewQuestion {
    /// The question as the ledger would keep it: checked, redacted, and with nothing in it that a reader cannot see.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        self.check_sizes()?;
        let shown = |text: &str| redactor.redact(&visible(text));
        let labels = |options: &[Text]| -> Vec<Text> {
            let label = |option: &Text| option.map(|it| text::one_line(&shown(it)));
            options.iter().map(label).collect()
        };
        let mut admitted = Self {
            text: redactor.fit(self.text.map(|it| visible(it.trim())), limits::QUESTION),
            options: labels(&self.options),
            denials: labels(&self.denials),
            free_text: self.free_text || self.options.is_empty(),
            detail: None,
            question_id: self.question_id.clone(),
            ..self
        };
        let hides_much = |text: &str| redactor.hides_more_than_tokens(&visible(text));
        let mut withheld =
            (self.permission && hides_much(&self.text)).then_some(Withheld::Redacted);
        if let Some(detail) = self.detail.filter(|detail| !detail.trim().is_empty()) {
            let read = &detail[..detail.floor_char_boundary(limits::TEXT)];
            let whole = shown(read);
            admitted.detail = Some(if text::weight(&whole) > MAX_DETAIL || read != detail {
                withheld = Some(Withheld::TooLarge);
                text::head(&whole, DETAIL_EXCERPT)
            } else {
                withheld = withheld.or(hides_much(read).then_some(Withheld::Redacted));
                whole
            });
        }
        admitted.withheld = admitted.withheld.or(withheld);
        admitted.check_sense().map(|()| admitted)
    }

    fn check_sizes(&self) -> Result<()> {
        // Escapes make a text longer, and none of it may be cut.
        check_size("question", &self.text, limits::QUESTION)?;
        check_size("question", &visible(&self.text), limits::QUESTION)?;
        if self.options.len().max(self.denials.len()) > limits::OPTIONS {
            return Err(Error::too_large(format!(
                "a question holds at most {} options; offer fewer",
                limits::OPTIONS
            )));
        }
        let mut labels = self.options.iter().chain(&self.denials);
        labels.try_for_each(|option| check_size("option", option, limits::NAME))
    }

    fn check_sense(&self) -> Result<()> {
        let is_repeated = |(at, option): (usize, &Text)| {
            let mut earlier = self.options[..at].iter();
            earlier.any(|other| is_same(other, option))
        };
        let is_option = |denial| self.options.contains(denial);
        let fault = if self.text.is_empty() {
            "the question is empty; say what is asked"
        } else if self.options.iter().any(|option| option.is_empty()) {
            "an option is empty; give each one a word"
        } else if self.options.iter().enumerate().any(is_repeated) {
            "two options read the same; make each one different"
        } else if !self.denials.iter().all(is_option) {
            "a denial is not among the options; list it there too"
        } else if self.permission && (self.denials.is_empty() || self.free_text) {
            "a request for permission takes options and no free text; name those that refuse it in denials"
        } else if self.timeout_ms == Some(0) || self.lease_ms == Some(0) {
            "a question's timeout and lease cannot be 0; give a time, or leave it out"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(fault.into()))
    }
}

/// Whether two answers differ in no more than case and spacing.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    text::one_line(one).to_lowercase() == text::one_line(other).to_lowercase()
}

/// `text` with each character that a chat would drop or hide written out, like `\u{1b}`. Dropping one, as is done with
/// other text, would show a reader another command than the one that runs.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        // Emoji and several scripts need the joiners.
        let is_hidden = text::is_invisible(c) && !matches!(c, '\u{200c}' | '\u{200d}');
        if is_hidden || c.is_control() && !matches!(c, '\n' | '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The record of an admitted question.
pub(super) fn open(new: NewQuestion, task_id: TaskId, asker: Asker, now: Timestamp) -> Question {
    let expires_at = now + new.timeout();
    Question {
        question_id: new.question_id.unwrap_or_else(QuestionId::random),
        task_id,
        status: QuestionStatus::Open,
        text: new.text,
        detail: new.detail,
        options: Options(new.options),
        free_text: new.free_text,
        permission: new.permission,
        denials: Options(new.denials),
        withheld: new.withheld,
        asked_at: now,
        expires_at,
        closed_at: None,
        answer: None,
        option_index: None,
        answered_by: None,
        answered_by_name: None,
        reason: None,
        error: None,
        asker,
        ends_task: new.ends_task,
        pages: Pages::default(),
        pages_sent: 0,
    }
}

/// Why an answer given in the account's chats would not be heard, if so.
pub(crate) fn deafness(settings: &AccountSettings) -> Option<Phrase> {
    let account = &settings.account;
    settings
        .command
        .is_none()
        .then(|| phrase!("stored-part-only-sends", account = account.to_string()))
}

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
pub(super) fn accept(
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
pub(crate) fn is_posted_in(notice: &Notice, account: &Account, here: &Target) -> bool {
    notice.account_id.as_ref() == Some(&account.id)
        && notice.target.as_ref().map(Target::room) == Some(here.room())
}

/// Whether the chat has all of the question. A press proves that its last message arrived, even if the platform never
/// confirmed that.
pub(super) fn is_shown(question: &Question, notice: &Notice, is_press: bool) -> bool {
    let may_be_posted = notice.state() == State::Sending || notice.uncertain_since.is_some();
    question.is_at_last_page()
        && (notice.message_id.is_some() || may_be_posted && (is_press || !question.permission))
}

pub(super) fn close(question: &mut Question, closing: Closing, now: Timestamp) {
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

/// After the platform has confirmed one of a question's messages, queues the next page or the edit.
pub(crate) fn turn_page(question: &mut Question, notice: &mut Notice, now: Timestamp) {
    let has_closed_meanwhile = std::mem::take(&mut notice.outdated);
    if !question.is_at_last_page() {
        question.pages_sent += 1;
        (notice.message_id, notice.nonce, notice.uncertain_since) = (None, None, None);
        notice.attempts = 0;
        notice.stands = Stands::Pending(now);
    } else if has_closed_meanwhile {
        notice.stands = Stands::Pending(now);
    }
}

/// Why an open question's message will not arrive, if so. One that counts as failed is not waited for.
pub(crate) fn undeliverable(notice: &Notice) -> Option<Closing> {
    let is_lost = notice.state() == State::Dropped || notice.escalated;
    (is_lost && notice.message_id.is_none())
        .then(|| Closing::Undeliverable(notice.last_error.clone().unwrap_or_default()))
}

/// How a task ends that was made only to ask this closed question.
pub(super) fn ending(question: &Question) -> Finish {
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
