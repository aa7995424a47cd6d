//! A failed last turn, as an agent's transcript has it when the session ends. Codex runs no hook for such a turn, and
//! `claude -p` stops the one that it starts.

use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};

use super::input::Fields;

/// How much of the end of a transcript is searched.
const END: u64 = 1 << 20;

pub struct FailedTurn {
    pub id: Option<String>,
    pub cause: Option<String>,
}

pub fn failed_last_turn(path: &str) -> Option<FailedTurn> {
    let length = std::fs::metadata(path)
        .ok()
        .filter(Metadata::is_file)?
        .len();
    let (mut file, mut end) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(length.saturating_sub(END)))
        .ok()?;
    file.read_to_end(&mut end).ok()?;
    let end = String::from_utf8_lossy(&end);
    let newest_first: Vec<_> = end
        .lines()
        .rev()
        .filter_map(|line| Fields::parse(line).ok())
        .collect();
    of_codex(&newest_first).or_else(|| of_claude(&newest_first))
}

fn is_one_of(entry: &Fields, types: [&str; 2]) -> bool {
    entry
        .text("type")
        .is_some_and(|found| types.contains(&found.as_str()))
}

fn of_codex(entries: &[Fields]) -> Option<FailedTurn> {
    let mut events = entries.iter().filter_map(|entry| entry.object("payload"));
    let last = events.find(|event| is_one_of(event, ["task_complete", "task_started"]))?;
    Some(FailedTurn {
        cause: last.object("error")?.text("message"),
        id: last.text("turn_id"),
    })
}

fn of_claude(entries: &[Fields]) -> Option<FailedTurn> {
    let mut messages = entries
        .iter()
        .filter(|entry| is_one_of(entry, ["assistant", "user"]));
    let last = messages
        .next()
        .filter(|last| last.is_set("isApiErrorMessage"))?;
    let content = last
        .object("message")
        .map(|message| message.list("content"));
    Some(FailedTurn {
        cause: content
            .iter()
            .flatten()
            .find_map(|block| block.text("text")),
        id: messages.find_map(|message| message.text("promptId")),
    })
}
