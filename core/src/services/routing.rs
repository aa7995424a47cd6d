//! Giving work its route, and following a chat to its new name.

use std::collections::BTreeSet;

use crate::model::{Account, Origin, Result, SessionKey, Target, Task};
use crate::rules::audience::{self, Audience};
use crate::store::{
    Db, aliases, deliveries, events, flows, jobs, outages, sessions, streaks, task_search, tasks,
};

pub(super) fn audience(
    db: &Db<'_>,
    session: Option<SessionKey>,
    own: Origin,
    inherited: Option<Audience>,
) -> Result<Audience> {
    let session = session
        .map(|key| sessions::stored_route(db, &key).map(|stored| (key, stored)))
        .transpose()?;
    let chosen = Audience::choose(session, own, inherited, db.settings);
    let route = completed(db, chosen.route.clone())?;
    Ok(chosen.settled_on(route, db.settings))
}

/// `route` in its canonical form, with its account chosen if it names none.
fn completed(db: &Db<'_>, route: Origin) -> Result<Origin> {
    Ok(audience::with_account(
        aliases::canonical(db, route)?,
        db.settings,
    ))
}

pub(super) fn reroute(db: &Db<'_>, task: &mut Task, route: Origin) -> Result<()> {
    task.set_route(completed(db, route)?);
    tasks::save_route(db, task)
}

/// Tries once more to complete a route that has no chat.
pub(super) fn refill(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if task.conversation.is_some() {
        return Ok(());
    }
    let stored = task
        .requester_session_key
        .as_ref()
        .map(|key| sessions::stored_route(db, key))
        .transpose()?;
    match audience::late_route(task, stored.unwrap_or_default(), db.settings) {
        Some(route) => reroute(db, task, route),
        None => Ok(()),
    }
}

/// Learns that `alias` is really `chat`, and moves its tasks, notices and sessions there.
pub(super) fn learn_alias(
    db: &Db<'_>,
    account: &Account,
    alias: &Target,
    chat: &Target,
) -> Result<()> {
    let (alias, chat) = (&alias.chat(), &chat.chat());
    if alias == chat || !aliases::add(db, alias, chat)? {
        return Ok(());
    }
    streaks::rename_chat(db, alias, chat)?;
    outages::rename_chat(db, alias, chat)?;
    jobs::rename_chat(db, alias, chat)?;
    let mut agents = BTreeSet::from([db.settings.account(account).agent]);
    for mut task in task_search::routed_to(db, alias)? {
        agents.extend(task.owner_key.as_ref().map(SessionKey::agent));
        task.set_route(aliases::canonical(
            db,
            task.route.clone().unwrap_or_default(),
        )?);
        tasks::save_route(db, &task)?;
    }
    // A card that is already posted stays where it is: its message id means nothing in another chat.
    for mut notice in deliveries::unposted(db)? {
        if let Some(target) = notice.target.take_if(|target| target.chat() == *alias) {
            notice.target = Some(audience::renamed(&target, chat));
            deliveries::save(db, &mut notice)?;
        }
    }
    for session in sessions::routed(db)? {
        if let Some(route) = session
            .route
            .filter(|route| route.target().is_some_and(|target| target.chat() == *alias))
        {
            sessions::open(
                db,
                &session.session_key,
                Some(&aliases::canonical(db, route)?),
            )?;
            agents.insert(session.session_key.agent());
        }
    }
    for agent in &agents {
        let [old, new] = [alias, chat]
            .map(|target| SessionKey::of(agent, db.settings.dm_scope, &account.id, target));
        // The old session's row stays, with the new route, for callers that still name it.
        for move_over in [
            sessions::copy,
            tasks::change_owner,
            flows::change_owner,
            events::change_session,
        ] {
            move_over(db, &old, &new)?;
        }
    }
    Ok(())
}
