use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::message::{Block, Message};
use taskbell_core::render::{self, Style};
use taskbell_core::task::{Lookup, Scope};
use taskbell_core::{Error, Registry, Result, text};

use super::command::Command;
use super::{Access, Launch, Launcher, Permission, Work, started};

/// A command that waited out an outage may no longer be wanted.
const MAX_AGE_TO_ACT: Duration = Duration::from_mins(2);
/// Storing the route is a write, and a locked ledger must not keep the board from being read.
const ROUTE_PATIENCE: Duration = Duration::from_secs(1);
const LOG_LINES: usize = 25;

/// Answers `/tasks`, `/status` and buttons from a ledger.
pub struct ChatCommands {
    registry: Registry,
    access: Arc<dyn Access>,
    launcher: Option<Arc<dyn Launcher>>,
}

impl ChatCommands {
    /// Commands that show and stop work, for those whom `access` lets in.
    pub fn new(registry: Registry, access: Arc<dyn Access>) -> Self {
        Self {
            registry,
            access,
            launcher: None,
        }
    }

    /// Also lets people start work.
    #[must_use]
    pub fn with_launcher(self, launcher: Arc<dyn Launcher>) -> Self {
        Self {
            launcher: Some(launcher),
            ..self
        }
    }

    async fn remember(&self, inbound: &Inbound) {
        let (registry, inbound) = (self.registry.clone(), inbound.clone());
        let remembering = tokio::spawn(async move {
            if let Err(error) = registry.chats().remember(&inbound).await {
                tracing::warn!(
                    "cannot store the route of {}: {error}",
                    inbound.conversation
                );
            }
        });
        let _ = tokio::time::timeout(ROUTE_PATIENCE, remembering).await;
    }

    async fn answer(&self, inbound: &Inbound, text: &str, permission: Permission) -> Result<Reply> {
        let command = Command::parse(text)?;
        if command.acts() {
            if permission < Permission::Act {
                return Err(Error::Refused(format!(
                    "you may look but not act; that needs your id, {}, in allow",
                    inbound.user
                )));
            }
            if !self.registry.chats().is_first_delivery(inbound).await? {
                return Ok(Reply::Silence);
            }
            if inbound
                .sent_at
                .is_some_and(|sent| self.registry.now().since(sent) > MAX_AGE_TO_ACT)
            {
                return Err(Error::Refused(
                    "that was sent over two minutes ago, so nothing was done; send it again".into(),
                ));
            }
        }
        let scope = self.registry.chats().scope_of(inbound);
        let style = Style::new(
            self.registry.settings().account(&inbound.account),
            self.registry.now(),
        );
        let here = |id: &str| Lookup::from(id).within(&scope);
        let is_press = matches!(inbound.request, Request::Button(_));
        let in_place = |message| {
            if is_press {
                Reply::Replace(message)
            } else {
                Reply::Post(message)
            }
        };
        Ok(match command {
            Command::Board { offset } => in_place(
                self.registry
                    .chats()
                    .board(scope, offset)
                    .await?
                    .message(&style),
            ),
            Command::Status => {
                Reply::Post(self.registry.chats().snapshot(scope).await?.message(&style))
            }
            Command::Id => Reply::Post(identify(inbound, &scope)),
            Command::Help => Reply::Post(self.help(&style)),
            Command::Show(id) => in_place(render::details(
                &self.registry.tasks().get(here(&id)).await?.task,
                &style,
            )),
            Command::Logs(id) => Reply::Post(self.logs(here(&id), &style).await?),
            Command::Cancel(id) => Reply::Post(self.cancel(here(&id)).await?),
            Command::Notify(id, policy) => {
                let task = self.registry.tasks().set_policy(here(&id), policy).await?;
                Reply::Post(Message::plain(format!(
                    "{} now notifies: {policy}",
                    task.title()
                )))
            }
            Command::Start(work) => self.start(work, inbound, &scope, &style).await?,
        })
    }

    async fn logs(&self, task: Lookup, style: &Style) -> Result<Message> {
        let task = self.registry.tasks().get(task).await?.task;
        if !style.is_detailed() {
            return Err(Error::Refused(
                "this account is set to show status only; use taskbell tasks logs".into(),
            ));
        }
        let output = text::inert(
            &self
                .registry
                .tasks()
                .log_tail(&task)
                .await
                .unwrap_or_default(),
        );
        let last = text::last_lines(&output, LOG_LINES);
        let body = if last.is_empty() {
            Block::Text("It has no output.".into())
        } else {
            Block::Output(last)
        };
        let rest = format!(
            "For all of it: taskbell tasks logs {}",
            task.task_id.short()
        );
        Ok(Message::new([
            Block::Title(format!("Output of {}", task.title())),
            body,
            Block::Note(rest),
        ]))
    }

