//! `taskbell acp`: a prompt to an agent, as a task.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Context;
use taskbell_commands::terminal::TaskFlags;
use taskbell_core::{AgentId, Error, RuntimeKind, limits, text};

use super::Globals;
use crate::runtime::acp::{self, Ask, Earlier};
use crate::runtime::os::Signals;
use crate::runtime::run::detach;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskFlags,
    /// Print the task's id and return, leaving the agent to work in the background
    #[arg(long)]
    detach: bool,
    /// Keep one session for this conversation and agent, so that later prompts have its context
    #[arg(long)]
    persistent: bool,
    /// An agent that has `acp` in the config
    #[arg(long, value_name = "ID", required_unless_present = "earlier")]
    agent: Option<AgentId>,
    /// Go on in the session of this earlier prompt, with its agent
    #[arg(long = "continue", value_name = "TASK", conflicts_with_all = ["agent", "persistent"])]
    earlier: Option<String>,
    /// Keep this variable from the agent. The daemon names its tokens here
    #[arg(long, hide = true, value_name = "NAME")]
    unset: Vec<OsString>,
    /// Give an agent with no `cwd` an empty folder. The daemon's own is nobody's choice
    #[arg(long, hide = true)]
    own_folder: bool,
    /// What to ask, or `-` to read it from stdin
    prompt: String,
}

pub async fn run(globals: &Globals, args: Args) -> anyhow::Result<ExitCode> {
    if args.detach && !detach::is_detached() {
        return detach::start().await;
    }
    let app = globals.app()?;
    if args.persistent {
        app.require_local("acp --persistent")?;
    }
    let earlier = match &args.earlier {
        Some(lookup) => {
            app.require_local("acp --continue")?;
            let task = app.registry.tasks().get(lookup.as_str()).await?.task;
            Some(Earlier::of(&app, &task).await?)
        }
        None => None,
    };
    let agent = earlier.as_ref().map(|earlier| earlier.agent.clone());
    let agent = agent.or(args.agent).unwrap_or_default();
    let Some(config) = app
        .config
        .agents
        .get(&agent)
        .and_then(|agent| agent.acp.as_ref())
    else {
        let message = format!(
            "{agent} is no ACP agent; set acp = {{ command = [...] }} under [agents.{agent}]"
        );
        return Err(Error::invalid(message).into());
    };
    // Nothing else is running yet, and until signals are intercepted Ctrl-C can end the wait.
    let prompt = if args.prompt == "-" {
        text::read(std::io::stdin(), limits::TEXT).context("cannot read the prompt")?
    } else {
        args.prompt
    };
    let signals = Signals::intercept()?;
    let new = args.task.new_task(RuntimeKind::Acp, prompt);
    let ask = Ask {
        agent,
        earlier,
        config,
        new,
        is_persistent: args.persistent,
        is_detached: args.detach,
        has_own_folder: args.own_folder,
        unset: args.unset,
    };
    Ok(acp::run(&app, ask, signals).await?.pass_on())
}

pub async fn host(globals: &Globals) -> anyhow::Result<ExitCode> {
    acp::persistent::serve(globals.app().ok().as_ref(), Signals::intercept()?)
        .await
        .map(|()| ExitCode::SUCCESS)
}
