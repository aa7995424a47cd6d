//! `taskbell hook`, and the copies of it that stay behind to keep a watch.

use std::os::fd::AsFd;
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use taskbell_commands::coding::CodingAgent;
use taskbell_commands::terminal::{Desk, HookArgs, Watch};
use taskbell_core::question::Withdrawal;

use super::Globals;
use super::terminal::on_terminal;
use crate::runtime::app::App;
use crate::runtime::coding::{Agent, Presence};
use crate::runtime::lease::Lease;
use crate::runtime::os::{self, Session};
use crate::runtime::process::Work;
use crate::runtime::warn;

/// Holds what a copy is to watch, as JSON.
const WATCH_VAR: &str = "TASKBELL_WATCH";
const LOOK_AGAIN: Duration = Duration::from_millis(200);

pub async fn run(globals: &Globals, args: HookArgs) -> anyhow::Result<ExitCode> {
    if let Ok(order) = std::env::var(WATCH_VAR) {
        return globals.with_app(keep_watch, (args, order)).await;
    }
    let app = globals.app()?;
    let give_up = async {
        app.nudge();
        while !is_stdout_broken() {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Withdrawal::AskerGone
    };
    let desk = ThisDesk::new(&app, Agent::above(), None);
    let result = on_terminal(&app, async |terminal| {
        terminal.hook(&args, &desk, std::io::stdin(), give_up).await
    })
    .await;
    if desk.has_copy.into_inner() {
        // Closing the ledger takes as long as the write did. The copy will, and the agent does not wait for that.
        std::mem::forget(app);
    } else {
        globals.close_afterwards(&app);
    }
    result
}

async fn keep_watch(app: &App, (args, order): (HookArgs, String)) -> anyhow::Result<ExitCode> {
    // The agent may wait for a pipe that we have inherited.
    os::release_inherited()?;
    let (agent, presence, watch) = serde_json::from_str(&order)?;
    let desk = ThisDesk::new(app, agent, presence);
    on_terminal(app, async |terminal| {
        terminal.keep_watch(&args, &desk, watch).await
    })
    .await
}

struct ThisDesk<'a> {
    app: &'a App,
    agent: Option<Agent>,
    presence: Option<Presence>,
    has_copy: AtomicBool,
}

impl<'a> ThisDesk<'a> {
    fn new(app: &'a App, agent: Option<Agent>, presence: Option<Presence>) -> Self {
        Self {
            app,
            agent,
            presence,
            has_copy: AtomicBool::new(false),
        }
    }

    fn start_copy(&self, watch: &Watch) -> anyhow::Result<()> {
        let (kind, conversation) = watch.conversation();
        let agent = self.agent.filter(|agent| agent.kind == kind);
        let presence = agent.map(|agent| agent.presence(conversation));
        let mut command = Command::new(os::own_program());
        command
            .args(std::env::args_os().skip(1))
            .env(WATCH_VAR, serde_json::to_string(&(agent, presence, watch))?)
            .env_remove(Work::MARKER_VAR)
            .env(Work::SHARED_VAR, WATCH_VAR)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Session::Detached.apply_to(&mut command);
        Ok(command.spawn().map(drop)?)
    }
}

impl Desk for ThisDesk<'_> {
    fn pid_of(&self, kind: CodingAgent) -> Option<i32> {
        Some(self.agent.filter(|agent| agent.kind == kind)?.process.pid)
    }

    fn has_agent_gone(&self) -> bool {
        self.presence.as_ref().is_some_and(Presence::is_gone)
    }

    fn lease(&self) -> Duration {
        Duration::from_millis(Lease::of(self.app).millis())
    }

    fn start(&self, watch: Watch) {
        match self.start_copy(&watch) {
            Ok(()) => self.has_copy.store(true, Ordering::Relaxed),
            Err(error) => warn(format_args!("cannot keep an eye on the turn: {error}")),
        }
    }
}

/// An agent that is killed leaves its hook running, and only the hook's stdout shows that.
fn is_stdout_broken() -> bool {
    let stdout = std::io::stdout();
    let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
    let is_broken = |seen: PollFlags| seen.intersects(PollFlags::POLLHUP | PollFlags::POLLERR);
    poll(&mut watched, PollTimeout::ZERO).is_ok() && watched[0].revents().is_some_and(is_broken)
}
