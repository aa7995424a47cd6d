//! `account_positions`: how far each account has read its platform's events.

use super::db::Db;
use crate::model::{Account, Result};

pub(crate) fn get(db: &Db<'_>, account: &Account) -> Result<Option<String>> {
    let sql = "SELECT position FROM account_positions WHERE account = ?1";
    db.value(sql, [account.to_string()])
}

pub(crate) fn set(db: &Db<'_>, account: &Account, position: &str) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO account_positions VALUES (?1, ?2)";
    db.execute(sql, (account.to_string(), position)).map(drop)
}
