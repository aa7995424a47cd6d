//! Giving work its route, and following a chat to its new name.

use std::collections::BTreeSet;

use crate::model::{Account, Error, Origin, Platform, Result, SessionKey, Target, Task, Text};
use crate::phrase;
use crate::rules::audience::{self, Audience};
use crate::store::{
    Db, aliases, deliveries, events, flows, health, jobs, outages, sessions, streaks, task_search,
    tasks,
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

/// This process's accounts and the daemon's, which may have more in its environment.
fn accounts(db: &Db<'_>) -> Result<Vec<Account>> {
    let own = db.settings.accounts.iter().map(|it| it.account.clone());
    let daemons = health::all(db)?.into_iter().map(|it| it.account);
    Ok(own.chain(daemons).collect())
}

/// Says so if the account in `route` is none of its platform's. Where no account is known, a host may have any.
fn unknown_account(db: &Db<'_>, route: &Origin) -> Result<Option<Text>> {
    let Some(named) = &route.account_id else {
        return Ok(None);
    };
    let platform = route.channel.as_deref().map(Platform::parse_any);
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
pub(super) fn check_account(db: &Db<'_>, route: &Origin) -> Result<()> {
    unknown_account(db, route)?.map_or(Ok(()), |why| Err(Error::Refused(why)))
}

/// The same for the route that new work was given, if its caller named the account. One that it inherits is not its fault.
pub(super) fn check_named_account(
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
pub(super) fn lack_of_account(db: &Db<'_>, route: &Origin) -> Result<Option<Text>> {
    let known = accounts(db)?;
    let has_none = |platform: &Platform| {
        *platform != Platform::Console && known.iter().all(|it| it.platform != *platform)
    };
    match route.target().map(|it| it.platform()).filter(has_none) {
        Some(platform) if !known.is_empty() => Ok(Some(
            phrase!("stored-no-account", platform = platform.to_string()).into(),
        )),
        _ => unknown_account(db, route),
    }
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
