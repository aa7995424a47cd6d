//! `tokens`: the digests of secrets that have been handed out.

use crate::base::{Result, TokenName};
use crate::db::{Db, record, stored_as_json, stored_as_name, stored_as_text};
use crate::reach::{Targets, Token, TokenForm, TokenScope};

stored_as_name!(TokenForm);
stored_as_text!(TokenScope);
stored_as_json!(Targets);

record!(Token in "tokens": name, digest, form, scope, targets, created_at, expires_at);

const IN_FORCE: &str = "WHERE (expires_at IS NULL OR expires_at > ?1)";

pub(super) fn insert(db: &Db<'_>, token: &Token) -> Result<()> {
    db.execute("DELETE FROM tokens WHERE expires_at <= ?1", [db.now])?;
    db.insert(token)
}

pub(super) fn all(db: &Db<'_>) -> Result<Vec<Token>> {
    db.rows(&format!("{IN_FORCE} ORDER BY form, name"), [db.now])
}

pub(super) fn named(db: &Db<'_>, name: &TokenName) -> Result<Option<Token>> {
    db.row(&format!("{IN_FORCE} AND name = ?2"), (db.now, name))
}

pub(super) fn with_digest(db: &Db<'_>, form: TokenForm, digest: &str) -> Result<Option<Token>> {
    db.row(
        &format!("{IN_FORCE} AND form = ?2 AND digest = ?3"),
        (db.now, form, digest),
    )
}

pub(super) fn delete(db: &Db<'_>, name: &TokenName) -> Result<()> {
    db.execute("DELETE FROM tokens WHERE name = ?1", [name])
        .map(drop)
}
