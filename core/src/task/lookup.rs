//! Naming a task, and choosing some.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{RuntimeKind, Status, Task};
use crate::base::{AccountId, Error, Result, TaskId, Timestamp, UserId};
use crate::channel::Inbound;
use crate::route::{Origin, SessionKey, Target};
use crate::settings::Settings;
use crate::text::quoted;

/// What one conversation or session may see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub(crate) session: SessionKey,
    pub(crate) conversation: Option<(Target, Option<AccountId>)>,
    /// In place of all that, what this person asked for through the same account.
    pub(crate) person: Option<UserId>,
}

impl Scope {
    /// What the conversation of an inbound request may see.
    pub fn of(inbound: &Inbound, settings: &Settings) -> Self {
        let (here, account) = (&inbound.conversation, &inbound.account.id);
        Self {
            session: (inbound.session.clone())
                .unwrap_or_else(|| settings.session_of(Some(account.clone()), here)),
            conversation: Some((here.clone(), Some(account.clone()))),
            person: inbound.is_home.then(|| inbound.user.clone()),
        }
    }

    /// The session that is looking.
    pub fn session(&self) -> &SessionKey {
        &self.session
    }

    /// Whether the session owns or runs the task, or its route is this conversation.
    pub fn shows(&self, task: &Task) -> bool {
        if let Some((person, (here, account))) =
            self.person.as_ref().zip(self.conversation.as_ref())
        {
            return task.is_requested_by(person)
                && task.account_id() == account.as_ref()
                && task.conversation.as_ref().map(Target::platform) == Some(here.platform());
        }
        task.child_session_key.as_ref() == Some(&self.session)
            || self.covers(task.owner_key.as_ref(), task.route.as_ref())
            || self.is_thread_of_replies_to(task)
    }

    /// Where a reply opens a thread, the task's messages and their buttons are in that thread.
    fn is_thread_of_replies_to(&self, task: &Task) -> bool {
        let asked = (task.requester_origin.as_ref()).and_then(|origin| origin.reply_to_id.as_ref());
        let thread = || task.conversation.as_ref()?.thread_of_replies_to(asked?);
        self.conversation.as_ref().is_some_and(|(here, account)| {
            thread().as_ref() == Some(here) && task.account_id() == account.as_ref()
        })
    }

    /// A chat covers its threads, since commands cannot be typed in them on every platform.
    pub(crate) fn covers(&self, owner: Option<&SessionKey>, route: Option<&Origin>) -> bool {
        let owns = owner
            .is_some_and(|owner| *owner == self.session || owner.room() == self.session.as_str());
        owns || self
            .conversation
            .as_ref()
            .zip(route)
            .is_some_and(|((here, account), route)| {
                let same_bot =
                    route.account_id.is_none() || account.is_none() || route.account_id == *account;
                same_bot
                    && route
                        .target()
                        .is_some_and(|target| target == *here || target.room() == *here)
            })
    }
}

/// Names a task by its id, its run id, a session key or a job's name (the newest task), or a unique prefix of its id.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub(crate) text: String,
    scope: Option<Scope>,
    member: Option<UserId>,
}

impl Lookup {
    /// Finds only what `scope` may see. Any other task is as good as missing.
    #[must_use]
    pub fn within(self, scope: &Scope) -> Self {
        Self {
            scope: Some(scope.clone()),
            ..self
        }
    }

    /// Passes over the tasks that someone other than `member` asked for.
    #[must_use]
    pub fn of_member(self, member: &UserId) -> Self {
        Self {
            member: Some(member.clone()),
            ..self
        }
    }

    pub(crate) fn allows(&self, task: &Task) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.shows(task))
            && (self.member.as_ref()).is_none_or(|member| !task.is_anothers(member))
    }
}

impl From<&str> for Lookup {
    fn from(text: &str) -> Self {
        Self {
            text: text.trim().to_owned(),
            scope: None,
            member: None,
        }
    }
}

impl From<&TaskId> for Lookup {
    fn from(id: &TaskId) -> Self {
        id.as_str().into()
    }
}

/// A status to select by, or `blocked`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde_with::SerializeDisplay, serde_with::DeserializeFromStr,
)]
pub enum StatusFilter {
    /// Tasks in this status.
    Is(Status),
    /// Tasks that ended but need follow-up.
    Blocked,
}

impl FromStr for StatusFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "blocked" => Ok(Self::Blocked),
            _ => Status::from_str(text)
                .map(Self::Is)
                .map_err(|error| Error::invalid(format!("{error}, blocked"))),
        }
    }
}

impl fmt::Display for StatusFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Is(status) => status.fmt(f),
            Self::Blocked => f.write_str("blocked"),
        }
    }
}

/// Where the next page starts.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde_with::SerializeDisplay,
    serde_with::DeserializeFromStr,
)]
pub struct Cursor {
    pub(crate) created_at: Timestamp,
    pub(crate) seq: i64,
}

impl Cursor {
    /// A place in a list that is not in the order of time.
    pub(crate) fn untimed(seq: i64) -> Self {
        let created_at = Timestamp::default();
        Self { created_at, seq }
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.split_once('_').and_then(|(at, seq)| {
            Some(Self {
                created_at: Timestamp::from_millis(at.parse().ok()?),
                seq: seq.parse().ok()?,
            })
        });
        parsed.ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a cursor; pass on a page's nextCursor",
                quoted(text)
            ))
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.created_at.as_millis(), self.seq)
    }
}

/// Which tasks to list.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Filter {
    /// Only this runtime.
    pub runtime: Option<RuntimeKind>,
    /// Only this status, or `blocked`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub status: Option<StatusFilter>,
    /// Only runs of this job.
    pub job: Option<String>,
    /// Only the children of the task that this lookup names.
    pub parent_task_id: Option<String>,
    /// Only tasks that this session owns, asked for or runs.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub session_key: Option<SessionKey>,
    /// Only what this person asked for.
    pub requester_user_id: Option<UserId>,
    /// The most tasks on the page: 100 unless given, and never over 1000.
    pub limit: Option<usize>,
    /// The previous page's `nextCursor`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub cursor: Option<Cursor>,
}

/// Some tasks, newest first.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Page {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// Present if there are more.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub next_cursor: Option<Cursor>,
}

/// One page of a list, and how long the whole list is.
#[derive(Clone, Debug, derive_more::Deref)]
pub struct Part<T> {
    /// What is on the page.
    #[deref]
    pub items: Vec<T>,
    /// How many things there are on all pages.
    pub total: u64,
    /// Where the next page starts, if there is one.
    pub next: Option<Cursor>,
}

impl<T> Part<T> {
    /// How many things are not on this page, if any.
    pub fn others(&self) -> Option<u64> {
        Some(self.total.saturating_sub(self.items.len() as u64)).filter(|others| *others > 0)
    }
}

/// Which page of a list is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The previous page's [`Part::next`].
    pub after: Option<Cursor>,
    /// The most items on it.
    pub limit: usize,
}

impl Window {
    /// The page of `places`, which are in falling order, each as `load` makes it.
    pub(crate) fn of<T>(
        self,
        places: &[Cursor],
        load: impl Fn(Cursor) -> Result<Option<T>>,
    ) -> Result<Part<T>> {
        let rest = &places[self
            .after
            .map_or(0, |after| places.partition_point(|at| *at >= after))..];
        let page = &rest[..self.limit.min(rest.len())];
        Ok(Part {
            items: Result::from_iter(page.iter().filter_map(|at| load(*at).transpose()))?,
            total: places.len() as u64,
            next: page.last().copied().filter(|_| page.len() < rest.len()),
        })
    }
}
