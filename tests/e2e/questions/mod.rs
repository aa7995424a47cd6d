//! Work asks, and people answer: through the real binary, on all three platforms.

mod in_chat;
mod scripts;
mod served;

use std::process::{Child, Stdio};

use taskbell_loopback::{Act, Chat, Platform, Seen, Server};

use crate::support::{Daemon, Home, Ran};

/// A daemon that is connected to the server, where user 0 is listed.
struct Team {
    daemon: Daemon,
    home: Home,
    server: Server,
}

/// A command that waits for an answer. Dropping it is a `kill -9`.
struct Asker(Option<Child>);

impl Asker {
    fn start(home: &Home, args: &[&str]) -> Self {
        let mut command = home.command(args);
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(Some(piped.spawn().unwrap()))
    }

    fn exit(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Asker {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}

impl Team {
    async fn on(server: Server) -> Self {
        let home = Home::on(&server, "");
        let daemon = home.serve();
        server.wait_until_connected().await;
        Self {
            daemon,
            home,
            server,
        }
    }

    async fn on_telegram() -> Self {
        Self::on(Server::start(Platform::Telegram)).await
    }

    /// Runs `args` for `chat`, and returns once the question is there. The last argument is its text.
    async fn ask(&self, chat: &Chat, args: &[&str]) -> (Asker, Seen) {
        let asker = Asker::start(&self.home, &[args, &["--to", &chat.target()]].concat());
        (
            asker,
            self.server.wait_for_text(chat, args.last().unwrap()).await,
        )
    }

    /// Does `act`, and waits until a new message in `chat` says `text`.
    async fn is_told(&self, chat: &Chat, act: Act, text: &str) {
        let before: Vec<_> = self
            .server
            .messages(chat)
            .into_iter()
            .map(|seen| seen.id)
            .collect();
        self.server.act(act);
        let is_it = |seen: &Seen| !before.contains(&seen.id) && seen.text.contains(text);
        self.server.wait_for(chat, is_it).await;
    }

    /// On Matrix a reaction that stands for no button of that message is just a reaction.
    async fn is_told_of_forgery(&self, chat: &Chat, act: Act, text: &str) {
        match self.server.platform() {
            Platform::Matrix => drop(self.server.act(act)),
            _ => self.is_told(chat, act, text).await,
        }
    }

    /// Waits until the question's own message says `text`, and has no buttons.
    async fn is_closed(&self, question: &Seen, text: &str) -> Seen {
        let is_it = |seen: &Seen| {
            seen.id == question.id && seen.text.contains(text) && seen.buttons.is_empty()
        };
        self.server.wait_for(&question.chat, is_it).await
    }
}

/// The id of the question that a message with options puts.
fn id_of(question: &Seen) -> &str {
    question.buttons[0].action.split(' ').nth(1).unwrap()
}
