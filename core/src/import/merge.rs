//! What an imported record does to the ledger. Whatever was done here wins.

use rusqlite::params;

use super::{Import, Item, Part, Taken};
use crate::flow::{self, Flow, SyncMode};
use crate::route::{Origin, SessionKey, aliases};
use crate::store::Db;
use crate::{Result, Task};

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

pub(super) fn batch(db: &Db<'_>, items: Vec<Item>, mut import: Import) -> Result<Import> {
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

/// Notes that a record has been met, so that it does not come back once it is pruned. True the first time.
fn is_new(db: &Db<'_>, kind: Part, id: &str, revision: u32) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO imports VALUES (?1, ?2, ?3)",
        params![kind, id, revision],
    )? > 0)
}

fn task(db: &Db<'_>, mut theirs: Task) -> Result<Effect> {
    let id = &theirs.task_id;
    if is_new(db, Part::Task, id.as_str(), 0)?
        && !db.exists("SELECT 1 FROM task_runs WHERE task_id = ?1", [id])?
    {
        let origin = theirs
            .requester_origin
            .clone()
            .and_then(|origin| origin.validated().ok());
        theirs.route = origin
            .filter(|it| it.target().is_some())
            .map(|it| aliases::canonical(db, it))
            .transpose()?;
        theirs.conversation = theirs.route.as_ref().and_then(Origin::target);
        return db.insert(&theirs).map(|()| Effect::Added);
    }
    match Task::load(db, id)? {
        Some(ours) if ours.imported && ours.status.is_active() && !theirs.status.is_active() => {
            Task {
                notify_policy: ours.notify_policy,
                dismissed: ours.dismissed,
                ..theirs
            }
            .save_state(db)?;
            db.wakes.endings.set(true);
            Ok(Effect::Updated)
        }
        _ => Ok(Effect::Unchanged),
    }
}

fn flow(db: &Db<'_>, mut theirs: Flow) -> Result<Effect> {
    let id = &theirs.flow_id;
    let is_here = db.exists("SELECT 1 FROM flow_runs WHERE flow_id = ?1", [id])?;
    if is_new(db, Part::Flow, id.as_str(), theirs.revision)? && !is_here {
        if theirs.sync_mode == SyncMode::TaskMirrored {
            theirs.mirrored_task_id = flow::tasks_of(db, id)?
                .into_iter()
                .next()
                .map(|task| task.task_id);
        }
        return db.insert(&theirs).map(|()| Effect::Added);
    }
    // Every change made here raises the revision, so one that still has the imported revision is untouched.
    let catch_up = "UPDATE imports SET revision = ?3 WHERE kind = ?1 AND id = ?2 AND revision < ?3
                    AND revision = (SELECT revision FROM flow_runs WHERE flow_id = ?2 AND mirrored_task_id IS NULL)";
    if db.execute(catch_up, params![Part::Flow, id, theirs.revision])? == 0 {
        return Ok(Effect::Unchanged);
    }
    theirs.store(db).map(|()| Effect::Updated)
}

fn route(db: &Db<'_>, key: &SessionKey, origin: Origin) -> Result<Effect> {
    let fill = "INSERT INTO sessions (session_key, route, updated_at) VALUES (?1, ?2, ?3)
                ON CONFLICT DO UPDATE SET route = ?2 WHERE route IS NULL";
    let is_added = is_new(db, Part::Route, key.as_str(), 0)?
        && db.execute(fill, params![key, aliases::canonical(db, origin)?, db.now])? > 0;
    Ok(if is_added {
        Effect::Added
    } else {
        Effect::Unchanged
    })
}
