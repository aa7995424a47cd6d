//! `account_health`: the last known state of each account.

use rusqlite::params;

use super::db::Db;
use crate::model::{Account, AccountStatus, Health, Result};

pub(crate) fn set(db: &Db<'_>, account: &Account, health: &Health) -> Result<()> {
    let sql = "INSERT INTO account_health VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET since = iif(state = ?3, since, ?5), state = ?3, reason = ?4
               WHERE state <> ?3 OR reason IS NOT ?4";
    let reason = health
        .reason
        .as_ref()
        .map(|reason| db.settings.redactor.redact(reason));
    db.execute(
        sql,
        params![account.platform, account.id, health.state, reason, db.now],
    )
    .map(drop)
}

pub(crate) fn all(db: &Db<'_>) -> Result<Vec<AccountStatus>> {
    db.map(
        "SELECT platform, account_id, state, reason, since FROM account_health",
        [],
        |row| {
            let (platform, id, state, reason, since) = row.try_into()?;
            Ok(AccountStatus {
                account: Account::new(platform, id),
                health: Health { state, reason },
                since,
            })
        },
    )
}

pub(crate) fn forget(db: &Db<'_>) -> Result<()> {
    db.execute("DELETE FROM account_health", []).map(drop)
}
