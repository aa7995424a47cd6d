//! A hosted account in the contract. Its host has only the JSON of the outbox, and an adapter stands in for its SDK.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use taskbell_adapters::{Adapter, Timing};
use taskbell_core::MessageId;
use taskbell_core::channel::{Channel, CommandHandler, Health, SendError, Sent};
use taskbell_core::host::{HostChannel, Hosts};
use taskbell_core::message::{Addressee, Block, LocalFile, Message, TextFormat};
use taskbell_core::route::{Account, Target};
use taskbell_core::settings::Declaration;
use tokio::sync::watch;

const PATIENCE: Duration = Duration::from_secs(30);

thread_local! {
    /// Whether this test's adapters are behind a host.
    pub static IS_HOSTED: Cell<bool> = const { Cell::new(false) };
}

pub struct Hosted {
    channel: HostChannel,
    sdk: Arc<dyn Adapter>,
}

fn channel(hosts: &Hosts, account: &Account, deadline: Duration) -> HostChannel {
    let can = json!({ "edits": true, "buttons": true, "files": true });
    let declared: Declaration = serde_json::from_value(can).unwrap();
    hosts.channel(declared.settings_of(account.clone()).unwrap(), deadline)
}

impl Hosted {
    pub fn behind(sdk: Arc<dyn Adapter>) -> Self {
        let hosts = Hosts::default();
        let channel = channel(&hosts, sdk.account(), Duration::MAX);
        tokio::spawn(keep_sending(hosts, Arc::clone(&sdk)));
        Self { channel, sdk }
    }
}

async fn keep_sending(hosts: Hosts, sdk: Arc<dyn Adapter>) {
    loop {
        for message in hosts.fetch(sdk.account(), PATIENCE).await {
            let file = hosts.file(&message.id, |_| true).ok();
            let settlement = match send(&*sdk, &json!(message), file).await {
                Ok(id) => json!({ "result": "sent", "messageId": id }),
                Err(SendError::Wait(time)) => {
                    json!({ "result": "retry", "retryAfterMs": time.as_millis() })
                }
                Err(SendError::Permanent(why)) => json!({ "result": "refused", "reason": why }),
                Err(SendError::Uncertain(why)) => json!({ "result": "unknown", "reason": why }),
                Err(other) => json!({ "result": "retry", "reason": other.to_string() }),
            };
            settle(&hosts, &message.id, settlement).unwrap();
        }
    }
}

fn settle(hosts: &Hosts, id: &str, settlement: Value) -> taskbell_core::Result<()> {
    hosts.settle(id, serde_json::from_value(settlement).unwrap(), |_| true)
}

async fn send(
    sdk: &dyn Adapter,
    message: &Value,
    file: Option<LocalFile>,
) -> Result<MessageId, SendError> {
    let (text, markdown) = (
        message["text"].as_str().unwrap(),
        message["markdown"].as_str().unwrap(),
    );
    assert!(
        markdown.encode_utf16().count() <= Message::BUDGET,
        "{markdown}"
    );
    let chat = message["to"].as_str().unwrap().parse().unwrap();
    let to = Target::telegram(chat, message["threadId"].as_i64().map(|id| id as i32));
    let addressee = Addressee {
        user: serde_json::from_value(message["mention"].clone()).unwrap(),
        reply_to: serde_json::from_value(message["replyToId"].clone()).unwrap(),
    };
    let rows: Vec<Vec<_>> = serde_json::from_value(message["buttons"].clone()).unwrap();
    let shown = Message::new([Block::Output(text.into())]).addressed(addressee);
    let shown = rows.into_iter().fold(shown, Message::with_buttons);
    match (message["messageId"].as_str().map(MessageId::new), file) {
        (Some(id), _) => sdk.edit(&to, &id, &shown).await.map(|()| id),
        (None, Some(file)) => Ok(sdk.send_file(&to, &file, &shown, "1").await?.message_id),
        (None, None) => Ok(sdk.send(&to, &shown, "1").await?.message_id),
    }
}

#[async_trait]
impl Channel for Hosted {
    fn account(&self) -> &Account {
        self.channel.account()
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        self.channel.send(to, message, nonce).await
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        self.channel.edit(at, id, message).await
    }

    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        self.channel.send_file(to, file, caption, nonce).await
    }
}

#[async_trait]
impl Adapter for Hosted {
    async fn check(&self) -> Result<String, SendError> {
        self.sdk.check().await
    }

    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError {
        self.sdk.listen(handler, health).await
    }

    fn timing(&self) -> Timing {
        self.sdk.timing()
    }
}

/// An account whose host does only what a test does for it.
fn unattended(deadline: Duration) -> (Hosts, HostChannel, Target) {
    let (hosts, to) = (Hosts::default(), "irc:#ops".parse::<Target>().unwrap());
    let account = Account::new(to.platform(), Default::default());
    (hosts.clone(), channel(&hosts, &account, deadline), to)
}

#[tokio::test]
async fn markdown_shows_any_text_as_it_is() {
    let (hosts, channel, to) = unattended(Duration::MAX);
    let letters = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\u{200b}', "");
    let pieces = crate::rendering::MARKUP
        .iter()
        .chain(&["\n===", "\n1) ", "&#42;"]);
    for piece in pieces.filter(|piece| !piece.contains("http")) {
        for kind in [Block::Title, Block::Note, Block::Text, Block::Output] {
            let message = Message::new([kind(format!("a{piece}b {piece}c{piece} d"))]);
            let fetching = async {
                let fetched = hosts.fetch(channel.account(), PATIENCE).await;
                settle(&hosts, &fetched[0].id, json!({ "result": "sent" })).unwrap();
                fetched
            };
            let (_, fetched) = tokio::join!(channel.send(&to, &message, "1"), fetching);
            let shown = TextFormat::Markdown.plain(&fetched[0].markdown);
            assert_eq!(
                letters(&shown),
                letters(&fetched[0].text),
                "{:?}",
                fetched[0].markdown
            );
        }
    }
}

#[tokio::test]
async fn what_no_host_fetched_was_not_posted_and_what_none_settled_may_have_been() {
    let ((hosts, channel, to), message) = (
        unattended(Duration::from_millis(200)),
        Message::plain("done"),
    );
    let unfetched = channel.send(&to, &message, "1").await;
    assert!(
        matches!(unfetched, Err(SendError::Transient(_))),
        "{unfetched:?}"
    );

    let fetching = hosts.fetch(channel.account(), PATIENCE);
    let (fetched, unsettled) = tokio::join!(biased; fetching, channel.send(&to, &message, "1"));
    assert!(
        matches!(unsettled, Err(SendError::Uncertain(_))),
        "{unsettled:?}"
    );

    // Word that it was posted after all saves the repeat.
    settle(
        &hosts,
        &fetched[0].id,
        json!({ "result": "sent", "messageId": 7 }),
    )
    .unwrap();
    assert_eq!(
        channel.send(&to, &message, "1").await,
        Ok(Sent::new(MessageId::new(7)))
    );
}
