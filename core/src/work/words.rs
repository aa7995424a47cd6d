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
        let texts = sql::search::texts_of(db, place, plain)?;
        words.extend(texts.map(|texts| (place, texts.join("\n"))));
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

/// The start of `text` as anyone could type it: in lower case, with no accents and no quotes.
fn plain(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(REACH)];
    let is_typed = |c: char| !text::is_quote(c) && !text::is_invisible(c);
    // Most text is ASCII, which has nothing to take apart.
    if start.is_ascii() {
        let mut plain = start.to_ascii_lowercase();
        plain.retain(is_typed);
        return plain;
    }
    let letters = start.nfkd().flat_map(char::to_lowercase);
    let mut plain = String::new();
    for letter in letters.filter(|&c| !is_combining_mark(c) && is_typed(c)) {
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

    /// The index knows every three characters in a row. Every second of those covers a word, and is half the work.
    pub fn trigrams(&self) -> BTreeSet<String> {
        let of_word = |word: &String| {
            let letters = Vec::from_iter(word.chars());
            let covering = letters
                .windows(3)
                .step_by(2)
                .chain(letters.windows(3).last());
            Vec::from_iter(covering.map(String::from_iter))
        };
        self.0.iter().flat_map(of_word).collect()
    }
}
