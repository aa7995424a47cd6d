//! Where a task stands, with what is true of it only there.

use serde::{Deserialize, Serialize};

use super::{Outcome, Status, Task};
use crate::base::{Error, QuestionId, Result, Timestamp};
use crate::message::{Buttons, TextFormat};
use crate::text::Text;

/// Where a task stands. In JSON its fields are among the task's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "FlatPhase", into = "FlatPhase")]
#[expect(clippy::large_enum_variant, reason = "nearly every task has ended")]
pub enum Phase {
    /// It waits to start.
    Queued(Active),
    /// It has started.
    Running(Active),
    /// It has ended.
    Ended(End),
}

/// What only a queued or running task has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Active {
    /// The question that it waits on; of several, the oldest.
    pub waiting_on: Option<WaitingOn>,
    /// The parts of an end that an imported task has although it is active. They are kept as they came.
    pub(crate) stray: Option<Box<FlatPhase>>,
}

/// How a task ended.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    /// Never queued or running.
    pub status: Status,
    /// When.
    pub at: Timestamp,
    /// When the task may be pruned.
    pub cleanup_after: Option<Timestamp>,
    /// Its result.
    pub summary: Option<Text>,
    /// How its result is written, if that was said.
    pub format: Option<TextFormat>,
    /// Whether a success needs follow-up.
    pub outcome: Option<Outcome>,
    /// What went wrong.
    pub error: Option<Text>,
    /// The one line that explains a failure.
    pub cause: Option<Text>,
    /// The command's exit code.
    pub exit_code: Option<i32>,
    /// Who cancelled it, as they are called. It proves nothing.
    pub cancelled_by: Option<String>,
    /// How many lines of its log tail the notice of a success shows.
    pub tail_lines: Option<u16>,
    /// The result that arrived after it was called lost, or wrongly timed out.
    pub late_result: Option<LateResult>,
    /// The host's own buttons, which its notice has.
    pub buttons: Option<Buttons>,
    pub(crate) dismissed: bool,
}

/// How a lost task turned out to have ended.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct LateResult {
    /// The status reported.
    pub status: Status,
    /// When it ended.
    pub ended_at: Timestamp,
    /// Its result.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub summary: Option<Text>,
    /// How its result is written, if that was said.
    pub format: Option<TextFormat>,
    /// What went wrong.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub error: Option<Text>,
}

/// The open question that a task has waited on longest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct WaitingOn {
    /// The question's id.
    pub question_id: QuestionId,
    /// What is asked.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub text: Text,
    /// The answers that are offered.
    pub options: Vec<String>,
    /// When it was asked.
    pub asked_at: Timestamp,
    /// When it expires.
    pub expires_at: Timestamp,
}

impl Default for Phase {
    fn default() -> Self {
        Self::Running(Active::default())
    }
}

impl End {
    /// Removes its summary, and returns it without markup.
    pub(crate) fn take_plain_summary(&mut self) -> Option<Text> {
        let format = self.format.take().unwrap_or_default();
        Some(self.summary.take()?.map(|it| format.plain(it)))
    }
}

impl Task {
    /// Where it stands, in a word.
    pub fn status(&self) -> Status {
        match &self.phase {
            Phase::Queued(_) => Status::Queued,
            Phase::Running(_) => Status::Running,
            Phase::Ended(end) => end.status,
        }
    }

    /// Whether it is queued or running.
    pub fn is_active(&self) -> bool {
        self.end().is_none()
    }

    pub(crate) fn active(&self) -> Option<&Active> {
        match &self.phase {
            Phase::Queued(active) | Phase::Running(active) => Some(active),
            Phase::Ended(_) => None,
        }
    }

    /// See [`Active::waiting_on`].
    pub fn waiting_on(&self) -> Option<&WaitingOn> {
        self.active()?.waiting_on.as_ref()
    }

    pub(crate) fn wait_on(&mut self, question: Option<WaitingOn>) {
        if let Phase::Queued(active) | Phase::Running(active) = &mut self.phase {
            active.waiting_on = question;
        }
    }

    /// How it ended, once it has.
    pub fn end(&self) -> Option<&End> {
        match &self.phase {
            Phase::Ended(end) => Some(end),
            _ => None,
        }
    }

    pub(crate) fn end_mut(&mut self) -> Option<&mut End> {
        match &mut self.phase {
            Phase::Ended(end) => Some(end),
            _ => None,
        }
    }

