//! The words that a task is found by, and the index of them.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::changes::Alarm;
use super::{ChangeKind, TaskService, sql};
use crate::base::Result;
use crate::db::{self, Db};
use crate::task::{self, Task};
use crate::text;

/// Changes to a commit. Small enough that a waiting write is not held up for long.
const CHANGES_AT_ONCE: u16 = 400;
/// How far the index may fall behind while nobody searches.
const LAG: Duration = Duration::from_secs(30);

impl TaskService<'_> {
    /// Keeps the index near enough to the ledger that a search has little to add. Never returns.
    pub async fn keep_indexing(self) {
        loop {
            let (mut alarm, started) = (Alarm::set(self.0, None), Instant::now());
            // Someone waits for a large cancel, and nobody for this.
            let indexed = match self.0.store().read(sql::cancel::is_cancelling).await {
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
    pub(super) async fn index_some(self) -> Result<bool> {
        let is_behind = |db: &Db<'_>| Ok(sql::search::indexed_to(db)? < db::last_change(db)?);
        Ok(self.0.store().read(is_behind).await? && self.0.store().write(index_batch).await?)
    }
}

fn index_batch(db: &Db<'_>) -> Result<bool> {
    let rows =
        sql::changes::changes_after(db, sql::search::indexed_to(db)?, None, CHANGES_AT_ONCE)?;
    let worded = rows
        .iter()
        .filter(|(_, kind, _)| matches!(kind, ChangeKind::Created | ChangeKind::Ended));
    let mut words = Vec::new();
    for place in BTreeSet::from_iter(worded.map(|&(.., place)| place)) {
        for task in task::sql::at_places(db, [place])? {
            let flow = task.parent_flow_id.as_ref();
            let goal = flow.map_or(Ok(None), |flow| sql::search::goal_of(db, flow))?;
            words.push((place, words_of(&task, goal.as_deref())));
        }
    }
    sql::search::put_words(db, &words)?;
    let cut_at = rows
        .get(usize::from(CHANGES_AT_ONCE) - 1)
        .map(|&(seq, ..)| seq);
    sql::search::mark_indexed_to(db, cut_at.map_or_else(|| db::last_change(db), Ok)?)?;
    Ok(cut_at.is_some())
}

/// How much of each text is searched.
const REACH: usize = 300;
/// Fewer characters are likelier a word than the start of an id.
const SHORTEST_ID: usize = 4;

/// What a task is found by, with the `goal` of its flow.
fn words_of(task: &Task, goal: Option<&str>) -> String {
    let names = [&task.source_id, &task.run_id, &task.host].map(Option::as_deref);
    let outcome = [task.cause(), task.error(), task.terminal_summary()]
        .map(|text| text.map(|it| it.as_str()));
    let texts = [task.label.as_deref(), goal]
        .into_iter()
        .chain(names)
        .chain(outcome);
    Vec::from_iter(texts.flatten().chain([task.task.as_str()]).map(plain)).join("\n")
}

/// The start of `text` as anyone could type it: in lower case, with no accents and no quotes.
fn plain(text: &str) -> String {
    let letters = (text[..text.floor_char_boundary(REACH)].nfkd())
        .flat_map(char::to_lowercase)
        .filter(|&c| !is_combining_mark(c) && !text::is_quote(c) && !text::is_invisible(c));
    let mut plain = String::new();
    for letter in letters {
        // Unicode does not take these apart.
        match letter {
            'ł' => plain.push('l'),
            'ø' => plain.push('o'),
            'đ' | 'ð' => plain.push('d'),
            'ħ' => plain.push('h'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            '‐'..='—' => plain.push('-'),
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'þ' => plain.push_str("th"),
            other => plain.push(other),
        }
    }
    plain
}

/// Words that must all be there, as any part of a word.
pub(crate) struct Wanted(Vec<String>);

impl Wanted {
    /// `None` if `text` has no words.
    pub fn new(text: &str) -> Option<Self> {
        let text = plain(text);
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()).map(String::from));
        (!words.is_empty()).then_some(Self(words))
    }

    /// The one word, if it could be the start of an id.
    pub fn as_id(&self) -> Option<&str> {
        match &self.0[..] {
            [word] if word.len() >= SHORTEST_ID => Some(word),
            _ => None,
        }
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
