//! Who may do what, and the work that they may start.

use std::collections::HashMap;

use async_trait::async_trait;
use taskbell_core::channel::{Inbound, Permission};
use taskbell_core::job::Job;
use taskbell_core::question::Question;
use taskbell_core::route::{Account, SessionKey, Target};
use taskbell_core::{MessageId, Result, Task, TaskId, UserId};

/// Something that a person wants done, with what it is done to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Action<'a> {
    /// See the conversation's board, its status or its jobs, or as an operator every chat's board.
    List,
    /// See the task's title and how it stands, on a board too, or list its children.
    Show(&'a Task),
    /// See its output: its log, as text or as a file, and its progress, result and error, on a board too.
    Logs(&'a Task),
    /// Stop it.
    Cancel(&'a Task),
    /// Say that its failure is in hand.
    Ack(&'a Task),
    /// Change what is announced about it.
    Notify(&'a Task),
    /// Answer its question.
    Answer(&'a Task, &'a Question),
    /// Start this work.
    Start(&'a Work),
    /// Pause this job, or resume it.
    Pause(&'a Job),
}

impl Action<'_> {
    /// The usual rule. A moderator may do anything. A member may see and cancel their own task, and see how work that
    /// nobody asked for stands. Whoever asked for a task may answer its question, unless that asks for permission.
    pub fn is_open_to(self, user: &UserId, permission: Permission) -> bool {
        let needed = match self {
            Self::Answer(task, question) if task.is_requested_by(user) && !question.permission => {
                Permission::Denied
            }
            Self::Cancel(task) | Self::Logs(task) | Self::Ack(task)
                if task.is_requested_by(user) =>
            {
                Permission::Look
            }
            Self::Show(task) if !task.is_anothers(user) => Permission::Look,
            Self::List => Permission::Look,
            Self::Show(_)
            | Self::Cancel(_)
            | Self::Logs(_)
            | Self::Ack(_)
            | Self::Notify(_)
            | Self::Answer(..)
            | Self::Start(_)
            | Self::Pause(_) => Permission::Act,
        };
        permission >= needed
    }
}

/// Decides who may do what. It is asked for every command and every press of a button, except those of
/// [nobody](taskbell_core::route::Platform::is_nobody), which are refused.
#[async_trait]
pub trait Access: Send + Sync {
    /// What the sender of this request may do. It is not asked if the request has a [role](Inbound::role).
    async fn permission(&self, inbound: &Inbound) -> Permission;

    /// Whether the sender, who has this `permission`, may do this one thing. It is asked only about tasks that their
    /// conversation can see.
    async fn allows(&self, inbound: &Inbound, permission: Permission, action: Action<'_>) -> bool {
        action.is_open_to(&inbound.user, permission)
    }

    /// Whether anyone in the conversation may be a mere member. If so, a moderator is answered in private too, since
    /// their board shows everyone's tasks.
    fn has_members(&self, _inbound: &Inbound) -> bool {
        true
    }

    /// Whether it goes by the config's `allow`, so that a refusal can say what to put there.
    fn is_from_config(&self) -> bool {
        false
    }
}

/// The user ids of moderators. `*` among them makes everyone else a member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList(Vec<String>);

impl AllowList {
    /// What this user may do.
    pub fn permission(&self, user: &UserId) -> Permission {
        match (self.lists(user.as_str()), self.lists("*")) {
            (true, _) => Permission::Act,
            (false, true) => Permission::Look,
            (false, false) => Permission::Denied,
        }
    }

    fn lists(&self, wanted: &str) -> bool {
        (self.0.iter()).any(|entry| entry.eq_ignore_ascii_case(wanted))
    }

    /// Whether it lets nobody in.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: ToString> FromIterator<T> for AllowList {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        Self(
            ids.into_iter()
                .map(|id| id.to_string().trim().to_owned())
                .filter(|id| !id.is_empty())
                .collect(),
        )
    }
}

#[async_trait]
impl Access for AllowList {
    async fn permission(&self, inbound: &Inbound) -> Permission {
        Self::permission(self, &inbound.user)
    }

    fn has_members(&self, _: &Inbound) -> bool {
        self.lists("*")
    }
}

/// A list for each account. An account without one lets nobody in.
#[derive(Clone, Debug, Default)]
pub struct AllowLists(HashMap<Account, AllowList>);

impl FromIterator<(Account, AllowList)> for AllowLists {
    fn from_iter<I: IntoIterator<Item = (Account, AllowList)>>(lists: I) -> Self {
        Self(lists.into_iter().collect())
    }
}

#[async_trait]
impl Access for AllowLists {
    async fn permission(&self, inbound: &Inbound) -> Permission {
        self.0
            .get(&inbound.account)
            .map_or(Permission::Denied, |list| list.permission(&inbound.user))
    }

    fn has_members(&self, inbound: &Inbound) -> bool {
        (self.0.get(&inbound.account)).is_some_and(|list| list.has_members(inbound))
    }

    fn is_from_config(&self) -> bool {
        true
    }
}

/// Work that someone asked for in chat. Its text is only ever a name to look up, or a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// `/tasks run <job>`. The name is empty if none was given.
    Job(String),
    /// `/tasks ask <agent> <prompt>`. Either is empty if it was not given.
    Ask {
        /// The agent's name.
        agent: String,
        /// What to ask it.
        prompt: String,
    },
    /// `/tasks continue <task> <prompt>`, or a reply to an agent's result.
    Continue {
        /// The earlier prompt, which the conversation can see.
        task: TaskId,
        /// What to ask next in its session.
        prompt: String,
    },
}

/// A request to start work, from someone who may act.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What to start.
    pub work: Work,
    /// Who asked.
    pub user: UserId,
    /// They may act only by the [role](Inbound::role) that a host gave them. That is a verdict on one conversation,
    /// which anyone who adds a public bot to a group of their own has.
    pub by_role: bool,
    /// The account that they asked through.
    pub account: Account,
    /// Where they asked, and where the task reports.
    pub conversation: Target,
    /// The message that asked, if there is one that the result can be a reply to.
    pub message_id: Option<MessageId>,
    /// That conversation's session, which the task belongs to.
    pub session: SessionKey,
}

/// Starts work from chat.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Starts the work as a task that reports directly and has a live card. A refusal's text is shown in the chat,
    /// so it should say what can be started instead.
    async fn launch(&self, launch: Launch) -> Result<TaskId>;
}
