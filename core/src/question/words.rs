//! A question as one message or several, and what someone who answers it is told.

use super::rules::is_same;
use super::{
    Choice, NewQuestion, Pages, Question, QuestionStatus, Rejection, Withdrawal, Withheld,
};
use crate::message::{Block, Button, Message};
use crate::task::Task;
use crate::text::{self, Phrase, Text};
use crate::view::{self, FRAME, Style, title};
use crate::{limits, phrase};

/// An option that is longer would be cut on a phone's button, so it is also listed in full.
const OPTION_IN_BUTTON: usize = 32;
const OPTIONS_IN_A_ROW: usize = 3;
const BUTTON_ROWS: usize = 5;
const ANSWER: usize = 120;

fn frame(style: &Style) -> usize {
    FRAME.min(style.room() / 2)
}

/// All of the question, laid out over as many messages as it takes.
pub(crate) fn question_pages(question: &Question, style: &Style) -> Pages {
    let is_hidden = question.withheld == Some(Withheld::StatusOnly);
    let asked = if is_hidden && question.permission {
        style.say(phrase!("question-asks-permission"))
    } else {
        style.word(&question.text)
    };
    let detail = question.detail.clone().filter(|_| !is_hidden);
    let options = lists_options(question, style).then(|| labels(question, style).join("\n"));
    let parts = [
        (Some(asked), Block::Text as fn(String) -> Block),
        (detail, Block::Output),
        (options, Block::Text),
    ];
    let room = style.room() - frame(style);
    let (mut pages, mut left) = (Vec::<Vec<Block>>::new(), 0);
    for (text, block) in parts {
        let text = text::inert(&text.unwrap_or_default());
        for piece in text::pieces(&text, room - Message::MARKUP_PER_BLOCK) {
            let block = block(piece.into());
            if block.weight() > left {
                pages.push(Vec::new());
                left = room;
            }
            left -= block.weight();
            pages
                .last_mut()
                .into_iter()
                .for_each(|page| page.push(block.clone()));
        }
    }
    Pages(pages)
}

/// The page that is to go next. The last one has the buttons, or says how the question closed.
pub(crate) fn question(question: &Question, task: &Task, style: &Style) -> Message {
    let (page, pages) = (usize::from(question.pages_sent), &question.pages.0);
    let is_last = question.is_at_last_page();
    let part = phrase!("question-part", part = page + 1, parts = pages.len());
    let mut notes = Vec::from_iter((pages.len() > 1).then_some(part));
    let (mut outcome, mut footer) = (None, Vec::new());
    if !question.is_open() {
        outcome = Some(self::outcome(question, style));
    } else if is_last {
        notes.extend(withheld(question));
        footer.extend(hint(question, style));
        footer.push(view::deadline(
            &question.question_id,
            question.expires_at,
            style,
        ));
    }
    let title = format!("{} {}", icon(question), title(task, style));
    let mut left = frame(style);
    let mut fit = |text: String, most: usize| {
        let text = text::head(
            &text,
            most.min(left.saturating_sub(Message::MARKUP_PER_BLOCK)),
        );
        left = left.saturating_sub(text::weight(&text) + Message::MARKUP_PER_BLOCK);
        text
    };
    let mut blocks = vec![Block::Title(fit(title, frame(style) / 4))];
    blocks.extend(pages.get(page).into_iter().flatten().cloned());
    blocks.extend(outcome.map(|outcome| Block::Text(fit(style.say(outcome), FRAME))));
    let notes = notes.into_iter().map(|note| fit(style.say(note), FRAME));
    blocks.extend(notes.filter(|note| note != "…").map(Block::Note));
    for block in footer {
        if let Some(rest) = left.checked_sub(block.weight()) {
            left = rest;
            blocks.push(block);
        }
    }
    let message = style.message(blocks);
    if is_last && question.is_open() {
        with_buttons(message, question, style)
    } else {
        message
    }
}

fn icon(question: &Question) -> &'static str {
    match question.status {
        QuestionStatus::Open if question.permission => "🔐",
        QuestionStatus::Open => "🙋",
        QuestionStatus::Answered => "💬",
        QuestionStatus::Expired => "⌛",
        QuestionStatus::Withdrawn => "🚫",
    }
}

impl Question {
    /// What became of it, once it is closed: who answered what, or why nobody did.
    pub fn outcome(&self, style: &Style) -> String {
        style.say(outcome(self, style))
    }
}

fn outcome(question: &Question, style: &Style) -> Phrase {
    let answer = question.chosen().unwrap_or_default();
    let answer = text::excerpt(&label(question, &answer, style), ANSWER);
    match (question.status, question.reason) {
        (QuestionStatus::Answered, _) => {
            match (&question.answered_by, &question.answered_by_name) {
                // Anyone can take any name, so for a permission the id goes with it.
                (Some(user), name) => {
                    let who = match (name, question.permission) {
                        (Some(name), true) => style.say(phrase!(
                            "question-person",
                            name = name,
                            user = user.as_str()
                        )),
                        (None, true) => user.to_string(),
                        (Some(name), false) => name.to_string(),
                        (None, false) => style.say(phrase!("question-someone")),
                    };
                    phrase!("question-answered-by", who = who, answer = answer)
                }
                (None, _) => phrase!("question-answered", answer = answer),
            }
        }
        (_, None) => phrase!("question-expired"),
        (_, Some(Withdrawal::GaveUp)) => phrase!("question-gave-up"),
        (_, Some(Withdrawal::AnsweredAtTerminal)) => phrase!("question-answered-at-terminal"),
        (_, Some(Withdrawal::AskerGone)) => phrase!("question-asker-gone"),
        (_, Some(Withdrawal::TaskEnded)) => phrase!("question-task-ended"),
        (_, Some(Withdrawal::Undeliverable)) => phrase!("question-undeliverable"),
    }
}

