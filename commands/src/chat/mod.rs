//! `/tasks`, `/status` and their buttons, the same on every platform.

mod access;
mod command;
mod exchange;
mod press;
mod replies;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::message::{Message, Words};
use taskbell_core::route::{Account, Target};
use taskbell_core::task::Scope;
use taskbell_core::view::Style;
use taskbell_core::{Error, Registry, Result, phrase};
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

pub use taskbell_core::channel::Permission;

pub use self::access::{Access, Action, AllowList, AllowLists, Launch, Launcher, Work};
use self::command::Command;
use self::exchange::Exchange;
pub(crate) use self::press::would_act;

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
            Request::Button(action) => press::is_our_button(&self.registry, press, action).await,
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
