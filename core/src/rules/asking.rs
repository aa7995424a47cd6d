//! What may be asked, and the form in which it is kept and shown.

use crate::model::{
    AccountSettings, Asker, Error, NewQuestion, Options, Pages, Phrase, Question, QuestionId,
    QuestionStatus, Redactor, Result, TaskId, Text, Timestamp, Withheld, limits, text,
};
use crate::phrase;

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
        limits::check("question", &self.text, limits::QUESTION)?;
        limits::check("question", &visible(&self.text), limits::QUESTION)?;
        if self.options.len().max(self.denials.len()) > limits::OPTIONS {
            return Err(Error::too_large(format!(
                "a question holds at most {} options; offer fewer",
                limits::OPTIONS
            )));
        }
        let mut labels = self.options.iter().chain(&self.denials);
        Ok(labels.try_for_each(|option| limits::check("option", option, limits::NAME))?)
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
pub(crate) fn is_same(one: &str, other: &str) -> bool {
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
pub(crate) fn open(new: NewQuestion, task_id: TaskId, asker: Asker, now: Timestamp) -> Question {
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
