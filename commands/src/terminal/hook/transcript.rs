//! What only an agent's transcript tells, since no hook is run for it.

use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use taskbell_core::json;

use super::Fields;

/// How much of the end of a transcript is searched.
const END: u64 = 1 << 20;
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// Codex runs no hook for such a turn, and `claude -p` stops the one that it starts.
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

/// The tool calls that Claude Code starts from some point on.
#[derive(Clone)]
pub struct Calls {
    transcript: PathBuf,
    read_up_to: u64,
}

impl Calls {
    pub fn from_now(input: &Fields) -> Option<Self> {
        let mut transcript = PathBuf::from(input.text("transcript_path")?);
        if let Some(subagent) = input.text("agent_id") {
            transcript.set_extension("");
            transcript.push(format!("subagents/agent-{subagent}.jsonl"));
        }
        let read_up_to = transcript.metadata().map_or(0, |file| file.len());
        Some(Self {
            transcript,
            read_up_to,
        })
    }

    pub async fn until_started(&self, tool: &str, input: &Value) {
        let mut calls = self.clone();
        loop {
            tokio::time::sleep(LOOK_AGAIN).await;
            let reading = tokio::task::spawn_blocking(move || (calls.new_lines(), calls));
            let Ok((lines, advanced)) = reading.await else {
                return std::future::pending().await;
            };
            calls = advanced;
            let lines = lines.unwrap_or_default();
            let mut entries = lines
                .lines()
                .filter_map(|line| json::read::<Value>(line).ok());
            if entries.any(|it| {
                it["type"] == "call-started"
                    && it["name"] == tool
                    && is_same_call(&it["input"], input)
            }) {
                return;
            }
        }
    }

    fn new_lines(&mut self) -> Option<String> {
        self.transcript.metadata().ok().filter(Metadata::is_file)?;
        let (mut file, mut bytes) = (File::open(&self.transcript).ok()?, Vec::new());
        file.seek(SeekFrom::Start(self.read_up_to)).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n')? + 1);
        self.read_up_to += bytes.len() as u64;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// A hook is given no id for the call, and the transcript has its input as the model wrote it: before a path was made
/// absolute, or a needless `cd` was taken off a command.
fn is_same_call(written: &Value, asked: &Value) -> bool {
    let mut fields = asked.as_object().into_iter().flatten();
    fields.all(|(name, asked)| match (&written[name], asked) {
        (Value::String(written), Value::String(asked)) => {
            asked.ends_with(written.trim_start_matches(['.', '~'])) || written.ends_with(asked)
        }
        (Value::Array(_) | Value::Object(_) | Value::Null, _) => true,
        (written, asked) => written == asked,
    })
}
