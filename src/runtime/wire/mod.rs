//! The requests and replies that core has no type for, shared with the remote ledger.

pub mod problem;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_commands::terminal::parse_duration;
use taskbell_core::job::Job;
use taskbell_core::message::LeftOut;
use taskbell_core::outbox::Redirect;
use taskbell_core::question::Withdrawal;
use taskbell_core::text::with_phrases;
use taskbell_core::{Error, Finish, NewTask, NotifyPolicy, Result, Task, Text};
use utoipa::{IntoParams, ToSchema};

pub const MAX_REQUEST: usize = 1 << 20;
/// Under the minute after which common proxies give up on a quiet request.
pub const MAX_WAIT: Duration = Duration::from_secs(55);
/// How long a file may take to arrive.
pub const FILE_TIME: Duration = Duration::from_mins(2);

/// A stream of events is never quiet for longer.
pub const STREAM_BEAT: Duration = Duration::from_secs(15);

pub fn request_too_large() -> Error {
    Error::too_large(format!(
        "the request is over the limit of {} MiB; shorten it",
        MAX_REQUEST >> 20
    ))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// How long to wait, like `30s`. More than 55 seconds counts as 55.
    wait: Option<String>,
}

impl Wait {
    pub fn new(patience: Duration) -> Self {
        Self {
            wait: Some(format!("{}ms", patience.as_millis())),
        }
    }

    pub fn patience(&self) -> Result<Duration> {
        let Some(wait) = &self.wait else {
            return Ok(Duration::ZERO);
        };
        // Unlike any other duration, a wait may be nothing.
        if humantime::parse_duration(wait).is_ok_and(|wait| wait.as_millis() == 0) {
            return Ok(Duration::ZERO);
        }
        let patience = parse_duration(wait)
            .map_err(|why| Error::invalid(format!("wait takes a time like 30s, but {why}")))?;
        Ok(patience.min(MAX_WAIT))
    }
}

/// Work that has already ended.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EndedTask {
    pub task: NewTask,
    pub finish: Finish,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Start {
    /// How long each heartbeat or progress keeps it alive from now on, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_ms: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Progress {
    /// What the work has got to.
    #[serde(serialize_with = "with_phrases")]
    pub summary: Text,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyChange {
    pub policy: NotifyPolicy,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Withdraw {
    /// `gave_up` unless given.
    #[serde(default = "gave_up")]
    pub reason: Withdrawal,
}

fn gave_up() -> Withdrawal {
    Withdrawal::GaveUp
}

/// Takes either `tasks` or `all`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchRetry {
    /// Lookups. If any is refused, none is changed.
    pub tasks: Option<Vec<String>>,
    /// Every task whose delivery failed.
    #[serde(default)]
    pub all: bool,
    #[serde(default)]
    pub redirect: Redirect,
}

/// Takes either `tasks` or `all`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchDismiss {
    /// Lookups. If any is refused, none is changed.
    pub tasks: Option<Vec<String>>,
    /// Every task that is lost, or whose notice is not on its way.
    #[serde(default)]
    pub all: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TaskList {
    pub tasks: Vec<Task>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_reads_like_any_duration_and_may_be_nothing() {
        let patience = |wait: &str| {
            Wait {
                wait: Some(wait.into()),
            }
            .patience()
        };
        assert_eq!(patience("30S").unwrap(), Duration::from_secs(30));
        assert_eq!(patience("0").unwrap(), Duration::ZERO);
        assert_eq!(patience("0ms").unwrap(), Duration::ZERO);
        assert!(
            patience("1M")
                .unwrap_err()
                .to_string()
                .contains("ambiguous")
        );
    }

    #[test]
    fn a_long_wait_is_capped() {
        assert_eq!(
            Wait::new(Duration::from_hours(1)).patience().unwrap(),
            MAX_WAIT
        );
        assert_eq!(
            Wait::new(Duration::from_millis(1500)).patience().unwrap(),
            Duration::from_millis(1500)
        );
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Omissions {
    /// The files that the chat should be told it does not get.
    pub files: Vec<LeftOut>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobList {
    pub jobs: Vec<Job>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pause {
    /// How long it lasts; until it is resumed unless given.
    pub for_ms: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Link {
    /// What follows the daemon's address. It works once, within ten minutes.
    pub path: String,
}
