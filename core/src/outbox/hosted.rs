//! What a host asks of the outbox: to declare its account, and to fetch and settle that account's messages.

use std::sync::Arc;
use std::time::Duration;

use super::rules::Attempt;
use super::{OutboxService, settle, sql};
use crate::base::{Error, Result};
use crate::channel::{AccountState, Channel, Health};
use crate::db::Db;
use crate::host::{HostChannel, Hosts, Outgoing, Settlement};
use crate::message::LocalFile;
use crate::route::{Account, Platform};
use crate::settings::{Declaration, HostedAccount, Settings};
use crate::{limits, notice, session, task};

impl OutboxService<'_> {
    /// Has a host send for `account` from now on, or replaces what it has said of it. What was held for it then goes.
    pub async fn host(self, account: Account, declared: Declaration) -> Result<HostedAccount> {
        declared.settings_of(account.clone())?;
        let mut configured = self.0.settings().accounts.iter();
        if account.platform == Platform::CONSOLE || configured.any(|it| it.account == account) {
            return Err(Error::refused(format!(
                "taskbell itself sends for {account}; remove it from the config and the daemon's environment, or choose another accountId"
            )));
        }
        self.0.hosts().welcome(&account);
        let hosted = HostedAccount { account, declared };
        let write = self.0.store().write(move |db| {
            let others = db
                .settings
                .hosted()
                .filter(|it| it.account != hosted.account);
            if others.count() >= limits::HOSTED_ACCOUNTS {
                return Err(Error::too_large(format!(
                    "hosts may send for {} accounts; delete one that is no longer used",
                    limits::HOSTED_ACCOUNTS
                )));
            }
            sql::save_hosted(db, &hosted)?;
            resume(db, &hosted.account).map(|()| hosted)
        });
        let hosted = write.await?;
        // Only a later transaction knows the account, so the sender must not see these any sooner.
        self.0
            .store()
            .write(settle::release_held_for_account)
            .await?;
        Ok(hosted)
    }

    /// Forgets a hosted account. Its notices are held from now on, until it is declared again or they are sent elsewhere.
    pub async fn forget_host(self, account: Account) -> Result<HostedAccount> {
        let write = self.0.store().write(move |db| {
            let declared = declaration_of(db.settings, &account)?;
            sql::delete_hosted(db, &account)?;
            db.wakes.work();
            Ok(HostedAccount { account, declared })
        });
        let forgotten = write.await?;
        self.0.hosts().withdraw(Some(&forgotten.account));
        Ok(forgotten)
    }

    /// What the account's host is to send now, waiting up to `patience` for something.
    pub async fn fetch(self, account: Account, patience: Duration) -> Result<Vec<Outgoing>> {
        declaration_of(self.0.with_hosted_accounts().await?.settings(), &account)?;
        if self.0.hosts().welcome(&account) {
            let account = account.clone();
            self.0.store().write(move |db| resume(db, &account)).await?;
        }
        Ok(self.0.hosts().fetch(&account, patience).await)
    }

    /// Takes a host's word on a message that it fetched.
    pub fn settle(self, id: &str, settlement: Settlement) -> Result<()> {
        self.0
            .hosts()
            .settle(id, settlement, |account| self.is_within_reach(account))
    }

    /// The file of a message that a host has fetched.
    pub fn file_of(self, id: &str) -> Result<LocalFile> {
        self.0
            .hosts()
            .file(id, |account| self.is_within_reach(account))
    }

    fn is_within_reach(self, account: &Account) -> bool {
        (self.0.store().token.as_ref()).is_none_or(|token| token.scope.covers(account))
    }
}

fn declaration_of(settings: &Settings, account: &Account) -> Result<Declaration> {
    settings.account(account).hosted.ok_or_else(|| {
        Error::not_found(format!(
            "no host sends for {account}; declare it with PUT /v1/accounts/{}/{}",
            account.platform, account.id
        ))
    })
}

/// The host is back, so what failed for want of it need not wait out its pause.
fn resume(db: &Db<'_>, account: &Account) -> Result<()> {
    db.wakes.work();
    sql::hurry_failing(db, account)?;
    session::sql::set_health(db, account, &Health::new(AccountState::Connected))
}

/// A channel for each hosted account.
pub(super) fn channels<'a>(
    db: &Db<'a>,
    hosts: &'a Hosts,
) -> impl Iterator<Item = HostChannel> + use<'a> {
    let settings = db.settings;
    (settings.hosted()).map(move |it| hosts.channel(it.clone(), settings.host_deadline))
}

/// The channel that makes `attempt`, if its account is hosted.
pub(super) fn channel_for(
    db: &Db<'_>,
    hosts: &Hosts,
    attempt: &Attempt,
) -> Result<Option<Arc<dyn Channel>>> {
    let Some(account) = db
        .settings
        .hosted()
        .find(|it| it.account == attempt.account)
    else {
        return Ok(None);
    };
    let task = match notice::sql::get(db, attempt.notice)? {
        Some(notice) => task::sql::get(db, &notice.task_id)?,
        None => None,
    };
    let channel = hosts.channel(account.clone(), db.settings.host_deadline);
    Ok(Some(Arc::new(channel.by(task.and_then(|task| task.route)))))
}
