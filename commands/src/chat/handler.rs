use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::chat::{Board, Hidden};
use taskbell_core::message::{Button, Message, Words};
use taskbell_core::route::Account;
use taskbell_core::task::{Lookup, Scope};
use taskbell_core::view::Style;
use taskbell_core::{Error, MessageId, Registry, Result, Task, TaskId, phrase, view};

use super::command::Command;
use super::questions::{self, Answer};
use super::turns::Turns;
use super::{
    Access, Action, Launch, Launcher, Permission, Work, answers, pausing, presses, receipts,
};

/// A command that waited out an outage may no longer be wanted.
const MAX_AGE_TO_ACT: Duration = Duration::from_mins(2);
/// Storing the route is a write, and a locked ledger must not keep the board from being read.
const ROUTE_PATIENCE: Duration = Duration::from_secs(1);

/// Answers `/tasks`, `/status` and buttons from a ledger.
pub struct ChatCommands {
    registry: Registry,
    access: Arc<dyn Access>,
    launcher: Option<Arc<dyn Launcher>>,
    turns: Turns,
}

impl ChatCommands {
    /// Commands that show and stop work, for those whom `access` lets in.
    pub fn new(registry: Registry, access: Arc<dyn Access>) -> Self {
        Self {
            registry,
            access,
            launcher: None,
            turns: Turns::default(),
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
                .give(&self.registry, inbound, &*self.access, permission, style)
                .await;
        }
        match &inbound.request {
            // The adapter has no form to open.
            Request::Button(action) if action == Button::REPLY => {
                Ok(Reply::Private(style.say(phrase!("answer-by-reply"))))
            }
            Request::Tasks(text) | Request::Button(text) => {
                self.answer(inbound, Command::parse(text)?, permission, style)
                    .await
            }
            Request::Reply { to, text } => match self.agents_result(inbound, to).await? {
                Some(task) if !text.trim().is_empty() => {
                    let next = Command::Continue {
                        lookup: task.to_string(),
                        prompt: text.clone(),
                    };
                    self.answer(inbound, next, permission, style).await
                }
                _ if inbound.needs_answer => {
                    Ok(Reply::Private(style.say(phrase!("answer-no-question"))))
                }
                _ => Ok(Reply::Silence),
            },
            _ => Ok(Reply::Silence),
        }
    }

    /// The task whose result `message` is, if a reply to that goes on in an agent's session.
    async fn agents_result(
        &self,
        inbound: &Inbound,
        message: &MessageId,
    ) -> Result<Option<TaskId>> {
        let Some(notice) = self.registry.chats().replied_to(inbound, message).await? else {
            return Ok(None);
        };
        let task = self.registry.tasks().get(&notice.task_id).await?.task;
        Ok((task.acp_session().is_some() && !task.is_active()).then_some(task.task_id))
    }

