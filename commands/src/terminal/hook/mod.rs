//! `hook`: the one command that Claude Code and Codex run for every event.

mod event;
mod input;
mod permission;
mod transcript;

use std::io::Read;
use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::question::Withdrawal;
use taskbell_core::{Ending, Outcome, Redactor, Result, limits};

use self::event::{Event, Said};
use self::input::Fields;
use self::permission::PermissionRequest;
use super::send::{Note, unreadable};
use super::{TaskFlags, Terminal};

/// Holds the child session of the ACP task that a process works for. That task reports the agent's end itself.
pub const ACP_SESSION_VAR: &str = "TASKBELL_ACP_SESSION";
/// An agent reads its hook's stdout as JSON, in which an empty object asks for nothing.
const NO_DECISION: &str = "{}";

impl Terminal<'_> {
    /// Reads a coding agent's event from `stdin`. It is announced if it tells how a turn ended, and a request for
    /// permission is put to the chat for as long as `wait`. See [`asking::ask`](crate::asking::ask) for `give_up`.
    pub async fn hook(
        &mut self,
        mut flags: TaskFlags,
        stdin: impl Read + Send + 'static,
        wait: Duration,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<ExitCode> {
        let (request, note) = read(stdin).await?;
        let Some(request) = request else {
            if let Some(note) = note {
                self.announce(note, flags).await?;
            }
            self.out.line(NO_DECISION)?;
            return Ok(ExitCode::SUCCESS);
        };
        if flags.job.is_none() {
            flags.label = flags.label.or_else(|| request.folder.clone());
        }
        // The policy is for the turn's end. A question's own message says how it went.
        flags.notify = None;
        let decided = self.decide(&request, flags, wait, give_up).await;
        match &decided {
            Ok(Some(decision)) => self.out.line(decision)?,
            _ => self.out.line(NO_DECISION)?,
        }
        decided.map(|_| ExitCode::SUCCESS)
    }
}

/// What the event asks, or what it tells. Under ACP it does neither, since that task does both itself.
async fn read(
    stdin: impl Read + Send + 'static,
) -> Result<(Option<PermissionRequest>, Option<Note>)> {
    let reading = tokio::task::spawn_blocking(move || {
        let input = Fields::read(stdin)?;
        Ok(match std::env::var_os(ACP_SESSION_VAR) {
            Some(_) => (None, None),
            None => (PermissionRequest::of(&input), note_of(&input)),
        })
    });
    reading.await.map_err(unreadable)?
}

fn note_of(input: &Fields) -> Option<Note> {
    let event = Event::of(input)?;
    let run_id = event.run_id();
    let is_markdown = !matches!(event.said, Said::Failed(_));
    let (text, status, outcome) = match event.said {
        Said::Failed(text) => (text, Ending::Failed, None),
        Said::Unfinished(text) => (text, Ending::Succeeded, Some(Outcome::Blocked)),
        Said::Finished(text) => (text, Ending::Succeeded, None),
    };
    Some(Note {
        files: Default::default(),
        title: input.folder(),
        text: Redactor::default().fit(text, limits::TEXT),
        is_markdown,
        status,
        outcome,
        run_id,
    })
}
