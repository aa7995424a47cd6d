//! What the ledger remembers of people writing to it, and what it shows them.

mod rules;
mod words;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::base::{MessageId, Result, TaskId, Timestamp, UserId};
use crate::channel::Inbound;
use crate::db::Db;
use crate::flow::{self, Flow};
use crate::job::{self, Job};
use crate::message::Message;
use crate::notice::{self, Notice};
use crate::outbox::settle;
use crate::registry::service;
use crate::route::{Account, Origin};
use crate::task::{self, Lookup, Scope, Summary, Task};
use crate::view::{self, Style};
use crate::{question, session};

service! {
    /// What a conversation has said, and what it may see.
    chats -> ChatService
}

/// Which tasks a board is drawn from.
#[derive(Clone, Debug, Default)]
pub(crate) enum View {
    #[default]
    Own,
    EveryChat,
    /// One person's, from every conversation.
    Home,
    ChildrenOf(Box<Task>),
}

/// A session's own tasks: active first, then undelivered, then recently ended.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Board {
    /// One page of rows. A cron job has one row, for its latest run, and a tree has one, for its root.
    pub tasks: Vec<Task>,
    /// How many rows come before this page.
    pub offset: usize,
    /// How many rows come after it.
    pub more: usize,
    /// How many of the session's tasks are active.
    pub active: usize,
    /// Whether there were too many tasks to read, so that the counts are lower bounds.
    pub truncated: bool,
    /// Its flows that are waiting or blocked.
    pub flows: Vec<Flow>,
    /// Its jobs that are late.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub late_jobs: Vec<Job>,
    /// How many tasks are shown only in an ancestor's row.
    #[serde(skip)]
    pub(crate) folded: usize,
    #[serde(skip)]
    pub(crate) view: View,
    /// The conversation's tasks that its reader may not see.
    #[serde(skip)]
    pub(crate) others: Others,
    /// Present only when the session has nothing of its own to show.
    pub agent: Option<AgentCounts>,
}

/// All that a board is drawn from. What one reader may not see is taken out before it is counted and paged.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    tasks: Vec<Task>,
    truncated: bool,
    flows: Vec<Flow>,
    late_jobs: Vec<Job>,
    view: View,
    others: Others,
    agent: Option<AgentCounts>,
    recent_since: Timestamp,
}

/// How many tasks a reader is not shown.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Others {
    pub active: usize,
    pub total: usize,
}

impl Listing {
    /// Its tasks, in the board's order.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// Keeps only a count of the tasks with these ids.
    pub fn hide(&mut self, ids: &HashSet<TaskId>) {
        for task in (self.tasks).extract_if(.., |task| ids.contains(&task.task_id)) {
            self.others.total += 1;
            self.others.active += usize::from(task.is_active());
        }
    }

    /// The page that starts `offset` rows in.
    pub fn page(self, offset: usize) -> Board {
        rules::page(self, offset)
    }

    /// What `/status` shows.
    pub fn snapshot(self) -> Snapshot {
        rules::snapshot(self)
    }
}

/// What a chat may know of its agent's other tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AgentCounts {
    /// Queued or running.
    pub active: u64,
    /// All of them.
    pub total: u64,
}

/// The shortest true account of a session's work.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// How many of its tasks are active.
    pub active: usize,
    /// How many failed recently; zero while any is active.
    pub recent_failures: usize,
    /// The newest active task; else the latest recent failure; else the latest to end recently.
    pub focus: Option<Task>,
    /// Present only when there is no focus.
    pub agent: Option<AgentCounts>,
    #[serde(skip)]
    pub(crate) others: Others,
}