    async fn answer(
        &self,
        inbound: &Inbound,
        command: Command,
        permission: Permission,
        style: &Style,
    ) -> Result<Reply> {
        if command.acts() {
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
        if command.lists() {
            self.permit(inbound, permission, Action::List).await?;
        }
        let scope = Scope::of(inbound, self.registry.settings());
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
        let (tasks, jobs) = (self.registry.tasks(), self.registry.jobs());
        let reach = (!is_operator).then(|| scope.clone());
        let chats = self.registry.chats();
        let show = async |board: Board| {
            let hidden = self.hidden(inbound, permission, &board.tasks).await;
            in_place(board.message_without(&hidden, style))
        };
        Ok(match command {
            Command::Jobs { offset } => in_place(jobs.board(reach, offset).await?.message(style)),
            Command::Pause(text) => {
                let (job, length) = pausing::job_and_length(&self.registry, &text, reach).await?;
                self.permit(inbound, permission, Action::Pause(&job))
                    .await?;
                Reply::Post(jobs.pause(&job.name, length).await?.switched(style))
            }
            Command::Resume(name) => {
                let job = jobs.find(&name, reach).await?;
                self.permit(inbound, permission, Action::Pause(&job))
                    .await?;
                Reply::Post(jobs.resume(&job.name).await?.switched(style))
            }
            Command::Board { offset } => show(chats.board(scope, offset).await?).await,
            Command::EveryChat { offset } if is_operator => {
                show(chats.board_of_every_chat(offset).await?).await
            }
            Command::EveryChat { .. } => {
                return Err(Error::Refused(phrase!("stored-operators-only").into()));
            }
            Command::Status => {
                let snapshot = chats.snapshot(scope).await?;
                let hidden = self
                    .hidden(inbound, permission, snapshot.focus.as_slice())
                    .await;
                Reply::Post(snapshot.message_without(&hidden, style))
            }
            Command::Id => Reply::Post(answers::identity(inbound, &scope, style)),
            // No button of ours asks for help.
            Command::Help if is_press => Reply::Silence,
            Command::Help => {
                Reply::Post(answers::help(self.launcher.is_some(), is_operator, style))
            }
            Command::Show(id) => {
                let task = tasks.get(here(&id)).await?.task;
                self.permit(inbound, permission, Action::Show(&task))
                    .await?;
                let shows_output = self
                    .access
                    .allows(inbound, permission, Action::Logs(&task))
                    .await;
                in_place(view::details(&task, &style.clone().brief_if(!shows_output)))
            }
            Command::Children { parent, offset } => {
                let task = tasks.get(here(&parent)).await?.task;
                self.permit(inbound, permission, Action::Show(&task))
                    .await?;
                show(
                    chats
                        .board_of_children(here(task.task_id.as_str()), offset)
                        .await?,
                )
                .await
            }
            Command::Read { task, page } => {
                let task = tasks.get(here(&task)).await?.task;
                self.permit(inbound, permission, Action::Show(&task))
                    .await?;
                self.permit(inbound, permission, Action::Logs(&task))
                    .await?;
                let page = view::result_page(&task, page, style);
                Reply::Post(
                    page.ok_or_else(|| Error::NotFound(phrase!("stored-nothing-to-read").into()))?,
                )
            }
            Command::Logs(id) => {
                let task = tasks.get(here(&id)).await?.task;
                self.permit(inbound, permission, Action::Logs(&task))
                    .await?;
                Reply::Post(self.logs(task, inbound, style).await?)
            }
            Command::Cancel(id) => {
                let task = tasks.get_active(here(&id)).await?;
                self.permit(inbound, permission, Action::Cancel(&task))
                    .await?;
                let done = tasks.cancel_by(&task.task_id, Some(&inbound.who())).await?;
                receipts::cancelled(&self.registry, &done, inbound, style).await
            }
            Command::Notify(id, policy) => {
                let task = tasks.get(here(&id)).await?.task;
                self.permit(inbound, permission, Action::Notify(&task))
                    .await?;
                tasks.set_policy(&task.task_id, policy).await?;
                Reply::Post(Message::plain(style.say(phrase!(
                    "policy-changed",
                    title = task.title(),
                    policy = policy.as_str()
                ))))
            }
            Command::Start(work) => self.start(work, inbound, permission, style).await?,
            Command::Continue { lookup, prompt } => {
                let task = tasks.get(here(&lookup)).await?.task.task_id;
                self.start(Work::Continue { task, prompt }, inbound, permission, style)
                    .await?
            }
        })
    }

    /// Whatever a task has said is its output, wherever it is shown. A flow has no requester.
    async fn hidden(&self, inbound: &Inbound, permission: Permission, tasks: &[Task]) -> Hidden {
        let mut hidden = Hidden {
            tasks: Vec::new(),
            flows: permission < Permission::Act,
        };
        for task in tasks {
            if !self
                .access
                .allows(inbound, permission, Action::Logs(task))
                .await
            {
                hidden.tasks.push(task.task_id.clone());
            }
        }
        hidden
    }

    async fn permit(
        &self,
        inbound: &Inbound,
        permission: Permission,
        action: Action<'_>,
    ) -> Result<()> {
        if self.access.allows(inbound, permission, action).await {
            return Ok(());
        }
        let user = inbound.user.as_str();
        Err(Error::refused(match action {
            _ if !self.access.is_from_config() => phrase!("stored-not-allowed"),
            Action::Logs(_) => phrase!("stored-not-your-output", user = user),
            _ => phrase!("stored-look-only", user = user),
        }))
    }

    async fn logs(&self, task: Task, inbound: &Inbound, style: &Style) -> Result<Message> {
        if !style.is_detailed() {
            return Err(Error::Refused(phrase!("stored-logs-hidden").into()));
        }
        let output = self.registry.tasks().log_tail(&task).await;
        let Inbound {
            account,
            conversation,
            ..
        } = inbound.clone();
        let takes_files = self
            .registry
            .settings()
            .account(&account)
            .capabilities
            .files;
        let (message, owes_file) =
            answers::output(&task, &output.unwrap_or_default(), takes_files, style);
        if owes_file && self.registry.chats().is_first_delivery(inbound).await? {
            self.registry
                .attachments()
                .send_log(&task, conversation, account.id)
                .await?;
        }
        Ok(message)
    }

    async fn start(
        &self,
        work: Work,
        inbound: &Inbound,
        permission: Permission,
        style: &Style,
    ) -> Result<Reply> {
        self.permit(inbound, permission, Action::Start(&work))
            .await?;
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
                session: Scope::of(inbound, self.registry.settings())
                    .session()
                    .clone(),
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

fn is_from_nobody(inbound: &Inbound) -> bool {
    inbound.account.platform.is_nobody(&inbound.user)
}

#[async_trait]
impl CommandHandler for ChatCommands {
    async fn handle(&self, inbound: Inbound) -> Reply {
        // Before anything else is awaited, or a later Yes could overtake a No.
        let _turn = match Answer::may_be(&inbound.request) {
            true => Some(self.turns.take(&inbound.conversation).await),
            false => None,
        };
        let mut account = self.registry.settings().account(&inbound.account);
        // Whoever passed this on can pass on the next command, even for an account that only sends.
        account.command.get_or_insert_with(|| "/tasks".into());
        let style = Style::new(account, self.registry.now());
        if is_from_nobody(&inbound) {
            let answer = Answer::given_by(&self.registry, &inbound).await;
            return answers::turn_nobody_away(&inbound, matches!(answer, Ok(Some(_))), &style);
        }
        let permission = self.access.permission(&inbound).await;
        if permission == Permission::Denied
            && !questions::is_requesters_answer(&self.registry, &inbound, &*self.access).await
        {
            return answers::turn_away(&inbound, &*self.access, &style);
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
                Reply::Private(style.word(&error.text()))
            })
    }

    async fn owns_button(&self, press: &Inbound) -> bool {
        match &press.request {
            Request::Button(action) => presses::is_ours(&self.registry, press, action).await,
            _ => false,
        }
    }

    fn words(&self, account: &Account) -> Words {
        self.registry.settings().account(account).words
    }

    async fn welcomes(&self, invitation: &Inbound) -> bool {
        !is_from_nobody(invitation) && self.access.permission(invitation).await == Permission::Act
    }

    async fn position(&self, account: &Account) -> Result<Option<String>> {
        self.registry.chats().position(account).await
    }

    async fn keep_position(&self, account: &Account, position: String) -> Result<()> {
        self.registry.chats().keep_position(account, position).await
    }
}
