//! Reading what a person has typed, replied or pressed.

use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::channel::{Inbound, Request};
use taskbell_core::job::Job;
use taskbell_core::message::{Block, Button, Message};
use taskbell_core::question::Choice;
use taskbell_core::task::{Lookup, Scope};
use taskbell_core::view::Style;
use taskbell_core::{Error, NotifyPolicy, Registry, Result, phrase, text};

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
        /// A card's button has none.
        offset: Option<usize>,
    },
    Read {
        task: String,
        page: usize,
    },
    Logs {
        task: String,
        /// Without one, the end.
        page: Option<usize>,
    },
    Cancel(String),
    /// The answer to the question whether to stop a whole tree.
    StopAll(String),
    Ack(String),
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
    /// An answer to the question that `lookup` names.
    Answer {
        lookup: String,
        choice: Choice,
    },
}

fn first_word(text: &str) -> (&str, &str) {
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
            "children" | "read" | "logs" if subject.is_empty() => usage("ID"),
            "children" => Ok(Self::Children {
                parent: subject.into(),
                offset: extra.parse().ok(),
            }),
            "read" => Ok(Self::Read {
                task: subject.into(),
                page: extra.parse().unwrap_or(1),
            }),
            "logs" => Ok(Self::Logs {
                task: subject.into(),
                page: extra.parse().ok(),
            }),
            "cancel" | "stop" => one_task(Self::Cancel),
            "ack" | "seen" => one_task(Self::Ack),
            "stop-all" => one_task(Self::StopAll),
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
            "answer" if extra.is_empty() => usage("ID TEXT"),
            "answer" => Ok(Self::Answer {
                lookup: subject.into(),
                choice: Choice::Text(extra.into()),
            }),
            "choose" => match extra.parse::<u8>() {
                Ok(nth @ 1..) => Ok(Self::Answer {
                    lookup: subject.into(),
                    choice: Choice::Option(nth - 1),
                }),
                _ => usage("ID NUMBER"),
            },
            _ => Ok(Self::Help),
        }
    }

    /// What `inbound` asks for, if anything. A reply answers a question, or goes on from an agent's result.
    pub async fn of(registry: &Registry, inbound: &Inbound) -> Result<Option<Self>> {
        let (to, text) = match &inbound.request {
            Request::Tasks(text) => return Self::parse(text).map(Some),
            Request::Button(action) => return Self::parse(Button::split(action).0).map(Some),
            Request::Reply { to, text } => (to, text),
            _ => return Ok(None),
        };
        let Some(notice) = registry.chats().replied_to(inbound, to).await? else {
            return Ok(None);
        };
        if let Some(question) = notice.question_id().cloned() {
            return Ok(Some(Self::Answer {
                lookup: question.to_string(),
                choice: Choice::Text(text.clone()),
            }));
        }
        let task = registry.tasks().get(&notice.task_id).await?.task;
        let goes_on = task.acp_session().is_some() && !task.is_active() && !text.trim().is_empty();
        Ok(goes_on.then(|| Self::Continue {
            lookup: task.task_id.to_string(),
            prompt: text.clone(),
        }))
    }

    /// Whether `request` has the form of an answer. The ledger is not asked.
    pub fn may_be_answer(request: &Request) -> bool {
        match request {
            Request::Tasks(text) | Request::Button(text) => {
                matches!(Self::parse(text), Ok(Self::Answer { .. }))
            }
            other => matches!(other, Request::Reply { .. }),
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
                | Self::StopAll(_)
                | Self::Ack(_)
                | Self::Notify(..)
                | Self::Start(_)
                | Self::Continue { .. }
                | Self::Pause(_)
                | Self::Resume(_)
        )
    }
}

/// Whether a press with this action would change something, if it were taken for one of ours.
pub(crate) fn would_act(action: &str) -> bool {
    let changes = |command: Command| command.acts() || matches!(command, Command::Answer { .. });
    let (action, _) = Button::split(action);
    // Alone, a word like `run` names nothing to act on.
    action.trim().contains(char::is_whitespace) && Command::parse(action).is_ok_and(changes)
}

/// Enough for `for 1 day 2 hours 3 minutes 4 seconds`.
const MAX_WORDS_OF_LENGTH: usize = 9;

/// The job with the longest name that `text` starts with, and the duration after that, if any.
pub(super) async fn job_and_length(
    registry: &Registry,
    text: &str,
    reach: Option<Scope>,
) -> Result<(Job, Option<Duration>)> {
    let mut unknown = match registry.jobs().find(text, reach.clone()).await {
        Err(unknown @ Error::NotFound(_)) => unknown,
        found => return Ok((found?, None)),
    };
    let gaps = Vec::from_iter(
        text.rmatch_indices(char::is_whitespace)
            .take(MAX_WORDS_OF_LENGTH),
    );
    for (at, _) in gaps {
        let (name, rest) = (text[..at].trim(), text[at..].trim());
        let length = parse_duration(rest.strip_prefix("for ").unwrap_or(rest)).ok();
        match (registry.jobs().find(name, reach.clone()).await, length) {
            (Err(other @ Error::NotFound(_)), Some(_)) => unknown = other,
            (Err(Error::NotFound(_)), None) => {}
            (Ok(_), None) => {
                return Err(Error::invalid(phrase!(
                    "stored-not-a-length",
                    text = text::quoted(rest)
                )));
            }
            (found, length) => return Ok((found?, length)),
        }
    }
    Err(unknown)
}

