//! What only an agent's transcript tells, since no hook is run for it.

use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::event::Fields;

/// How much of the end of a transcript is searched.
const END: u64 = 1 << 20;
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// Codex runs no hook for such a turn, and `claude -p` stops the one that it starts.
pub struct FailedTurn {
    pub id: Option<String>,
    pub cause: Option<String>,
}

pub fn failed_last_turn(path: &Path) -> Option<FailedTurn> {
    let mut newest_first = Tail::from_near_end(path.into()).read()?;
    newest_first.reverse();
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

/// How Codex says that a turn is over.
pub enum CodexEnd {
    /// With its last message.
    Completed(Option<String>),
    Failed(Option<String>),
    Aborted,
}

pub fn end_of_codex_turn(entries: &[Fields], id: &str) -> Option<CodexEnd> {
    let mut events = entries.iter().filter_map(|entry| entry.object("payload"));
    let end = events.find(|event| {
        is_one_of(event, ["task_complete", "turn_aborted"])
            && event.text("turn_id").as_deref() == Some(id)
    })?;
    Some(match end.object("error") {
        _ if end.text("type")? == "turn_aborted" => CodexEnd::Aborted,
        Some(error) => CodexEnd::Failed(error.text("message")),
        None => CodexEnd::Completed(end.text("last_agent_message")),
    })
}

/// Whether a call has given its output, or the turn is over. A command that goes on gives its first within seconds.
pub fn shows_codex_go_on(entries: &[Fields]) -> bool {
    let mut events = entries.iter().filter_map(|entry| entry.object("payload"));
    events.any(|event| {
        is_one_of(&event, ["function_call_output", "custom_tool_call_output"])
            || is_one_of(&event, ["task_complete", "turn_aborted"])
    })
}

/// Whether it is the transcript of `codex exec`.
pub fn is_of_exec(path: &Path) -> bool {
    let source = || {
        let mut first = String::new();
        BufReader::new(open(path)?.take(END))
            .read_line(&mut first)
            .ok()?;
        Fields::parse(&first)
            .ok()?
            .object("payload")?
            .text("source")
    };
    source().as_deref() == Some("exec")
}

/// Claude Code leaves no mark of an early Esc in a `transcript`, but keeps each process's status in a file nearby.
pub fn is_claude_idle(transcript: &Path, pid: i32) -> Option<bool> {
    let path = transcript
        .ancestors()
        .nth(3)?
        .join(format!("sessions/{pid}.json"));
    let text = std::io::read_to_string(open(&path)?.take(END)).ok()?;
    Some(Fields::parse(&text).ok()?.text("status")? == "idle")
}

pub fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// Opening a pipe could block for ever.
fn open(path: &Path) -> Option<File> {
    path.metadata().ok().filter(Metadata::is_file)?;
    File::open(path).ok()
}

/// What is written to a transcript from some point on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tail {
    path: PathBuf,
    read_up_to: u64,
}

impl Tail {
    /// Of the agent or the subagent that an event is from.
    pub fn from_now(input: &Fields) -> Option<Self> {
        let mut path = PathBuf::from(input.text("transcript_path")?);
        if let (Some(subagent), None) = (input.text("agent_id"), input.text("turn_id")) {
            path.set_extension("");
            path.push(format!("subagents/agent-{subagent}.jsonl"));
        }
        let read_up_to = length(&path);
        Some(Self { path, read_up_to })
    }

    pub fn from_near_end(path: PathBuf) -> Self {
        let read_up_to = length(&path).saturating_sub(END);
        Self { path, read_up_to }
    }

    pub fn position(&self) -> u64 {
        self.read_up_to
    }

    /// Those that have been added since the last call.
    pub async fn entries(&mut self) -> Vec<Fields> {
        let mut tail = self.clone();
        match tokio::task::spawn_blocking(move || (tail.read(), tail)).await {
            Ok((entries, advanced)) => {
                *self = advanced;
                entries.unwrap_or_default()
            }
            Err(_) => Vec::new(),
        }
    }

    /// A last line that is not whole yet is read again next time.
    fn read(&mut self) -> Option<Vec<Fields>> {
        let (mut file, mut bytes) = (open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.read_up_to)).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        let last_end = bytes.iter().rposition(|&byte| byte == b'\n');
        self.read_up_to += last_end.map_or(0, |at| at as u64 + 1);
        let text = String::from_utf8_lossy(&bytes);
        Some(
            text.lines()
                .filter_map(|line| Fields::parse(line).ok())
                .collect(),
        )
    }

    /// Returns once Claude Code has started this call.
    pub async fn until_started(mut self, tool: &str, input: &Value) {
        let is_it = |entry: &Fields| {
            entry.text("type").as_deref() == Some("call-started")
                && entry.text("name").as_deref() == Some(tool)
                && is_same_call(&entry.get("input").unwrap_or_default(), input)
        };
        while !self.entries().await.iter().any(is_it) {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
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
