//! `lanes`: when each conversation's queue is next worth a look. Triggers bring that forward, and the sender puts it off.

use super::db::Db;
use crate::model::{Account, Result, Target, Task, Timestamp, Track};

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
pub(crate) fn accounts(db: &Db<'_>) -> Result<Vec<String>> {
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
pub(crate) fn next(db: &Db<'_>, account: &str, track: Track) -> Result<Option<(Lane, Timestamp)>> {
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
pub(crate) fn ahead_of(db: &Db<'_>, lane: &Lane, chat: &Target) -> Result<Option<Lane>> {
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
pub(crate) fn mark_served(db: &Db<'_>, lane: &Lane) -> Result<()> {
    let sql = "UPDATE lanes SET served_at = ?4 WHERE account = ?1 AND target = ?2 AND track = ?3";
    db.execute(sql, (&lane.account, &lane.target, lane.track, db.now))
        .map(drop)
}

/// With no time, it waits until one of its rows changes.
pub(crate) fn put_off(db: &Db<'_>, lane: &Lane, until: Option<Timestamp>) -> Result<()> {
    let sql = "UPDATE lanes SET due_at = ?4 WHERE account = ?1 AND target = ?2 AND track = ?3";
    db.execute(sql, (&lane.account, &lane.target, lane.track, until))
        .map(drop)
}

pub(crate) fn remove(db: &Db<'_>, lane: &Lane) -> Result<()> {
    let sql = "DELETE FROM lanes WHERE account = ?1 AND target = ?2 AND track = ?3";
    db.execute(sql, (&lane.account, &lane.target, lane.track))
        .map(drop)
}

/// Puts the task's conversation ahead of the others.
pub(crate) fn favour(db: &Db<'_>, task: &Task) -> Result<()> {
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
pub(crate) fn reconsider(db: &Db<'_>) -> Result<()> {
    db.execute(
        "UPDATE lanes SET due_at = ?1, served_at = min(served_at, ?1) WHERE due_at IS NULL OR due_at > ?1",
        [db.now],
    )
    .map(drop)
}
