//! What each tool takes. The comments are what the model reads.

use rmcp::schemars::{self, JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use taskbell_core::{Ending, NotifyPolicy, RuntimeKind, TextFormat};

fn one_of(names: &[impl serde::Serialize]) -> Schema {
    schemars::json_schema!({ "type": "string", "enum": names })
}

fn runtimes(_: &mut SchemaGenerator) -> Schema {
    one_of(RuntimeKind::ALL)
}

fn policies(_: &mut SchemaGenerator) -> Schema {
    one_of(NotifyPolicy::ALL)
}

fn endings(_: &mut SchemaGenerator) -> Schema {
    one_of(Ending::ALL)
}

fn formats(_: &mut SchemaGenerator) -> Schema {
    one_of(TextFormat::ALL)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// The most tasks to list; 20 unless given.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct One {
    /// The task's id, a unique prefix of it, or its run id.
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Create {
    /// What the work is.
    pub task: String,
    /// Its short name in chat.
    pub label: Option<String>,
    /// Your own id for it. Creating the same one again returns the same task.
    pub run_id: Option<String>,
    /// What kind of work it is; subagent unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "runtimes")]
    pub runtime: Option<RuntimeKind>,
    /// What the chat is told; done_only unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "policies")]
    pub notify_policy: Option<NotifyPolicy>,
    /// The id of the task that this is part of.
    pub parent_id: Option<String>,
    /// It speaks for the tasks that are part of it: the chat gets one notice, once they have all ended.
    pub gather: Option<bool>,
    /// It ends timed_out if it is still running after this many seconds.
    pub timeout_seconds: Option<u32>,
    /// For work that outlives you: it is lost if no progress or heartbeat comes for this many seconds. Without it, the
    /// task is lost once you have exited.
    pub lease_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Progress {
    /// The task's id, a unique prefix of it, or its run id.
    pub id: String,
    /// What the work has got to, in one line.
    pub summary: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    /// The task's id, a unique prefix of it, or its run id.
    pub id: String,
    /// How it ended.
    #[schemars(schema_with = "endings")]
    pub status: Ending,
    /// Its result.
    pub summary: Option<String>,
    /// How the summary is written; text unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "formats")]
    pub format: Option<TextFormat>,
    /// What went wrong.
    pub error: Option<String>,
    /// Whether it succeeded but needs someone to follow up.
    #[serde(default)]
    pub blocked: bool,
    /// Files to send after the notice, such as a plot: up to 10 paths or globs inside the working folder.
    #[serde(default)]
    pub attach: Vec<std::path::PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// The task's id, a unique prefix of it, or its run id.
    pub id: String,
    /// How long to wait; 30 unless given.
    pub seconds: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ask {
    /// The question, with all that someone who sees nothing else needs to answer it.
    pub text: String,
    /// Up to 10 answers to choose from. With none, any text is an answer.
    #[serde(default)]
    pub options: Vec<String>,
    /// The id of the task that it is about, if you have created one.
    pub id: Option<String>,
    /// How long the question stays open; an hour unless given.
    pub timeout_seconds: Option<u32>,
    /// How long this call waits; 30 seconds unless given.
    pub seconds: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WaitForAnswer {
    /// What ask_user gave.
    pub question_id: String,
    /// How long this call waits; 30 seconds unless given.
    pub seconds: Option<u16>,
}