/// People are shown this much of an id.
const SHORT_ID: usize = 8;

/// Tells our buttons from a host's, where nothing marks them. A host's `cancel 17` reads like a command too, so a
/// press is ours only in the exact form that we give a button, and about something of ours.
pub(super) async fn is_our_button(registry: &Registry, press: &Inbound, action: &str) -> bool {
    let is_number = |word: &str| word.parse::<usize>().is_ok();
    match Vec::from_iter(Button::split(action).0.splitn(4, ' '))[..] {
        [Button::REPLY] => {
            !registry
                .settings()
                .account(&press.account)
                .capabilities
                .hears_replies
        }
        ["list" | "all" | "jobs", offset] => is_number(offset),
        [
            "show" | "logs" | "cancel" | "stop-all" | "ack" | "children",
            id,
        ] => names_a_task(registry, id).await,
        ["children" | "read" | "logs", id, number] => {
            is_number(number) && names_a_task(registry, id).await
        }
        ["choose", id, number] => is_number(number) && names_a_question(registry, press, id).await,
        ["run" | "pause" | "resume", job] => names_a_job(registry, job).await,
        _ => false,
    }
}

/// The ids that we make are UUIDs. One counts even when its task has been pruned, so that the presser is told.
fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// A lookup also takes the first letter of an id, which a host's own number could be.
fn spells(given: &str, id: &str) -> bool {
    given == id || given.len() >= SHORT_ID && id.starts_with(given)
}

/// If the ledger cannot be read, the presser is told that.
fn is_unknowable(error: &Error) -> bool {
    matches!(error, Error::Unavailable(_))
}

async fn names_a_task(registry: &Registry, id: &str) -> bool {
    is_uuid(id)
        || (registry.tasks().get(Lookup::from(id)).await).map_or_else(
            |error| is_unknowable(&error),
            |it| spells(id, it.task.task_id.as_str()),
        )
}

async fn names_a_question(registry: &Registry, press: &Inbound, id: &str) -> bool {
    is_uuid(id)
        || (registry.questions().asked_in(press, id).await).map_or_else(
            |error| is_unknowable(&error),
            |it| it.is_some_and(|(question, _)| spells(id, question.question_id.as_str())),
        )
}

/// A task stands for a job whose name does not fit in a button.
async fn names_a_job(registry: &Registry, name: &str) -> bool {
    let job = registry.jobs().find(name, None).await;
    job.is_ok_and(|job| job.name == name) || names_a_task(registry, name).await
}

/// What this person can do, with the three most useful things first.
pub(super) fn help(
    is_moderator: bool,
    starts_work: bool,
    is_operator: bool,
    style: &Style,
) -> Message {
    let command = style.how_to("");
    let command = command.trim_end();
    let (starts_work, has_output) = (starts_work && is_moderator, style.is_detailed());
    let first = vec![
        phrase!("help-board", command = command),
        phrase!("help-show", command = command),
        phrase!("help-cancel", command = command),
    ];
    let more = [
        (true, phrase!("help-status", command = command)),
        (has_output, phrase!("help-logs", command = command)),
        (has_output, phrase!("help-read", command = command)),
        (true, phrase!("help-children", command = command)),
        (true, phrase!("help-answer", command = command)),
        (true, phrase!("help-ack", command = command)),
        (true, phrase!("help-jobs", command = command)),
        (starts_work, phrase!("help-run", command = command)),
        (starts_work, phrase!("help-ask", command = command)),
        (starts_work, phrase!("help-continue", command = command)),
        (is_moderator, phrase!("help-pause", command = command)),
        (is_moderator, phrase!("help-notify", command = command)),
        (is_moderator, phrase!("help-id", command = command)),
        (is_operator, phrase!("help-all", command = command)),
    ];
    let more = more
        .into_iter()
        .filter_map(|(is_theirs, line)| is_theirs.then_some(line));
    let to_paste = |line| {
        let (line, lead) = (style.say(line), format!("{command} "));
        let mut parts = line.split(&lead);
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |line, action| line + &style.how_to(action))
    };
    let text =
        |lines: Vec<_>| Block::Text(Vec::from_iter(lines.into_iter().map(to_paste)).join("\n"));
    style.message([
        Block::Title(style.say(phrase!("help-title"))),
        text(first),
        Block::Title(style.say(phrase!("help-more"))),
        text(more.collect()),
    ])
}
