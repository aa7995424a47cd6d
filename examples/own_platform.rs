//! A chat platform that taskbell has never heard of, added through the `taskbell` crate alone.
//!
//! On "pinboard" a room is a text file, and a message is a paragraph added to it. Run this with a folder to keep the
//! rooms in: `cargo run --example own_platform -- /tmp/pinboard`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use taskbell::{
    Account, AccountId, Adapter, Address, AllowList, BoxError, Capabilities, Channel,
    CommandHandler, Health, Inbound, Message, MessageId, Origin, Pace, Platform, Reply, Request,
    SendError, Sent, Syntax, Target, Taskbell, UserId, async_trait,
};
use tokio::io::AsyncWriteExt;
use tokio::sync::watch;

struct Pinboard {
    account: Account,
    folder: PathBuf,
}

/// A room's name becomes a file's, so nothing else may pass for one.
fn is_room(address: &Address) -> bool {
    address.kind() == "room"
        && address.thread().is_none()
        && address.id().chars().all(char::is_alphanumeric)
}

#[async_trait]
impl Channel for Pinboard {
    fn account(&self) -> &Account {
        &self.account
    }

    fn syntax(&self) -> Option<Syntax> {
        Some(Syntax::new(
            self.account.platform,
            "pinboard:room:<name>",
            is_room,
        ))
    }

    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        (can.edits, can.buttons) = (false, false);
        (can.group_pace, can.message_budget) = (Pace::UNLIMITED, 600);
        can
    }

    /// One attempt. The outbox waits and tries again, by the kind of error.
    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        let Target::Other(room) = to else {
            return Err(SendError::Permanent(format!("{to} is no room")));
        };
        let opened = tokio::fs::File::options()
            .create(true)
            .append(true)
            .open(self.folder.join(room.id()))
            .await;
        let mut file = opened.map_err(|error| SendError::Transient(error.to_string()))?;
        let written = async {
            file.write_all(format!("{message}\n\n").as_bytes()).await?;
            file.flush().await
        };
        written
            .await
            .map_err(|error| SendError::Uncertain(error.to_string()))?;
        Ok(Sent::new(MessageId::new(nonce)))
    }

    async fn edit(&self, _: &Target, _: &MessageId, _: &Message) -> Result<(), SendError> {
        Err(SendError::Permanent(
            "a pinned message cannot be edited".into(),
        ))
    }
}

#[async_trait]
impl Adapter for Pinboard {
    async fn check(&self) -> Result<String, SendError> {
        Ok(self.folder.display().to_string())
    }

    /// This host passes commands on itself. One that wants taskbell to hold the link receives here, under `supervise`.
    async fn listen(&self, _: Arc<dyn CommandHandler>, _: &watch::Sender<Health>) -> SendError {
        SendError::Permanent("a pinboard has no link to listen on".into())
    }
}

/// Runs a task for the room `Lab`, and then shows the board there.
pub async fn tour(folder: &Path) -> Result<Taskbell, BoxError> {
    let account = Account::new(Platform::named("pinboard"), AccountId::default());
    let pinboard = Arc::new(Pinboard {
        account: account.clone(),
        folder: folder.into(),
    });
    let bell = Taskbell::builder(folder.join("state"))
        .account(pinboard.clone(), "/tasks")
        .access(AllowList::from_iter(["owner"]))
        .start()
        .await?;

    let room: Target = "pinboard:room:Lab".parse()?;
    let task = bell
        .tasks()
        .create("Count to a million")
        .asked_in(Origin::new(&room, None));
    let id = task
        .spawn(async |_| Ok(format!("The sum is {}", (1..=1_000_000u64).sum::<u64>())))
        .await?;
    bell.tasks()
        .registry()
        .tasks()
        .wait(&id, Duration::from_mins(1))
        .await?;

    let typed = Inbound::new(
        account,
        room.clone(),
        UserId::new("owner"),
        id.to_string(),
        Request::Tasks(String::new()),
    );
    if let Reply::Post(board) = bell.handle(typed).await {
        pinboard.send(&room, &board, "board").await?;
    }
    Ok(bell)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or("name a folder for the rooms")?,
    );
    tour(&folder).await?.shutdown().await?;
    print!("{}", tokio::fs::read_to_string(folder.join("Lab")).await?);
    Ok(())
}
