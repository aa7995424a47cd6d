use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::message::{Button, Message};
use taskbell_core::render::Words;
use taskbell_core::render::{self, Style};
use taskbell_core::route::Account;
use taskbell_core::task::{Lookup, Scope};
use taskbell_core::{Error, Registry, Result, phrase};

use super::command::Command;
use super::questions::{self, Answer};
use super::{Access, Launch, Launcher, Permission, Work, answers, receipts};

/// A command that waited out an outage may no longer be wanted.
const MAX_AGE_TO_ACT: Duration = Duration::from_mins(2);
/// Storing the route is a write, and a locked ledger must not keep the board from being read.
const ROUTE_PATIENCE: Duration = Duration::from_secs(1);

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

    async fn respond(
        &self,
        inbound: &Inbound,
        permission: Permission,
        style: &Style,
    ) -> Result<Reply> {
        if let Some(answer) = Answer::given_by(&self.registry, inbound).await? {
            return answer
                .give(&self.registry, inbound, permission, style)
                .await;
        }
        match &inbound.request {
            // The adapter has no form to open.
            Request::Button(action) if action == Button::REPLY => {
                Ok(Reply::Private(style.say(phrase!("answer-by-reply"))))
            }
            Request::Tasks(text) | Request::Button(text) => {
                self.answer(inbound, text, permission, style).await
            }
            Request::Reply { .. } if inbound.needs_answer => {
                Ok(Reply::Private(style.say(phrase!("answer-no-question"))))
            }
            _ => Ok(Reply::Silence),
        }
    }

    async fn answer(
        &self,
        inbound: &Inbound,
        text: &str,
        permission: Permission,
        style: &Style,
    ) -> Result<Reply> {
        let command = Command::parse(text)?;
        if command.acts() {
            if permission < Permission::Act {
                return Err(Error::Refused(
                    phrase!("stored-look-only", user = inbound.user.as_str()).into(),
                ));
            }
            if !self.registry.chats().is_first_delivery(inbound).await? {
                return Ok(Reply::Silence);
            }
            if inbound
                .sent_at
                .is_some_and(|sent| self.registry.now().since(sent) > MAX_AGE_TO_ACT)
            {
                return Err(Error::Refused(phrase!("stored-too-old").into()));
            }
        }
        let scope = self.registry.chats().scope_of(inbound);
        let is_operator = self.registry.chats().is_from_operator(inbound);
        let here = |id: &str| match is_operator {
            true => Lookup::from(id),
            false => Lookup::from(id).within(&scope),
        };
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
                    .message(style),
            ),
            Command::EveryChat { offset } if is_operator => in_place(
                self.registry
                    .chats()
                    .board_of_every_chat(offset)
                    .await?
                    .message(style),
            ),
            Command::EveryChat { .. } => {
                return Err(Error::Refused(phrase!("stored-operators-only").into()));
            }
            Command::Status => {
                Reply::Post(self.registry.chats().snapshot(scope).await?.message(style))
            }
            Command::Id => Reply::Post(answers::identity(inbound, &scope, style)),
            Command::Help => {
                Reply::Post(answers::help(self.launcher.is_some(), is_operator, style))
            }
            Command::Show(id) => in_place(render::details(
                &self.registry.tasks().get(here(&id)).await?.task,
                style,
            )),
            Command::Children { parent, offset } => in_place(
                self.registry
                    .chats()
                    .board_of_children(here(&parent), offset)
                    .await?
                    .message(style),
            ),
            Command::Read { task, page } => {
                let task = self.registry.tasks().get(here(&task)).await?.task;
                let page = render::result_page(&task, page, style);
                Reply::Post(
                    page.ok_or_else(|| Error::NotFound(phrase!("stored-nothing-to-read").into()))?,
                )
            }
            Command::Logs(id) => Reply::Post(self.logs(here(&id), style).await?),
            Command::Cancel(id) => {
                let done = self
                    .registry
                    .tasks()
                    .cancel_by(here(&id), Some(&inbound.who()))
                    .await?;
                receipts::cancelled(&self.registry, &done, inbound, style).await
            }
            Command::Notify(id, policy) => {
                let task = self.registry.tasks().set_policy(here(&id), policy).await?;
                Reply::Post(Message::plain(style.say(phrase!(
                    "policy-changed",
                    title = task.title(),
                    policy = policy.as_str()
                ))))
            }
            Command::Start(work) => self.start(work, inbound, &scope, style).await?,
        })
    }

    async fn logs(&self, task: Lookup, style: &Style) -> Result<Message> {
        let task = self.registry.tasks().get(task).await?.task;
        if !style.is_detailed() {
            return Err(Error::Refused(phrase!("stored-logs-hidden").into()));
        }
        let output = self.registry.tasks().log_tail(&task).await;
        Ok(answers::output(&task, &output.unwrap_or_default(), style))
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
            .ok_or_else(|| Error::Refused(phrase!("stored-starts-nothing").into()))?;
        let Inbound {
            user,
            account,
            conversation,
            message_id,
            ..
        } = inbound.clone();
        let id = launcher
            .launch(Launch {
                work,
                user,
                account,
                conversation,
                message_id,
                session: scope.session().clone(),
            })
            .await?;
        // Where a command needs no answer of its own, the live card is enough.
        Ok(if inbound.needs_answer {
            receipts::started(&self.registry, &id, style).await
        } else {
            Reply::Silence
        })
    }
}

#[async_trait]
impl CommandHandler for ChatCommands {
    async fn handle(&self, inbound: Inbound) -> Reply {
        let permission = self.access.permission(&inbound).await;
        let style = Style::new(
            self.registry.settings().account(&inbound.account),
            self.registry.now(),
        );
        if permission == Permission::Denied
            && !questions::is_requesters_answer(&self.registry, &inbound).await
        {
            return answers::turn_away(&inbound, &style);
        }
        self.remember(&inbound).await;
        self.respond(&inbound, permission, &style)
            .await
            .unwrap_or_else(|error| {
                // A fault's text names paths on this machine, which are not the chat's business.
                if matches!(error, Error::Unavailable(_)) {
                    tracing::error!("cannot answer in {}: {error}", inbound.conversation);
                    return Reply::Private(style.say(phrase!("chat-unavailable")));
                }
                Reply::Private(style.restate(&error.to_string()))
            })
    }

    fn words(&self, account: &Account) -> Words {
        self.registry.settings().account(account).words
    }
}
