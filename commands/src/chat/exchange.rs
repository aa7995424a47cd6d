//! One request from a chat: what its sender may see and do, and who reads the reply.

use std::collections::HashSet;
use std::time::Duration;

use taskbell_core::channel::{Inbound, Permission, Reply, Request};
use taskbell_core::chat::Listing;
use taskbell_core::message::{Button, Message};
use taskbell_core::task::{Lookup, Scope};
use taskbell_core::text::Phrase;
use taskbell_core::view::Style;
use taskbell_core::{Error, Registry, Result, Task, phrase, view};

use super::command::Command;
use super::{Access, Action, Launcher};

/// A command that waited out an outage may no longer be wanted.
const MAX_AGE_TO_ACT: Duration = Duration::from_mins(2);

/// One request, and all that its reply depends on.
pub(super) struct Exchange<'a> {
    pub registry: &'a Registry,
    pub access: &'a dyn Access,
    pub launcher: Option<&'a dyn Launcher>,
    pub inbound: &'a Inbound,
    pub permission: Permission,
    pub scope: Scope,
    pub is_operator: bool,
    /// Whether others in the conversation may not see all that the asker may.
    pub is_private: bool,
    pub style: &'a Style,
    /// For what the whole conversation reads.
    pub public_style: &'a Style,
}

