//! What no hook is run for, and so a process of ours stays behind to see.

use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskbell_core::{Error, Result, TaskId, phrase};
use tokio::time::{Instant, sleep};

use super::event::{End, Turn};
use super::permission::PermissionRequest;
use super::transcript::{self, CodexEnd, Tail};
use super::{Desk, Hook, HookArgs};
use crate::coding::CodingAgent;
use crate::ops::Heartbeat;
use crate::terminal::Terminal;

const TICK: Duration = Duration::from_secs(1);
const RENEWALS_PER_LEASE: u32 = 3;
/// How long a turn that left work running waits for that, before it is announced as it is.
const STUCK: Duration = Duration::from_mins(10);
/// For how many ticks Claude Code must rest before its turn counts as interrupted. A hook may be about to end it.
const RESTS: u32 = 3;

/// Something to look out for after the hook has exited.
#[derive(Serialize, Deserialize)]
pub struct Watch {
    turn: Turn,
    what: What,
}

#[derive(Serialize, Deserialize)]
enum What {
    /// Keeps a turn alive for as long as its agent works on it.
    Turn(TaskId),
    /// Announces a turn that nothing has followed within the time.
    Return(TaskId, Duration),
    /// Tells of a prompt for this tool, if the transcript shows no answer.
    Prompt(String, Tail),
}

impl Watch {
    /// The agent that it is about, and that one's id for the conversation.
    pub fn conversation(&self) -> (CodingAgent, Option<&str>) {
        (self.turn.agent, self.turn.conversation.as_deref())
    }
}

impl Hook<'_> {
    fn watch(&self, what: What) {
        let turn = self.turn.clone();
        self.desk.start(Watch { turn, what });
    }

    pub(super) fn watch_turn(&self, id: TaskId) {
        self.watch(What::Turn(id));
    }

    pub(super) fn watch_for_return(&self, turn: &TaskId, patience: Option<Duration>) {
        self.watch(What::Return(turn.clone(), patience.unwrap_or(STUCK)));
    }

    pub(super) fn watch_prompt(&self, request: &PermissionRequest) {
        if let Some(tail) = &request.transcript {
            self.watch(What::Prompt(request.tool.clone(), tail.clone()));
        }
    }

    /// Waits for `time`, and says whether the agent is still there then.
    async fn outlasts(&self, time: Duration) -> bool {
        let started = Instant::now();
        while !self.desk.has_agent_gone() {
            match time.checked_sub(started.elapsed()) {
                Some(left) => sleep(left.min(TICK)).await,
                None => return true,
            }
        }
        false
    }
}

impl Terminal<'_> {
    /// Returns once there is nothing more to look out for.
    pub async fn keep_watch(
        &mut self,
        args: &HookArgs,
        desk: &dyn Desk,
        Watch { turn, what }: Watch,
    ) -> Result<ExitCode> {
        let hook = &Hook { args, desk, turn };
        // While this has the ledger open, no hook is the last to close it, which is slow.
        let _ = self.task_of(hook).await;
        match what {
            What::Turn(id) => self.follow_turn(hook, &id).await?,
            What::Return(id, patience) => {
                if hook.outlasts(patience).await {
                    self.announce_if_last(hook, &id).await?;
                }
            }
            What::Prompt(tool, mut tail) => {
                let mark = tail.position();
                if hook.outlasts(args.min_duration).await
                    && !transcript::shows_codex_go_on(&tail.entries().await)
                {
                    let text = phrase!("stored-agent-waits-for", tool = tool);
                    self.tell_of_wait(hook, text.into(), mark).await?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn follow_turn(&mut self, hook: &Hook<'_>, id: &TaskId) -> Result<()> {
        let mut signs = Signs::of(hook).await;
        let mut renewed_at = Instant::now();
        let end = loop {
            sleep(TICK).await;
            if let Some(end) = signs.end_of(hook).await {
                break end;
            }
            if renewed_at.elapsed() >= hook.desk.lease() / RENEWALS_PER_LEASE {
                match self.ledger.call::<Heartbeat>(id.as_str(), ()).await {
                    Ok(turn) if !turn.is_active() => return Ok(()),
                    Err(Error::NotFound(_)) => return Ok(()),
                    _ => renewed_at = Instant::now(),
                }
            }
        };
        match (self.running_turn(hook).await?, end) {
            (None, _) => Ok(()),
            (Some(_), Sign::Ended(end)) => self.end_turn(hook, end).await,
            (Some(_), Sign::Interrupted) => self.interrupt(id).await,
        }
    }
}

/// That a turn is over.
enum Sign {
    Ended(End),
    Interrupted,
}

struct Signs {
    /// Of Codex's transcript.
    tail: Option<Tail>,
    rests: u32,
}

impl Signs {
    async fn of(hook: &Hook<'_>) -> Self {
        let path = (hook.turn.transcript.clone()).filter(|_| hook.turn.agent == CodingAgent::Codex);
        // The turn may have failed while this process started.
        let tail = off_runtime(move || path.map(Tail::from_near_end)).await;
        Self { tail, rests: 0 }
    }

    async fn end_of(&mut self, hook: &Hook<'_>) -> Option<Sign> {
        // Asked first, so that all that the agent wrote before it went is read below.
        let has_gone = hook.desk.has_agent_gone();
        if let Some((tail, id)) = self.tail.as_mut().zip(hook.turn.id.as_deref()) {
            match transcript::end_of_codex_turn(&tail.entries().await, id) {
                Some(CodexEnd::Aborted) => return Some(Sign::Interrupted),
                Some(CodexEnd::Failed(cause)) => return Some(Sign::Ended(End::failed([cause]))),
                Some(CodexEnd::Completed(message)) => {
                    return Some(Sign::Ended(End::Stopped {
                        message,
                        work: Vec::new(),
                        is_again: false,
                    }));
                }
                None => {}
            }
        }
        let path = hook.turn.transcript.clone();
        if has_gone {
            let failed = off_runtime(move || transcript::failed_last_turn(&path?)).await;
            return Some(Sign::Ended(
                match failed.filter(|it| it.id == hook.turn.id) {
                    Some(failed) => End::failed([failed.cause]),
                    None => End::Failed(phrase!("stored-agent-died").into()),
                },
            ));
        }
        let pid = hook.desk.pid_of(CodingAgent::Claude)?;
        let is_resting = off_runtime(move || transcript::is_claude_idle(&path?, pid)).await;
        self.rests = if is_resting == Some(true) {
            self.rests + 1
        } else {
            0
        };
        (self.rests >= RESTS).then_some(Sign::Interrupted)
    }
}

async fn off_runtime<T: Send + 'static>(
    look: impl FnOnce() -> Option<T> + Send + 'static,
) -> Option<T> {
    tokio::task::spawn_blocking(look).await.ok()?
}
