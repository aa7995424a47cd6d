use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Deserialize;
use taskbell_core::route::Origin;
use taskbell_core::{Ending, Error, Finish, NotifyPolicy, Redactor, Result, RuntimeKind, limits};

use super::output::Format;
use super::{Change, TaskFlags, Terminal};

/// The arguments of `send`.
#[derive(Debug, clap::Args)]
pub struct SendArgs {
    /// What to say, or - to read it from stdin
    #[arg(required_unless_present = "hook")]
    text: Option<String>,
    #[command(flatten)]
    flags: TaskFlags,
    /// succeeded, failed, timed_out or cancelled
    #[arg(long, default_value = "succeeded")]
    status: Ending,
    /// Be a coding agent's Stop hook: read its JSON from stdin, and send its last message
    #[arg(long, conflicts_with_all = ["text", "json"])]
    hook: bool,
    #[command(flatten)]
    format: Format,
}

/// What is to be sent.
struct Note {
    title: Option<String>,
    text: String,
}

/// What Claude Code and Codex both tell a `Stop` hook.
#[derive(Deserialize)]
struct StopEvent {
    cwd: Option<PathBuf>,
    last_assistant_message: Option<String>,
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
            mut flags,
            status,
            hook,
            format,
        } = args;
        let note = tokio::task::spawn_blocking(move || match text {
            Some(text) if text == "-" => read_text(stdin),
            Some(text) => Ok(Note { title: None, text }),
            None => read_stop_event(stdin),
        });
        let Note { title, text } = note.await.map_err(unreadable)??;
        if text.trim().is_empty() {
            return Err(Error::Invalid("the text is empty; say what to send".into()));
        }
        if text.len() > limits::TEXT {
            return Err(too_long());
        }
        flags.adopt_parent(self.ledger).await;
        let wants_silence = flags.notify == Some(NotifyPolicy::Silent);
        // A route that is stored or inherited changes no default, but this command exists to announce.
        if flags.session.is_some() || flags.parent.is_some() || flags.flow.is_some() {
            flags.notify = flags.notify.or(Some(NotifyPolicy::DoneOnly));
        }
        // The text is the body of the notice, so it cannot be the title too.
        if flags.label.is_none() && flags.job.is_none() {
            let from = self
                .host
                .as_ref()
                .map(|host| format!(" from {host}"))
                .unwrap_or_default();
            flags.label = title.or(Some(format!("Message{from}")));
        }
        let mut new = flags.new_task(RuntimeKind::Cli, &text);
        new.host.clone_from(&self.host);
        let end = if status == Ending::Succeeded {
            Finish::succeeded(text)
        } else {
            Finish::with_error(status, text)
        };
        let task = self.ledger.record(new, end).await?;
        self.change = Some(Change::NoticeDue(Some(task.task_id.clone())));
        if task.owner_key.is_none()
            && task.route.as_ref().and_then(Origin::target).is_none()
            && !wants_silence
        {
            return Err(Error::Refused(format!(
                "task {} is recorded, but there is nowhere to send it; name a chat with --to, or set default_to",
                task.task_id.short()
            )));
        }
        // An agent reads its hook's stdout as JSON, in which an empty object asks for nothing.
        self.out.answer(format, &task, |task| {
            if hook {
                "{}".into()
            } else {
                task.task_id.to_string()
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read_text(stdin: impl Read) -> Result<Note> {
    let text =
        taskbell_core::text::read(stdin, limits::TEXT).map_err(|error| match error.kind() {
            std::io::ErrorKind::FileTooLarge => too_long(),
            _ => unreadable(error),
        })?;
    Ok(Note {
        title: None,
        text: text.trim_end().to_owned(),
    })
}

fn read_stop_event(stdin: impl Read) -> Result<Note> {
    let event: StopEvent = serde_json::from_reader(BufReader::new(stdin)).map_err(|error| {
        Error::Invalid(format!("--hook needs a Stop hook's JSON on stdin: {error}"))
    })?;
    let message = event
        .last_assistant_message
        .filter(|message| !message.trim().is_empty());
    let text = Redactor::default().fit(
        message
            .as_deref()
            .unwrap_or("The agent stopped without a message."),
        limits::TEXT,
    );
    Ok(Note {
        title: event
            .cwd
            .and_then(|cwd| Some(cwd.file_name()?.to_string_lossy().into_owned())),
        text,
    })
}

fn too_long() -> Error {
    Error::TooLarge(format!(
        "the text is over the limit of {} KiB; shorten it",
        limits::TEXT / 1024
    ))
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("cannot read stdin: {error}"))
}
