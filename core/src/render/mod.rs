//! The words of taskbell's messages. These are pure functions of tasks and a [`Style`].

mod digest;
mod notice;
mod progress;

pub(crate) use digest::digest;
pub use notice::details;
pub(crate) use notice::{card, notice, outcome_line};

use crate::message::Button;
use crate::route::{Account, Platform};
use crate::{AccountId, AccountSettings, Detail, Status, Task, Timestamp, text};

/// Every id that we make is this long, and leaves a button's action within Telegram's 64 bytes.
const ID_IN_BUTTON: usize = 36;
const HOST: usize = 64;

/// For whom, and when, a message is worded.
#[derive(Clone, Debug)]
pub struct Style {
    account: AccountSettings,
    pub(crate) now: Timestamp,
}

impl Style {
    /// For the chats of this account.
    pub fn new(account: AccountSettings, now: Timestamp) -> Self {
        Self { account, now }
    }

    /// For a program or a terminal: full detail, and no buttons.
    pub fn unrestricted(now: Timestamp) -> Self {
        Self::new(
            AccountSettings::new(Account::new(Platform::Console, AccountId::default())),
            now,
        )
    }

    /// Whether summaries, progress and output may be shown.
    pub fn is_detailed(&self) -> bool {
        self.account.detail == Detail::Full
    }

    /// What a reader would type to run `action`.
    pub fn how_to(&self, action: &str) -> String {
        self.account.how_to(action)
    }

    pub(crate) fn brief_if(mut self, brief: bool) -> Self {
        if brief {
            self.account.detail = Detail::Status;
        }
        self
    }

    /// A button, unless nobody would hear it pressed.
    pub(crate) fn button(&self, label: &str, action: String) -> Option<Button> {
        self.account
            .command
            .as_ref()
            .map(|_| Button::new(label, action))
    }

    pub(crate) fn task_button(&self, label: &str, verb: &str, task: &Task) -> Option<Button> {
        let id = task.task_id.as_str();
        self.button(
            label,
            format!("{verb} {}", id.get(..ID_IN_BUTTON).unwrap_or(id)),
        )
    }
}

fn icon_of(status: Status) -> &'static str {
    match status {
        Status::Queued => "🕓",
        Status::Running => "⏳",
        Status::Succeeded => "✅",
        Status::Failed => "❌",
        Status::TimedOut => "⏰",
        Status::Cancelled => "🛑",
        Status::Lost => "❓",
    }
}

fn icon(task: &Task) -> &'static str {
    if task.is_blocked() {
        "🚧"
    } else {
        icon_of(task.status)
    }
}

/// The task's icon and title, in at most `budget`.
pub(crate) fn headline(task: &Task, budget: usize) -> String {
    format!("{} {}", icon(task), text::head(&task.title(), budget))
}

/// Where a job ran, as a further fact. One job's name is often used on many machines.
pub(crate) fn on_host(task: &Task) -> String {
    let host = task.host.as_ref().filter(|_| task.source_id.is_some());
    host.map(|host| format!(" · on {}", text::excerpt(host, HOST)))
        .unwrap_or_default()
}

fn status_word(status: Status) -> String {
    status.as_str().replace('_', " ")
}

/// Status and duration, like `failed after 3m 12s (exit 3)`.
pub(crate) fn standing(task: &Task, now: Timestamp) -> String {
    let (status, elapsed) = (status_word(task.status), text::duration(task.elapsed(now)));
    match (task.status, task.exit_code) {
        (Status::Queued | Status::Running, _) => format!("{status} for {elapsed}"),
        (Status::Succeeded, _) if task.is_blocked() => {
            format!("blocked after {elapsed}, needs follow-up")
        }
        (Status::Succeeded, _) => format!("{status} in {elapsed}"),
        (Status::Failed, Some(code)) => format!("{status} after {elapsed} (exit {code})"),
        _ => format!("{status} after {elapsed}"),
    }
}

/// The one piece of text that says most about the task as it stands.
pub(crate) fn gist(task: &Task) -> Option<String> {
    let last_progress = || {
        task.progress_summary
            .as_ref()
            .map(|progress| format!("Last progress: {progress}"))
    };
    match task.status {
        Status::Queued | Status::Running => task.progress_summary.clone(),
        Status::Succeeded => task.terminal_summary.clone(),
        _ => task
            .error
            .clone()
            .or(task.terminal_summary.clone())
            .or_else(last_progress),
    }
}
