//! What a search for some words finds.

use std::collections::BTreeSet;

use crate::model::Task;

/// How much of each text is searched.
const REACH: usize = 300;

/// What a task is found by.
pub(crate) fn words_of(task: &Task) -> String {
    let names = [&task.source_id, &task.run_id, &task.host].map(Option::as_deref);
    let outcome = [&task.cause, &task.error, &task.terminal_summary].map(Option::as_deref);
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
