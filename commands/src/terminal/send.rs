//! `send`: something that has ended, recorded and announced in one step.

use std::io::Read;
use std::process::ExitCode;

use taskbell_core::files::Gathered;
use taskbell_core::route::Origin;
use taskbell_core::{
    Ending, Error, Finish, NewTask, NotifyPolicy, Outcome, Result, RuntimeKind, Task, Text,
    TextFormat, limits, phrase,
};

use super::flags::adopting_parent;
use super::output::Format;
use super::{AttachFlags, Change, TaskFlags, Terminal};
use crate::ops::EndedTask;
use crate::relay::Relay;

/// The arguments of `send`.
#[derive(Debug, clap::Args)]
pub struct SendArgs {
    /// What to say, or - to read it from stdin
    text: String,
    #[command(flatten)]
    flags: TaskFlags,
    /// succeeded, failed, timed_out or cancelled
    #[arg(long, default_value = "succeeded")]
    status: Ending,
    /// Show the text's Markdown as bold, code, lists and links
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    files: AttachFlags,
    #[command(flatten)]
    format: Format,
}

/// What is to be sent.
pub(super) struct Note {
    pub title: Option<String>,
    pub text: Text,
    pub is_markdown: bool,
    pub status: Ending,
    pub outcome: Option<Outcome>,
    pub run_id: Option<String>,
    pub files: Gathered,
}

impl Note {
    /// The same as the report of a task's end.
    pub fn finish(&self) -> Finish {
        let mut end = Finish::new(self.status);
        // Only a summary can be Markdown.
        if self.status == Ending::Succeeded || self.is_markdown {
            end.summary = Some(self.text.clone());
        } else {
            end.error = Some(self.text.clone());
        }
        end.format = self.is_markdown.then_some(TextFormat::Markdown);
        end.terminal_outcome = self.outcome;
        self.files.add_to(&mut end);
        end
    }
}

impl Terminal<'_> {
    /// Records an ended task and makes its notice due. `stdin` is read only if the arguments say so.
    pub async fn send(
        &mut self,
        args: SendArgs,
        stdin: impl Read + Send + 'static,
    ) -> Result<ExitCode> {
        let SendArgs {
            text,
            flags,
            status,
            markdown,
            files,
            format,
        } = args;
        let text = match text.as_str() {
            "-" => {
                let reading = tokio::task::spawn_blocking(move || read_text(stdin));
                reading.await.map_err(unreadable)??
            }
            _ => text,
        };
        let note = Note {
            title: None,
            text: text.into(),
            is_markdown: markdown,
            status,
            outcome: None,
            run_id: None,
            files: files.gather().await,
        };
        let task = self.announce(note, flags).await?;
        self.out
            .answer(format, &task, |task| task.task_id.to_string())?;
        Ok(ExitCode::SUCCESS)
    }

    pub(super) async fn announce(&mut self, note: Note, flags: TaskFlags) -> Result<Task> {
        let end = note.finish();
        let Note {
            title,
            text,
            run_id,
            files,
            ..
        } = note;
        if text.trim().is_empty() {
            return Err(Error::Invalid("the text is empty; say what to send".into()));
        }
        if text.len() > limits::TEXT {
            return Err(too_long());
        }
        let wants_silence = flags.notify == Some(NotifyPolicy::Silent);
        let mut new = flags.new_task(RuntimeKind::Cli, text.as_str());
        // The text is the body of the notice, so it cannot be the title too.
        if new.label.is_none() && new.source_id.is_none() {
            let label = match &self.host {
                Some(host) => phrase!("stored-message-from", host = host),
                None => phrase!("stored-message"),
            };
            new.label = Some(title.map_or_else(|| label.into(), Text::from));
        }
        new.host.clone_from(&self.host);
        new.run_id = run_id;
        let (ledger, relay) = (self.ledger, Relay::default());
        let task = adopting_parent(&mut new, |new| {
            let (task, finish) = (announced(new), end.clone());
            relay.record_result(ledger, EndedTask { task, finish })
        })
        .await?;
        self.change = Some(Change::NoticeDue(Some(task.task_id.clone())));
        let task = self.attach(task, &files.files).await?;
        if !wants_silence {
            check_audience(&task)?;
        }
        Ok(task)
    }
}

/// Refuses a task that nobody could be told of.
pub(super) fn check_audience(task: &Task) -> Result<()> {
    if task.owner_key.is_none() && task.route.as_ref().and_then(Origin::target).is_none() {
        return Err(Error::refused(format!(
            "task {} is recorded, but there is nowhere to send it; name a chat with --to, or set default_to",
            task.task_id.short()
        )));
    }
    Ok(())
}

/// A route that is stored or inherited changes no default, but this command exists to announce.
pub(super) fn announced(mut new: NewTask) -> NewTask {
    if new.requester_session_key.is_some()
        || new.parent_task_id.is_some()
        || new.parent_flow_id.is_some()
    {
        new.notify_policy.get_or_insert(NotifyPolicy::DoneOnly);
    }
    new
}

fn read_text(stdin: impl Read) -> Result<String> {
    let text =
        taskbell_core::text::read(stdin, limits::TEXT).map_err(|error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => too_long(),
            _ => unreadable(error),
        })?;
    Ok(text.trim_end().to_owned())
}

fn too_long() -> Error {
    Error::too_large(format!(
        "the text is over the limit of {} KiB; shorten it",
        limits::TEXT / 1024
    ))
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("cannot read stdin: {error}"))
}
