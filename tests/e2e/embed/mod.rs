//! taskbell inside a host, in this process, through nothing but the crate's public face.

mod futures;
mod hooks;
mod hosts;
mod matrix;
mod own_platform;
mod questions;
mod queue;

use std::sync::Arc;
use std::time::Duration;

use taskbell::{AccountId, Builder, Task, TaskBuilder, TaskId, Taskbell, Telegram};
use taskbell_loopback::{Act, Chat, Platform, Server};
use teloxide::prelude::*;
use teloxide::types::UpdateKind;

use crate::support::Home;

const PATIENCE: Duration = Duration::from_secs(90);

/// A Telegram server, a host's bot on it, and a home whose commands use the host's state dir.
struct Rig {
    server: Server,
    home: Home,
    bot: Bot,
    telegram: Arc<Telegram>,
    dm: Chat,
}

fn local_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

impl Rig {
    fn new() -> Self {
        let server = Server::start(Platform::Telegram);
        let bot =
            Bot::with_client(server.bot(0).token, local_client()).set_api_url(server.api_url());
        let telegram = Arc::new(Telegram::from_bot(AccountId::default(), bot.clone()));
        Self {
            dm: server.dm(0),
            server,
            home: Home::new(""),
            bot,
            telegram,
        }
    }

    fn builder(&self) -> Builder {
        Taskbell::builder(self.home.path("state")).account(self.telegram.clone(), "jobs")
    }

    /// A host that user 0 may use.
    async fn start(&self) -> Taskbell {
        self.builder()
            .access(owner(&self.server))
            .start()
            .await
            .unwrap()
    }

    /// Does `act`, and has the host poll for it and confirm it.
    async fn poll_for(&self, act: Act) -> Update {
        self.server.act(act);
        let update = self.bot.get_updates().await.unwrap().pop().unwrap();
        let confirming = self.bot.get_updates().offset(update.id.as_offset());
        confirming.await.unwrap();
        update
    }

    /// Does `act`, a command, and has the host pass it on.
    async fn ask(&self, bell: &Taskbell, act: Act) {
        let update = self.poll_for(act).await;
        let UpdateKind::Message(message) = update.kind else {
            panic!("not a message")
        };
        let args = message
            .text()
            .unwrap()
            .split_once(' ')
            .map_or("", |(_, args)| args);
        self.telegram.answer_command(bell, &message, args).await;
    }
}

fn owner(server: &Server) -> taskbell::AllowList {
    [server.user(0).id].into_iter().collect()
}

fn task(bell: &Taskbell, chat: &Chat) -> TaskBuilder {
    bell.tasks()
        .create("Index the docs")
        .asked_in(chat.target().parse().unwrap())
}

async fn ended(bell: &Taskbell, id: &TaskId) -> Task {
    bell.tasks()
        .registry()
        .tasks()
        .wait(id, PATIENCE)
        .await
        .unwrap()
        .task
}