    async fn cancel(&self, task: Lookup) -> Result<Message> {
        let cancelled = self.registry.tasks().cancel(task).await?;
        let mut stops = cancelled.stops.iter();
        let mut blocks = vec![Block::Title(format!(
            "Cancelled {}",
            cancelled.task.title()
        ))];
        blocks.extend(stops.next().map(|own| Block::Note(own.stop.detail.clone())));
        // Descendants may report to other chats, so they are only counted.
        if stops.len() > 0 {
            let (count, stopped) = (
                stops.len(),
                stops.filter(|descendant| descendant.stop.stopped).count(),
            );
            blocks.push(Block::Note(format!(
                "Tasks that it started: {count} cancelled, {stopped} known to have stopped"
            )));
        }
        Ok(Message::new(blocks))
    }

    async fn start(
        &self,
        work: Work,
        inbound: &Inbound,
        scope: &Scope,
        style: &Style,
    ) -> Result<Reply> {
        let launcher = self
            .launcher
            .as_ref()
            .ok_or_else(|| Error::Refused("this bot starts no work from chat".into()))?;
        let Inbound {
            user,
            account,
            conversation,
            ..
        } = inbound.clone();
        let id = launcher
            .launch(Launch {
                work,
                user,
                account,
                conversation,
                session: scope.session().clone(),
            })
            .await?;
        // Where a command needs no answer of its own, the live card is enough.
        Ok(if inbound.needs_answer {
            started::receipt(&self.registry, &id, style).await
        } else {
            Reply::Silence
        })
    }

    fn help(&self, style: &Style) -> Message {
        let starting = [
            ("run JOB", "start a job"),
            ("ask AGENT PROMPT", "ask an agent"),
        ];
        let commands = [
            ("status", "what is going on, in brief"),
            ("show ID", "one task"),
            ("logs ID", "its last output"),
            ("cancel ID", "stop it"),
            (
                "notify ID POLICY",
                "done_only, state_changes, failures_only or silent",
            ),
            ("id", "this chat's target and session key"),
        ];
        let offered = commands
            .iter()
            .chain(starting.iter().filter(|_| self.launcher.is_some()));
        let lines: Vec<_> = offered
            .map(|(command, what)| format!("{}: {what}", style.how_to(command)))
            .collect();
        Message::new([
            Block::Title(format!("{}shows this chat's tasks", style.how_to(""))),
            Block::Text(lines.join("\n")),
        ])
    }
}

#[async_trait]
impl CommandHandler for ChatCommands {
    async fn handle(&self, inbound: Inbound) -> Reply {
        let permission = self.access.permission(&inbound).await;
        if permission == Permission::Denied {
            return turn_away(&inbound);
        }
        self.remember(&inbound).await;
        let (Request::Tasks(text) | Request::Button(text)) = &inbound.request else {
            return Reply::Silence;
        };
        self.answer(&inbound, text, permission)
            .await
            .unwrap_or_else(|error| {
                // A fault's text names paths on this machine, which are not the chat's business.
                if matches!(error, Error::Unavailable(_)) {
                    tracing::error!("cannot answer in {}: {error}", inbound.conversation);
                    return Reply::Private(
                        "taskbell could not do that just now; its log says why.".into(),
                    );
                }
                Reply::Private(error.to_string())
            })
    }
}

fn turn_away(inbound: &Inbound) -> Reply {
    let Inbound {
        user,
        account,
        conversation,
        request,
        ..
    } = inbound;
    match request {
        Request::Tasks(_) if conversation.is_direct() => Reply::Private(format!(
            "You are not allowed to use this bot. Your id is {user}; its owner can add that to the allow list of {account}."
        )),
        Request::Button(_) => Reply::Private("You are not allowed to use this bot.".into()),
        _ => Reply::Silence,
    }
}

fn identify(inbound: &Inbound, scope: &Scope) -> Message {
    let Inbound {
        account,
        conversation,
        user,
        ..
    } = inbound;
    let flags = format!(
        "--to {conversation}\n--account {}\n--session {}",
        account.id,
        scope.session()
    );
    Message::new([
        Block::Title("This conversation".into()),
        Block::Output(flags),
        Block::Note(format!("Your id: {user}")),
    ])
}
