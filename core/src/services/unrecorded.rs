//! Announcing a result that the ledger cannot take, from a ledger in memory that knows just enough to route it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::handle::{OutboxService, Registry, TaskService};
use super::sender::Sender;
use crate::model::{
    Account, Block, Capabilities, Channel, DeliveryStatus, Finish, Message, MessageId, NewTask,
    Origin, Result, SendError, Sent, Settings, Target,
};
use crate::phrase;
use crate::store::locks::SenderLock;
use crate::store::tasks;

impl OutboxService<'_> {
    /// Tells the chat what [`TaskService::record`] would have, and that it could not be recorded. This writes no
    /// file, and tries for no longer than `patience`. Returns whether the platform confirmed a notice.
    pub async fn announce_unrecorded(
        self,
        mut new: NewTask,
        finish: Finish,
        channels: Vec<Arc<dyn Channel>>,
        patience: Duration,
    ) -> Result<bool> {
        let relatives = self.0.store().relatives_of(&new).await.unwrap_or_default();
        if !relatives.places(&new) {
            // `default_to` is no substitute for the chat of a parent that cannot be found.
            if new
                .requester_origin
                .as_ref()
                .and_then(Origin::target)
                .is_none()
            {
                return Ok(false);
            }
            (new.parent_task_id, new.parent_flow_id) = (None, None);
        }
        // No agent can read its inbox.
        let settings = Settings {
            handoff_deadline: Duration::ZERO,
            ..self.0.settings().clone()
        };
        let stand_in = Registry::new(
            self.0.state_dir().into(),
            self.0.store().stand_in(settings).await?,
            Vec::new(),
        );
        stand_in.store().write(|db| relatives.copy_to(db)).await?;
        let id = TaskService(&stand_in).record(new, finish).await?.task_id;
        let channels = channels.into_iter().map(|channel| {
            let words = self.0.settings().account(channel.account()).words;
            Arc::new(WithCaveat(channel, words.say(phrase!("notice-unrecorded")))) as _
        });
        Sender::passing(&stand_in, SenderLock::UNSHARED, channels.collect(), None)
            .flush(patience)
            .await?;
        let task = stand_in
            .store()
            .write(move |db| tasks::get(db, &id))
            .await?;
        Ok(task.is_some_and(|task| task.delivery_status == DeliveryStatus::Delivered))
    }
}

/// Ends each notice with the caveat, in place of hints that lead to a record which is not there.
struct WithCaveat(Arc<dyn Channel>, String);

#[async_trait]
impl Channel for WithCaveat {
    fn account(&self) -> &Account {
        self.0.account()
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        let mut blocks = message.blocks().to_vec();
        blocks.retain(|block| !matches!(block, Block::Command { .. }));
        blocks.push(Block::Text(self.1.clone()));
        self.0.send(to, &Message::new(blocks), nonce).await
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        self.0.edit(at, id, message).await
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn nonce_window(&self) -> Duration {
        self.0.nonce_window()
    }
}
