//! An adapter, its server, and a handler that does as each request says.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use taskbell_adapters::discord::Discord;
use taskbell_adapters::matrix::Matrix;
use taskbell_adapters::slack::Slack;
use taskbell_adapters::telegram::Telegram;
use taskbell_adapters::{Adapter, Timing, supervise};
use taskbell_core::AccountId;
use taskbell_core::channel::{
    AccountState, CommandHandler, Health, Inbound, Reply, Request, SendError, Sent,
};
use taskbell_core::message::{Block, Button, Message};
use taskbell_core::route::Target;
use taskbell_loopback::{Bot, Call, Chat, Platform, Server};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use url::Url;

use crate::hosted::{Hosted, IS_HOSTED};

const PATIENCE: Duration = Duration::from_secs(60);

/// Quick to retry, and as patient as ever with a loaded machine.
pub fn eager() -> Timing {
    Timing {
        first_retry: Duration::from_millis(10),
        longest_retry: Duration::from_millis(100),
        ..Timing::default()
    }
}

/// For tests that wait for a timeout.
pub fn impatient() -> Timing {
    let mut timing = eager();
    timing.call = Duration::from_millis(1500);
    timing.heartbeat = Duration::from_secs(1);
    timing
}

pub fn adapter(platform: Platform, bot: &Bot, api_url: Url, timing: Timing) -> Arc<dyn Adapter> {
    let own = own_adapter(platform, bot, api_url, timing);
    match IS_HOSTED.get() {
        true => Arc::new(Hosted::behind(own)),
        false => own,
    }
}

fn own_adapter(platform: Platform, bot: &Bot, api_url: Url, timing: Timing) -> Arc<dyn Adapter> {
    let (id, token, url): (AccountId, _, _) = (
        bot.name.parse().unwrap(),
        bot.token.as_str().into(),
        Some(api_url.clone()),
    );
    match platform {
        Platform::Telegram => Arc::new(Telegram::new(id, token, url).unwrap().with_timing(timing)),
        Platform::Discord => Arc::new(Discord::new(id, token, url).unwrap().with_timing(timing)),
        Platform::Matrix => Arc::new(Matrix::new(id, token, api_url).unwrap().with_timing(timing)),
        Platform::Slack => {
            let app_token = bot.app_token.as_deref().map(Into::into);
            Arc::new(
                Slack::new(id, token, app_token, "/tasks", url)
                    .unwrap()
                    .with_timing(timing),
            )
        }
    }
}

pub fn target(chat: &Chat) -> Target {
    chat.target().parse().unwrap()
}

pub fn card(text: &str) -> Message {
    let buttons = [
        ("Refresh", "refresh"),
        ("Logs", "logs ab12"),
        ("Stop", "private"),
    ];
    Message::new([Block::Text(text.into())])
        .with_buttons(buttons.map(|(label, action)| Button::new(label, action)))
}

/// For a condition that nothing signals.
pub async fn eventually(what: &str, condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll)
        .await
        .unwrap_or_else(|_| panic!("waited in vain until {what}"));
}

pub struct Script {
    heard: Mutex<Vec<Inbound>>,
    gate: Semaphore,
}

impl Script {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            heard: Mutex::default(),
            gate: Semaphore::new(0),
        })
    }

    pub fn heard(&self) -> Vec<Inbound> {
        self.heard.lock().unwrap().clone()
    }

    pub async fn wait_for(&self, index: usize) -> Inbound {
        eventually("the handler is called", || self.heard().len() > index).await;
        self.heard().remove(index)
    }

    /// Lets every `block` request finish.
    pub fn release(&self) {
        self.gate.close();
    }
}

#[async_trait]
impl CommandHandler for Script {
    async fn handle(&self, inbound: Inbound) -> Reply {
        self.heard.lock().unwrap().push(inbound.clone());
        let (Request::Tasks(args) | Request::Button(args)) = inbound.request else {
            return Reply::Silence;
        };
        match args.as_str() {
            "private" => return Reply::Private("Not for you.".into()),
            "mine" => return Reply::Post(card("yours").privately("mine".into())),
            "mine again" => return Reply::Replace(card("yours again").privately("mine".into())),
            "silence" => return Reply::Silence,
            "refresh" => return Reply::Replace(card("refreshed")),
            "refresh at length" => return Reply::Replace(card(&"x".repeat(1500))),
            "panic" => panic!("the script says so"),
            "block" => drop(self.gate.acquire().await),
            _ => {}
        }
        Reply::Post(card(&format!("answer to ({args})")))
    }

    async fn welcomes(&self, _: &Inbound) -> bool {
        true
    }
}

pub struct Rig {
    pub server: Server,
    pub adapter: Arc<dyn Adapter>,
    pub script: Arc<Script>,
}

impl Rig {
    pub fn new(platform: Platform) -> Self {
        Self::with_timing(platform, eager())
    }

    pub fn with_timing(platform: Platform, timing: Timing) -> Self {
        let server = Server::start(platform);
        Self {
            adapter: adapter(platform, &server.bot(0), server.api_url(), timing),
            server,
            script: Script::new(),
        }
    }

    /// A DM, a group, and two threads of that group.
    pub fn conversations(&self) -> [Chat; 4] {
        let group = self.server.group(0);
        [
            self.server.dm(0),
            self.server.thread(&group, 0),
            self.server.thread(&group, 1),
            group,
        ]
    }

    pub async fn send(&self, chat: &Chat, message: &Message) -> Result<Sent, SendError> {
        self.adapter
            .send(&target(chat), message, &fastrand::u64(..).to_string())
            .await
    }

    /// Every call but those by which the Matrix adapter looks before it writes.
    pub fn calls(&self) -> Vec<Call> {
        let mut calls = self.server.calls();
        calls.retain(|call| call.fault.is_some() || !call.method.starts_with("GET rooms/"));
        calls
    }

    pub fn supervise(&self) -> Supervised {
        Supervised::start(&self.adapter, &self.script)
    }

    pub async fn connect(&self) -> Supervised {
        let mut supervised = self.supervise();
        supervised.wait_for(AccountState::Connected).await;
        supervised
    }
}

pub struct Supervised {
    pub health: watch::Receiver<Health>,
    task: JoinHandle<()>,
}

impl Supervised {
    pub fn start(adapter: &Arc<dyn Adapter>, script: &Arc<Script>) -> Self {
        let (sender, health) = watch::channel(Health::new(AccountState::Connecting));
        Self {
            health,
            task: tokio::spawn(supervise(
                Arc::clone(adapter),
                Arc::<Script>::clone(script),
                sender,
            )),
        }
    }

    /// Returns the state's reason.
    pub async fn wait_for(&mut self, state: AccountState) -> String {
        let reached = tokio::time::timeout(
            PATIENCE,
            self.health.wait_for(|health| health.state == state),
        )
        .await;
        let reason = reached.map(|health| health.unwrap().reason.clone().unwrap_or_default());
        reason.unwrap_or_else(|_| panic!("never {state}: {:?}", *self.health.borrow()))
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.task.abort();
    }
}
