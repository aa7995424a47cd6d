//! Calling an agent that has an event in its inbox: by a command, by a signed webhook, or through Codex's queue.

pub mod codex;
#[cfg(feature = "http")]
mod webhook;

use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use taskbell_core::inbox::{Answer, BatchHandler, Event, InboxHandler, Waker};
use taskbell_core::{Redactor, limits, text};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::config::{CommandLine, Paths, WakeConfig};
use crate::runtime::app::App;
use crate::runtime::resident::DEFAULT_HEARTBEAT;

struct Agent {
    by: Box<dyn Call>,
    takes_batches: bool,
}

#[async_trait]
impl InboxHandler for Agent {
    async fn wake(&self, event: &Event) -> Result<Answer, Failure> {
        self.by
            .call(event.id.as_str(), serde_json::to_string(event)?)
            .await
    }

    fn batches(&self) -> Option<&dyn BatchHandler> {
        self.takes_batches.then_some(self)
    }
}

#[async_trait]
impl BatchHandler for Agent {
    async fn wake_for_all(&self, events: &[Event]) -> Result<Answer, Failure> {
        let ids: Vec<_> = events.iter().map(|event| event.id.as_str()).collect();
        let body = serde_json::json!({ "events": events });
        self.by.call(&ids.join("_"), body.to_string()).await
    }
}

/// One for each agent that can be woken. An agent that cannot is not attached, so its chats are told directly.
pub fn wakers(app: &App) -> Vec<Waker> {
    let waker = |(agent, wake): (&taskbell_core::AgentId, _)| {
        let by = way_to_call(app, wake)
            .inspect_err(|fault| tracing::error!("agent {agent} cannot be woken: {fault}"));
        let config = app.config.agents.get(agent)?;
        let handler = Agent {
            by: by.ok()?,
            takes_batches: config.takes_batches,
        };
        Some(Waker::new(
            &app.registry,
            agent.clone(),
            Arc::new(handler),
            config.heartbeat.unwrap_or(DEFAULT_HEARTBEAT),
        ))
    };
    let configured = app.config.wakes.iter().filter_map(waker);
    configured.chain([codex::waker(app)]).collect()
}

fn way_to_call(app: &App, wake: &WakeConfig) -> Result<Box<dyn Call>, Failure> {
    match wake {
        WakeConfig::Command(line) => Ok(Box::new(Command {
            line: line.clone(),
            variables: Vec::new(),
            paths: app.paths.clone(),
            redactor: app.config.settings.redactor.clone(),
        })),
        #[cfg(feature = "http")]
        WakeConfig::Webhook { url, secret } => Ok(Box::new(webhook::Webhook::new(
            url.clone(),
            &secret.clone()?,
        )?)),
        #[cfg(not(feature = "http"))]
        WakeConfig::Webhook { .. } => Err("this build of taskbell lacks the http feature".into()),
    }
}

/// Why an agent was not woken.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A way to hand an agent its events, as JSON. `id` is the same whenever the events are.
#[async_trait]
trait Call: Send + Sync {
    async fn call(&self, id: &str, events: String) -> Result<Answer, Failure>;
}

/// More than a reply may hold, so that a secret that straddles the cut is still seen whole.
const CAPTURED: u64 = 2 * limits::TEXT as u64;
const STDERR_IN_LOG: usize = 500;
/// How long output is read after the exit. Something that the command left running may hold its pipes open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Runs a program with the event on its stdin, which is the only way that task text reaches it.
struct Command {
    line: CommandLine,
    variables: Vec<(&'static str, PathBuf)>,
    paths: Paths,
    redactor: Redactor,
}

#[async_trait]
impl Call for Command {
    async fn call(&self, _id: &str, events: String) -> Result<Answer, Failure> {
        let CommandLine { program, args } = &self.line;
        let input = events + "\n";
        let mut command = tokio::process::Command::new(program);
        command
            .args(args)
            .envs(self.variables.iter().cloned())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        self.paths.pass_to(command.as_std_mut());
        crate::runtime::os::owner::start_as_oneself(command.as_std_mut());
        let mut group = Group(
            command
                .spawn()
                .map_err(|error| format!("cannot start {program}: {error}"))?,
        );
        let (mut output, mut complaints) = (Vec::new(), Vec::new());
        let status = {
            let (stdin, stdout, stderr) = (
                group.0.stdin.take(),
                group.0.stdout.take(),
                group.0.stderr.take(),
            );
            let mut talking = pin!(async {
                // A command need not read its event, so a broken pipe is no fault.
                let feeding = async { stdin?.write_all(input.as_bytes()).await.ok() };
                tokio::join!(
                    feeding,
                    capture(stdout, &mut output),
                    capture(stderr, &mut complaints)
                );
            });
            tokio::select! {
                () = &mut talking => group.0.wait().await?,
                status = group.0.wait() => {
                    let _ = tokio::time::timeout(LAST_OUTPUT, talking).await;
                    status?
                }
            }
        };
        let redacted = |bytes: &[u8]| self.redactor.redact(&String::from_utf8_lossy(bytes));
        if !status.success() {
            let complaints = text::tail(&text::one_line(&redacted(&complaints)), STDERR_IN_LOG);
            return Err(format!("{program} ended with {status}; its stderr: {complaints}").into());
        }
        let mut reply = redacted(&output);
        reply.truncate(reply.floor_char_boundary(limits::TEXT));
        Ok(if reply.trim().is_empty() {
            Answer::Silence
        } else {
            Answer::Reply(reply)
        })
    }
}

/// Keeps the start of a pipe's output, and reads the rest so that the writer is never blocked.
async fn capture(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> Option<u64> {
    let mut start = pipe?.take(CAPTURED);
    while start.read_buf(kept).await.ok()? > 0 {}
    tokio::io::copy(&mut start.into_inner(), &mut tokio::io::sink())
        .await
        .ok()
}

/// The leader of a process group, all of which is killed if this is dropped before the leader has ended.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // A child has an id only until it is reaped, so the number cannot be another's yet.
        if let Some(leader) = self.0.id().and_then(|id| i32::try_from(id).ok()) {
            let _ = killpg(Pid::from_raw(leader), Signal::SIGKILL);
        }
    }
}