impl Exchange<'_> {
    pub async fn respond(&self) -> Result<Reply> {
        let inbound = self.inbound;
        // The adapter has no form to open.
        if matches!(&inbound.request, Request::Button(action) if action == Button::REPLY) {
            return Ok(self.aside(phrase!("answer-by-reply")));
        }
        let Some(command) = Command::of(self.registry, inbound).await? else {
            return Ok(match inbound.request {
                Request::Reply { .. } if inbound.needs_answer => {
                    self.aside(phrase!("answer-no-question"))
                }
                _ => Reply::Silence,
            });
        };
        if command.acts() {
            if !self.is_first_delivery().await? {
                return Ok(Reply::Silence);
            }
            let age = inbound.sent_at.map(|sent| self.registry.now().since(sent));
            if age > Some(MAX_AGE_TO_ACT) {
                return Err(Error::refused(phrase!("stored-too-old")));
            }
        }
        if command.lists() {
            self.permit(Action::List).await?;
        }
        self.carry_out(command).await
    }

    pub async fn listing(&self) -> Result<Listing> {
        let reader = Some(self.inbound.user.clone());
        (self.registry.chats().listing(self.scope.clone(), reader)).await
    }

    /// `listing` with only a count of the tasks that the asker may not see.
    pub async fn sifted(&self, mut listing: Listing) -> Listing {
        let mut hidden = HashSet::new();
        for task in listing.tasks() {
            if !self.may(Action::Show(task)).await {
                hidden.insert(task.task_id.clone());
            }
        }
        listing.hide(&hidden);
        listing
    }

    pub async fn board(&self, listing: Listing, offset: usize) -> Message {
        let board = self.sifted(listing).await.page(offset);
        // A flow has no requester, and what it waits for is its output.
        let style = (self.style.clone()).brief_if(self.permission < Permission::Act);
        board.message_in(&self.styles_for(&board.tasks).await, &style)
    }

    /// Whatever a task has said is its output, wherever it is shown.
    pub async fn style_for(&self, task: &Task) -> Style {
        (self.style.clone())
            .brief_if(!self.may(Action::Logs(task)).await)
            .barring_if(!self.may(Action::Cancel(task)).await, &["cancel"])
    }

    pub async fn styles_for(&self, tasks: &[Task]) -> Vec<Style> {
        let mut styles = Vec::new();
        for task in tasks {
            styles.push(self.style_for(task).await);
        }
        styles
    }

    /// Whether this answers a question as its task's requester, who needs no other right for that.
    pub async fn is_requesters_answer(&self) -> bool {
        let Ok(Some(Command::Answer { lookup, .. })) =
            Command::of(self.registry, self.inbound).await
        else {
            return false;
        };
        match self
            .registry
            .questions()
            .asked_in(self.inbound, &lookup)
            .await
        {
            Ok(Some((question, task))) => self.may(Action::Answer(&task, &question)).await,
            _ => false,
        }
    }

    pub async fn may(&self, action: Action<'_>) -> bool {
        let permission = match (action, self.permission) {
            // An operator is one in order to see how every task stands.
            (Action::Show(_), Permission::Look) if self.is_operator => Permission::Act,
            (_, own) => own,
        };
        self.access.allows(self.inbound, permission, action).await
    }

    pub async fn permit(&self, action: Action<'_>) -> Result<()> {
        if self.may(action).await {
            return Ok(());
        }
        let user = &self.inbound.user;
        Err(Error::refused(match action {
            _ if action.is_open_to(user, self.permission) => phrase!("stored-not-allowed"),
            Action::Show(task) | Action::Logs(task) | Action::Cancel(task) | Action::Ack(task)
                if task.is_anothers(user) =>
            {
                phrase!("stored-not-yours")
            }
            _ => phrase!("stored-moderators-only"),
        }))
    }

    /// Only an operator can name another chat's task.
    pub fn lookup(&self, id: &str) -> Lookup {
        match self.is_operator {
            true => Lookup::from(id),
            false => Lookup::from(id).within(&self.scope),
        }
    }

    pub async fn task(&self, id: &str) -> Result<Task> {
        let tasks = self.registry.tasks();
        self.find(id, |it| async move { Ok(tasks.get(it).await?.task) })
            .await
    }

    /// A member means their own task by a job's name or the start of an id, and is not told the ids of others'.
    pub async fn find<F>(&self, id: &str, get: impl Fn(Lookup) -> F) -> Result<Task>
    where
        F: Future<Output = Result<Task>>,
    {
        if self.permission == Permission::Act {
            return get(self.lookup(id)).await;
        }
        match get(self.lookup(id).of_member(&self.inbound.user)).await {
            // The host may let them do more than is usual, and otherwise they are told why not.
            Err(none @ Error::NotFound(_)) => get(self.lookup(id)).await.or(Err(none)),
            own => own,
        }
    }

    pub async fn is_first_delivery(&self) -> Result<bool> {
        self.registry.chats().is_first_delivery(self.inbound).await
    }

    pub fn is_press(&self) -> bool {
        matches!(self.inbound.request, Request::Button(_))
    }

    /// `message` for those who may see it. `again` is the action that shows it.
    pub fn addressed(&self, message: Message, again: String) -> Message {
        match self.is_private {
            true => message.privately(again),
            false => message,
        }
    }

    pub fn post(&self, message: Message, again: String) -> Reply {
        Reply::Post(self.addressed(message, again))
    }

    /// A press changes the board that its button is on, which has the same readers.
    pub fn in_place(&self, message: Message, again: String) -> Reply {
        match self.is_press() {
            true => Reply::Replace(self.addressed(message, again)),
            false => self.post(message, again),
        }
    }

    /// As [`Self::in_place`], for a button that a live card has too. Everyone sees that, so nothing private replaces it.
    pub fn at_a_card(&self, message: Message, again: String) -> Reply {
        match self.is_private && self.place().is_none() {
            true => self.post(message, again),
            false => self.in_place(message, again),
        }
    }

    /// A few words on what was done to a task. They name it, so they have the readers that it has.
    pub fn remark(&self, reply: Reply) -> Reply {
        match reply {
            Reply::Post(message) if self.is_private => Reply::Private(message.to_string()),
            other => other,
        }
    }

    pub fn aside(&self, words: Phrase) -> Reply {
        Reply::Private(self.style.say(words))
    }
}

/// The action that does `verb` to `task`.
pub(super) fn about(verb: &str, task: &Task) -> String {
    format!("{verb} {}", view::id_in_button(&task.task_id))
}
