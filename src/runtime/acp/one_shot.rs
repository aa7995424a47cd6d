//! An agent that lives for one prompt, under that prompt's wrapper.

use std::process::Command;
use std::time::Duration;

use taskbell_core::{Text, phrase};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::timeout;

use super::agent::{Agent, EXIT_PATIENCE, Pipes};
use super::connection::Connection;
use super::earlier::{Bookmark, Place};
use super::task::Wrapper;
use super::transcript::Transcript;
use super::{Turn, Update};
use crate::runtime::app::App;
use crate::runtime::process::sessions::{OpenSession, Sessions};
use crate::runtime::process::unblock;
use crate::runtime::run::Exit;

/// The sweeper closes a session that the ledger is too busy to.
const CLOSE_PATIENCE: Duration = Duration::from_secs(3);

impl Wrapper<'_> {
    pub async fn one_shot(
        &self,
        (mut session, mut bookmark): (OpenSession, Option<Bookmark>),
        command: Command,
        turn: Turn,
        (transcript, heard): (Transcript, UnboundedReceiver<Update>),
    ) -> anyhow::Result<Exit> {
        let sessions = Sessions::new(&self.app.paths.state_dir);
        let started = start(self.app, command, &sessions, &session).await;
        let (agent, link) = started.map_err(|error| turn.fail(error)).ok().unzip();
        session.work.child = agent.as_ref().and_then(Agent::process);
        let (saving, saved) = (sessions.clone(), session.clone());
        // Without the file, only the sweeper's repair is lost, and only if we die.
        let _ = unblock(move || saving.save(&saved)).await;

        let serving = async {
            let Some((agent, (pipes, connection))) = agent.as_ref().zip(link) else {
                return;
            };
            let (only, mut turns) = unbounded_channel();
            let _ = only.send(turn);
            drop(only);
            // A reply can come as soon as the task has ended, however it ends.
            let mut opened = connection.acp_id.subscribe();
            let marking = async {
                if let (Ok(()), Some(mut taken)) = (opened.changed().await, bookmark.take()) {
                    let acp_id = opened.borrow().clone().unwrap_or_default();
                    let place = Place {
                        acp_id,
                        cwd: connection.cwd.clone(),
                    };
                    bookmark = unblock(move || taken.keep(&place).ok().map(|()| taken)).await;
                }
                std::future::pending::<std::convert::Infallible>().await
            };
            let failed = tokio::select! {
                failed = agent.serve(pipes, &connection, &mut turns) => failed,
                never = marking => match never {},
            };
            if let Some((turn, end)) = failed {
                turn.report(end);
            }
        };
        let ((), exit) = tokio::join!(
            serving,
            self.see_through(&session.work, agent.as_ref(), transcript, heard)
        );
        self.recording.stop_tree(&session.work, EXIT_PATIENCE).await;
        // A remote ledger's child session goes with its task.
        let is_closed = self.app.is_remote()
            || matches!(
                timeout(
                    CLOSE_PATIENCE,
                    self.app.registry.sessions().close(session.key)
                )
                .await,
                Ok(Ok(()))
            );
        if is_closed {
            unblock(move || sessions.remove(&session.name)).await;
        }
        exit
    }
}

/// Starts a one-shot agent. Unless `command` has a folder, it gets that of its `session`.
async fn start<'a>(
    app: &'a App,
    mut command: Command,
    sessions: &Sessions,
    session: &OpenSession,
) -> Result<(Agent, (Pipes, Connection<'a>)), Text> {
    let cwd = match command.get_current_dir() {
        Some(cwd) => cwd.to_owned(),
        None => {
            let (sessions, name) = (sessions.clone(), session.name.clone());
            unblock(move || sessions.own_folder(&name))
                .await
                .map_err(|error| phrase!("stored-agent-no-folder", error = error.to_string()))?
        }
    };
    command.current_dir(&cwd);
    let (agent, pipes) = Agent::start(command)?;
    Ok((
        agent,
        (
            pipes,
            Connection::new(Some(app), cwd, session.acp_id.clone()),
        ),
    ))
}