fn withheld(question: &Question) -> Option<Phrase> {
    let why = match question.withheld? {
        Withheld::TooLarge => phrase!("question-too-large"),
        Withheld::Redacted => phrase!("question-redacted"),
        Withheld::StatusOnly => phrase!("question-status-only"),
    };
    Some(if question.permission {
        phrase!("question-withheld-permission", why = why)
    } else {
        phrase!("question-withheld", why = why)
    })
}

/// How to answer, where the buttons do not show it.
fn hint(question: &Question, style: &Style) -> Option<Block> {
    let (can, id) = (style.capabilities(), question.question_id.short());
    let (verb, blank) = match question.free_text {
        true if can.hears_replies => return Some(reply_hint(style)),
        true => ("answer", phrase!("question-blank-text")),
        false if can.buttons => return None,
        false => ("choose", phrase!("question-blank-number")),
    };
    let action = format!("{verb} {id} {}", style.say(blank));
    style.hint(phrase!("question-hint-command"), &action)
}

fn reply_hint(style: &Style) -> Block {
    Block::Note(style.say(phrase!("question-hint-reply")))
}

fn with_buttons(mut message: Message, question: &Question, style: &Style) -> Message {
    let labels = labels(question, style);
    let choices = question.offered().zip(&labels);
    let mut buttons: Vec<_> = choices
        .filter_map(|((index, _), label)| {
            style.button(label, Button::choosing(&question.question_id, index))
        })
        .collect();
    if question.free_text {
        let label = style.say(phrase!("question-button-text"));
        match style.reply_button(&label) {
            Some(button) => buttons.push(button),
            None => message = message.awaiting_reply(reply_hint(style), &label),
        }
    }
    let width: usize = buttons.iter().map(|it| text::weight(&it.label)).sum();
    let in_a_row = if width <= OPTION_IN_BUTTON {
        OPTIONS_IN_A_ROW
    } else {
        buttons.len().div_ceil(BUTTON_ROWS)
    };
    let rows = buttons.chunks(in_a_row);
    rows.fold(message, |message, row| message.with_buttons(row.to_vec()))
}

fn lists_options(question: &Question, style: &Style) -> bool {
    let mut options = question.offered();
    options.any(|(_, it)| !style.capabilities().buttons || text::weight(it) > OPTION_IN_BUTTON)
}

/// The offered options as the chat sees them, numbered if they are listed.
fn labels(question: &Question, style: &Style) -> Vec<String> {
    let is_listed = lists_options(question, style);
    let numbered = |(index, option)| match label(question, option, style) {
        label if is_listed => format!("{}. {label}", index + 1),
        label => label,
    };
    question.offered().map(numbered).collect()
}

/// A confirmation is answered `yes` or `no` on every surface, and a chat sees those two in its own words.
fn label(question: &Question, option: &Text, style: &Style) -> String {
    let confirms = !question.permission && *question.options == [NewQuestion::YES, NewQuestion::NO];
    match option.as_str() {
        NewQuestion::YES if confirms => style.say(phrase!("question-yes")),
        NewQuestion::NO if confirms => style.say(phrase!("question-no")),
        _ => style.word(option),
    }
}

/// `choice`, as the option that it names as the chat saw it, if it does: in its language, or by a listed number.
pub(super) fn as_option(question: &Question, choice: Choice, style: &Style) -> Choice {
    let Choice::Text(text) = &choice else {
        return choice;
    };
    let mut offered = question.offered();
    let named = offered.find(|(_, option)| is_same(&label(question, option, style), text));
    let numbered = || {
        let mut listed = question.offered().zip(labels(question, style));
        let (option, _) = listed.find(|((index, _), line)| {
            is_same(line, text) || text.trim().trim_end_matches('.') == (index + 1).to_string()
        })?;
        lists_options(question, style).then_some(option)
    };
    let option = named.or_else(numbered);
    option.map_or(choice, |(index, _)| Choice::Option(index))
}

pub(super) fn rejection(question: &Question, why: Rejection, style: &Style) -> String {
    style.say(match why {
        Rejection::Late => phrase!("answer-late", outcome = outcome(question, style)),
        Rejection::NotOffered if question.options.is_empty() => phrase!("answer-needs-text"),
        Rejection::NotOffered => {
            let options = question.offered().map(|(_, it)| label(question, it, style));
            phrase!(
                "answer-not-offered",
                options = Vec::from_iter(options).join(", ")
            )
        }
        Rejection::Empty => phrase!("answer-empty"),
        Rejection::TooLong => phrase!("answer-too-long", limit = limits::QUESTION / 1024),
        Rejection::HoldsSecret => phrase!("answer-holds-secret"),
        Rejection::NotShown => phrase!("answer-not-shown"),
    })
}
