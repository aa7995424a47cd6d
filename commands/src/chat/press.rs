//! Presses: telling our buttons from a host's, and those that change something and then show their board as it is now.

use taskbell_core::channel::{Inbound, Reply, Request};
use taskbell_core::message::{Block, Button, Message};
use taskbell_core::task::Lookup;
use taskbell_core::{Error, Registry, Result, Task, phrase, text, view};

use super::command::Command;
use super::exchange::{Exchange, about};
use super::{Action, replies};

const REMARK: usize = 300;

impl Exchange<'_> {
    /// Where the pressed button stood, like `list 5`.
    pub(super) fn place(&self) -> Option<&str> {
        match &self.inbound.request {
            Request::Button(action) => Button::split(action).1,
            _ => None,
        }
    }

    /// A press that would stop several tasks asks first. Whoever types the command has said enough.
    pub(super) async fn cancel(&self, id: &str, is_confirmed: bool) -> Result<Reply> {
        let (registry, tasks) = (self.registry, self.registry.tasks());
        let task = match self.find(id, |it| tasks.get_active(it)).await {
            Ok(task) => task,
            Err(why) => return self.back_in_place(self.too_late(why)?, None).await,
        };
        self.permit(Action::Cancel(&task)).await?;
        let may_ask =
            task.children.is_some() && task.is_active() && self.is_press() && !is_confirmed;
        if may_ask && tasks.has_work_below(&task.task_id).await? {
            return Ok(self.ask_first(&task));
        }
        let said = match tasks
            .cancel_by(&task.task_id, Some(&self.inbound.who()))
            .await
        {
            Ok(done) => replies::cancelled(registry, &done, self.inbound, self.style).await,
            Err(why) => self.too_late(why)?,
        };
        self.back_in_place(self.remark(said), Some(&task)).await
    }

    /// Somebody else was faster, or the board is an old one.
    fn too_late(&self, why: Error) -> Result<Reply> {
        match why {
            Error::Refused(_) | Error::NotFound(_) => {
                Ok(Reply::Private(self.style.word(&why.text())))
            }
            other => Err(other),
        }
    }

    fn ask_first(&self, task: &Task) -> Reply {
        let question = view::stop_question(task, self.place(), self.style);
        match self.place() {
            Some(_) => self.in_place(question, about("show", task)),
            // A live card is the outbox's to change.
            None => self.post(question, about("show", task)),
        }
    }

    /// A press changes the notice that its button is under, so that everyone sees who has the failure in hand.
    pub(super) async fn acknowledge(&self, id: &str) -> Result<Reply> {
        let Self {
            registry, inbound, ..
        } = *self;
        let task = self.task(id).await?;
        self.permit(Action::Ack(&task)).await?;
        let task = (registry
            .tasks()
            .acknowledge(&task.task_id, Some(&inbound.who())))
        .await?;
        if self.is_press() {
            let notice =
                registry
                    .chats()
                    .notice_here(task.clone(), inbound, self.public_style.clone());
            if let Some(notice) = notice.await? {
                return Ok(Reply::Replace(notice));
            }
        }
        let seen = view::seen(&task).unwrap_or(phrase!("seen"));
        let said = self
            .style
            .say(phrase!("seen-done", title = task.title(), seen = seen));
        Ok(self.remark(Reply::Post(Message::plain(said))))
    }

    /// What the pressed button stood on, with what was `said` at its end. Without such a place, just that.
    pub(super) async fn back_in_place(&self, said: Reply, task: Option<&Task>) -> Result<Reply> {
        let Some((view, offset)) = self.place().and_then(|place| place.split_once(' ')) else {
            return Ok(said);
        };
        let parent = task.and_then(|task| task.parent_task_id.as_ref());
        let command = match (view, task, parent) {
            ("show", Some(task), _) => Command::Show(task.task_id.to_string()),
            ("children", _, Some(parent)) => Command::parse(&format!("{view} {parent} {offset}"))?,
            ("list" | "all" | "jobs", ..) => Command::parse(&format!("{view} {offset}"))?,
            _ => Command::Board { offset: 0 },
        };
        let drawing = async {
            self.permit(Action::List).await?;
            Box::pin(self.carry_out(command)).await
        };
        // It has been done, so they are told of that whatever becomes of the board.
        let Ok(Reply::Post(board) | Reply::Replace(board)) = drawing.await else {
            return Ok(said);
        };
        let line = match said {
            Reply::Post(message) => message.to_string().replace('\n', " · "),
            Reply::Private(line) => line,
            _ => String::new(),
        };
        let line = Block::Note(text::excerpt(&line, REMARK));
        Ok(Reply::Replace(self.style.extended(board, line)))
    }

    /// A person's home is one page, so every answer replaces it, and leads back to their board.
    pub(super) fn at_home(&self, reply: Reply) -> Reply {
        let message = match reply {
            Reply::Post(message) | Reply::Replace(message) => message,
            Reply::Private(line) => Message::plain(line),
            other => return other,
        };
        let mut buttons = message.buttons().iter().flatten();
        let leads_back = buttons.any(|it| it.action.starts_with("list "));
        let back = Button::new(&self.style.say(phrase!("button-my-tasks")), "list 0");
        Reply::Replace(message.with_buttons((!leads_back).then_some(back)))
    }
}

