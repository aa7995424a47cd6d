//! `account_health` and `certificate`: what the resident process last knew of its accounts, and of its HTTPS.

use rusqlite::params;

use super::db::Db;
use crate::model::{Account, AccountStatus, Health, Result, Timestamp};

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

pub(crate) fn set_certificate(db: &Db<'_>, expires_at: Option<Timestamp>) -> Result<()> {
    db.execute("DELETE FROM certificate", [])?;
    db.execute(
        "INSERT INTO certificate SELECT ?1 WHERE ?1 NOT NULL",
        [expires_at],
    )
    .map(drop)
}

/// When it expires.
pub(crate) fn certificate(db: &Db<'_>) -> Result<Option<Timestamp>> {
    db.value("SELECT expires_at FROM certificate", [])
}

pub(crate) fn forget(db: &Db<'_>) -> Result<()> {
    db.execute("DELETE FROM account_health", []).map(drop)
}
