//! What a turn's updates amount to: a log, progress, and the last message.

use std::io::IsTerminal;

use taskbell_commands::agents::error_in_words;
use taskbell_core::message::as_markdown;
use taskbell_core::{Ending, Finish, Outcome, Redactor, Text, limits, phrase, text};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::Update;
use crate::runtime::run::{Output, Stream};

/// A message is kept up to here, which is far enough past the limit for no token to be split before redaction.
const MAX_MESSAGE: usize = 2 * limits::TEXT;

pub struct Transcript {
    /// Everything.
    log: Output,
    /// What the agent says and does, without its stderr.
    story: Output,
    updates: UnboundedReceiver<Update>,
    /// Gets what it says.
    speech: UnboundedSender<String>,
    message: String,
    message_id: Option<String>,
    is_mid_message: bool,
    is_mid_line: bool,
}

impl Transcript {
    pub fn new(
        log: Output,
        story: Output,
        updates: UnboundedReceiver<Update>,
        speech: UnboundedSender<String>,
    ) -> Self {
        Self {
            log,
            story,
            updates,
            speech,
            message: String::new(),
            message_id: None,
            is_mid_message: false,
            is_mid_line: false,
        }
    }

    /// Blocks until the turn has ended, and returns how.
    pub fn follow(mut self, mut redactor: Redactor) -> Finish {
        let mut is_explained = true;
        let mut finish = loop {
            match self.updates.blocking_recv() {
                Some(Update::Environment(variables)) => {
                    redactor.add_variables(variables);
                    self.log.redact_with(&redactor);
                    self.story.redact_with(&redactor);
                }
                Some(Update::Text(text, id)) => self.hear(text, id),
                Some(Update::Activity(activity)) => {
                    self.end_message();
                    let line = Text::join(["›".into(), activity.map(text::one_line)], " ");
                    self.log.append_line(&line);
                    self.story.append_line(&line);
                }
                Some(Update::Diagnostics(line)) => self.log.append(Stream::Stderr, line.as_bytes()),
                Some(Update::End(Ending::Succeeded, _)) => {
                    break Finish::succeeded(self.message.trim()).in_markdown();
                }
                Some(Update::Blocked(reasons)) => {
                    let parts = [as_markdown(&reasons), self.message.trim().into()];
                    let mut finish = Finish::succeeded(Text::join(parts, "\n\n")).in_markdown();
                    finish.terminal_outcome = Some(Outcome::Blocked);
                    break finish;
                }
                // Half an answer is not a result; it is in the log's tail.
                Some(Update::End(status, error)) => {
                    let mut finish = Finish::new(status);
                    finish.error = error;
                    break finish;
                }
                unexplained => {
                    is_explained = false;
                    break Finish::with_error(
                        Ending::Failed,
                        match unexplained {
                            Some(Update::Unexplained(error)) => error,
                            _ => phrase!("stored-agent-session-ended").into(),
                        },
                    );
                }
            }
        };
        self.end_message();
        self.log.close();
        for text in [&mut finish.summary, &mut finish.error]
            .into_iter()
            .flatten()
        {
            *text = redactor.fit(text.map(|it| it.trim().into()), limits::TEXT);
        }
        finish.log_tail = Some(if is_explained && finish.status != Ending::Succeeded {
            self.lead_up_to(finish.error.as_deref().unwrap_or_default(), &redactor)
        } else {
            self.log.long_tail()
        });
        finish
    }

    /// What a notice shows below an `error` that says it all: no stderr, and not that error again, which some agents
    /// also give as their last message.
    fn lead_up_to(&self, error: &str, redactor: &Redactor) -> Text {
        let story = self.story.tail();
        let last = redactor.redact(self.message.trim());
        match story.trim_end().strip_suffix(&last) {
            Some(before) if error.contains(&error_in_words(&last)) => story.part(0..before.len()),
            _ => story,
        }
    }

    fn hear(&mut self, text: String, id: Option<String>) {
        if id.is_some() && std::mem::replace(&mut self.message_id, id.clone()) != id {
            self.end_message();
        }
        if !self.is_mid_message {
            if text.trim().is_empty() {
                return;
            }
            self.message.clear();
            self.is_mid_message = true;
        }
        if self.message.len() < MAX_MESSAGE {
            self.message.push_str(&text);
        }
        self.say(text);
    }

    fn end_message(&mut self) {
        self.is_mid_message = false;
        if self.is_mid_line {
            self.say("\n".into());
        }
    }

    fn say(&mut self, text: String) {
        self.is_mid_line = text
            .chars()
            .last()
            .map_or(self.is_mid_line, |last| last != '\n');
        self.log.append(Stream::Stdout, text.as_bytes());
        self.story.append(Stream::Stdout, text.as_bytes());
        // With nobody reading our stdout, the task still runs to its end.
        let _ = self.speech.send(text);
    }
}

/// Prints what the agent says. It has a queue of its own, so that a slow reader does not hold up the result.
pub async fn print(mut speech: UnboundedReceiver<String>) -> std::io::Result<()> {
    let (mut stdout, is_terminal) = (tokio::io::stdout(), std::io::stdout().is_terminal());
    while let Some(text) = speech.recv().await {
        stdout
            .write_all(
                if is_terminal {
                    text::inert(&text)
                } else {
                    text
                }
                .as_bytes(),
            )
            .await?;
        stdout.flush().await?;
    }
    Ok(())
}
