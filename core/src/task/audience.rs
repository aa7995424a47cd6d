//! Who hears of new work, decided once, when it is created.

use super::{Task, Via};
use crate::reach::{Token, TokenScope};
use crate::route::{Origin, SessionKey, Target};
use crate::settings::Settings;

/// The session that asked, and the route to it.
#[derive(Clone, Default)]
pub(crate) struct Audience {
    pub requester: Option<SessionKey>,
    pub route: Origin,
    pub via: Option<Via>,
    /// The route is `default_to`, or a job's `to`.
    pub by_default: bool,
}

impl Audience {
    /// Prefers what the caller gave, then what is `inherited` from a parent task or a flow, then `default_to`.
    /// A `session` comes with its stored route.
    pub fn choose(
        session: Option<(SessionKey, Origin)>,
        own: Origin,
        inherited: Option<Self>,
        settings: &Settings,
    ) -> Self {
        let inherit = |from: Self, own: Origin| Self {
            route: own.filled_from(&from.route),
            ..from
        };
        let mut audience = match (session, inherited) {
            (Some((key, stored)), inherited) => {
                let route = own.clone().filled_from(&route_of(&key, stored, settings));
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
            (None, None) => match &settings.default_to {
                Some(target) => inherit(Self::by_default(Origin::new(target, None)), own),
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
            audience.route.account_id = settings.only_account_of(&key.agent(), target.platform());
        }
        audience
    }

    /// With its route as the ledger has completed it. If no session asked, that conversation's did.
    pub fn settled_on(self, route: Origin, settings: &Settings) -> Self {
        let of_conversation =
            || Some(settings.session_of(route.account_id.clone(), &route.target()?));
        Self {
            requester: self.requester.or_else(of_conversation),
            route,
            ..self
        }
    }

    /// For work that nobody in particular asked for.
    pub fn by_default(route: Origin) -> Self {
        Self {
            requester: None,
            route,
            via: Some(Via::Direct),
            by_default: true,
        }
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

/// Where the session was last heard from, or else the one chat that its key names.
fn route_of(key: &SessionKey, stored: Origin, settings: &Settings) -> Origin {
    match key
        .conversation(&settings.platforms)
        .filter(|_| stored.target().is_none())
    {
        Some((target, account)) => stored.filled_from(&Origin::new(&target, account)),
        None => stored,
    }
}

fn is_elsewhere(key: &SessionKey, parent: &Audience) -> bool {
    key.names_one_conversation() && parent.requester.as_ref() != Some(key)
}

/// One more try at a route that had no chat when its task was created. A key that several conversations share is
/// never used this late, since its `stored` route is that of whoever wrote last.
pub(crate) fn late_route(task: &Task, stored: Origin, settings: &Settings) -> Option<Origin> {
    let known = match (&task.requester_session_key, &settings.default_to) {
        (Some(key), _) if key.names_one_conversation() => route_of(key, stored, settings),
        // Whoever made the task did not know of the default, as when it could not read the config.
        (None, Some(default)) => Origin::new(default, None),
        _ => return None,
    };
    Some(task.route.clone().unwrap_or_default().filled_from(&known))
        .filter(|route| route.target().is_some())
}

/// The same thread, in the chat's other name.
pub(crate) fn renamed(target: &Target, chat: &Target) -> Target {
    target
        .thread()
        .and_then(|thread| chat.in_thread(thread))
        .unwrap_or_else(|| chat.clone())
}

impl Token {
    /// Who hears of work that names no chat. For a bot that is nobody, since `default_to` is not its own.
    pub(crate) fn audience(&self) -> Option<Audience> {
        if let TokenScope::Bot(..) = self.scope {
            return Some(Audience::default());
        }
        Some(Audience::by_default(Origin::new(
            self.targets.0.first()?,
            None,
        )))
    }
}

/// An id that is nobody's makes no requester.
pub(crate) fn drop_nobody(task: &mut Task) {
    let asked = asked_in(task).or_else(|| task.route.as_ref()?.target());
    (task.requester_user_id).take_if(|user| asked.is_some_and(|it| it.platform().is_nobody(user)));
}

/// What a task starts in its own conversation was asked for by the same person.
pub(crate) fn inherit(task: &mut Task, parent: &Task) {
    if task.requester_user_id.is_none() && task.conversation == parent.conversation {
        task.requester_user_id.clone_from(&parent.requester_user_id);
        task.mention = task.mention.or(parent.mention);
    }
}

/// The conversation that the caller named, under the name that it used.
pub(crate) fn asked_in(task: &Task) -> Option<Target> {
    task.requester_origin.as_ref()?.target()
}
