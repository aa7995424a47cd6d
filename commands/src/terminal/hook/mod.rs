//! `hook`: the one command that Claude Code and Codex run for every event.

mod event;
mod permission;
mod rules;
mod transcript;
mod turn;
mod watch;

use std::io::Read;
use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::question::Withdrawal;
use taskbell_core::{Result, Task};

use self::event::{Event, Fields, Turn};
use self::permission::PermissionRequest;
pub use self::watch::Watch;
use super::send::unreadable;
use super::{TaskFlags, Terminal};
use crate::coding::CodingAgent;

/// Holds the child session of the ACP task that a process works for. That task reports the agent's end itself.
pub const ACP_SESSION_VAR: &str = "TASKBELL_ACP_SESSION";
/// An agent reads its hook's stdout as JSON, in which an empty object asks for nothing.
const NO_DECISION: &str = "{}";

/// The arguments of `hook`.
#[derive(clap::Args)]
pub struct HookArgs {
    #[command(flatten)]
    flags: TaskFlags,
    /// A turn that takes this long is announced as it ends. A shorter one is, if you do not come back
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1m")]
    min_duration: Duration,
    /// How long after a turn of Codex's you count as gone. Claude Code says that itself
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "3m")]
    idle: Duration,
    /// How long a request for permission waits for the chat, before it is left to the agent's own prompt
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1h")]
    wait: Duration,
    /// Leave requests for permission to the agent's own prompt, and only tell the chat if one stays unanswered
    #[arg(long)]
    no_ask: bool,
}

/// What a hook needs of the machine that its agent runs on.
pub trait Desk: Sync {
    /// The pid of the agent that runs the hook, if that is an `agent`.
    fn pid_of(&self, agent: CodingAgent) -> Option<i32>;
    /// Whether the agent has exited, or has closed the conversation.
    fn has_agent_gone(&self) -> bool;
    /// How long a turn's sign of life counts.
    fn lease(&self) -> Duration;
    /// Has [`Terminal::keep_watch`] called with `watch`, in a process that outlives the hook.
    fn start(&self, watch: Watch);
}

/// One run of the hook, or of a watch that it has started.
struct Hook<'a> {
    args: &'a HookArgs,
    desk: &'a dyn Desk,
    turn: Turn,
}

impl Terminal<'_> {
    /// Reads a coding agent's event from `stdin`, and acts on it. See [`asking::ask`](crate::asking::ask) for `give_up`.
    pub async fn hook(
        &mut self,
        args: &HookArgs,
        desk: &dyn Desk,
        stdin: impl Read + Send + 'static,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<ExitCode> {
        let (turn, event) = read(stdin).await?;
        let hook = Hook { args, desk, turn };
        match event {
            Some(Event::Prompt(prompt)) => self.begin_turn(&hook, prompt).await?,
            Some(Event::End(end)) => self.end_turn(&hook, end).await?,
            Some(Event::Quit) => self.interrupt_turns(&hook).await?,
            Some(Event::Idle) => self.announce_if_unseen(&hook).await?,
            Some(Event::Waits { text, mark }) => self.tell_of_wait(&hook, text, mark).await?,
            Some(Event::Permission(request)) => {
                return self.see_to(&hook, &request, give_up).await;
            }
            None => {}
        }
        self.out.line(NO_DECISION)?;
        Ok(ExitCode::SUCCESS)
    }

    async fn see_to(
        &mut self,
        hook: &Hook<'_>,
        request: &PermissionRequest,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<ExitCode> {
        let decided = match hook.args.no_ask {
            true => Ok(None),
            false => self.decide(hook, request, give_up).await,
        };
        // Claude Code runs a hook of its own for a prompt that stands.
        if hook.turn.agent == CodingAgent::Codex && (hook.args.no_ask || decided.is_err()) {
            hook.watch_prompt(request);
        }
        match &decided {
            Ok(Some(decision)) => self.out.line(decision)?,
            _ => self.out.line(NO_DECISION)?,
        }
        decided.map(|_| ExitCode::SUCCESS)
    }

    /// The task of the hook's turn, while that runs.
    async fn running_turn(&self, hook: &Hook<'_>) -> Result<Option<Task>> {
        Ok(self.task_of(hook).await?.filter(Task::is_active))
    }
}

/// Under ACP no event counts, since that task asks and tells by itself.
async fn read(stdin: impl Read + Send + 'static) -> Result<(Turn, Option<Event>)> {
    let reading = tokio::task::spawn_blocking(move || {
        let input = Fields::read(stdin)?;
        let mut turn = Turn::of(&input);
        let event = match std::env::var_os(ACP_SESSION_VAR) {
            Some(_) => None,
            None => Event::of(&input, &mut turn),
        };
        Ok((turn, event))
    });
    reading.await.map_err(unreadable)?
}