/// Whether a press with this action would change something, if it were taken for one of ours.
pub(crate) fn would_act(action: &str) -> bool {
    let changes = |command: Command| command.acts() || matches!(command, Command::Answer { .. });
    let (action, _) = Button::split(action);
    // Alone, a word like `run` names nothing to act on.
    action.trim().contains(char::is_whitespace) && Command::parse(action).is_ok_and(changes)
}

/// People are shown this much of an id.
const SHORT_ID: usize = 8;

/// Tells our buttons from a host's, where nothing marks them. A host's `cancel 17` reads like a command too, so a
/// press is ours only in the exact form that we give a button, and about something of ours.
pub(super) async fn is_our_button(registry: &Registry, press: &Inbound, action: &str) -> bool {
    let is_number = |word: &str| word.parse::<usize>().is_ok();
    match Vec::from_iter(Button::split(action).0.splitn(4, ' '))[..] {
        [Button::REPLY] => {
            !registry
                .settings()
                .account(&press.account)
                .capabilities
                .hears_replies
        }
        ["list" | "all" | "jobs", offset] => is_number(offset),
        [
            "show" | "logs" | "cancel" | "stop-all" | "ack" | "children",
            id,
        ] => names_a_task(registry, id).await,
        ["children" | "read" | "logs", id, number] => {
            is_number(number) && names_a_task(registry, id).await
        }
        ["choose", id, number] => is_number(number) && names_a_question(registry, press, id).await,
        ["run" | "pause" | "resume", job] => names_a_job(registry, job).await,
        _ => false,
    }
}

/// The ids that we make are UUIDs. One counts even when its task has been pruned, so that the presser is told.
fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// A lookup also takes the first letter of an id, which a host's own number could be.
fn spells(given: &str, id: &str) -> bool {
    given == id || given.len() >= SHORT_ID && id.starts_with(given)
}

/// If the ledger cannot be read, the presser is told that.
fn is_unknowable(error: &Error) -> bool {
    matches!(error, Error::Unavailable(_))
}

async fn names_a_task(registry: &Registry, id: &str) -> bool {
    is_uuid(id)
        || (registry.tasks().get(Lookup::from(id)).await).map_or_else(
            |error| is_unknowable(&error),
            |it| spells(id, it.task.task_id.as_str()),
        )
}

async fn names_a_question(registry: &Registry, press: &Inbound, id: &str) -> bool {
    is_uuid(id)
        || (registry.questions().asked_in(press, id).await).map_or_else(
            |error| is_unknowable(&error),
            |it| it.is_some_and(|(question, _)| spells(id, question.question_id.as_str())),
        )
}

/// A task stands for a job whose name does not fit in a button.
async fn names_a_job(registry: &Registry, name: &str) -> bool {
    let job = registry.jobs().find(name, None).await;
    job.is_ok_and(|job| job.name == name) || names_a_task(registry, name).await
}
