//! Staying inside the platforms' rate limits. The state is in the ledger, because senders take turns.

use std::time::Duration;

use rusqlite::params;

use crate::route::{Account, Platform, Target};
use crate::store::{Db, record};
use crate::{Result, Timestamp};

/// `burst` messages at once, and then one each `interval`.
#[derive(Clone, Copy)]
struct Rate {
    interval: Duration,
    burst: u32,
}

impl Rate {
    fn new(interval_millis: u64, burst: u32) -> Self {
        Self {
            interval: Duration::from_millis(interval_millis),
            burst,
        }
    }

    fn of_chat(chat: &Target) -> Self {
        match chat.platform() {
            // No minute then holds more than Telegram's 20 messages to a group.
            Platform::Telegram if !chat.is_direct() => Self::new(3500, 3),
            Platform::Telegram | Platform::Discord | Platform::Slack => Self::new(1000, 3),
            Platform::Console => Self::new(0, 1),
        }
    }

    fn of_account(account: &Account) -> Self {
        match account.platform {
            // No second then holds more than Telegram's 30 messages, or Discord's 50.
            Platform::Telegram => Self::new(40, 5),
            Platform::Discord | Platform::Slack => Self::new(25, 10),
            Platform::Console => Self::new(0, 1),
        }
    }
}

/// A leaky bucket for one chat, or for a whole account.
#[derive(Default)]
pub(super) struct Bucket {
    account: String,
    chat: String,
    drained_at: Timestamp,
    /// The platform's retry-after.
    pub paused_until: Timestamp,
    /// A pause after a refused token, which the next sender lifts since its token may differ.
    pub refused_until: Timestamp,
    updated_at: Timestamp,
}

record!(Bucket in "pacing": account, chat, drained_at, paused_until, refused_until, updated_at);

impl Bucket {
    pub fn load(db: &Db<'_>, account: &Account, chat: Option<&Target>) -> Result<Self> {
        let (account, chat) = (
            account.to_string(),
            chat.map(|chat| chat.chat().to_string()).unwrap_or_default(),
        );
        // A bucket from the future means that the clock stepped back, and would hold everything up by as much.
        let mut stored = db.rows(
            "WHERE account = ?1 AND chat = ?2 AND updated_at <= ?3",
            params![account, chat, db.now],
        )?;
        Ok(stored.pop().unwrap_or(Self {
            account,
            chat,
            ..Self::default()
        }))
    }

    pub fn save(&self, db: &Db<'_>) -> Result<()> {
        let values = params![
            self.account,
            self.chat,
            self.drained_at,
            self.paused_until,
            self.refused_until,
            db.now
        ];
        db.execute(
            "INSERT OR REPLACE INTO pacing VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            values,
        )
        .map(drop)
    }

    fn ready_at(&self, rate: Rate) -> Timestamp {
        (self.drained_at - rate.interval * (rate.burst - 1))
            .max(self.paused_until)
            .max(self.refused_until)
    }
}

/// The two buckets that a message to one chat passes through.
pub(super) struct Gate([(Bucket, Rate); 2]);

impl Gate {
    pub fn load(db: &Db<'_>, account: &Account, chat: &Target) -> Result<Self> {
        Ok(Self([
            (Bucket::load(db, account, Some(chat))?, Rate::of_chat(chat)),
            (Bucket::load(db, account, None)?, Rate::of_account(account)),
        ]))
    }

    /// When a notice may pass.
    pub fn opens_at(&self) -> Timestamp {
        self.0
            .iter()
            .map(|(bucket, rate)| bucket.ready_at(*rate))
            .max()
            .unwrap_or_default()
    }

    /// When a card may pass: it leaves the burst to notices.
    pub fn idle_at(&self) -> Timestamp {
        self.0
            .iter()
            .map(|(bucket, _)| bucket.drained_at)
            .fold(self.opens_at(), Timestamp::max)
    }

    pub fn pass(self, db: &Db<'_>) -> Result<()> {
        self.0.into_iter().try_for_each(|(mut bucket, rate)| {
            bucket.drained_at = bucket.drained_at.max(db.now) + rate.interval;
            bucket.save(db)
        })
    }
}
