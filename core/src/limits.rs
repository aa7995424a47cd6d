//! The most that the ledger takes. Input past a limit is refused whole.

/// Bytes in a label, and in any other name: a run id, a job, a host, a session key.
pub const NAME: usize = 1024;
/// Bytes in a task, summary, error or reply, and in a flow's state.
pub const TEXT: usize = 256 * 1024;
/// Bytes in a task's metadata, as JSON.
pub const METADATA: usize = 16 * 1024;
/// Arrays and objects inside one another in a caller's own JSON: metadata, and a flow's state and wait.
pub const JSON_DEPTH: usize = 64;
/// Levels in a tree of tasks.
pub const DEPTH: usize = 32;
/// Bytes in a question's text, and in its answer.
pub const QUESTION: usize = 8 * 1024;
/// Options in a question.
pub const OPTIONS: usize = 10;
/// Questions that one task has open.
pub const OPEN_QUESTIONS: usize = 20;
/// Files that go with one task.
pub const FILES: usize = 10;
/// Bytes in each of them.
pub const FILE: u64 = 10 << 20;
/// Buttons of its own that a host adds to a result.
pub const BUTTONS: usize = 5;
/// Accounts that hosts send for.
pub const HOSTED_ACCOUNTS: usize = 200;

/// Jobs that pings have made.
pub const PINGED_JOBS: u64 = 10_000;

/// Descendants that one notice names. It only counts the rest.
pub(crate) const TOLD_OF: u32 = 200;
