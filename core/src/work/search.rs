//! Finding tasks by their words, or by when they ran.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::changes::Alarm;
use super::{ChangeKind, TaskService, sql};
use crate::base::{Result, Timestamp};
use crate::db::{self, Db};
use crate::task::{self, Cursor, Filter, Page, Task};

/// Changes to a commit. Small enough that a waiting write is not held up for long.
const CHANGES_AT_ONCE: u16 = 400;
/// How far the index may fall behind while nobody searches.
const LAG: Duration = Duration::from_secs(30);
/// How many tasks that an index names are looked at for one page.
const EFFORT: u16 = 3000;

impl TaskService<'_> {
    /// As [`Self::list`], of the tasks that have all these words. Where few of those pass the filter, a page can be
    /// short or empty, and still not the last.
    pub async fn search(self, words: &str, mut filter: Filter) -> Result<Page> {
        while self.index_some().await? {}
        let (wanted, before) = (
            Wanted::new(words),
            filter.cursor.take().map_or(i64::MAX, |at| at.seq),
        );
        let found = self.0.store().read(move |db| {
            let candidates = sql::candidates(db, &wanted, before, EFFORT)?;
            let places = Vec::from_iter(
                candidates
                    .iter()
                    .filter_map(|&(seq, has_all)| has_all.then_some(seq)),
            );
            let mut page = task::sql::page_among(db, &filter, Some(&places))?;
            let unread = candidates.get(usize::from(EFFORT) - 1);
            let unread = unread.map(|&(seq, _)| Cursor {
                created_at: Timestamp::default(),
                seq,
            });
            page.next_cursor = page.next_cursor.or(unread);
            Ok(page)
        });
        found.await
    }

    /// As [`Self::list`], of the tasks that were under way at `moment`, however long before it they began.
    pub async fn under_way_at(self, moment: Timestamp, filter: Filter) -> Result<Page> {
        let found = self.0.store().read(move |db| {
            let ended = sql::endings(db, EFFORT)?;
            let places = task::sql::under_way_at(db, moment, &ended, EFFORT)?;
            task::sql::page_among(db, &filter, Some(&places))
        });
        found.await
    }

    /// The last `limit` tasks to end, the latest first.
    pub async fn lately_ended(self, limit: u16) -> Result<Vec<Task>> {
        let ended = move |db: &Db<'_>| task::sql::at_places(db, sql::endings(db, limit)?);
        let mut tasks = self.0.store().read(ended).await?;
        // An end may be recorded late, from a receipt.
        tasks.sort_by_key(|task| Reverse(task.ended_at()));
        Ok(tasks)
    }

    /// Keeps the index near enough to the ledger that a search has little to add. Never returns.
    pub async fn keep_indexing(self) {
        loop {
            let (mut alarm, started) = (Alarm::set(self.0, None), Instant::now());
            // Someone waits for a large cancel, and nobody for this.
            let indexed = match self.0.store().read(sql::is_cancelling).await {
                Ok(true) => Ok(false),
                _ => self.index_some().await,
            };
            match indexed {
                // The ledger is left free most of the time.
                Ok(true) => sleep(started.elapsed() * 3).await,
                done => {
                    drop(
                        done.inspect_err(|error| {
                            tracing::error!("cannot index the tasks: {error}")
                        }),
                    );
                    sleep(LAG).await;
                    alarm.wait(Duration::MAX).await;
                }
            }
        }
    }

    /// Says whether there is more to do.
    async fn index_some(self) -> Result<bool> {
        let is_behind = |db: &Db<'_>| Ok(sql::indexed_to(db)? < db::last_change(db)?);
        Ok(self.0.store().read(is_behind).await? && self.0.store().write(index_batch).await?)
    }
}

fn index_batch(db: &Db<'_>) -> Result<bool> {
    let rows = sql::changes_after(db, sql::indexed_to(db)?, None, CHANGES_AT_ONCE)?;
    let worded = rows
        .iter()
        .filter(|(_, kind, _)| matches!(kind, ChangeKind::Created | ChangeKind::Ended));
    let mut words = Vec::new();
    for place in BTreeSet::from_iter(worded.map(|&(.., place)| place)) {
        words.extend(
            task::sql::at_places(db, [place])?
                .iter()
                .map(|task| (place, words_of(task))),
        );
    }
    sql::put_words(db, &words)?;
    let cut_at = rows
        .get(usize::from(CHANGES_AT_ONCE) - 1)
        .map(|&(seq, ..)| seq);
    sql::mark_indexed_to(db, cut_at.map_or_else(|| db::last_change(db), Ok)?)?;
    Ok(cut_at.is_some())
}

/// How much of each text is searched.
const REACH: usize = 300;

/// What a task is found by.
fn words_of(task: &Task) -> String {
    let names = [&task.source_id, &task.run_id, &task.host].map(Option::as_deref);
    let outcome = [task.cause(), task.error(), task.terminal_summary()]
        .map(|text| text.map(|it| it.as_str()));
    let texts = [task.label.as_deref()]
        .into_iter()
        .chain(names)
        .chain(outcome);
    let texts = texts.flatten().chain([task.task.as_str()]);
    Vec::from_iter(texts.map(|text| &text[..text.floor_char_boundary(REACH)]))
        .join("\n")
        .to_lowercase()
}

/// Words that must all be there, in any case and as any part of a word.
pub(crate) struct Wanted(Vec<String>);

impl Wanted {
    pub fn new(text: &str) -> Self {
        let text = text[..text.floor_char_boundary(REACH)].to_lowercase();
        Self(
            text.split(|c: char| c.is_whitespace() || c.is_control())
                .map(String::from)
                .collect(),
        )
    }

    pub fn is_in(&self, words: &str) -> bool {
        self.0.iter().all(|word| words.contains(word))
    }

    /// Every three characters in a row, which is what the index knows.
    pub fn trigrams(&self) -> BTreeSet<String> {
        let of_word = |word: &String| {
            Vec::from_iter(
                Vec::from_iter(word.chars())
                    .windows(3)
                    .map(String::from_iter),
            )
        };
        self.0.iter().flat_map(of_word).collect()
    }
}
