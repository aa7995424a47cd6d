//! A chat in a terminal: you type `/tasks`, and notices appear.

use std::sync::Arc;

use async_trait::async_trait;
use taskbell_core::base::QuestionId;
use taskbell_core::channel::{
    AccountState, Capabilities, Channel, CommandHandler, Health, Inbound, Pace, Reply, Request,
    SendError, Sent,
};
use taskbell_core::message::{Block, Button, LocalFile, Message};
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, EventId, MessageId, TaskId, UserId, phrase, text};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Split};
use tokio::sync::{Mutex, watch};

use crate::Adapter;
use crate::supervise::report;

/// The account `console.default`, whose one conversation is [`Target::Console`] and whose one user is `console`.
pub struct Console {
    account: Account,
    lines: Mutex<Split<BufReader<Box<dyn AsyncRead + Send + Unpin>>>>,
    output: Mutex<Box<dyn AsyncWrite + Send + Unpin>>,
}

impl Console {
    /// A chat that reads lines from `input` and prints to `output`. It keeps printing after the input ends.
    pub fn new(
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let input: Box<dyn AsyncRead + Send + Unpin> = Box::new(input);
        Self {
            account: Account::new(Platform::CONSOLE, AccountId::default()),
            lines: Mutex::new(BufReader::new(input).split(b'\n')),
            output: Mutex::new(Box::new(output)),
        }
    }

    async fn print(&self, text: &str) -> Result<(), SendError> {
        let write = async {
            let mut output = self.output.lock().await;
            output.write_all(text.as_bytes()).await?;
            output.flush().await
        };
        match tokio::time::timeout(self.timing().call, write).await {
            Ok(written) => written.map_err(|error| {
                SendError::Transient(format!("cannot write to the console: {error}"))
            }),
            Err(_) => Err(SendError::Uncertain(
                "nothing is reading the console's output".into(),
            )),
        }
    }

    async fn answer(&self, handler: &dyn CommandHandler, line: &str) -> Result<(), SendError> {
        let request = match line.split_once(char::is_whitespace).unwrap_or((line, "")) {
            ("", _) => return Ok(()),
            ("/tasks", args) => Request::Tasks(args.trim().into()),
            ("/status", _) => Request::Tasks("status".into()),
            _ => Request::Text(line.into()),
        };
        let silence = match request {
            Request::Text(_) => phrase!("console-hint"),
            _ => phrase!("console-not-available"),
        };
        let (user, event_id) = (UserId::new("console"), EventId::random().to_string());
        let inbound = Inbound::new(
            self.account.clone(),
            Target::Console,
            user,
            event_id,
            request,
        );
        let message = match handler.handle(inbound).await {
            Reply::Post(message) | Reply::Replace(message) => message,
            Reply::Private(line) => Message::plain(line),
            _ => Message::plain(handler.words(&self.account).say(silence)),
        };
        self.print(&render(&message)).await
    }
}

/// Titles at the margin and the rest indented, so that a task's text cannot pass for a message of its own.
fn render(message: &Message) -> String {
    let layout = message.layout();
    let rows = layout.rows.iter().map(|row| part(row.blocks, row.buttons));
    let rest = part(layout.foot, &layout.buttons.concat());
    part(layout.head, &[]) + &rows.collect::<String>() + &rest + "\n"
}

fn part(blocks: &[Block], buttons: &[Button]) -> String {
    let mut shown = String::new();
    for block in blocks {
        let margin = match block {
            Block::Title(_) => "",
            Block::Output(_) => "   │ ",
            _ => "   ",
        };
        shown.extend(block.text().lines().map(|line| format!("{margin}{line}\n")));
    }
    let mut commands: Vec<_> = buttons
        .iter()
        .filter(|button| button.action != Button::REPLY)
        .map(|button| command_for(button, buttons))
        .collect();
    commands.dedup();
    if !commands.is_empty() {
        shown += &format!("   {}\n", commands.join(" · "));
    }
    shown
}

/// What to type in place of pressing a button. Where `all` do the same to several tasks, one command serves for them.
fn command_for(button: &Button, all: &[Button]) -> String {
    let (action, _) = Button::split(&button.action);
    if Button::is_answer(action)
        && let [verb, id, option] = action.split(' ').collect::<Vec<_>>()[..]
        && let Ok(id) = id.parse::<QuestionId>()
    {
        return format!("{}: /tasks {verb} {} {option}", button.label, id.short());
    }
    let mut words: Vec<_> = action.split(' ').map(String::from).collect();
    // Some verbs name a job, and a number is a place on the board.
    if let [verb, subject, ..] = &mut words[..]
        && !["run", "pause", "resume"].contains(&verb.as_str())
        && subject.parse::<usize>().is_err()
        && let Ok(id) = subject.parse::<TaskId>()
    {
        let is_alike = |other: &&Button| other.action.split(' ').next() == Some(verb);
        let is_one_of_many = all.iter().filter(is_alike).count() > 1;
        *subject = if is_one_of_many { "ID" } else { id.short() }.into();
    }
    text::one_line(&format!("/tasks {}", words.join(" ")))
}

#[async_trait]
impl Channel for Console {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        (can.direct_pace, can.account_pace) = (Pace::UNLIMITED, Pace::UNLIMITED);
        can.files = true;
        can
    }
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        if *to != Target::Console {
            return Err(SendError::Permanent(format!("{to} is not the console")));
        }
        self.print(&render(message)).await?;
        Ok(Sent::new(MessageId::new(nonce)))
    }

    /// Whoever reads this terminal can open the copy.
    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        let path = Block::Note(file.path.display().to_string());
        let message = Message::new([Block::Title(format!("📎 {caption}")), path]);
        self.send(to, &message, nonce).await
    }

    /// A terminal cannot change what it has printed, so the new text follows on one line.
    async fn edit(&self, _: &Target, _: &MessageId, message: &Message) -> Result<(), SendError> {
        let parts: Vec<_> = message
            .blocks()
            .iter()
            .map(|block| text::one_line(block.text()))
            .collect();
        self.print(&format!("↻ {}\n", parts.join(" · "))).await
    }
}

#[async_trait]
impl Adapter for Console {
    async fn check(&self) -> Result<String, SendError> {
        Ok("console".into())
    }

    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError {
        report(health, Health::new(AccountState::Connected));
        let mut lines = self.lines.lock().await;
        loop {
            let answered = match lines.next_segment().await {
                Ok(Some(line)) => {
                    self.answer(&*handler, String::from_utf8_lossy(&line).trim())
                        .await
                }
                Ok(None) => std::future::pending().await,
                Err(error) => Err(SendError::Transient(format!(
                    "cannot read from the console: {error}"
                ))),
            };
            if let Err(why) = answered {
                return why;
            }
        }
    }
}
