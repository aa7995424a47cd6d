//! What a person is shown of a task, as functions of the task and a [`Style`].

mod alert;
mod card;
mod digest;
mod notice;
mod output;
mod phrases;

use crate::base::{AccountId, TaskId, Timestamp};
use crate::channel::Capabilities;
use crate::message::{Block, Button, Message, Row};
use crate::phrase;
use crate::route::{Account, Platform};
use crate::settings::{AccountSettings, Detail};
use crate::task::Task;
use crate::text::{Phrase, Text};

pub(crate) use self::alert::worded_alert;
pub use self::card::stop_question;
pub(crate) use self::card::{bar, card_in_context};
pub(crate) use self::digest::{digest, is_digestible, roundup, total};
pub(crate) use self::notice::{
    FRAME, afterword, caption, dated, deadline, log_refused, notice_in_context, omission,
};
pub use self::notice::{details, log_page, result_page, with_log_button};
pub use self::output::{log_lines, marked_log};
pub use self::phrases::{brood, gist, row_text, seen, standing, status_name, tone, usually};
pub(crate) use self::phrases::{
    facts, headline, icon_of, outcome_line, runtime, time_left, title, why_it_failed,
};

/// Every id that we make is this long, and leaves a button's action within its 64 bytes.
const ID_IN_BUTTON: usize = 36;

/// For whom, and when, a message is worded.
#[derive(Clone, Debug)]
pub struct Style {
    account: AccountSettings,
    pub(crate) now: Timestamp,
    names_every_host: bool,
    /// The commands that the reader may not give, and so gets no buttons for.
    barred: Vec<&'static str>,
}

impl Style {
    /// For the chats of this account.
    pub fn new(account: AccountSettings, now: Timestamp) -> Self {
        Self {
            account,
            now,
            names_every_host: false,
            barred: Vec::new(),
        }
    }

    /// For a program or a terminal: full detail, and no buttons.
    pub fn unrestricted(now: Timestamp) -> Self {
        Self::new(
            AccountSettings::new(Account::new(Platform::CONSOLE, AccountId::default())),
            now,
        )
    }

    /// Whether summaries, progress and output may be shown.
    pub fn is_detailed(&self) -> bool {
        self.account.detail == Detail::Full
    }

    /// The phrase in the account's words.
    pub fn say(&self, phrase: Phrase) -> String {
        self.account.words.say(phrase)
    }

    /// `text`, with taskbell's sentences in the account's words.
    pub fn word(&self, text: &Text) -> String {
        self.account.words.word(text)
    }

    /// What a reader would type to run `action`.
    pub fn how_to(&self, action: &str) -> String {
        self.account.how_to(action)
    }

    /// A message of these blocks, cut to fit the account's platform.
    pub fn message(&self, blocks: impl IntoIterator<Item = Block>) -> Message {
        Message::within(self.account.capabilities.message_budget, blocks)
    }

    /// `message` with one more block at its end.
    pub fn extended(&self, message: Message, block: Block) -> Message {
        message.extended(self.account.capabilities.message_budget, block)
    }

    pub(crate) fn with_rows(&self, message: Message, rows: Vec<Row>) -> Message {
        message.with_rows_within(self.account.capabilities.message_budget, rows)
    }

    /// A command to type, unless nobody would hear it.
    pub(crate) fn hint(&self, lead: Phrase, action: &str) -> Option<Block> {
        self.hears_commands()
            .then(|| Block::command(self.say(lead), self.how_to(action)))
    }

    pub(crate) fn hears_commands(&self) -> bool {
        self.account.command.is_some()
    }

    /// For a job that runs on several machines, whose notices would otherwise look alike.
    pub(crate) fn naming_hosts_if(self, names_every_host: bool) -> Self {
        Self {
            names_every_host,
            ..self
        }
    }

    pub(crate) fn names_host_of(&self, task: &Task) -> bool {
        match &self.account.site.host {
            _ if self.names_every_host => true,
            Some(own) => task.host.as_ref() != Some(own),
            None => task.source_id.is_some(),
        }
    }

