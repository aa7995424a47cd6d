//! `hook`: the one command that Claude Code and Codex run for every event.

mod event;
mod input;
mod transcript;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use taskbell_core::{Ending, Outcome, Redactor, Result, limits, text};

use self::event::{Event, News};
use self::input::Fields;
use super::send::{Note, unreadable};
use super::{TaskFlags, Terminal};

/// Holds the child session of the ACP task that a process works for. That task reports the agent's end itself.
pub const ACP_SESSION_VAR: &str = "TASKBELL_ACP_SESSION";
const TITLE: usize = 200;

impl Terminal<'_> {
    /// Reads a coding agent's event from `stdin`, and announces it if it tells how a turn ended.
    pub async fn hook(
        &mut self,
        flags: TaskFlags,
        stdin: impl Read + Send + 'static,
    ) -> Result<ExitCode> {
        self.hook_as(Ending::Succeeded, flags, stdin).await
    }

    /// `finished` is the status for a turn that went well.
    pub(super) async fn hook_as(
        &mut self,
        finished: Ending,
        flags: TaskFlags,
        stdin: impl Read + Send + 'static,
    ) -> Result<ExitCode> {
        let reading = tokio::task::spawn_blocking(move || {
            Fields::read(stdin).map(|input| note_of(&input, finished))
        });
        let note = reading.await.map_err(unreadable)??;
        if let Some(note) = note.filter(|_| std::env::var_os(ACP_SESSION_VAR).is_none()) {
            self.announce(note, flags).await?;
        }
        // An agent reads its hook's stdout as JSON, in which an empty object asks for nothing.
        self.out.line("{}")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn note_of(input: &Fields, finished: Ending) -> Option<Note> {
    let event = Event::of(input)?;
    let run_id = event.run_id();
    let is_markdown = !matches!(event.news, News::Failed(_));
    let (text, status, outcome) = match event.news {
        News::Failed(text) => (text, Ending::Failed, None),
        News::Unfinished(text) if finished == Ending::Succeeded => {
            (text, finished, Some(Outcome::Blocked))
        }
        News::Finished(text) | News::Unfinished(text) => (text, finished, None),
    };
    let folder = |cwd: String| Some(text::excerpt(Path::new(&cwd).file_name()?.to_str()?, TITLE));
    Some(Note {
        title: input.text("cwd").and_then(folder),
        text: Redactor::default().fit(&text, limits::TEXT),
        is_markdown,
        status,
        outcome,
        run_id,
    })
}
