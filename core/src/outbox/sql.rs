//! When each conversation's queue is next worth a look, how much of its pace a chat has used, and which chats cannot be reached.

use rusqlite::params;

use super::rules::{Bucket, Escalation};
use crate::base::{AccountId, Result, Timestamp};
use crate::db::{Db, record, stored_as_json};
use crate::notice::{self, Notice, QUEUED, Track};
use crate::route::{Account, Target};
use crate::settings::HostedAccount;
use crate::task::Task;

/// One queue of one conversation on one bot. It is text, since a damaged row has a lane too.
pub(crate) struct Lane {
    pub account: String,
    pub target: String,
    pub track: Track,
}

impl Lane {
    pub fn account_id(&self) -> &str {
        self.account.split_once('.').map_or("", |(_, id)| id)
    }
}

/// The accounts that have lanes, as [`Account`] prints them. One that ends in its dot is yet to be chosen.
pub(super) fn accounts(db: &Db<'_>) -> Result<Vec<String>> {
    let mut accounts = Vec::new();
    while let Some(next) = db.value(
        "SELECT min(account) FROM lanes WHERE account > ?1",
        [accounts.last().map_or("", String::as_str)],
    )? {
        accounts.push(next);
    }
    Ok(accounts)
}

/// The account's lane that is due soonest, and when.
pub(super) fn next_lane(
    db: &Db<'_>,
    account: &str,
    track: Track,
) -> Result<Option<(Lane, Timestamp)>> {
    let sql = "SELECT CAST(target AS TEXT), due_at FROM lanes INDEXED BY lanes_due
               WHERE account = ?1 AND track = ?2 AND due_at NOT NULL ORDER BY due_at LIMIT 1";
    let found = db.map(sql, (account, track), |row| row.try_into())?.pop();
    Ok(found.map(|(target, due)| {
        (
            Lane {
                account: account.into(),
                target,
                track,
            },
            due,
        )
    }))
}

/// The lane of another topic in `chat` that is due too, if it is that one's turn before `lane`'s.
pub(super) fn ahead_of(db: &Db<'_>, lane: &Lane, chat: &Target) -> Result<Option<Lane>> {
    const DUE: &str =
        "SELECT target, served_at, rowid AS place FROM lanes INDEXED BY lanes_by_target
                       WHERE account = ?1 AND track = ?2 AND due_at <= ?3";
    // A target in a chat goes on with `:thread:` or `:topic:`.
    let sql = format!(
        "{DUE} AND target = ?4 UNION ALL {DUE} AND target > ?4 || ':t' AND target < ?4 || ':u'
         ORDER BY served_at, place LIMIT 1"
    );
    let first: Option<String> = db.value(&sql, (&lane.account, lane.track, db.now, chat))?;
    Ok(first.filter(|it| *it != lane.target).map(|target| Lane {
        account: lane.account.clone(),
        target,
        track: lane.track,
    }))
}

/// Sends the lane to the back of its chat's turns.
pub(super) fn mark_served(db: &Db<'_>, lane: &Lane) -> Result<()> {
    let sql = "UPDATE lanes SET served_at = ?4 WHERE account = ?1 AND target = ?2 AND track = ?3";
    db.execute(sql, (&lane.account, &lane.target, lane.track, db.now))
        .map(drop)
}

/// With no time, it waits until one of its rows changes.
pub(super) fn put_off(db: &Db<'_>, lane: &Lane, until: Option<Timestamp>) -> Result<()> {
    let sql = "UPDATE lanes SET due_at = ?4 WHERE account = ?1 AND target = ?2 AND track = ?3";
    db.execute(sql, (&lane.account, &lane.target, lane.track, until))
        .map(drop)
}

pub(super) fn remove_lane(db: &Db<'_>, lane: &Lane) -> Result<()> {
    let sql = "DELETE FROM lanes WHERE account = ?1 AND target = ?2 AND track = ?3";
    db.execute(sql, (&lane.account, &lane.target, lane.track))
        .map(drop)
}

/// Puts the task's conversation ahead of the others.
pub(super) fn favour(db: &Db<'_>, task: &Task) -> Result<()> {
    let Some((target, id)) = task.conversation.as_ref().zip(task.account_id()) else {
        return Ok(());
    };
    let sql = "UPDATE lanes SET due_at = -1, served_at = -1 WHERE account = ?1 AND target = ?2 AND due_at <= ?3";
    db.execute(
        sql,
        (
            Account::new(target.platform(), id.clone()).to_string(),
            target,
            db.now,
        ),
    )
    .map(drop)
}

/// Makes every lane due, for when the reasons that they were put off may no longer hold.
pub(super) fn reconsider(db: &Db<'_>) -> Result<()> {
    db.execute(
        "UPDATE lanes SET due_at = ?1, served_at = min(served_at, ?1) WHERE due_at IS NULL OR due_at > ?1",
        [db.now],
    )
    .map(drop)
}

/// What is next in a lane.
pub(crate) enum Head {
    Notice(Box<Notice>),
    /// It waits for an attempt that is under way in its conversation, or for the notices that are queued there.
    Busy,
    Empty,
}