impl ChatService<'_> {
    /// Stores where an accepted request came from as its session's route, and any other name for its chat.
    pub async fn remember(self, inbound: &Inbound) -> Result<()> {
        let inbound = inbound.clone();
        self.0
            .store()
            .write(move |db| {
                let scope = Scope::of(&inbound, db.settings);
                let Inbound {
                    account,
                    conversation,
                    alias,
                    ..
                } = inbound;
                alias.iter().try_for_each(|alias| {
                    settle::learn_alias(db, &account, alias, &conversation)
                })?;
                session::sql::open(
                    db,
                    scope.session(),
                    Some(&Origin::new(&conversation, Some(account.id))),
                )
            })
            .await
    }

    /// Whether this is the first time that the event has been seen, so that a command acts once.
    pub async fn is_first_delivery(self, inbound: &Inbound) -> Result<bool> {
        let event = format!("{} {}", inbound.account, inbound.event_id);
        self.0
            .store()
            .write(move |db| session::sql::is_new_event(db, &event))
            .await
    }

    /// See [`CommandHandler::position`](crate::channel::CommandHandler::position).
    pub async fn position(self, account: &Account) -> Result<Option<String>> {
        let account = account.clone();
        let read = self
            .0
            .store()
            .read(move |db| session::sql::position(db, &account));
        read.await
    }

    /// See [`CommandHandler::keep_position`](crate::channel::CommandHandler::keep_position).
    pub async fn keep_position(self, account: &Account, position: String) -> Result<()> {
        let account = account.clone();
        let write =
            (self.0.store()).write(move |db| session::sql::set_position(db, &account, &position));
        write.await
    }

    /// The notice that went out as message `to`, in the chat that `inbound` came from. A digest is nobody's.
    pub async fn replied_to(self, inbound: &Inbound, to: &MessageId) -> Result<Option<Notice>> {
        question::answering::await_confirmations(self.0, inbound).await?;
        let to = to.clone();
        let mut notices = (self.0.store())
            .read(move |db| notice::sql::posted_as(db, &to))
            .await?;
        notices.retain(|it| {
            question::rules::is_posted_in(it, &inbound.account, &inbound.conversation)
        });
        Ok(notices.pop().filter(|_| notices.is_empty()))
    }

    /// The task's result as it was posted in the chat that `inbound` came from, in the words that it would have now.
    pub async fn notice_here(
        self,
        task: Task,
        inbound: &Inbound,
        style: Style,
    ) -> Result<Option<Message>> {
        let (account, here) = (inbound.account.clone(), inbound.conversation.clone());
        let read = self.0.store().read(move |db| {
            let posted = notice::sql::of_task(db, &task.task_id)?
                .into_iter()
                .rfind(|it| {
                    it.kind().tells_the_result()
                        && question::rules::is_posted_in(it, &account, &here)
                });
            let worded =
                |it: Notice| view::notice_in_context(db, &task, &it, style.brief_if(it.brief));
            posted.map(worded).transpose()
        });
        read.await
    }

    /// The page of the board that starts `offset` rows in.
    pub async fn board(self, scope: Scope, offset: usize) -> Result<Board> {
        Ok(self.listing(scope, None).await?.page(offset))
    }

    /// What the scope's board is drawn from. However busy it is, the tasks that `reader` asked for are among that.
    pub async fn listing(self, scope: Scope, reader: Option<UserId>) -> Result<Listing> {
        let read = self.0.store().read(move |db| {
            if let Some(person) = &scope.person {
                let (mut tasks, truncated) = task::sql::visible_of(db, person)?;
                tasks.retain(|task| scope.shows(task));
                return Ok(Listing {
                    tasks: rules::rows(tasks),
                    truncated,
                    view: View::Home,
                    ..Listing::default()
                });
            }
            let (mut tasks, truncated) = task::sql::visible(db, &scope)?;
            if truncated {
                add_overlooked(db, &mut tasks, &scope, reader.as_ref())?;
            }
            let mut flows = flow::sql::waiting(db)?;
            flows.retain(|flow| {
                scope.covers(flow.owner_key.as_ref(), flow.requester_origin.as_ref())
            });
            Ok(Listing {
                tasks: rules::rows(tasks),
                truncated,
                flows,
                late_jobs: job::service::views(db, job::service::reporting_to(db, &scope, true)?)?,
                agent: Some(agent_counts(db, &scope)?),
                recent_since: db.now - db.settings.recent,
                ..Listing::default()
            })
        });
        read.await
    }

    /// Whether the request is an operator's, in a DM.
    pub fn is_from_operator(self, inbound: &Inbound) -> bool {
        let operators = self.0.settings().account(&inbound.account).operators;
        let is_sender = |id: &UserId| id.as_str().eq_ignore_ascii_case(inbound.user.as_str());
        inbound.conversation.is_direct() && !inbound.is_home && operators.iter().any(is_sender)
    }

    /// As [`Self::listing`], of every chat. It is for operators alone.
    pub async fn listing_of_every_chat(self) -> Result<Listing> {
        let read = self.0.store().read(move |db| {
            let (tasks, truncated) = task::sql::visible_anywhere(db)?;
            Ok(Listing {
                tasks: rules::rows(tasks),
                truncated,
                flows: flow::sql::waiting(db)?,
                late_jobs: job::service::views(db, job::sql::late(db)?)?,
                view: View::EveryChat,
                ..Listing::default()
            })
        });
        read.await
    }

    /// As [`Self::listing`], of those children of a task that the lookup could name too.
    pub async fn listing_of_children(self, parent: Lookup) -> Result<Listing> {
        let read = self.0.store().read(move |db| {
            let root = task::sql::find(db, &parent)?;
            let (mut tasks, truncated) = task::sql::children(db, &root.task_id)?;
            tasks.retain(|child| parent.allows(child));
            rules::sort(&mut tasks);
            Ok(Listing {
                tasks,
                truncated,
                view: View::ChildrenOf(Box::new(root)),
                ..Listing::default()
            })
        });
        read.await
    }

    /// What `/status` and the `session_status` tool show.
    pub async fn snapshot(self, scope: Scope) -> Result<Snapshot> {
        Ok(self.listing(scope, None).await?.snapshot())
    }

    /// Every task that the board is drawn from, in its order, with each run of a cron job.
    pub async fn visible_tasks(self, scope: Scope) -> Result<Vec<Task>> {
        self.0
            .store()
            .read(move |db| Ok(rules::rows(task::sql::visible(db, &scope)?.0)))
            .await
    }
}

/// Only the newest tasks are read. So a wide tree's may be there without it, and other people's may crowd out a reader's.
fn add_overlooked(
    db: &Db<'_>,
    read: &mut Vec<Task>,
    scope: &Scope,
    reader: Option<&UserId>,
) -> Result<()> {
    let mut known: HashSet<_> = read.iter().map(|task| task.task_id.clone()).collect();
    if let Some(reader) = reader {
        let own = task::sql::visible_of(db, reader)?.0.into_iter();
        read.extend(own.filter(|task| scope.shows(task) && known.insert(task.task_id.clone())));
    }
    let missing: Vec<_> = read
        .iter()
        .filter_map(|task| task.parent_task_id.clone())
        .collect();
    for id in missing.into_iter().filter(|id| known.insert(id.clone())) {
        read.extend(
            task::sql::get(db, &id)?
                .filter(|parent| parent.is_active() && scope.shows(parent) && db.sees(parent)),
        );
    }
    Ok(())
}

fn agent_counts(db: &Db<'_>, scope: &Scope) -> Result<AgentCounts> {
    let Summary { active, total, .. } = task::sql::summary(db, Some(&scope.session.agent()))?;
    Ok(AgentCounts { active, total })
}
