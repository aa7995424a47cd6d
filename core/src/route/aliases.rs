//! A chat with two names keeps one: a supergroup replaces its group, and a user replaces their DM's channel id.

use rusqlite::params;

use super::{Account, Origin, Session, SessionKey, Target, sessions};
use crate::outbox::Delivery;
use crate::store::Db;
use crate::{Result, Task};

/// The same thread, in the chat's other name.
fn renamed(target: &Target, chat: &Target) -> Target {
    target
        .thread()
        .and_then(|thread| chat.in_thread(&thread))
        .unwrap_or_else(|| chat.clone())
}

/// `route`, under the name that the ledger keeps for its chat.
pub(crate) fn canonical(db: &Db<'_>, route: Origin) -> Result<Origin> {
    let Some(target) = route.target() else {
        return Ok(route);
    };
    let chat: Option<String> = db.value(
        "SELECT CAST(chat AS TEXT) FROM chat_aliases WHERE alias = ?1",
        [target.chat()],
    )?;
    Ok(match chat.and_then(|chat| chat.parse().ok()) {
        Some(chat) => Origin::new(&renamed(&target, &chat), route.account_id),
        None => route,
    })
}

/// Learns that `alias` is really `chat`, and moves its tasks, notices and sessions there.
pub(crate) fn learn(db: &Db<'_>, account: &Account, alias: &Target, chat: &Target) -> Result<()> {
    let (alias, chat) = (&alias.chat(), &chat.chat());
    if alias == chat
        || db.execute(
            "INSERT OR IGNORE INTO chat_aliases VALUES (?1, ?2)",
            [alias, chat],
        )? == 0
    {
        return Ok(());
    }
    let streaks =
        "UPDATE OR REPLACE failing_jobs SET audience = ?2 || substr(audience, length(?1) + 1)
                   WHERE audience = ?1 OR instr(audience, ?1 || ':') = 1";
    db.execute(streaks, [alias, chat])?;
    let mut agents = vec![db.settings.account(account).agent];
    for mut task in db.rows::<Task>("WHERE route_room = ?1", [alias])? {
        agents.extend(task.owner_key.as_ref().map(SessionKey::agent));
        let route = canonical(db, task.route.take().unwrap_or_default())?;
        task.save_route(db, route)?;
    }
    // A card that is already posted stays where it is: its message id means nothing in another chat.
    for mut delivery in db.rows::<Delivery>(
        "WHERE state IN ('pending', 'sending', 'held') AND message_id IS NULL",
        [],
    )? {
        if let Some(target) = delivery.target.take_if(|target| target.chat() == *alias) {
            delivery.target = Some(renamed(&target, chat));
            delivery.save(db)?;
        }
    }
    for session in db.rows::<Session>("WHERE route IS NOT NULL AND NOT closed", [])? {
        if let Some(route) = session
            .route
            .filter(|route| route.target().is_some_and(|target| target.chat() == *alias))
        {
            sessions::open(db, &session.session_key, Some(&canonical(db, route)?))?;
            agents.push(session.session_key.agent());
        }
    }
    agents.sort();
    agents.dedup();
    agents.iter().try_for_each(|agent| {
        let key = |target| SessionKey::of(agent, db.settings.dm_scope, &account.id, target);
        move_session(db, &key(alias), &key(chat))
    })
}

/// The old session's row stays, with the new route, for callers that still name it.
fn move_session(db: &Db<'_>, old: &SessionKey, new: &SessionKey) -> Result<()> {
    for sql in [
        "INSERT OR IGNORE INTO sessions SELECT ?2, route, closed, updated_at FROM sessions WHERE session_key = ?1",
        "UPDATE task_runs SET owner_key = ?2, requester_session_key = replace(requester_session_key, ?1, ?2)
         WHERE owner_key = ?1",
        "UPDATE flow_runs SET owner_key = ?2 WHERE owner_key = ?1",
        "UPDATE inbox_events SET session_key = ?2 WHERE session_key = ?1 AND acknowledged_at IS NULL",
    ] {
        db.execute(sql, params![old, new])?;
    }
    Ok(())
}
