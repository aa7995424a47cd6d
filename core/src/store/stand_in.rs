//! For when the disk is full: a ledger in memory, and what it has to know of the real one.

use std::path::Path;
use std::sync::Arc;

use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::db::Db;
use super::file::{Open, connect_alone};
use super::ledger::Store;
use super::signals::Wakes;
use super::threads::blocking;
use super::{flows, task_search, tasks};
use crate::model::{Flow, NewTask, Result, RuntimeKind, Settings, Task};

/// Small tables that decide where a notice goes, and whether it is news.
const COPIED_WHOLE: [&str; 3] = ["sessions", "chat_aliases", "failing_jobs"];

impl Store {
    /// An empty ledger with these `settings`, which only its writer can see.
    pub async fn stand_in(&self, settings: Settings) -> Result<Self> {
        let store = Self::new(Path::new("/dev/null"), settings, Arc::clone(self.clock()));
        store
            .writer()
            .chore(|slot| Open::in_memory().map(|open| *slot = Some(open)))
            .await?;
        Ok(store)
    }

    /// Reads even if there is no room for the WAL's index, provided that nobody else has the ledger open.
    pub async fn relatives_of(&self, new: &NewTask) -> Result<Relatives> {
        let (copy, new) = (new.clone(), new.clone());
        if let Ok(relatives) = self.read(move |db| Relatives::read(db, &copy)).await {
            return Ok(relatives);
        }
        let shared = Arc::clone(&self.shared);
        blocking(move || {
            let connection = connect_alone(&shared.path)?;
            let (settings, now) = (&shared.settings, shared.clock.now());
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
    tables: Vec<Vec<Vec<Value>>>,
}

impl Relatives {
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
            own: new
                .task_id
                .as_ref()
                .map_or(Ok(None), |id| tasks::get(db, id))?,
            parent: (new.parent_task_id.as_deref())
                .and_then(|parent| task_search::find(db, &parent.into()).ok()),
            in_session: session.map_or(Ok(None), |key| tasks::running_in(db, key))?,
            flow: (new.parent_flow_id.as_deref()).and_then(|flow| flows::find(db, flow).ok()),
            tables: COPIED_WHOLE.into_iter().map(whole).collect::<Result<_>>()?,
        })
    }

    /// Whether it holds all that `new` inherits its audience from.
    pub fn places(&self, new: &NewTask) -> bool {
        self.own.is_some()
            || self.parent.is_some() == new.parent_task_id.is_some()
                && self.flow.is_some() == new.parent_flow_id.is_some()
    }

    pub fn copy_to(self, db: &Db<'_>) -> Result<()> {
        // A cron task would keep the result for a notice of its own, which will never hear of it.
        let others = self
            .parent
            .into_iter()
            .chain(self.in_session)
            .map(|task| Task {
                runtime: RuntimeKind::Cli,
                ..task
            });
        for mut task in self.own.into_iter().chain(others) {
            (task.parent_task_id, task.parent_flow_id) = (None, None);
            if !tasks::exists(db, &task.task_id)? {
                tasks::insert(db, &task)?;
            }
        }
        self.flow
            .iter()
            .try_for_each(|flow| flows::insert(db, flow))?;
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