    /// The task's job, if the same can be started from this chat.
    pub(crate) fn job_to_run_again<'a>(&self, task: &'a Task) -> Option<&'a str> {
        let site = &self.account.site;
        let job = task
            .source_id
            .as_deref()
            .filter(|job| site.jobs.contains(*job));
        job.filter(|_| task.host == site.host)
    }

    /// What the blocks of one message may weigh together.
    pub(crate) fn room(&self) -> usize {
        Message::room_in(self.account.capabilities.message_budget)
    }

    /// All of `block`, in as many messages as it takes.
    pub(crate) fn split(&self, block: &Block) -> Vec<Message> {
        block
            .pieces(self.room() - Message::MARKUP_PER_BLOCK)
            .into_iter()
            .map(|piece| self.message([piece]))
            .filter(|part| !part.blocks().is_empty())
            .collect()
    }

    /// Without summaries, progress and output, if `brief`.
    #[must_use]
    pub fn brief_if(mut self, brief: bool) -> Self {
        if brief {
            self.account.detail = Detail::Status;
        }
        self
    }

    /// Without buttons for the commands that start with these `verbs`, if the reader `may_not` give them.
    #[must_use]
    pub fn barring_if(mut self, may_not: bool, verbs: &[&'static str]) -> Self {
        if may_not {
            self.barred.extend(verbs);
        }
        self
    }

    /// A button, unless nobody would hear it pressed, or its reader would be refused.
    pub(crate) fn button(&self, label: &str, action: String) -> Option<Button> {
        let is_barred = (action.split(' ').next()).is_some_and(|verb| self.barred.contains(&verb));
        (self.hears_commands() && self.account.capabilities.buttons && !is_barred)
            .then(|| Button::new(label, action))
    }

    /// A button that asks for text, unless a plain reply would be heard.
    pub(crate) fn reply_button(&self, label: &str) -> Option<Button> {
        let button = self.button(label, Button::REPLY.into());
        button.filter(|_| !self.capabilities().hears_replies)
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.account.capabilities
    }

    pub(crate) fn task_button(&self, label: &str, verb: &str, task: &Task) -> Option<Button> {
        self.button(label, format!("{verb} {}", id_in_button(&task.task_id)))
    }
}

/// As much of an id as a button's action holds.
pub fn id_in_button(id: &TaskId) -> &str {
    id.as_str().get(..ID_IN_BUTTON).unwrap_or(id.as_str())
}

/// For a card, or a task that someone asked to see.
fn to_look_into(task: &Task, style: &Style) -> Vec<Button> {
    let is_active = task.is_active();
    let buttons = [
        (phrase!("button-stop"), "cancel", is_active),
        (
            phrase!("button-logs"),
            "logs",
            task.may_have_output() && style.is_detailed(),
        ),
        (
            phrase!("button-children"),
            "children",
            task.children.is_some(),
        ),
        (phrase!("button-refresh"), "show", is_active),
    ];
    let wanted = buttons.into_iter().filter(|(.., wanted)| *wanted);
    wanted
        .filter_map(|(label, verb, _)| style.task_button(&style.say(label), verb, task))
        .collect()
}

/// `message`, with the buttons that the host gave the task's result.
fn with_host_buttons(message: Message, task: &Task, style: &Style) -> Message {
    let given = task.end().and_then(|end| end.buttons.clone());
    let message = message.with_buttons(given.filter(|_| style.is_detailed()).unwrap_or_default().0);
    match style.capabilities() {
        can if can.buttons && can.host_buttons => message,
        can => message.without_host_buttons(can.message_budget),
    }
}

/// Whether its notice leads to its log, by a button or else by a hint.
fn offers_logs(task: &Task, style: &Style) -> bool {
    task.status().is_failure() && task.log_tail.is_some() && style.is_detailed()
}

fn logs_button(task: &Task, style: &Style) -> Option<Button> {
    style
        .task_button(&style.say(phrase!("button-logs")), "logs", task)
        .filter(|_| offers_logs(task, style))
}

fn seen_button(task: &Task, style: &Style) -> Option<Button> {
    let button = style.task_button(&style.say(phrase!("button-seen")), "ack", task);
    button.filter(|_| task.awaits_seeing())
}

fn run_again_button(task: &Task, style: &Style) -> Option<Button> {
    job_button(
        &style.say(phrase!("button-run-again")),
        "run",
        style.job_to_run_again(task)?,
        style,
    )
}

/// `None` if the job's name does not fit in an action.
pub(crate) fn job_button(label: &str, verb: &str, job: &str, style: &Style) -> Option<Button> {
    let action = format!("{verb} {job}");
    let fits = action.len() <= Button::OUR_ACTION && action.split_whitespace().count() == 2;
    style.button(label, action).filter(|_| fits)
}

/// Where the job's name does not fit, a `task` about it stands for it.
fn pause_button(job: &str, task: &Task, style: &Style) -> Option<Button> {
    let label = style.say(phrase!("button-pause"));
    job_button(&label, "pause", job, style).or_else(|| style.task_button(&label, "pause", task))
}

/// Shows one page of a result, or with the verb `logs` of output, that is too long for a message.
fn page_button(verb: &str, task: &Task, page: usize, style: &Style) -> Option<Button> {
    let label = if page == 1 {
        phrase!("button-read")
    } else {
        phrase!("button-more")
    };
    let mut button = style.task_button(&style.say(label), verb, task)?;
    button.action += &format!(" {page}");
    Some(button)
}

/// The notice of `task`, with how to go on in its session if it has one.
fn continuable(notice: Message, task: &Task, style: &Style) -> Message {
    let label = style.say(phrase!("continue-button"));
    // Where a press would not be heard, neither would a reply.
    if task.acp_session().is_none()
        || task.is_active()
        || style.button(&label, String::new()).is_none()
    {
        return notice;
    }
    if let Some(button) = style.reply_button(&label) {
        return notice.with_buttons([button]);
    }
    let hint = Block::Note(style.say(phrase!("continue-hint")));
    style
        .extended(notice, hint.clone())
        .awaiting_reply(hint, &label)
}
