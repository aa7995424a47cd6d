//! Sessions, where each was last heard from, and the route that this gives their work.

pub(crate) mod sql;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::{AccountId, Error, Result, Timestamp};
use crate::db::Db;
use crate::phrase;
use crate::registry::service;
use crate::route::{Account, Origin, Platform, SessionKey, ThreadId};
use crate::task::{self, Audience, Handle, Scope, Task, audience};
use crate::text::Text;

service! {
    /// Sessions, and where they were last heard from.
    sessions -> SessionService
}

/// What is known of a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Session {
    /// Its key.
    pub session_key: SessionKey,
    /// Where it was last heard from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Origin>,
    /// Whether it has been closed.
    pub closed: bool,
    /// When it last changed.
    pub updated_at: Timestamp,
}

/// A session's route under the names that OpenClaw stores it by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct LastRoute {
    /// The platform.
    pub last_channel: Option<String>,
    /// The chat.
    pub last_to: Option<String>,
    /// The bot account.
    pub last_account_id: Option<AccountId>,
    /// The thread or topic.
    pub last_thread_id: Option<ThreadId>,
}

impl From<LastRoute> for Origin {
    fn from(last: LastRoute) -> Self {
        Self {
            channel: last.last_channel,
            to: last.last_to,
            account_id: last.last_account_id,
            thread_id: last.last_thread_id,
            reply_to_id: None,
        }
    }
}

impl SessionService<'_> {
    /// Registers or reopens a session. A `route` that says anything replaces the stored one.
    pub async fn open(self, key: SessionKey, route: Origin) -> Result<()> {
        let mut route = self.0.admit_origin(route).await?;
        self.0
            .store()
            .token
            .iter()
            .for_each(|token| token.fill_account(&mut route));
        let route = route.if_any();
        self.0
            .store()
            .write(move |db| {
                (route.iter()).try_for_each(|route| check_account(db, route))?;
                check_reach(db, &key, route.as_ref())?;
                sql::open(db, &key, route.as_ref())
            })
            .await
    }

    /// Closes a session. A task that it backs is lost after the grace, and what is tracked for it is cleaned up.
    pub async fn close(self, key: SessionKey) -> Result<()> {
        let close =
            move |db: &Db<'_>| check_reach(db, &key, None).and_then(|()| sql::close(db, &key));
        self.0.store().write(close).await
    }

    /// The session, if it is registered.
    pub async fn get(self, key: SessionKey) -> Result<Option<Session>> {
        self.0.store().read(move |db| sql::get(db, &key)).await
    }

    /// The session of the conversation that `origin` names, as a task that reports there would have it.
    pub async fn key_of(self, origin: Origin) -> Result<SessionKey> {
        let no_chat =
            || Error::Invalid("a platform alone names no session; give a chat too".into());
        let origin = Some(self.0.admit_origin(origin).await?)
            .filter(|origin| origin.target().is_some())
            .ok_or_else(no_chat)?;
        self.0
            .store()
            .read(move |db| {
                check_account(db, &origin)?;
                audience(db, None, origin, None)?
                    .requester
                    .ok_or_else(no_chat)
            })
            .await
    }

    /// Has `resource` stopped, best effort, when the task running in this session ends or the session closes.
    pub async fn track(self, key: SessionKey, resource: Handle) -> Result<()> {
        self.0
            .store()
            .write(move |db| sql::track(db, &key, &resource))
            .await
    }

    /// What a session may see. Its stored route counts only if no other conversation can have written it.
    pub async fn scope(self, session: SessionKey) -> Result<Scope> {
        self.0
            .store()
            .read(|db| {
                let route = sql::stored_route(db, &session)?;
                let target = route.target().filter(|_| session.names_one_conversation());
                Ok(Scope {
                    conversation: target.map(|target| (target, route.account_id)),
                    person: None,
                    session,
                })
            })
            .await
    }
}

/// Several accounts can share an agent, so a bot's token may change only a session that leads to its own.
fn check_reach(db: &Db<'_>, key: &SessionKey, new: Option<&Origin>) -> Result<()> {
    let Some(token) = db.token else {
        return Ok(());
    };
    token.check_session(key, db.settings)?;
    let stored = sql::stored_route(db, key)?;
    (new.into_iter().chain([&stored])).try_for_each(|route| token.check_route(route, db.settings))
}

