//! `chat_aliases`: a chat with two names keeps one.

use super::db::Db;
use crate::model::{Origin, Result, Target};
use crate::rules::audience;

/// `target`, under the name that the ledger keeps for its chat.
pub(crate) fn current(db: &Db<'_>, target: &Target) -> Result<Target> {
    let chat: Option<String> = db.value(
        "SELECT CAST(chat AS TEXT) FROM chat_aliases WHERE alias = ?1",
        [target.chat()],
    )?;
    Ok(chat
        .and_then(|chat| chat.parse().ok())
        .map_or_else(|| target.clone(), |chat| audience::renamed(target, &chat)))
}

/// The same for a route.
pub(crate) fn canonical(db: &Db<'_>, route: Origin) -> Result<Origin> {
    let Some(target) = route.target() else {
        return Ok(route);
    };
    let current = current(db, &target)?;
    Ok(if current == target {
        route
    } else {
        Origin::new(&current, route.account_id)
    })
}

/// Says whether the alias is new.
pub(crate) fn add(db: &Db<'_>, alias: &Target, chat: &Target) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO chat_aliases VALUES (?1, ?2)",
        [alias, chat],
    )? > 0)
}
