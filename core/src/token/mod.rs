//! Handing out tokens, and taking them back. The ledger never sees a secret, only its digest.

mod sql;

use crate::base::{Error, Result, TaskId, TokenName};
use crate::db::Db;
use crate::reach::{Targets, Token, TokenForm, TokenScope};
use crate::registry::service;
use crate::route::{Origin, Target};
use crate::session;

service! {
    /// Tokens for the API and the page.
    tokens -> TokenService
}

impl TokenService<'_> {
    /// Adds a token for the API. It takes over whatever a revoked one of its name has made.
    pub async fn create(
        self,
        name: TokenName,
        scope: TokenScope,
        to: Vec<Target>,
        digest: String,
    ) -> Result<Token> {
        if !to.is_empty() && scope != TokenScope::Worker {
            return Err(Error::Invalid(
                "only a worker's token can be held to some chats; leave out --to".into(),
            ));
        }
        for target in &to {
            self.0.check_route(&Origin::new(target, None)).await?;
        }
        let created = self.0.store().write(move |db| {
            if sql::named(db, &name)?.is_some() {
                return Err(Error::refused(format!(
                    "there is a token named {name}; revoke it first, or choose another name"
                )));
            }
            let token = Token {
                name,
                scope,
                targets: Targets(to),
                ..new(db, TokenForm::Bearer, digest)
            };
            sql::insert(db, &token).map(|()| token)
        });
        created.await
    }

    /// Adds a link that signs one browser in.
    pub async fn create_link(self, digest: String) -> Result<()> {
        self.0
            .store()
            .write(move |db| sql::insert(db, &new(db, TokenForm::Link, digest)))
            .await
    }

    /// Uses up a link, and in its place adds a browser's cookie. Says whether the link was good.
    pub async fn sign_in(self, link: String, cookie: String) -> Result<bool> {
        let signed_in = self.0.store().write(move |db| {
            let Some(link) = sql::with_digest(db, TokenForm::Link, &link)? else {
                return Ok(false);
            };
            sql::delete(db, &link.name)?;
            sql::insert(db, &new(db, TokenForm::Browser, cookie)).map(|()| true)
        });
        signed_in.await
    }

    /// The token in force that has this digest, with its chats under the names that they have now.
    pub async fn with_digest(self, form: TokenForm, digest: String) -> Result<Option<Token>> {
        let found = self.0.store().read(move |db| {
            let mut token = sql::with_digest(db, form, &digest)?;
            for target in token.iter_mut().flat_map(|token| &mut token.targets.0) {
                *target = session::sql::current_name(db, target)?;
            }
            Ok(token)
        });
        found.await
    }

    /// Those that are in force.
    pub async fn list(self) -> Result<Vec<Token>> {
        self.0.store().read(sql::all).await
    }

    /// Makes a token useless from now on, and returns it as it was.
    pub async fn revoke(self, name: TokenName) -> Result<Token> {
        let revoked = self.0.store().write(move |db| {
            let unknown = || {
                Error::not_found(format!(
                    "there is no token named {name}; see `taskbell token list`"
                ))
            };
            let token = sql::named(db, &name)?.ok_or_else(unknown)?;
            sql::delete(db, &name).map(|()| token)
        });
        revoked.await
    }
}

fn new(db: &Db<'_>, form: TokenForm, digest: String) -> Token {
    Token {
        name: TokenName(format!("{form}-{}", TaskId::random().short())),
        form,
        scope: TokenScope::Admin,
        targets: Targets::default(),
        created_at: db.now,
        expires_at: form.lifetime().map(|lifetime| db.now + lifetime),
        digest,
    }
}
