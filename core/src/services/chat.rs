//! What the ledger remembers of people writing to it, and what it shows them.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::handle::ChatService;
use super::{job, routing};
use crate::model::{
    Account, AgentCounts, Board, Delivery, Inbound, Lookup, MessageId, Origin, Result, Scope,
    Snapshot, Summary, Task, UserId, View,
};
use crate::rules::{answering, layout};
use crate::store::{
    Db, chat_events, deliveries, flows, jobs, positions, sessions, task_search, tasks,
};

const CONFIRMATION_TIME: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(25);

impl ChatService<'_> {
    /// What the conversation of an inbound request may see. This writes nothing.
    pub fn scope_of(self, inbound: &Inbound) -> Scope {
        let Inbound {
            account,
            conversation,
            ..
        } = inbound;
        Scope {
            session: self
                .0
                .settings()
                .session_of(Some(account.id.clone()), conversation),
            conversation: Some((conversation.clone(), Some(account.id.clone()))),
        }
    }

    /// Stores where an accepted request came from as its session's route, and any other name for its chat.
    pub async fn remember(self, inbound: &Inbound) -> Result<()> {
        let session = self.scope_of(inbound).session;
        let Inbound {
            account,
            conversation,
            alias,
            ..
        } = inbound.clone();
        self.0
            .store()
            .write(move |db| {
                alias.iter().try_for_each(|alias| {
                    routing::learn_alias(db, &account, alias, &conversation)
                })?;
                sessions::open(
                    db,
                    &session,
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
            .write(move |db| chat_events::is_new(db, &event))
            .await
    }

    /// See [`CommandHandler::position`](crate::channel::CommandHandler::position).
    pub async fn position(self, account: &Account) -> Result<Option<String>> {
        let account = account.clone();
        let read = self.0.store().read(move |db| positions::get(db, &account));
        read.await
    }

    /// See [`CommandHandler::keep_position`](crate::channel::CommandHandler::keep_position).
    pub async fn keep_position(self, account: &Account, position: String) -> Result<()> {
        let account = account.clone();
        let write = (self.0.store()).write(move |db| positions::set(db, &account, &position));
        write.await
    }

    /// The notice that went out as message `to`, in the chat that `inbound` came from. A digest is nobody's.
    pub async fn replied_to(self, inbound: &Inbound, to: &MessageId) -> Result<Option<Delivery>> {
        self.await_confirmations(inbound).await?;
        let to = to.clone();
        let mut notices = (self.0.store())
            .read(move |db| deliveries::posted_as(db, &to))
            .await?;
        notices.retain(|it| answering::is_posted_in(it, &inbound.account, &inbound.conversation));
        Ok(notices.pop().filter(|_| notices.is_empty()))
    }

    /// Someone quick can react to a message before the platform has confirmed it to us.
    pub(super) async fn await_confirmations(self, inbound: &Inbound) -> Result<()> {
        let is_here =
            |it: &Delivery| answering::is_posted_in(it, &inbound.account, &inbound.conversation);
        let started = Instant::now();
        while started.elapsed() < CONFIRMATION_TIME
            && self
                .0
                .store()
                .read(deliveries::being_sent)
                .await?
                .iter()
                .any(is_here)
        {
            sleep(LOOK_AGAIN).await;
        }
        Ok(())
    }

    /// The page of the board that starts `offset` rows in.
    pub async fn board(self, scope: Scope, offset: usize) -> Result<Board> {
        self.0
            .store()
            .read(move |db| {
                let (mut tasks, truncated) = visible(db, &scope)?;
                if truncated {
                    add_parents(db, &mut tasks, &scope)?;
                }
                let mut flows = flows::waiting(db)?;
                flows.retain(|flow| {
                    scope.covers(flow.owner_key.as_ref(), flow.requester_origin.as_ref())
                });
                let late_jobs = job::views(db, job::reporting_to(db, &scope, true)?)?;
                let agent = (tasks.is_empty() && flows.is_empty() && late_jobs.is_empty())
                    .then(|| agent_counts(db, &scope))
                    .transpose()?;
                Ok(Board {
                    agent,
                    late_jobs,
                    ..layout::page(tasks, truncated, flows, offset)
                })
            })
            .await
    }

    /// Whether the request is an operator's, in a DM.
    pub fn is_from_operator(self, inbound: &Inbound) -> bool {
        let operators = self.0.settings().account(&inbound.account).operators;
        let is_sender = |id: &UserId| id.as_str().eq_ignore_ascii_case(inbound.user.as_str());
        inbound.conversation.is_direct() && operators.iter().any(is_sender)
    }

    /// As [`Self::board`], of every chat. It is for operators alone.
    pub async fn board_of_every_chat(self, offset: usize) -> Result<Board> {
        let read = self.0.store().read(move |db| {
            let (mut tasks, truncated) = task_search::visible_anywhere(db)?;
            tasks.retain(layout::has_a_row);
            layout::sort(&mut tasks);
            Ok(Board {
                late_jobs: job::views(db, jobs::late(db)?)?,
                view: View::EveryChat,
                ..layout::page(tasks, truncated, flows::waiting(db)?, offset)
            })
        });
        read.await
    }

    /// As [`Self::board`], of those children of a task that the lookup could name too.
    pub async fn board_of_children(self, parent: Lookup, offset: usize) -> Result<Board> {
        let read = self.0.store().read(move |db| {
            let id = task_search::find(db, &parent)?.task_id;
            let (mut tasks, truncated) = task_search::children(db, &id)?;
            tasks.retain(|child| parent.allows(child));
            layout::sort(&mut tasks);
            Ok(Board {
                view: View::ChildrenOf(id),
                ..layout::page(tasks, truncated, Vec::new(), offset)
            })
        });
        read.await
    }

    /// What `/status` and the `session_status` tool show.
    pub async fn snapshot(self, scope: Scope) -> Result<Snapshot> {
        self.0
            .store()
            .read(move |db| {
                let snapshot =
                    layout::snapshot(visible(db, &scope)?.0, db.now - db.settings.recent);
                let agent = snapshot
                    .focus
                    .is_none()
                    .then(|| agent_counts(db, &scope))
                    .transpose()?;
                Ok(Snapshot { agent, ..snapshot })
            })
            .await
    }

    /// Every task that the board is drawn from, in its order, with each run of a cron job.
    pub async fn visible_tasks(self, scope: Scope) -> Result<Vec<Task>> {
        self.0
            .store()
            .read(move |db| Ok(visible(db, &scope)?.0))
            .await
    }
}

fn visible(db: &Db<'_>, scope: &Scope) -> Result<(Vec<Task>, bool)> {
    let (mut tasks, truncated) = task_search::visible(db, scope)?;
    tasks.retain(layout::has_a_row);
    layout::sort(&mut tasks);
    Ok((tasks, truncated))
}

/// Only the newest tasks are read, and so a wide tree's may be there without it.
fn add_parents(db: &Db<'_>, read: &mut Vec<Task>, scope: &Scope) -> Result<()> {
    let mut known: HashSet<_> = read.iter().map(|task| task.task_id.clone()).collect();
    let missing: Vec<_> = read
        .iter()
        .filter_map(|task| task.parent_task_id.clone())
        .collect();
    for id in missing.into_iter().filter(|id| known.insert(id.clone())) {
        read.extend(
            tasks::get(db, &id)?.filter(|parent| {
                parent.status.is_active() && scope.shows(parent) && db.sees(parent)
            }),
        );
    }
    layout::sort(read);
    Ok(())
}

fn agent_counts(db: &Db<'_>, scope: &Scope) -> Result<AgentCounts> {
    let Summary { active, total, .. } = tasks::summary(db, Some(&scope.session.agent()))?;
    Ok(AgentCounts { active, total })
}
