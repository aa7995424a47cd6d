use taskbell_core::{Error, NotifyPolicy, Result, phrase, text};

use super::Work;

/// What follows `/tasks`. A button's action is the same text.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Command {
    Board {
        offset: usize,
    },
    EveryChat {
        offset: usize,
    },
    Status,
    Id,
    Help,
    Show(String),
    Children {
        parent: String,
        offset: usize,
    },
    Read {
        task: String,
        page: usize,
    },
    Logs(String),
    Cancel(String),
    Notify(String, NotifyPolicy),
    Start(Work),
    Jobs {
        offset: usize,
    },
    /// A job's name, and perhaps for how long. Either can have spaces.
    Pause(String),
    Resume(String),
    Continue {
        lookup: String,
        prompt: String,
    },
}

pub(super) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text
        .trim()
        .split_once(char::is_whitespace)
        .unwrap_or((text.trim(), ""));
    (word, rest.trim())
}

impl Command {
    /// Anything unknown is a request for help.
    pub fn parse(text: &str) -> Result<Self> {
        let (verb, rest) = first_word(text);
        let (subject, extra) = first_word(rest);
        let verb = verb.to_lowercase();
        let usage = |form: &str| {
            Err(Error::Invalid(
                phrase!("stored-usage", form = format!("{verb} {form}")).into(),
            ))
        };
        let one_task = |make: fn(String) -> Self| match (subject, extra) {
            (id, "") if !id.is_empty() => Ok(make(id.into())),
            _ => usage("ID"),
        };
        match verb.as_str() {
            "" | "list" => Ok(Self::Board {
                offset: subject.parse().unwrap_or(0),
            }),
            "all" => Ok(Self::EveryChat {
                offset: subject.parse().unwrap_or(0),
            }),
            "jobs" => Ok(Self::Jobs {
                offset: subject.parse().unwrap_or(0),
            }),
            "pause" | "resume" if subject.is_empty() => usage("JOB"),
            "pause" => Ok(Self::Pause(rest.into())),
            "resume" => Ok(Self::Resume(rest.into())),
            "status" => Ok(Self::Status),
            "id" => Ok(Self::Id),
            "show" => one_task(Self::Show),
            "children" | "read" if subject.is_empty() => usage("ID"),
            "children" => Ok(Self::Children {
                parent: subject.into(),
                offset: extra.parse().unwrap_or(0),
            }),
            "read" => Ok(Self::Read {
                task: subject.into(),
                page: extra.parse().unwrap_or(1),
            }),
            "logs" => one_task(Self::Logs),
            "cancel" | "stop" => one_task(Self::Cancel),
            "notify" if extra.is_empty() => usage("ID POLICY"),
            "notify" => match extra.parse() {
                Ok(policy) => Ok(Self::Notify(subject.into(), policy)),
                Err(_) => Err(Error::Invalid(
                    phrase!("stored-no-such-policy", name = text::quoted(extra)).into(),
                )),
            },
            "run" if !extra.is_empty() => Err(Error::Invalid(phrase!("stored-usage-job").into())),
            "run" => Ok(Self::Start(Work::Job(subject.into()))),
            "ask" => Ok(Self::Start(Work::Ask {
                agent: subject.into(),
                prompt: extra.into(),
            })),
            "continue" if extra.is_empty() => usage("ID PROMPT"),
            "continue" => Ok(Self::Continue {
                lookup: subject.into(),
                prompt: extra.into(),
            }),
            _ => Ok(Self::Help),
        }
    }

    pub fn lists(&self) -> bool {
        matches!(
            self,
            Self::Board { .. } | Self::EveryChat { .. } | Self::Status | Self::Jobs { .. }
        )
    }

    pub fn acts(&self) -> bool {
        matches!(
            self,
            Self::Cancel(_)
                | Self::Notify(..)
                | Self::Start(_)
                | Self::Continue { .. }
                | Self::Pause(_)
                | Self::Resume(_)
        )
    }
}
