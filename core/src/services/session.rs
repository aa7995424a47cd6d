//! Opening and closing sessions.

use super::handle::SessionService;
use super::routing;
use crate::model::{Error, Handle, Origin, Result, Scope, Session, SessionKey};
use crate::store::{resources, sessions};

impl SessionService<'_> {
    /// Registers or reopens a session. A `route` that says anything replaces the stored one.
    pub async fn open(self, key: SessionKey, route: Origin) -> Result<()> {
        let route = self.0.settings().admit_origin(route)?.if_any();
        self.0
            .store()
            .write(move |db| {
                (route.iter()).try_for_each(|route| routing::check_account(db, route))?;
                sessions::open(db, &key, route.as_ref())
            })
            .await
    }

    /// Closes a session. A task that it backs is lost after the grace, and what is tracked for it is cleaned up.
    pub async fn close(self, key: SessionKey) -> Result<()> {
        self.0
            .store()
            .write(move |db| sessions::close(db, &key))
            .await
    }

    /// The session, if it is registered.
    pub async fn get(self, key: SessionKey) -> Result<Option<Session>> {
        self.0.store().read(move |db| sessions::get(db, &key)).await
    }

    /// The session of the conversation that `origin` names, as a task that reports there would have it.
    pub async fn key_of(self, origin: Origin) -> Result<SessionKey> {
        let no_chat =
            || Error::Invalid("a platform alone names no session; give a chat too".into());
        let origin = Some(self.0.settings().admit_origin(origin)?)
            .filter(|origin| origin.target().is_some())
            .ok_or_else(no_chat)?;
        self.0
            .store()
            .read(move |db| {
                routing::check_account(db, &origin)?;
                routing::audience(db, None, origin, None)?
                    .requester
                    .ok_or_else(no_chat)
            })
            .await
    }

    /// Has `resource` stopped, best effort, when the task running in this session ends or the session closes.
    pub async fn track(self, key: SessionKey, resource: Handle) -> Result<()> {
        self.0
            .store()
            .write(move |db| resources::track(db, &key, &resource))
            .await
    }

    /// What a session may see. Its stored route counts only if no other conversation can have written it.
    pub async fn scope(self, session: SessionKey) -> Result<Scope> {
        self.0
            .store()
            .read(|db| {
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
