//! `/tasks`, `/status` and their buttons, the same on every platform.

mod access;
mod command;
mod press;
mod replies;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::chat::Listing;
use taskbell_core::message::{Button, Message, Words};
use taskbell_core::question::Choice;
use taskbell_core::route::{Account, Target};
use taskbell_core::task::{Lookup, Scope};
use taskbell_core::text::Phrase;
use taskbell_core::view::Style;
use taskbell_core::{Error, Registry, Result, Task, phrase, view};
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

pub use taskbell_core::channel::Permission;

pub use self::access::{Access, Action, AllowList, AllowLists, Launch, Launcher, Work};
use self::command::Command;
pub(crate) use self::command::would_act;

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

    async fn permission(&self, inbound: &Inbound) -> Permission {
        match inbound.role {
            Some(role) => role,
            None => self.access.permission(inbound).await,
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
}

fn is_from_nobody(inbound: &Inbound) -> bool {
    inbound.account.platform.is_nobody(&inbound.user)
}

#[async_trait]
impl CommandHandler for ChatCommands {
    async fn handle(&self, inbound: Inbound) -> Reply {
        // Before anything else is awaited, or a later Yes could overtake a No.
        let _turn = match Command::may_be_answer(&inbound.request) {
            true => Some(self.turns.take(&inbound.conversation).await),
            false => None,
        };
        // If the ledger cannot be read, the command itself will say so.
        let with_hosts = self.registry.with_hosted_accounts().await;
        let registry = with_hosts.as_ref().unwrap_or(&self.registry);
        let mut account = registry.settings().account(&inbound.account);
        // Whoever passed this on can pass on the next command, even for an account that only sends.
        account.command.get_or_insert_with(|| "/tasks".into());
        let style = Style::new(account, registry.now());
        if is_from_nobody(&inbound) {
            let command = Command::of(registry, &inbound).await;
            let is_an_answer = matches!(command, Ok(Some(Command::Answer { .. })));
            return replies::turn_nobody_away(&inbound, is_an_answer, &style);
        }
        let permission = self.permission(&inbound).await;
        let is_member = permission < Permission::Act;
        let has_members = is_member || inbound.role.is_some() || self.access.has_members(&inbound);
        let public_style = style.clone();
        let style = style.barring_if(is_member || inbound.is_home, &["run", "pause", "resume"]);
        let exchange = Exchange {
            registry,
            access: &*self.access,
            launcher: self.launcher.as_deref(),
            inbound: &inbound,
            permission,
            scope: Scope::of(&inbound, registry.settings()),
            is_operator: registry.chats().is_from_operator(&inbound),
            is_private: has_members && !inbound.conversation.is_direct(),
            style: &style,
            public_style: &public_style,
        };
        // A list only leaves people out, while a role of none is a verdict on this one.
        if permission == Permission::Denied
            && (inbound.role.is_some() || !exchange.is_requesters_answer().await)
        {
            return match replies::turn_away(&inbound, &*self.access, &style) {
                Reply::Private(line) if inbound.is_home => Reply::Replace(Message::plain(line)),
                refusal => refusal,
            };
        }
        // Nothing is posted to a home, so it is no route.
        if !inbound.is_home {
            self.remember(&inbound).await;
        }
        let reply = exchange.respond().await.unwrap_or_else(|error| {
            // A fault's text names paths on this machine, which are not the chat's business.
            if matches!(error, Error::Unavailable(_)) {
                tracing::error!("cannot answer in {}: {error}", inbound.conversation);
                return exchange.aside(phrase!("chat-unavailable"));
            }
            Reply::Private(style.word(&error.text()))
        });
        match inbound.is_home {
            true => exchange.at_home(reply),
            false => reply,
        }
    }

    async fn owns_button(&self, press: &Inbound) -> bool {
        match &press.request {
            Request::Button(action) => command::is_our_button(&self.registry, press, action).await,
            _ => false,
        }
    }

    fn words(&self, account: &Account) -> Words {
        self.registry.settings().account(account).words
    }

    async fn welcomes(&self, invitation: &Inbound) -> bool {
        !is_from_nobody(invitation) && self.permission(invitation).await == Permission::Act
    }

    async fn position(&self, account: &Account) -> Result<Option<String>> {
        self.registry.chats().position(account).await
    }

    async fn keep_position(&self, account: &Account, position: String) -> Result<()> {
        self.registry.chats().keep_position(account, position).await
    }
}

/// One request, and all that its reply depends on.
struct Exchange<'a> {
    registry: &'a Registry,
    access: &'a dyn Access,
    launcher: Option<&'a dyn Launcher>,
    inbound: &'a Inbound,
    permission: Permission,
    scope: Scope,
    is_operator: bool,
    /// Whether others in the conversation may not see all that the asker may.
    is_private: bool,
    style: &'a Style,
    /// For what the whole conversation reads.
    public_style: &'a Style,
}

