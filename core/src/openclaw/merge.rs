//! What an imported record does to the ledger. Whatever was done here wins.

use super::item::Item;
use crate::model::{Flow, Import, Origin, Part, Result, SessionKey, SyncMode, Taken, Task};
use crate::store::{Db, aliases, flows, imports, sessions, tasks};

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
    if imports::is_new(db, Part::Task, id.as_str(), 0)? && !tasks::exists(db, id)? {
        let origin = theirs
            .requester_origin
            .clone()
            .and_then(|origin| db.settings.admit_origin(origin).ok());
        if let Some(origin) = origin.filter(|origin| origin.target().is_some()) {
            theirs.set_route(aliases::canonical(db, origin)?);
        }
        return tasks::insert(db, &theirs).map(|()| Effect::Added);
    }
    match tasks::get(db, id)? {
        Some(ours) if ours.imported && ours.status.is_active() && !theirs.status.is_active() => {
            let ended = Task {
                notify_policy: ours.notify_policy,
                dismissed: ours.dismissed,
                ..theirs
            };
            tasks::save_state(db, &ended).map(|()| Effect::Updated)
        }
        _ => Ok(Effect::Unchanged),
    }
}

fn flow(db: &Db<'_>, mut theirs: Flow) -> Result<Effect> {
    let id = &theirs.flow_id;
    let is_here = flows::exists(db, id)?;
    if imports::is_new(db, Part::Flow, id.as_str(), theirs.revision)? && !is_here {
        if theirs.sync_mode == SyncMode::TaskMirrored {
            theirs.mirrored_task_id = tasks::of_flow(db, id)?
                .into_iter()
                .next()
                .map(|task| task.task_id);
        }
        return flows::insert(db, &theirs).map(|()| Effect::Added);
    }
    if !imports::catch_up(db, &theirs)? {
        return Ok(Effect::Unchanged);
    }
    flows::save(db, &theirs).map(|()| Effect::Updated)
}

fn route(db: &Db<'_>, key: &SessionKey, origin: Origin) -> Result<Effect> {
    let is_added = imports::is_new(db, Part::Route, key.as_str(), 0)?
        && sessions::fill(db, key, &aliases::canonical(db, origin)?)?;
    Ok(if is_added {
        Effect::Added
    } else {
        Effect::Unchanged
    })
}