pub(super) fn head(db: &Db<'_>, lane: &Lane) -> Result<Head> {
    const HERE: &str = "target IS nullif(?1, '') AND account_id IS nullif(?2, '') AND track = ?3";
    let here = |track| (&lane.target, lane.account_id(), track);
    let any = |rows: &str, track| {
        let sql = format!("SELECT 1 FROM deliveries {rows} AND {HERE}");
        db.exists(&sql, here(track))
    };
    for &other in Track::ALL.iter().filter(|it| lane.track.waits_for(**it)) {
        if any(
            "INDEXED BY deliveries_by_state WHERE state = 'sending'",
            other,
        )? {
            return Ok(Head::Busy);
        }
    }
    if lane.track != Track::Notices && any(QUEUED, Track::Notices)? {
        return Ok(Head::Busy);
    }
    let (rows, order) = match lane.track {
        Track::Notices | Track::Files => (QUEUED, "id"),
        Track::Stragglers => (QUEUED, "due_at"),
        Track::FirstCards | Track::LastEdits | Track::Edits => (
            "INDEXED BY cards_by_lane WHERE state = 'pending' AND kind = 'card'",
            "due_at",
        ),
    };
    let first = format!("{rows} AND {HERE} ORDER BY {order} LIMIT 1");
    while any(rows, lane.track)? {
        if let Some(notice) = notice::sql::readable(db, &first, here(lane.track))?.pop() {
            return Ok(Head::Notice(Box::new(notice)));
        }
    }
    Ok(Head::Empty)
}

pub(super) fn to_escalate(
    db: &Db<'_>,
    account: &Account,
    which: &Escalation<'_>,
) -> Result<Vec<Notice>> {
    let place = if which.only_in.is_some() {
        "target = ?1"
    } else {
        "?1 IS NULL"
    };
    let clause = format!(
        "{QUEUED} AND {place} AND lane_account = ?2 AND NOT escalated AND created_at <= ?3"
    );
    db.rows(
        &clause,
        params![which.only_in, account.to_string(), which.made_by],
    )
}

record!(Bucket in "pacing": account, chat, drained_at, paused_until, refused_until, updated_at);

/// With no chat, the account's own.
pub(super) fn bucket(db: &Db<'_>, account: &Account, chat: Option<&Target>) -> Result<Bucket> {
    let (account, chat) = (
        account.to_string(),
        chat.map(|chat| chat.chat().to_string()).unwrap_or_default(),
    );
    // A bucket from the future means that the clock stepped back, and would hold everything up by as much.
    let mut stored = db.rows(
        "WHERE account = ?1 AND chat = ?2 AND updated_at <= ?3",
        params![account, chat, db.now],
    )?;
    Ok(stored.pop().unwrap_or(Bucket {
        account,
        chat,
        ..Bucket::default()
    }))
}

pub(super) fn save_bucket(db: &Db<'_>, bucket: &Bucket) -> Result<()> {
    let values = params![
        bucket.account,
        bucket.chat,
        bucket.drained_at,
        bucket.paused_until,
        bucket.refused_until,
        db.now
    ];
    db.execute(
        "INSERT OR REPLACE INTO pacing VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        values,
    )
    .map(drop)
}

/// Ends the pauses after refused tokens.
pub(super) fn forgive(db: &Db<'_>) -> Result<()> {
    db.execute(
        "UPDATE pacing SET refused_until = 0 WHERE refused_until > ?1",
        [db.now],
    )
    .map(drop)
}

pub(crate) fn forget_buckets_before(db: &Db<'_>, cutoff: Timestamp) -> Result<()> {
    db.execute(
        "DELETE FROM pacing WHERE max(drained_at, paused_until, refused_until) < ?1",
        [cutoff],
    )
    .map(drop)
}

/// Says whether that is news.
pub(super) fn begin_outage(
    db: &Db<'_>,
    target: &Target,
    account: &AccountId,
    since: Timestamp,
) -> Result<bool> {
    let sql = "INSERT OR IGNORE INTO outages VALUES (?1, ?2, ?3, ?4)";
    Ok(db.execute(sql, (target.chat(), account, target, since))? > 0)
}

/// The conversation that failed first, and when.
pub(super) fn outage_of(
    db: &Db<'_>,
    chat: &Target,
    account: &AccountId,
) -> Result<Option<(Target, Timestamp)>> {
    let sql = "SELECT target, since FROM outages WHERE chat = ?1 AND account_id = ?2";
    let rows = db.map(sql, (chat, account), |row| Ok(row.try_into().ok()))?;
    Ok(rows.into_iter().flatten().next())
}

pub(super) fn end_outage(db: &Db<'_>, chat: &Target, account: &AccountId) -> Result<()> {
    let sql = "DELETE FROM outages WHERE chat = ?1 AND account_id = ?2";
    db.execute(sql, (chat, account)).map(drop)
}

pub(super) fn rename_outages(db: &Db<'_>, old: &Target, new: &Target) -> Result<()> {
    let sql = "UPDATE OR REPLACE outages SET chat = ?2, target = ?2 || substr(target, length(?1) + 1) WHERE chat = ?1";
    db.execute(sql, [old, new]).map(drop)
}

stored_as_json!(HostedAccount);

pub(super) fn save_hosted(db: &Db<'_>, hosted: &HostedAccount) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO hosted_accounts VALUES (?1, ?2)";
    db.execute(sql, (hosted.account.to_string(), hosted))
        .map(drop)
}

pub(super) fn delete_hosted(db: &Db<'_>, account: &Account) -> Result<()> {
    db.execute(
        "DELETE FROM hosted_accounts WHERE account = ?1",
        [account.to_string()],
    )?;
    let health = "DELETE FROM account_health WHERE platform = ?1 AND account_id = ?2";
    db.execute(health, (account.platform, &account.id))
        .map(drop)
}

/// Ends the back-off of the account's notices and cards.
pub(super) fn hurry_failing(db: &Db<'_>, account: &Account) -> Result<()> {
    let sql = "UPDATE deliveries SET due_at = ?1
               WHERE state = 'pending' AND due_at > ?1 AND failing_since NOT NULL AND lane_account = ?2";
    db.execute(sql, (db.now, account.to_string())).map(drop)
}
