use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::outbox::Delivery;
use crate::route::{Origin, SessionKey, Target, sessions};
use crate::store::Db;
use crate::text::quoted;
use crate::{AccountId, Error, Registry, Result, Task, TaskId};

/// Enough to list the candidates, and for a scope to find its own among others'.
const MAX_CANDIDATES: u32 = 100;
const MAX_LISTED: usize = 10;

/// What one conversation or session may see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub(crate) session: SessionKey,
    pub(crate) conversation: Option<(Target, Option<AccountId>)>,
}

impl Scope {
    /// The session that is looking.
    pub fn session(&self) -> &SessionKey {
        &self.session
    }

    /// Whether the session owns or runs the task, or its route is this conversation.
    pub fn shows(&self, task: &Task) -> bool {
        task.child_session_key.as_ref() == Some(&self.session)
            || self.covers(task.owner_key.as_ref(), task.route.as_ref())
    }

    /// A Slack channel covers its threads, because slash commands cannot run in them.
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

/// Names a task by its id, its run id, a session key (the newest task) or a unique prefix of its id.
#[derive(Clone, Debug)]
pub struct Lookup {
    text: String,
    scope: Option<Scope>,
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

    pub(crate) fn allows(&self, task: &Task) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.shows(task))
    }
}

impl From<&str> for Lookup {
    fn from(text: &str) -> Self {
        Self {
            text: text.trim().to_owned(),
            scope: None,
        }
    }
}

impl From<&TaskId> for Lookup {
    fn from(id: &TaskId) -> Self {
        id.as_str().into()
    }
}

/// A task with the story of its notices.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TaskDetail {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// Its notices, oldest first.
    pub deliveries: Vec<Delivery>,
}

impl Registry {
    /// The task that a lookup names.
    pub async fn get(&self, task: impl Into<Lookup>) -> Result<TaskDetail> {
        let task = task.into();
        self.read(move |db| {
            let task = find(db, &task)?;
            Ok(TaskDetail {
                deliveries: Delivery::of_task(db, &task.task_id)?,
                task,
            })
        })
        .await
    }

    /// The task once it has ended, or as it stands after `patience`.
    pub async fn wait(&self, task: impl Into<Lookup>, patience: Duration) -> Result<TaskDetail> {
        let started = tokio::time::Instant::now();
        let mut endings = self.watch_endings();
        let mut detail = self.get(task).await?;
        while detail.task.status.is_active()
            && let Some(left) = patience.checked_sub(started.elapsed())
        {
            let _ =
                tokio::time::timeout(left.min(self.recheck_interval()), endings.changed()).await;
            detail = self.get(&detail.task.task_id).await?;
        }
        Ok(detail)
    }

    /// What a session may see. Its stored route counts only if no other conversation can have written it.
    pub async fn scope(&self, session: SessionKey) -> Result<Scope> {
        self.read(|db| {
            let route = sessions::stored_route(db, &session)?;
            let target = route.target().filter(|_| session.names_one_conversation());
            Ok(Scope {
                conversation: target.map(|target| (target, route.account_id)),
                session,
            })
        })
        .await
    }
}

pub(crate) fn find(db: &Db<'_>, lookup: &Lookup) -> Result<Task> {
    resolve(db, lookup, |mut of_session| {
        of_session.truncate(1);
        of_session
    })
}

/// As [`find`], but a session key picks its active task.
pub(crate) fn find_active(db: &Db<'_>, lookup: &Lookup) -> Result<Task> {
    resolve(db, lookup, |of_session| {
        let (active, mut ended): (Vec<_>, Vec<_>) = of_session
            .into_iter()
            .partition(|task| task.status.is_active());
        ended.truncate(1);
        if active.is_empty() { ended } else { active }
    })
}

fn resolve(
    db: &Db<'_>,
    lookup: &Lookup,
    pick: impl FnOnce(Vec<Task>) -> Vec<Task>,
) -> Result<Task> {
    let visible = |tasks: Vec<Task>| {
        tasks
            .into_iter()
            .filter(|task| lookup.allows(task))
            .collect::<Vec<_>>()
    };
    let id = lookup.text.to_ascii_lowercase();
    let mut found = visible(db.row("WHERE task_id = ?1", [&id])?.into_iter().collect());
    if found.is_empty() {
        found = visible(db.rows("WHERE run_id = ?1 LIMIT ?2", (&lookup.text, MAX_CANDIDATES))?);
    }
    if let (true, Ok(key)) = (found.is_empty(), lookup.text.parse()) {
        found = pick(visible(of_session(db, &key)?));
    }
    if found.is_empty() && !id.is_empty() {
        found = visible(db.rows(
            "WHERE task_id > ?1 AND task_id < ?1 || '~' LIMIT ?2",
            (&id, MAX_CANDIDATES),
        )?);
    }
    if found.len() > 1 {
        return Err(Error::Ambiguous(
            found
                .into_iter()
                .take(MAX_LISTED)
                .map(|task| task.task_id)
                .collect(),
        ));
    }
    found.pop().ok_or_else(|| {
        Error::NotFound(format!(
            "no task matches {}; list the tasks to see their ids",
            quoted(&lookup.text)
        ))
    })
}

/// The session's active tasks and its latest others, newest first.
fn of_session(db: &Db<'_>, key: &SessionKey) -> Result<Vec<Task>> {
    let mut tasks: Vec<Task> = Vec::new();
    for clause in [
        "WHERE owner_key = ?1 ORDER BY created_at DESC, seq DESC LIMIT 1",
        "WHERE child_session_key = ?1 ORDER BY created_at DESC, seq DESC LIMIT 1",
        "WHERE requester_session_key = ?1 AND requester_session_key <> owner_key ORDER BY created_at DESC, seq DESC LIMIT 1",
        "INDEXED BY tasks_by_status WHERE status IN ('queued', 'running')
         AND ?1 IN (owner_key, child_session_key, requester_session_key)",
    ] {
        let found: Vec<Task> = db.rows(clause, [key])?;
        let unseen: Vec<_> = found
            .into_iter()
            .filter(|new| tasks.iter().all(|old| old.task_id != new.task_id))
            .collect();
        tasks.extend(unseen);
    }
    tasks.sort_by_key(|task| Reverse(task.created_at));
    Ok(tasks)
}