impl Exchange<'_> {
    async fn respond(&self) -> Result<Reply> {
        let inbound = self.inbound;
        // The adapter has no form to open.
        if matches!(&inbound.request, Request::Button(action) if action == Button::REPLY) {
            return Ok(self.aside(phrase!("answer-by-reply")));
        }
        let Some(command) = Command::of(self.registry, inbound).await? else {
            return Ok(match inbound.request {
                Request::Reply { .. } if inbound.needs_answer => {
                    self.aside(phrase!("answer-no-question"))
                }
                _ => Reply::Silence,
            });
        };
        if command.acts() {
            if !self.is_first_delivery().await? {
                return Ok(Reply::Silence);
            }
            let age = inbound.sent_at.map(|sent| self.registry.now().since(sent));
            if age > Some(MAX_AGE_TO_ACT) {
                return Err(Error::refused(phrase!("stored-too-old")));
            }
        }
        if command.lists() {
            self.permit(Action::List).await?;
        }
        self.carry_out(command).await
    }

    async fn carry_out(&self, command: Command) -> Result<Reply> {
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
            Command::Help => Reply::Post(command::help(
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
                let (job, length) = command::job_and_length(registry, &text, reach).await?;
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

    async fn listing(&self) -> Result<Listing> {
        let reader = Some(self.inbound.user.clone());
        (self.registry.chats().listing(self.scope.clone(), reader)).await
    }

    /// `listing` with only a count of the tasks that the asker may not see.
    async fn sifted(&self, mut listing: Listing) -> Listing {
        let mut hidden = HashSet::new();
        for task in listing.tasks() {
            if !self.may(Action::Show(task)).await {
                hidden.insert(task.task_id.clone());
            }
        }
        listing.hide(&hidden);
        listing
    }

    async fn board(&self, listing: Listing, offset: usize) -> Message {
        let board = self.sifted(listing).await.page(offset);
        // A flow has no requester, and what it waits for is its output.
        let style = (self.style.clone()).brief_if(self.permission < Permission::Act);
        board.message_in(&self.styles_for(&board.tasks).await, &style)
    }

    /// Whatever a task has said is its output, wherever it is shown.
    async fn style_for(&self, task: &Task) -> Style {
        (self.style.clone())
            .brief_if(!self.may(Action::Logs(task)).await)
            .barring_if(!self.may(Action::Cancel(task)).await, &["cancel"])
    }

    async fn styles_for(&self, tasks: &[Task]) -> Vec<Style> {
        let mut styles = Vec::new();
        for task in tasks {
            styles.push(self.style_for(task).await);
        }
        styles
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
            let output = view::marked_log(task, &taskbell_core::text::inert(&output));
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

    /// Whether this answers a question as its task's requester, who needs no other right for that.
    async fn is_requesters_answer(&self) -> bool {
        let Ok(Some(Command::Answer { lookup, .. })) =
            Command::of(self.registry, self.inbound).await
        else {
            return false;
        };
        match self
            .registry
            .questions()
            .asked_in(self.inbound, &lookup)
            .await
        {
            Ok(Some((question, task))) => self.may(Action::Answer(&task, &question)).await,
            _ => false,
        }
    }

    async fn may(&self, action: Action<'_>) -> bool {
        let permission = match (action, self.permission) {
            // An operator is one in order to see how every task stands.
            (Action::Show(_), Permission::Look) if self.is_operator => Permission::Act,
            (_, own) => own,
        };
        self.access.allows(self.inbound, permission, action).await
    }

    async fn permit(&self, action: Action<'_>) -> Result<()> {
        if self.may(action).await {
            return Ok(());
        }
        let user = &self.inbound.user;
        Err(Error::refused(match action {
            _ if action.is_open_to(user, self.permission) => phrase!("stored-not-allowed"),
            Action::Show(task) | Action::Logs(task) | Action::Cancel(task) | Action::Ack(task)
                if task.is_anothers(user) =>
            {
                phrase!("stored-not-yours")
            }
            _ => phrase!("stored-moderators-only"),
        }))
    }

    /// Only an operator can name another chat's task.
    fn lookup(&self, id: &str) -> Lookup {
        match self.is_operator {
            true => Lookup::from(id),
            false => Lookup::from(id).within(&self.scope),
        }
    }

    async fn task(&self, id: &str) -> Result<Task> {
        let tasks = self.registry.tasks();
        self.find(id, |it| async move { Ok(tasks.get(it).await?.task) })
            .await
    }

    /// A member means their own task by a job's name or the start of an id, and is not told the ids of others'.
    async fn find<F>(&self, id: &str, get: impl Fn(Lookup) -> F) -> Result<Task>
    where
        F: Future<Output = Result<Task>>,
    {
        if self.permission == Permission::Act {
            return get(self.lookup(id)).await;
        }
        match get(self.lookup(id).of_member(&self.inbound.user)).await {
            // The host may let them do more than is usual, and otherwise they are told why not.
            Err(none @ Error::NotFound(_)) => get(self.lookup(id)).await.or(Err(none)),
            own => own,
        }
    }

    async fn is_first_delivery(&self) -> Result<bool> {
        self.registry.chats().is_first_delivery(self.inbound).await
    }

    fn is_press(&self) -> bool {
        matches!(self.inbound.request, Request::Button(_))
    }

    /// `message` for those who may see it. `again` is the action that shows it.
    fn addressed(&self, message: Message, again: String) -> Message {
        match self.is_private {
            true => message.privately(again),
            false => message,
        }
    }

    fn post(&self, message: Message, again: String) -> Reply {
        Reply::Post(self.addressed(message, again))
    }

    /// A press changes the board that its button is on, which has the same readers.
    fn in_place(&self, message: Message, again: String) -> Reply {
        match self.is_press() {
            true => Reply::Replace(self.addressed(message, again)),
            false => self.post(message, again),
        }
    }

    /// As [`Self::in_place`], for a button that a live card has too. Everyone sees that, so nothing private replaces it.
    fn at_a_card(&self, message: Message, again: String) -> Reply {
        match self.is_private && self.place().is_none() {
            true => self.post(message, again),
            false => self.in_place(message, again),
        }
    }

    /// A few words on what was done to a task. They name it, so they have the readers that it has.
    fn remark(&self, reply: Reply) -> Reply {
        match reply {
            Reply::Post(message) if self.is_private => Reply::Private(message.to_string()),
            other => other,
        }
    }

    fn aside(&self, words: Phrase) -> Reply {
        Reply::Private(self.style.say(words))
    }
}

/// The action that does `verb` to `task`.
fn about(verb: &str, task: &Task) -> String {
    format!("{verb} {}", view::id_in_button(&task.task_id))
}

fn nothing_to_read() -> Error {
    Error::NotFound(phrase!("stored-nothing-to-read").into())
}

/// Requests are handled side by side. This has a queue for each conversation in which some must keep their order.
#[derive(Default)]
struct Turns(Mutex<HashMap<Target, Weak<Queue<()>>>>);

impl Turns {
    /// Waits until everyone who asked earlier in `conversation` has dropped their turn.
    async fn take(&self, conversation: &Target) -> OwnedMutexGuard<()> {
        self.queue_of(conversation).lock_owned().await
    }

    fn queue_of(&self, conversation: &Target) -> Arc<Queue<()>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let known = queues.entry(conversation.clone()).or_default();
        let queue = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&queue);
        queue
    }
}
