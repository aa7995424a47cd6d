//! The only way in which the tools find a task. They act on nothing but the ids that it returns.

use async_trait::async_trait;
use taskbell_core::chat::Snapshot;
use taskbell_core::route::SessionKey;
use taskbell_core::task::Lookup;
use taskbell_core::work::TaskDetail;
use taskbell_core::{Registry, Result, Task};

use crate::api::view::{self, Worded};
use crate::runtime::app::App;
#[cfg(feature = "http")]
use crate::runtime::remote::RemoteLedger;

/// Reads what one session may see. Any other task is as good as missing.
#[async_trait]
pub trait SessionReader: Send + Sync {
    async fn status(&self, session: &SessionKey) -> Result<Worded<Snapshot>>;
    async fn tasks(&self, session: &SessionKey) -> Result<Vec<Task>>;
    async fn find(&self, session: &SessionKey, lookup: &str) -> Result<TaskDetail>;
}

pub fn of(app: &App) -> Result<Box<dyn SessionReader>> {
    #[cfg(feature = "http")]
    if let Some(remote) = &app.config.remote {
        return Ok(Box::new(app.ledger_at(remote)?));
    }
    Ok(Box::new(app.registry.clone()))
}

#[async_trait]
impl SessionReader for Registry {
    async fn status(&self, session: &SessionKey) -> Result<Worded<Snapshot>> {
        view::status(self, session.clone()).await
    }

    async fn tasks(&self, session: &SessionKey) -> Result<Vec<Task>> {
        self.chats()
            .visible_tasks(self.sessions().scope(session.clone()).await?)
            .await
    }

    async fn find(&self, session: &SessionKey, lookup: &str) -> Result<TaskDetail> {
        self.tasks()
            .get(Lookup::from(lookup).within(&self.sessions().scope(session.clone()).await?))
            .await
    }
}

#[cfg(feature = "http")]
#[async_trait]
impl SessionReader for RemoteLedger {
    async fn status(&self, session: &SessionKey) -> Result<Worded<Snapshot>> {
        self.get_in_session(session, &["status"]).await
    }

    async fn tasks(&self, session: &SessionKey) -> Result<Vec<Task>> {
        Ok(self
            .get_in_session::<crate::runtime::wire::TaskList>(session, &["tasks"])
            .await?
            .tasks)
    }

    async fn find(&self, session: &SessionKey, lookup: &str) -> Result<TaskDetail> {
        self.get_in_session(session, &["tasks", lookup]).await
    }
}
