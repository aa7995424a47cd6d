//! Announcing a result that the ledger cannot take, from a ledger in memory that knows just enough to route it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{OutboxService, Sender};
use crate::base::{MessageId, Result};
use crate::channel::{Capabilities, Channel, SendError, Sent};
use crate::db::{Db, SenderLock, Store, TableCopy, Wakes, blocking, connect_alone};
use crate::flow::{self, Flow};
use crate::message::{Block, Message};
use crate::phrase;
use crate::registry::Registry;
use crate::route::{Account, Origin, Target};
use crate::settings::Settings;
use crate::task::{self, DeliveryStatus, Finish, NewTask, Task};
use crate::work::TaskService;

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
            .write(move |db| task::sql::get(db, &id))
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

/// Small tables that decide where a notice goes, and whether it is a repeat.
const COPIED_WHOLE: [&str; 3] = ["sessions", "chat_aliases", "streaks"];

impl Store {
    /// Reads even if there is no room for the WAL's index, provided that nobody else has the ledger open.
    pub async fn relatives_of(&self, new: &NewTask) -> Result<Relatives> {
        let (copy, new) = (new.clone(), new.clone());
        if let Ok(relatives) = self.read(move |db| Relatives::read(db, &copy)).await {
            return Ok(relatives);
        }
        let shared = Arc::clone(&self.shared);
        blocking(move || {
            let connection = connect_alone(&shared.path)?;
            let (settings, now) = (&shared.settings(&connection)?, shared.clock.now());
            Relatives::read(
                &Db {
                    connection: &connection,
                    settings,
                    now,
                    wakes: &Wakes::default(),
                    token: None,
                },
                &new,
            )
        })
        .await
    }
}

/// What the real ledger knows about a task's audience.
#[derive(Default)]
pub(crate) struct Relatives {
    /// The task itself, if its start was recorded.
    own: Option<Task>,
    parent: Option<Task>,
    /// The one that runs in the session that asked.
    in_session: Option<Task>,
    flow: Option<Flow>,
    tables: Vec<TableCopy>,
}

impl Relatives {
    fn read(db: &Db<'_>, new: &NewTask) -> Result<Self> {
        let session = new
            .requester_session_key
            .as_ref()
            .or(new.owner_key.as_ref());
        Ok(Self {
            own: new
                .task_id
                .as_ref()
                .map_or(Ok(None), |id| task::sql::get(db, id))?,
            parent: (new.parent_task_id.as_deref())
                .and_then(|parent| task::sql::find(db, &parent.into()).ok()),
            in_session: session.map_or(Ok(None), |key| task::sql::running_in(db, key))?,
            flow: (new.parent_flow_id.as_deref()).and_then(|flow| flow::sql::find(db, flow).ok()),
            tables: Result::from_iter(COPIED_WHOLE.map(|table| TableCopy::of(db, table)))?,
        })
    }

    /// Whether it holds all that `new` inherits its audience from.
    pub fn places(&self, new: &NewTask) -> bool {
        self.own.is_some()
            || self.parent.is_some() == new.parent_task_id.is_some()
                && self.flow.is_some() == new.parent_flow_id.is_some()
    }

    pub fn copy_to(self, db: &Db<'_>) -> Result<()> {
        // A task that gathers would keep the result for a notice of its own, which will never hear of it.
        let others = self
            .parent
            .into_iter()
            .chain(self.in_session)
            .map(|task| Task {
                gather: Some(false),
                ..task
            });
        for mut task in self.own.into_iter().chain(others) {
            (task.parent_task_id, task.parent_flow_id) = (None, None);
            if !task::sql::exists(db, &task.task_id)? {
                task::sql::insert(db, &task)?;
            }
        }
        self.flow
            .iter()
            .try_for_each(|flow| flow::sql::insert(db, flow))?;
        self.tables
            .iter()
            .try_for_each(|table| table.insert_into(db))
    }
}
