//! A file for each open ACP session, by which a later prompt finds it and the sweeper repairs it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_core::registry::Mode;
use taskbell_core::route::SessionKey;
use taskbell_core::task::{Filter, Liveness, StatusFilter};
use taskbell_core::{Error, Registry, Result, Status};

use super::{Work, files_in, unblock};

const RECORD: &str = "json";
const SOCKET: &str = "sock";

/// What is known of an open session.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenSession {
    /// Names its files.
    pub name: String,
    /// The child session of its tasks.
    pub key: SessionKey,
    pub lifetime: Lifetime,
    /// The process that talks to the agent, and the agent.
    pub work: Work,
    /// The agent's own id for it, under which some agents can load it again.
    pub acp_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lifetime {
    OneShot,
    /// Bound to a conversation's session, or with none to this machine's terminal.
    Persistent(Option<SessionKey>),
}

/// The folder of open sessions.
#[derive(Clone, Debug)]
pub struct Sessions {
    dir: PathBuf,
    /// Holds the folders of the agents that have no other to work in.
    workspaces: PathBuf,
    /// Holds what is needed to load each one-shot session again.
    bookmarks: PathBuf,
}

impl Sessions {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("tasks/acp"),
            workspaces: state_dir.join("workspaces"),
            bookmarks: state_dir.join("tasks/acp-bookmarks"),
        }
    }

    fn record(&self, name: &str) -> PathBuf {
        self.dir.join(name).with_extension(RECORD)
    }

    /// Where a persistent session takes prompts.
    pub fn socket(&self, name: &str) -> PathBuf {
        self.dir.join(name).with_extension(SOCKET)
    }

    #[cfg(feature = "acp")]
    pub fn bookmark(&self, name: &str) -> PathBuf {
        self.bookmarks.join(name).with_extension(RECORD)
    }

    fn remove_bookmarks(&self, age: Duration) {
        for bookmark in files_in(&self.bookmarks, RECORD) {
            if is_older_than(&bookmark, age) {
                let _ = std::fs::remove_file(bookmark);
            }
        }
    }

    /// Makes the folder that a session has to itself.
    #[cfg(feature = "acp")]
    pub fn own_folder(&self, name: &str) -> std::io::Result<PathBuf> {
        let folder = self.workspaces.join(name);
        super::private_folder(&folder)?;
        Ok(folder)
    }

    /// Removes the folders that closed sessions have left empty for `age`. What an agent wrote is the user's to remove.
    fn remove_empty_folders(&self, age: Duration) {
        for folder in std::fs::read_dir(&self.workspaces)
            .into_iter()
            .flatten()
            .flatten()
        {
            if is_older_than(&folder.path(), age)
                && !self.record(&folder.file_name().to_string_lossy()).exists()
            {
                let _ = std::fs::remove_dir(folder.path());
            }
        }
    }

    pub fn all(&self) -> Vec<OpenSession> {
        let read = |path: PathBuf| serde_json::from_slice(&std::fs::read(path).ok()?).ok();
        files_in(&self.dir, RECORD)
            .into_iter()
            .filter_map(read)
            .collect()
    }

    #[cfg(feature = "acp")]
    pub fn save(&self, session: &OpenSession) -> std::io::Result<()> {
        let path = self.record(&session.name);
        let draft = path.with_extension("draft");
        serde_json::to_writer(
            super::open_private(&draft, std::fs::File::options().write(true).truncate(true))?,
            session,
        )?;
        std::fs::rename(draft, path)
    }

    /// Held while looking for a persistent session and starting it, so that two prompts do not start two.
    #[cfg(feature = "acp")]
    pub fn lock(&self) -> std::io::Result<std::fs::File> {
        let file = super::open_private(
            &self.dir.join("start.lock"),
            std::fs::File::options().append(true),
        )?;
        file.lock().map(|()| file)
    }

    pub fn remove(&self, name: &str) {
        for file in [self.socket(name), self.record(name)] {
            let _ = std::fs::remove_file(file);
        }
    }

    /// Stops whatever is left of the session's agent, and closes it in the ledger.
    async fn close(
        &self,
        OpenSession {
            name, key, work, ..
        }: OpenSession,
        registry: &Registry,
    ) -> Result<()> {
        unblock(move || work.stop_with_wrapper()).await;
        registry.sessions().close(key).await?;
        let sessions = self.clone();
        unblock(move || sessions.remove(&name)).await;
        Ok(())
    }

    /// Closes the sessions that are finished or orphaned, and counts them.
    pub(super) async fn repair(&self, registry: &Registry, mode: Mode) -> Result<u64> {
        let sessions = self.clone();
        let mut closed = 0;
        for session in unblock(move || sessions.all()).await {
            if session.is_wanted(registry).await? {
                continue;
            }
            closed += 1;
            if mode == Mode::Apply {
                self.close(session, registry).await?;
            }
        }
        if mode == Mode::Apply {
            let (sessions, age) = (self.clone(), registry.settings().retention);
            unblock(move || {
                sessions.remove_empty_folders(age);
                sessions.remove_bookmarks(age);
            })
            .await;
        }
        Ok(closed)
    }
}

fn is_older_than(path: &Path, age: Duration) -> bool {
    let modified = path.symlink_metadata().and_then(|entry| entry.modified());
    modified.is_ok_and(|at| at.elapsed().is_ok_and(|since| since >= age))
}

impl OpenSession {
    async fn is_wanted(&self, registry: &Registry) -> Result<bool> {
        let latest = match registry.tasks().get(self.key.as_str()).await {
            Ok(detail) => Some(detail.task.status()),
            Err(Error::NotFound(_)) => None,
            Err(error) => return Err(error),
        };
        let Lifetime::Persistent(conversation) = &self.lifetime else {
            let work = self.work.clone();
            // A wrapper that lives will close its own session, and without one nobody can hear the agent's answer.
            return Ok(match unblock(move || work.wrapper_liveness()).await {
                Liveness::Alive => true,
                Liveness::Gone => false,
                _ => latest.is_some_and(Status::is_active),
            });
        };
        // A conversation is bound until either session is closed, or the last of its prompts has been pruned.
        let mut is_bound = latest.is_some();
        for key in conversation.iter().chain([&self.key]) {
            is_bound &= !registry
                .sessions()
                .get(key.clone())
                .await?
                .is_some_and(|session| session.closed);
        }
        Ok(is_bound || self.has_running_task(registry).await?)
    }

    async fn has_running_task(&self, registry: &Registry) -> Result<bool> {
        let mut filter = Filter {
            status: Some(StatusFilter::Is(Status::Running)),
            ..Filter::default()
        };
        loop {
            let page = registry.tasks().list(filter.clone()).await?;
            let found = page
                .tasks
                .iter()
                .any(|task| task.child_session_key.as_ref() == Some(&self.key));
            if found || page.next_cursor.is_none() {
                return Ok(found);
            }
            filter.cursor = page.next_cursor;
        }
    }
}