pub(crate) fn audience(
    db: &Db<'_>,
    session: Option<SessionKey>,
    own: Origin,
    inherited: Option<Audience>,
) -> Result<Audience> {
    let session = session
        .map(|key| sql::stored_route(db, &key).map(|stored| (key, stored)))
        .transpose()?;
    let chosen = Audience::choose(session, own, inherited, db.settings);
    let route = completed(db, chosen.route.clone())?;
    Ok(chosen.settled_on(route, db.settings))
}

/// `route` in its canonical form, with its account chosen if it names none.
fn completed(db: &Db<'_>, route: Origin) -> Result<Origin> {
    Ok(db.settings.with_account(sql::canonical(db, route)?))
}

/// This process's accounts and the daemon's, which may have more in its environment.
fn accounts(db: &Db<'_>) -> Result<Vec<Account>> {
    let own = db.settings.accounts.iter().map(|it| it.account.clone());
    let daemons = sql::health_of_accounts(db)?
        .into_iter()
        .map(|it| it.account);
    Ok(own.chain(daemons).collect())
}

/// Says so if the account in `route` is none of its platform's. Where no account is known, a host may have any.
fn unknown_account(db: &Db<'_>, route: &Origin) -> Result<Option<Text>> {
    let Some(named) = &route.account_id else {
        return Ok(None);
    };
    let platform = route.channel.as_deref().map(str::parse::<Platform>);
    let platform = platform.transpose()?;
    let mut known = accounts(db)?;
    known.retain(|it| platform.is_none_or(|platform| it.platform == platform));
    let ids = BTreeSet::from_iter(known.iter().map(|it| it.id.as_str()));
    if ids.is_empty() || ids.contains(named.as_str()) {
        return Ok(None);
    }
    let account = platform.map_or(named.to_string(), |platform| format!("{platform}.{named}"));
    let known = Vec::from_iter(ids).join(", ");
    let why = phrase!("stored-unknown-account", account = account, known = known);
    Ok(Some(why.into()))
}

/// Refuses a mistyped account now, while its caller is there to be told.
pub(crate) fn check_account(db: &Db<'_>, route: &Origin) -> Result<()> {
    unknown_account(db, route)?.map_or(Ok(()), |why| Err(Error::Refused(why)))
}

/// The same for the route that new work was given, if its caller named the account. One that it inherits is not its fault.
pub(crate) fn check_named_account(
    db: &Db<'_>,
    own: Option<&Origin>,
    session: Option<&SessionKey>,
    route: &Origin,
) -> Result<()> {
    let in_key = || session?.conversation(&db.settings.platforms)?.1;
    let named = own.and_then(|own| own.account_id.clone()).or_else(in_key);
    match named == route.account_id {
        true => check_account(db, route),
        false => Ok(()),
    }
}

/// Why no known account could send by `route`.
pub(crate) fn lack_of_account(db: &Db<'_>, route: &Origin) -> Result<Option<Text>> {
    let known = accounts(db)?;
    let has_none = |platform: &Platform| {
        *platform != Platform::CONSOLE && known.iter().all(|it| it.platform != *platform)
    };
    match route.target().map(|it| it.platform()).filter(has_none) {
        Some(platform) if !known.is_empty() => Ok(Some(
            phrase!("stored-no-account", platform = platform.to_string()).into(),
        )),
        _ => unknown_account(db, route),
    }
}

pub(crate) fn reroute(db: &Db<'_>, task: &mut Task, route: Origin) -> Result<()> {
    task.set_route(completed(db, route)?);
    task::sql::save_route(db, task)
}

/// Tries once more to complete a route that has no chat.
pub(crate) fn refill(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if task.conversation.is_some() {
        return Ok(());
    }
    let stored = task
        .requester_session_key
        .as_ref()
        .map(|key| sql::stored_route(db, key))
        .transpose()?;
    match audience::late_route(task, stored.unwrap_or_default(), db.settings) {
        Some(route) => reroute(db, task, route),
        None => Ok(()),
    }
}