    /// See [`End::at`].
    pub fn ended_at(&self) -> Option<Timestamp> {
        Some(self.end()?.at)
    }

    /// See [`End::summary`].
    pub fn terminal_summary(&self) -> Option<&Text> {
        self.end()?.summary.as_ref()
    }

    /// See [`End::error`].
    pub fn error(&self) -> Option<&Text> {
        self.end()?.error.as_ref()
    }

    /// See [`End::cause`].
    pub fn cause(&self) -> Option<&Text> {
        self.end()?.cause.as_ref()
    }

    /// See [`End::exit_code`].
    pub fn exit_code(&self) -> Option<i32> {
        self.end()?.exit_code
    }

    /// See [`End::late_result`].
    pub fn late_result(&self) -> Option<&LateResult> {
        self.end()?.late_result.as_ref()
    }
}

/// Where a task stands, as its JSON and its row say that.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Phase))]
#[serde(rename_all = "camelCase")]
pub(crate) struct FlatPhase {
    /// Where it stands.
    pub status: Status,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// When it may be pruned.
    pub cleanup_after: Option<Timestamp>,
    /// What went wrong.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub error: Option<Text>,
    /// The one line that explains a failure, with its file and line if it has them.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub cause: Option<Text>,
    /// Who cancelled it, as they are called. It proves nothing.
    pub cancelled_by: Option<String>,
    /// Its result.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub terminal_summary: Option<Text>,
    /// How its result is written, if that was said.
    pub format: Option<TextFormat>,
    /// Whether a success needs follow-up.
    pub terminal_outcome: Option<Outcome>,
    /// The command's exit code.
    pub exit_code: Option<i32>,
    /// How many lines of its log tail the notice of a success shows. Without it, a success shows none.
    pub tail_lines: Option<u16>,
    /// The result that arrived after it was called lost, or wrongly timed out.
    pub late_result: Option<LateResult>,
    /// The host's own buttons, which its notice has.
    pub buttons: Option<Buttons>,
    /// The question that it waits on; of several, the oldest.
    pub waiting_on: Option<WaitingOn>,
    #[serde(skip)]
    pub(crate) dismissed: bool,
}

impl From<Phase> for FlatPhase {
    fn from(phase: Phase) -> Self {
        let of_active = |status, active: Active| Self {
            status,
            waiting_on: active.waiting_on,
            ..active.stray.map_or_else(Self::default, |stray| *stray)
        };
        match phase {
            Phase::Queued(active) => of_active(Status::Queued, active),
            Phase::Running(active) => of_active(Status::Running, active),
            Phase::Ended(end) => Self {
                status: end.status,
                ended_at: Some(end.at),
                cleanup_after: end.cleanup_after,
                terminal_summary: end.summary,
                format: end.format,
                terminal_outcome: end.outcome,
                error: end.error,
                cause: end.cause,
                exit_code: end.exit_code,
                cancelled_by: end.cancelled_by,
                tail_lines: end.tail_lines,
                late_result: end.late_result,
                buttons: end.buttons,
                dismissed: end.dismissed,
                waiting_on: None,
            },
        }
    }
}

impl TryFrom<FlatPhase> for Phase {
    type Error = Error;

    fn try_from(flat: FlatPhase) -> Result<Self> {
        let active = |mut flat: FlatPhase| {
            let waiting_on = flat.waiting_on.take();
            flat.status = Status::default();
            let stray = (flat != FlatPhase::default()).then(|| Box::new(flat));
            Active { waiting_on, stray }
        };
        Ok(match (flat.status, flat.ended_at) {
            (Status::Queued, _) => Self::Queued(active(flat)),
            (Status::Running, _) => Self::Running(active(flat)),
            (status, None) => {
                return Err(Error::invalid(format!("it is {status}, but has no end")));
            }
            (status, Some(at)) => Self::Ended(End {
                status,
                at,
                cleanup_after: flat.cleanup_after,
                summary: flat.terminal_summary,
                format: flat.format,
                outcome: flat.terminal_outcome,
                error: flat.error,
                cause: flat.cause,
                exit_code: flat.exit_code,
                cancelled_by: flat.cancelled_by,
                tail_lines: flat.tail_lines,
                late_result: flat.late_result,
                buttons: flat.buttons,
                dismissed: flat.dismissed,
            }),
        })
    }
}
