//! Announcing a result that the ledger cannot take, from a ledger in memory that knows just enough to route it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::params_from_iter;
use rusqlite::types::Value;

use crate::channel::{Channel, SendError, Sent};
use crate::flow::{self, Flow};
use crate::lock::SenderLock;
use crate::message::{Block, Message};
use crate::outbox::Sender;
use crate::registry::blocking;
use crate::route::{Account, Origin, Target};
use crate::store::{Db, Open, Reader, Wakes};
use crate::task::lookup;
use crate::{
    DeliveryStatus, Finish, MessageId, NewTask, Registry, Result, RuntimeKind, Settings, Task,
};

const CAVEAT: &str = "⚠️ This result could not be recorded; the disk may be full. A later notice may repeat it, or call the task lost.";
/// Small tables that decide where a notice goes, and whether it is news.
const COPIED_WHOLE: [&str; 3] = ["sessions", "chat_aliases", "failing_jobs"];

impl Registry {
    /// Tells the chat what [`Self::record`] would have, and that it could not be recorded. This writes no file, and
    /// tries for no longer than `patience`. Returns whether the platform confirmed a notice.
    pub async fn announce_unrecorded(
        &self,
        mut new: NewTask,
        finish: Finish,
        channels: Vec<Arc<dyn Channel>>,
        patience: Duration,
    ) -> Result<bool> {
        let context = self.context_of(&new).await.unwrap_or_default();
        if !context.places(&new) {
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
        let stand_in = self.stand_in().await?;
        stand_in.write(|db| context.copy_to(db)).await?;
        let id = stand_in.record(new, finish).await?.task_id;
        let channels = channels
            .into_iter()
            .map(|channel| Arc::new(WithCaveat(channel)) as _);
        Sender::passing(&stand_in, SenderLock::unshared()?, channels.collect(), None)
            .flush(patience)
            .await?;
        let task = stand_in.write(move |db| Task::load(db, &id)).await?;
        Ok(task.is_some_and(|task| task.delivery_status == DeliveryStatus::Delivered))
    }

    async fn context_of(&self, new: &NewTask) -> Result<Context> {
        let (copy, new) = (new.clone(), new.clone());
        if let Ok(context) = self.read(move |db| Context::read(db, &copy)).await {
            return Ok(context);
        }
        let registry = self.clone();
        blocking(move || {
            let connection = Reader::connect_alone(registry.path())?;
            let db = Db {
                connection: &connection,
                settings: registry.settings(),
                now: registry.now(),
                wakes: &Wakes::default(),
            };
            Context::read(&db, &new)
        })
        .await
    }

    /// An empty ledger that only its writer can see.
    async fn stand_in(&self) -> Result<Self> {
        let settings = Settings {
            // No agent can read this inbox.
            handoff_deadline: Duration::ZERO,
            ..self.settings().clone()
        };
        let stand_in = Self::builder("/dev/null").settings(settings).build();
        let open = |slot: &mut Option<_>| {
            *slot = Some(Open::in_memory()?);
            Ok(())
        };
        stand_in.writer().chore(open).await?;
        Ok(stand_in)
    }
}

/// What the real ledger knows about a task's audience.
#[derive(Default)]
struct Context {
    /// The task itself, if its start was recorded.
    own: Option<Task>,
    parent: Option<Task>,
    /// Those that run in the session that asked.
    in_session: Vec<Task>,
    flow: Option<Flow>,
    tables: Vec<Vec<Vec<Value>>>,
}

impl Context {
    fn read(db: &Db<'_>, new: &NewTask) -> Result<Self> {
        let whole = |table| {
            db.map(&format!("SELECT * FROM {table}"), [], |row| {
                (0..row.as_ref().column_count())
                    .map(|column| row.get(column))
                    .collect()
            })
        };
        let session = new
            .requester_session_key
            .as_ref()
            .or(new.owner_key.as_ref());
        Ok(Self {
            own: db.row("WHERE task_id = ?1", [&new.task_id])?,
            parent: (new.parent_task_id.as_deref())
                .and_then(|parent| lookup::find(db, &parent.into()).ok()),
            in_session: db.rows(
                "WHERE child_session_key = ?1 AND active ORDER BY seq",
                [session],
            )?,
            flow: (new.parent_flow_id.as_deref()).and_then(|flow| flow::find(db, flow).ok()),
            tables: COPIED_WHOLE.into_iter().map(whole).collect::<Result<_>>()?,
        })
    }

    /// Whether it holds all that `new` inherits its audience from.
    fn places(&self, new: &NewTask) -> bool {
        self.own.is_some()
            || self.parent.is_some() == new.parent_task_id.is_some()
                && self.flow.is_some() == new.parent_flow_id.is_some()
    }

    fn copy_to(self, db: &Db<'_>) -> Result<()> {
        let relatives = self.parent.into_iter().chain(self.in_session);
        // A cron task would keep the result for a notice of its own, which will never hear of it.
        let relatives = relatives.map(|task| Task {
            runtime: RuntimeKind::Cli,
            ..task
        });
        for mut task in self.own.into_iter().chain(relatives) {
            (task.parent_task_id, task.parent_flow_id) = (None, None);
            if Task::load(db, &task.task_id)?.is_none() {
                db.insert(&task)?;
            }
        }
        self.flow.iter().try_for_each(|flow| db.insert(flow))?;
        for (table, rows) in COPIED_WHOLE.into_iter().zip(self.tables) {
            for row in rows {
                let places = vec!["?"; row.len()].join(", ");
                db.execute(
                    &format!("INSERT INTO {table} VALUES ({places})"),
                    params_from_iter(row),
                )?;
            }
        }
        Ok(())
    }
}

/// Ends each notice with the caveat, in place of hints that lead to a record which is not there.
struct WithCaveat(Arc<dyn Channel>);

#[async_trait]
impl Channel for WithCaveat {
    fn account(&self) -> &Account {
        self.0.account()
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        let mut blocks = message.blocks().to_vec();
        if let [.., Block::Text(_) | Block::Output(_), Block::Note(_)] = blocks[..] {
            blocks.pop();
        }
        blocks.push(Block::Text(CAVEAT.into()));
        self.0.send(to, &Message::new(blocks), nonce).await
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        self.0.edit(at, id, message).await
    }

    fn nonce_window(&self) -> Duration {
        self.0.nonce_window()
    }
}
