//! taskbell's ledger: it records background work, and sees to it that whoever asked is told how it ended.
//!
//! Everything starts from a [`Registry`], which hands out the [`service`]s. This crate knows no SDK and no network; it
//! reaches the world through four traits: [`channel::Channel`], [`channel::CommandHandler`], [`runtime::Runtime`] and
//! [`inbox::InboxHandler`].

// Imports point down this list.
mod registry;

mod services;

mod openclaw;

mod store;

mod rules;

mod model;

pub use model::{
    AccountId, AccountSettings, AgentId, DeliveryStatus, Detail, Ending, Error, EventId, Finish,
    FlowId, Mention, MessageId, NewTask, NotifyPolicy, Outcome, Redactor, Result, RuntimeKind,
    Settings, Status, Task, TaskId, Text, TextFormat, Timestamp, UserId, Via, json, limits, text,
};
pub use registry::RegistryBuilder;
pub use services::handle::Registry;

/// The files that go with a task's result.
pub mod attachment {
    pub use crate::model::{Attachment, Attachments, Image, LeftOut, LocalFile, Omission};
    pub use crate::store::gathering::{Fence, Gathered};
}

/// What needs an operator's attention, and what to do about it.
pub mod audit {
    pub use crate::model::{
        AuditFilter, Code, Counts, Finding, Report, ReportSummary, Severity, Subject, Totals,
    };
}

/// What a conversation sees of the ledger: the `/tasks` board, and the `/status` snapshot.
pub mod board {
    pub use crate::model::{AgentCounts, Board, Snapshot};
}

/// The stream of changes that any process makes to tasks.
pub mod change {
    pub use crate::model::{Change, ChangeKind, Watch};
    pub use crate::services::follow::Changes;
}

/// The contract between the ledger and a chat platform.
pub mod channel {
    pub use crate::model::{
        AccountState, Capabilities, Channel, CommandHandler, Health, Inbound, Pace, Reply, Request,
        SendError, Sent,
    };
    pub use crate::rules::backoff::back_off;
}

/// Time, injected so that every rule can be tested without waiting.
pub mod clock {
    pub use crate::model::{Clock, ManualClock, SystemClock, Timestamp, parse_duration};
}

/// Flows group the steps of longer work. A controller drives a managed flow; a mirrored one reflects a single task.
pub mod flow {
    pub use crate::model::{
        Flow, FlowAction, FlowCancellation, FlowDetail, FlowFilter, FlowPage, FlowStatus, FlowStep,
        Json, NewFlow, SyncMode,
    };
}

/// What an import from OpenClaw reports.
pub mod import {
    pub use crate::model::{Import, Part, Skipped, Taken};
}

/// The session queue: durable events that wake an agent until it acknowledges them.
pub mod inbox {
    pub use crate::model::{Answer, BatchHandler, Event, EventKind, InboxHandler};
    pub use crate::services::waker::Waker;
}

/// Jobs that should run, and what became of their runs. Nothing here starts one.
pub mod job {
    pub use crate::model::{
        Expectation, Job, JobBoard, JobCounts, JobRun, JobState, Ping, Pinged, Schedule, Schedules,
        Signal,
    };
    #[doc(hidden)]
    pub use crate::services::job_watch::Watcher;
}
/// Who may send.
pub mod lock {
    pub use crate::store::locks::{ResidentLock, SenderLock};
}

/// What taskbell says in a chat, as data. Each adapter renders it natively.
pub mod message {
    pub use crate::model::{Addressee, Block, Button, Line, Message, Rich, Role, Span};
}

/// A row for each notice owed, written with the change that owes it, and kept until it is confirmed.
pub mod outbox {
    pub use crate::model::{
        Delivery, FailedAttempt, FailedAttempts, Kind, Redirect, Selection, State,
    };
    pub use crate::services::sender::Sender;
}

/// Questions that work puts to a person, in the chat that it reports to.
pub mod question {
    pub use crate::model::{
        Asked, Choice, NewAnswer, NewQuestion, Options, Question, QuestionId, QuestionStatus,
        WaitingOn, Withdrawal, Withheld,
    };
}

/// The words of taskbell's messages.
pub mod render {
    pub use crate::model::Words;
    #[doc(hidden)]
    pub use crate::model::as_markdown;
    #[doc(hidden)]
    pub use crate::model::{Argument, Phrase, WithPhrases, with_phrases};
    pub use crate::rules::wording::{Style, details, result_page, row_text};
}

/// Where a result goes: conversations and sessions.
pub mod route {
    pub use crate::model::{
        Account, Address, ChatKind, DmScope, LastRoute, Origin, Platform, Session, SessionKey,
        Syntax, Target, ThreadId,
    };
}

/// The contract between the ledger and whatever runs the work.
pub mod runtime {
    #[doc(hidden)]
    pub use crate::model::Held;
    pub use crate::model::{Handle, Liveness, Stop};
    #[doc(hidden)]
    pub use crate::rules::transition::cancelled_with;
    pub use crate::services::handle::Runtime;
}

/// What can be asked of a [`Registry`], by subject.
pub mod service {
    pub use crate::services::handle::{
        AttachmentService, ChatService, FileService, FlowService, HealthService, InboxService,
        JobService, OutboxService, QuestionService, ResidencyService, SessionService, SweepService,
        TaskService,
    };
}

/// The state of the whole: task pressure, the outbox and the accounts.
pub mod status {
    pub use crate::model::{AccountStatus, DaemonFault, Depth, Overview};
    #[doc(hidden)]
    pub use crate::model::{Attention, Gauges};
}

/// What the sweeper reports.
pub mod sweep {
    pub use crate::model::{
        Diagnostics, FlowCounts, Maintenance, Mode, SessionCounts, StaleTask, Sweep, TaskCounts,
    };
}

/// Tasks: the record, and what is sent and got back about one.
pub mod task {
    pub use crate::model::{
        Cancellation, Children, Created, Cursor, DeliveryStatus, Ending, Filter, Finish,
        LateResult, Lookup, NewTask, NotifyPolicy, Outcome, Page, RuntimeKind, Scope, ScopeKind,
        Status, StatusFilter, StoppedTask, Summary, Task, TaskDetail, Via,
    };
}

/// Tokens for the daemon's API and page.
#[doc(hidden)]
pub mod token {
    pub use crate::model::{Targets, Token, TokenForm, TokenName, TokenScope};
    pub use crate::services::handle::TokenService;
}
