//! What the ledger remembers of people writing to it.

use rusqlite::params;

use crate::channel::Inbound;
use crate::route::{Origin, aliases, sessions};
use crate::task::Scope;
use crate::{Registry, Result};

impl Registry {
    /// What the conversation of an inbound request may see. This writes nothing.
    pub fn scope_of(&self, inbound: &Inbound) -> Scope {
        let Inbound {
            account,
            conversation,
            ..
        } = inbound;
        Scope {
            session: self
                .settings()
                .session_of(Some(account.id.clone()), conversation),
            conversation: Some((conversation.clone(), Some(account.id.clone()))),
        }
    }

    /// Stores where an accepted request came from as its session's route, and any other name for its chat.
    pub async fn remember(&self, inbound: &Inbound) -> Result<()> {
        let session = self.scope_of(inbound).session;
        let Inbound {
            account,
            conversation,
            alias,
            ..
        } = inbound.clone();
        self.write(move |db| {
            alias
                .iter()
                .try_for_each(|alias| aliases::learn(db, &account, alias, &conversation))?;
            sessions::open(
                db,
                &session,
                Some(&Origin::new(&conversation, Some(account.id))),
            )
        })
        .await
    }

    /// Whether this is the first time that the event has been seen, so that a command acts once.
    pub async fn is_first_delivery(&self, inbound: &Inbound) -> Result<bool> {
        let event = format!("{} {}", inbound.account, inbound.event_id);
        let sql = "INSERT OR IGNORE INTO chat_events VALUES (?1, ?2)";
        self.write(move |db| Ok(db.execute(sql, params![event, db.now])? > 0))
            .await
    }
}
