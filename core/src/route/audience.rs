//! Who hears of new work, decided once, when it is created.

use super::{Origin, SessionKey, aliases, sessions};
use crate::store::Db;
use crate::{Error, Registry, Result, Task, Via};

/// The session that asked, and the route to it.
#[derive(Clone, Default)]
pub(crate) struct Audience {
    pub requester: Option<SessionKey>,
    pub route: Origin,
    pub via: Option<Via>,
    /// The route is the `default_to` setting.
    pub by_default: bool,
}

impl Audience {
    /// Prefers what the caller gave, then what is `inherited` from a parent task or a flow, then `default_to`.
    pub fn resolve(
        db: &Db<'_>,
        session: Option<SessionKey>,
        own: Origin,
        inherited: Option<Self>,
    ) -> Result<Self> {
        let inherit = |from: Self, own: Origin| Self {
            route: own.filled_from(&from.route),
            ..from
        };
        let mut audience = match (session, inherited) {
            (Some(key), inherited) => {
                let route = own.clone().filled_from(&route_of(db, &key)?);
                let base = match inherited {
                    // Another conversation's session is not answered in the parent's chat.
                    Some(from) if route.target().is_none() && !is_elsewhere(&key, &from) => {
                        inherit(from, own)
                    }
                    _ => Self {
                        route,
                        ..Self::default()
                    },
                };
                Self {
                    requester: Some(key),
                    ..base
                }
            }
            (None, _) if own.target().is_some() => Self {
                route: own,
                via: Some(Via::Direct),
                ..Self::default()
            },
            (None, Some(from)) => inherit(from, own),
            (None, None) => match &db.settings.default_to {
                Some(target) => {
                    let route = own.filled_from(&Origin::new(target, None));
                    Self {
                        requester: None,
                        route,
                        via: Some(Via::Direct),
                        by_default: true,
                    }
                }
                None => Self {
                    route: own,
                    ..Self::default()
                },
            },
        };
        if let (None, Some(key), Some(target)) = (
            &audience.route.account_id,
            &audience.requester,
            audience.route.target(),
        ) {
            audience.route.account_id =
                db.settings.only_account_of(&key.agent(), target.platform());
        }
        audience.route = completed(db, audience.route)?;
        if let (None, Some(target)) = (&audience.requester, audience.route.target()) {
            audience.requester = Some(
                db.settings
                    .session_of(audience.route.account_id.clone(), &target),
            );
        }
        Ok(audience)
    }

    pub fn of_task(task: &Task) -> Self {
        let route = task.route.clone().unwrap_or_default();
        Self {
            requester: task.requester_session_key.clone(),
            route,
            via: task.via,
            by_default: false,
        }
    }
}

impl Registry {
    /// The session of the conversation that `origin` names, as a task that reports there would have it.
    pub async fn session_of(&self, origin: Origin) -> Result<SessionKey> {
        let no_chat =
            || Error::Invalid("a platform alone names no session; give a chat too".into());
        let origin = Some(origin.validated()?)
            .filter(|origin| origin.target().is_some())
            .ok_or_else(no_chat)?;
        self.read(move |db| {
            Audience::resolve(db, None, origin, None)?
                .requester
                .ok_or_else(no_chat)
        })
        .await
    }
}

/// Where the session was last heard from, or else the one chat that its key names, .
fn route_of(db: &Db<'_>, key: &SessionKey) -> Result<Origin> {
    let stored = sessions::stored_route(db, key)?;
    let Some((target, account)) = key.conversation().filter(|_| stored.target().is_none()) else {
        return Ok(stored);
    };
    Ok(stored.filled_from(&Origin::new(&target, account)))
}

fn is_elsewhere(key: &SessionKey, parent: &Audience) -> bool {
    key.names_one_conversation() && parent.requester.as_ref() != Some(key)
}

/// `route` in its canonical form, with its account chosen if it names none.
pub(crate) fn completed(db: &Db<'_>, route: Origin) -> Result<Origin> {
    let mut route = aliases::canonical(db, route)?;
    if route.account_id.is_none() {
        route.account_id = route
            .target()
            .and_then(|target| db.settings.default_account(target.platform()));
    }
    Ok(route)
}

/// Tries once more to complete a task's route. A key that several conversations share is never used this late, since
/// its stored route is that of whoever wrote last.
pub(crate) fn refill(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let stored = match (&task.requester_session_key, &db.settings.default_to) {
        _ if task.conversation.is_some() => return Ok(()),
        (Some(key), _) if key.names_one_conversation() => route_of(db, key)?,
        // Whoever made the task did not know of the default, as when it could not read the config.
        (None, Some(default)) => Origin::new(default, None),
        _ => return Ok(()),
    };
    let route = task.route.clone().unwrap_or_default().filled_from(&stored);
    if route.target().is_some() {
        task.save_route(db, completed(db, route)?)
    } else {
        Ok(())
    }
}
