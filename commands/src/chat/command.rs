//! Each command: how it is typed, what it does, and its line in the help.

use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::channel::{Inbound, Permission, Reply, Request};
use taskbell_core::job::Job;
use taskbell_core::message::{Block, Button, Message};
use taskbell_core::question::Choice;
use taskbell_core::task::Scope;
use taskbell_core::view::Style;
use taskbell_core::{Error, NotifyPolicy, Registry, Result, Task, phrase, text, view};

use super::exchange::{Exchange, about};
use super::{Action, Launch, Work, replies};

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

impl Exchange<'_> {
    pub(super) async fn carry_out(&self, command: Command) -> Result<Reply> {
        let Self {
            registry,
            inbound,
            style,
            ..
        } = *self;
        let (tasks, jobs, chats) = (registry.tasks(), registry.jobs(), registry.chats());
        let reach = (!self.is_operator).then(|| self.scope.clone());
        Ok(match command {
            Command::Board { offset } => {
                let board = self.board(self.listing().await?, offset).await;
                self.in_place(board, format!("list {offset}"))
            }
            Command::EveryChat { offset } if self.is_operator => {
                let board = self.board(chats.listing_of_every_chat().await?, offset);
                self.in_place(board.await, format!("all {offset}"))
            }
            Command::EveryChat { .. } => {
                return Err(Error::refused(phrase!("stored-operators-only")));
            }
            Command::Status => {
                let snapshot = self.sifted(self.listing().await?).await.snapshot();
                let rows = self.styles_for(snapshot.focus.as_slice()).await;
                self.post(snapshot.message_in(&rows, style), "list 0".into())
            }
            Command::Id => Reply::Post(replies::identity(inbound, &self.scope, style)),
            // No button of ours asks for help.
            Command::Help if self.is_press() => Reply::Silence,
            Command::Help => Reply::Post(help(
                self.permission == Permission::Act,
                self.launcher.is_some(),
                self.is_operator,
                style,
            )),
            Command::Show(id) => {
                let task = self.task(&id).await?;
                self.permit(Action::Show(&task)).await?;
                let details = view::details(&task, &self.style_for(&task).await);
                self.at_a_card(details, about("show", &task))
            }
            Command::Children { parent, offset } => {
                let task = self.task(&parent).await?;
                self.permit(Action::Show(&task)).await?;
                let children = chats.listing_of_children(self.lookup(task.task_id.as_str()));
                let board = self.board(children.await?, offset.unwrap_or(0)).await;
                let again = about("children", &task);
                match offset {
                    Some(_) => self.in_place(board, again),
                    None => self.at_a_card(board, again),
                }
            }
            Command::Read { task, page } => {
                let task = self.task(&task).await?;
                self.permit(Action::Show(&task)).await?;
                self.permit(Action::Logs(&task)).await?;
                let message = view::result_page(&task, page, style).ok_or_else(nothing_to_read)?;
                self.post(message, format!("{} {page}", about("read", &task)))
            }
            Command::Logs { task, page } => {
                let task = self.task(&task).await?;
                self.post(self.logs(&task, page).await?, about("logs", &task))
            }
            Command::Cancel(id) => self.cancel(&id, false).await?,
            Command::StopAll(id) => self.cancel(&id, true).await?,
            Command::Ack(id) => self.acknowledge(&id).await?,
            Command::Notify(id, policy) => {
                let task = self.task(&id).await?;
                self.permit(Action::Notify(&task)).await?;
                tasks.set_policy(&task.task_id, policy).await?;
                let changed = phrase!(
                    "policy-changed",
                    title = task.title(),
                    policy = policy.as_str()
                );
                self.remark(Reply::Post(Message::plain(style.say(changed))))
            }
            Command::Answer { lookup, choice } => self.answer(&lookup, choice).await?,
            Command::Start(work) => self.start(work).await?,
            Command::Continue { lookup, prompt } => {
                let task = self.task(&lookup).await?.task_id;
                self.start(Work::Continue { task, prompt }).await?
            }
            Command::Jobs { offset } => {
                let board = jobs.board(reach, offset).await?.message(style);
                self.in_place(board, format!("jobs {offset}"))
            }
            Command::Pause(text) => {
                let (job, length) = job_and_length(registry, &text, reach).await?;
                self.permit(Action::Pause(&job)).await?;
                let said = jobs.pause(&job.name, length).await?.switched(style);
                self.back_in_place(Reply::Post(said), None).await?
            }
            Command::Resume(name) => {
                let job = jobs.find(&name, reach).await?;
                self.permit(Action::Pause(&job)).await?;
                let said = jobs.resume(&job.name).await?.switched(style);
                self.back_in_place(Reply::Post(said), None).await?
            }
        })
    }

    async fn logs(&self, task: &Task, page: Option<usize>) -> Result<Message> {
        let Self {
            registry,
            inbound,
            style,
            ..
        } = *self;
        self.permit(Action::Logs(task)).await?;
        if !style.is_detailed() {
            return Err(Error::refused(phrase!("stored-logs-hidden")));
        }
        let output = registry.tasks().log_tail(task).await.unwrap_or_default();
        if let Some(page) = page {
            let output = view::marked_log(task, &text::inert(&output));
            return view::log_page(task, &output, page, style).ok_or_else(nothing_to_read);
        }
        // A file is posted for the whole conversation.
        let account = registry.settings().account(&inbound.account);
        let takes_files = account.capabilities.files && !self.is_private && !inbound.is_home;
        let (message, owes_file) = replies::output(task, &output, takes_files, style);
        if owes_file && self.is_first_delivery().await? {
            let (to, account) = (inbound.conversation.clone(), inbound.account.id.clone());
            registry.attachments().send_log(task, to, account).await?;
        }
        Ok(message)
    }

    async fn start(&self, work: Work) -> Result<Reply> {
        self.permit(Action::Start(&work)).await?;
        let nothing = || Error::refused(phrase!("stored-starts-nothing"));
        let inbound = self.inbound.clone();
        let launch = Launch {
            work,
            user: inbound.user,
            by_role: inbound.role.is_some(),
            account: inbound.account,
            conversation: inbound.conversation,
            message_id: inbound.message_id,
            session: self.scope.session().clone(),
        };
        let id = self.launcher.ok_or_else(nothing)?.launch(launch).await?;
        // Where a command needs no answer of its own, the live card is enough.
        Ok(match inbound.needs_answer {
            true => replies::started(self.registry, &id, self.style).await,
            false => Reply::Silence,
        })
    }

    async fn answer(&self, lookup: &str, choice: Choice) -> Result<Reply> {
        let (questions, inbound) = (self.registry.questions(), self.inbound);
        let Some((question, task)) = questions.asked_in(inbound, lookup).await? else {
            return Ok(self.aside(phrase!("answer-no-question")));
        };
        if !self.may(Action::Answer(&task, &question)).await {
            return Ok(self.aside(phrase!("answer-not-allowed")));
        }
        // A command can name a task, so one that comes again or comes late could meet that task's next question.
        if matches!(inbound.request, Request::Tasks(_)) {
            if !self.is_first_delivery().await? {
                return Ok(Reply::Silence);
            }
            let names_it =
                (question.question_id.as_str()).starts_with(&lookup.to_ascii_lowercase());
            // Platforms date a message to the second.
            let is_older = |sent| question.asked_at.since(sent).as_secs() > 0;
            if !names_it && inbound.sent_at.is_some_and(is_older) {
                return Ok(self.aside(phrase!("answer-not-shown")));
            }
        }
        questions.answer_in_chat(inbound, question, choice).await
    }
}

fn nothing_to_read() -> Error {
    Error::NotFound(phrase!("stored-nothing-to-read").into())
}

/// Enough for `for 1 day 2 hours 3 minutes 4 seconds`.
const MAX_WORDS_OF_LENGTH: usize = 9;

/// The job with the longest name that `text` starts with, and the duration after that, if any.
async fn job_and_length(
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

/// What this person can do, with the three most useful things first.
fn help(is_moderator: bool, starts_work: bool, is_operator: bool, style: &Style) -> Message {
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
