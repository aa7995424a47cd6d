//! Importing OpenClaw's tasks, flows and routes.

mod rows;
pub(crate) mod source;
mod sql;

use macro_rules_attribute::apply;
use serde::Serialize;

use crate::base::{Result, named};
use crate::db::Db;
use crate::flow::{self, Flow, SyncMode};
use crate::route::{Origin, SessionKey};
use crate::task::{self, Task};
use crate::{session, text};

/// What an import took, and what it left.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Import {
    /// The tasks.
    pub tasks: Taken,
    /// The flows.
    pub flows: Taken,
    /// The sessions' stored routes.
    pub routes: Taken,
    /// What was left out.
    pub skipped: Vec<Skipped>,
}

/// What became of the records of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Taken {
    /// New to the ledger.
    pub added: u64,
    /// Imported before, and since ended or advanced in OpenClaw but not here.
    pub updated: u64,
    /// Known already, and left as the ledger has them.
    pub unchanged: u64,
}

/// What sort of thing was left out.
#[apply(named)]
pub enum Part {
    /// A task.
    Task,
    /// A flow.
    Flow,
    /// The origin of a task or flow that was itself taken.
    Origin,
    /// A session's stored route.
    Route,
    /// A whole file.
    File,
}

/// Something that was left out.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    /// What it is.
    pub kind: Part,
    /// Its id, key or path.
    pub id: String,
    /// Why.
    pub reason: String,
}

pub(crate) enum Item {
    Task(Box<Task>),
    Flow(Box<Flow>),
    Route(SessionKey, Origin),
    Skipped(Skipped),
}

impl Item {
    pub(super) fn skipped(kind: Part, id: impl ToString, reason: impl ToString) -> Self {
        Self::Skipped(Skipped {
            kind,
            id: id.to_string(),
            reason: text::one_line(&reason.to_string()),
        })
    }
}

enum Effect {
    Added,
    Updated,
    Unchanged,
}

impl Taken {
    fn count(&mut self, effect: Effect) {
        *match effect {
            Effect::Added => &mut self.added,
            Effect::Updated => &mut self.updated,
            Effect::Unchanged => &mut self.unchanged,
        } += 1;
    }
}

pub(crate) fn batch(db: &Db<'_>, items: Vec<Item>, mut import: Import) -> Result<Import> {
    for item in items {
        match item {
            Item::Task(theirs) => import.tasks.count(task(db, *theirs)?),
            Item::Flow(theirs) => import.flows.count(flow(db, *theirs)?),
            Item::Route(key, origin) => import.routes.count(route(db, &key, origin)?),
            Item::Skipped(skipped) => import.skipped.push(skipped),
        }
    }
    Ok(import)
}

fn task(db: &Db<'_>, mut theirs: Task) -> Result<Effect> {
    let id = &theirs.task_id;
    if sql::is_new(db, Part::Task, id.as_str(), 0)? && !task::sql::exists(db, id)? {
        let origin = theirs
            .requester_origin
            .clone()
            .and_then(|origin| db.settings.admit_origin(origin).ok());
        if let Some(origin) = origin.filter(|origin| origin.target().is_some()) {
            theirs.set_route(session::sql::canonical(db, origin)?);
        }
        return task::sql::insert(db, &theirs).map(|()| Effect::Added);
    }
    match task::sql::get(db, id)? {
        Some(ours) if ours.imported && ours.is_active() && !theirs.is_active() => {
            let ended = Task {
                notify_policy: ours.notify_policy,
                parent_task_id: ours.parent_task_id,
                ..theirs
            };
            task::sql::save_state(db, &ended).map(|()| Effect::Updated)
        }
        _ => Ok(Effect::Unchanged),
    }
}

fn flow(db: &Db<'_>, mut theirs: Flow) -> Result<Effect> {
    let id = &theirs.flow_id;
    let is_here = flow::sql::exists(db, id)?;
    if sql::is_new(db, Part::Flow, id.as_str(), theirs.revision)? && !is_here {
        if theirs.sync_mode == SyncMode::TaskMirrored {
            theirs.mirrored_task_id = task::sql::of_flow(db, id)?
                .into_iter()
                .next()
                .map(|task| task.task_id);
        }
        return flow::sql::insert(db, &theirs).map(|()| Effect::Added);
    }
    if !sql::catch_up(db, &theirs)? {
        return Ok(Effect::Unchanged);
    }
    flow::sql::save(db, &theirs).map(|()| Effect::Updated)
}

fn route(db: &Db<'_>, key: &SessionKey, origin: Origin) -> Result<Effect> {
    let is_added = sql::is_new(db, Part::Route, key.as_str(), 0)?
        && session::sql::fill(db, key, &session::sql::canonical(db, origin)?)?;
    Ok(if is_added {
        Effect::Added
    } else {
        Effect::Unchanged
    })
}
