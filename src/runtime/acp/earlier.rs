//! The session of an earlier prompt, and the bookmark by which a one-shot session is loaded again.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use taskbell_core::route::SessionKey;
use taskbell_core::{AgentId, Error, Result, Task, phrase};

use crate::runtime::app::App;
use crate::runtime::process::sessions::{Lifetime, Sessions};
use crate::runtime::process::unblock;

/// Ends the key of a persistent session that has no conversation.
pub(super) const TERMINAL: &str = "terminal";

/// A session that a prompt can go on in.
pub struct Earlier {
    pub agent: AgentId,
    pub(super) lifetime: Lifetime,
    /// The end of its key: the id of its first task, or its conversation.
    pub(super) suffix: String,
}

impl Earlier {
    /// The session that `task` ran in, if a prompt can follow there now.
    pub async fn of(app: &App, task: &Task) -> Result<Self> {
        let none =
            || Error::Refused(phrase!("stored-no-session", id = task.task_id.short()).into());
        let key = task.acp_session().ok_or_else(none)?;
        let (_, suffix) = key.as_str().split_once(":acp:").ok_or_else(none)?;
        let lifetime = match suffix {
            TERMINAL => Lifetime::Persistent(None),
            _ if suffix.contains(':') => Lifetime::Persistent(Some(suffix.parse::<SessionKey>()?)),
            _ => Lifetime::OneShot,
        };
        if matches!(lifetime, Lifetime::OneShot) {
            let path = Sessions::new(&app.paths.state_dir).bookmark(suffix);
            if app
                .registry
                .tasks()
                .get(key.as_str())
                .await?
                .task
                .is_active()
            {
                return Err(Error::Refused(phrase!("stored-session-busy").into()));
            }
            unblock(move || Place::in_file(&File::open(path).ok()?))
                .await
                .ok_or_else(none)?;
        }
        Ok(Self {
            agent: key.agent(),
            lifetime,
            suffix: suffix.into(),
        })
    }
}

/// What an agent needs to load a session.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Place {
    pub acp_id: String,
    pub cwd: PathBuf,
}

impl Place {
    fn in_file(file: &File) -> Option<Self> {
        serde_json::from_reader(io::BufReader::new(file)).ok()
    }
}

/// Keeps a one-shot session's [`Place`]. Whoever holds it has the session to themselves. Every call blocks.
pub(super) struct Bookmark(File);

impl Bookmark {
    /// Waits for the session's last agent to have stopped.
    pub fn take(sessions: &Sessions, suffix: &str) -> io::Result<Self> {
        let file = crate::runtime::process::open_private(
            &sessions.bookmark(suffix),
            File::options().read(true).write(true),
        )?;
        file.lock().map(|()| Self(file))
    }

    pub fn place(&self) -> Option<Place> {
        Place::in_file(&self.0)
    }

    pub fn keep(&mut self, place: &Place) -> io::Result<()> {
        self.0.set_len(0)?;
        self.0.rewind()?;
        io::Write::write_all(&mut self.0, &serde_json::to_vec(place)?)
    }
}
