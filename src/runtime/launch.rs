//! Starting configured work from chat, each under a detached wrapper that needs the daemon no further.

use std::ffi::OsString;
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use taskbell_commands::chat::{AllowList, Launch, Launcher, Permission, Work};
use taskbell_commands::terminal::{ACP_SESSION_VAR, TASK_ID_VAR};
use taskbell_core::{Error, Result, TaskId, phrase, text};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::config::{AcpConfig, URL_VAR};
use crate::runtime::app::App;
use crate::runtime::{os, process};

pub struct ConfiguredWork(pub Arc<App>);

#[async_trait]
impl Launcher for ConfiguredWork {
    async fn launch(&self, launch: Launch) -> Result<TaskId> {
        let (command, input) = match &launch.work {
            Work::Job(name) => (self.job(name, &launch)?, ""),
            Work::Ask { agent, prompt } => (self.agent(agent, prompt, &launch)?, prompt.as_str()),
            #[cfg(feature = "acp")]
            Work::Continue { task, prompt } => {
                (self.continuation(task, &launch).await?, prompt.as_str())
            }
            #[cfg(not(feature = "acp"))]
            Work::Continue { .. } => return Err(Error::refused(phrase!("stored-no-agents"))),
        };
        let id = start(command, input)
            .await
            .map_err(|error| Error::Unavailable(format!("cannot start it: {error:#}")))?;
        self.0.registry.nudge();
        Ok(id)
    }
}

impl ConfiguredWork {
    fn job(&self, name: &str, launch: &Launch) -> Result<Command> {
        let jobs = (self.0.config.startable_jobs())
            .filter(|(_, job, _)| may_start(job.allow.as_ref(), launch));
        let jobs = jobs.map(|(name, job, line)| (name.as_str(), (job, line)));
        let (name, (job, line)) = choose(&launch.work, name, jobs.collect())?;
        let mut command = self.wrapper("run", launch);
        command.arg(format!("--job={name}"));
        command.args(
            job.timeout
                .map(|timeout| format!("--timeout={}ms", timeout.as_millis())),
        );
        command.arg("--").arg(&line.program).args(&line.args);
        if let Some(cwd) = &job.cwd {
            command.current_dir(cwd);
        }
        Ok(command)
    }

    fn agent(&self, name: &str, prompt: &str, launch: &Launch) -> Result<Command> {
        let (name, agent) = self.allowed_agent(name, launch)?;
        if prompt.is_empty() {
            return Err(Error::Invalid(
                phrase!("stored-usage", form = format!("ask {name} PROMPT")).into(),
            ));
        }
        let mut command = self.wrapper("acp", launch);
        command
            .arg(format!("--agent={name}"))
            .arg("--own-folder")
            .args(agent.persistent.then_some("--persistent"))
            .arg("-");
        Ok(command)
    }

    #[cfg(feature = "acp")]
    async fn continuation(&self, id: &TaskId, launch: &Launch) -> Result<Command> {
        let task = self.0.registry.tasks().get(id).await?.task;
        let earlier = super::acp::Earlier::of(&self.0, &task).await?;
        self.allowed_agent(earlier.agent.as_str(), launch)?;
        let mut command = self.wrapper("acp", launch);
        command
            .arg(format!("--continue={id}"))
            .args(["--own-folder", "-"]);
        Ok(command)
    }

    fn allowed_agent(&self, name: &str, launch: &Launch) -> Result<(&str, &AcpConfig)> {
        let agents = (self.0.config.agents.iter())
            .filter(|(_, agent)| cfg!(feature = "acp") && may_start(agent.allow.as_ref(), launch))
            .filter_map(|(id, agent)| Some((id.as_str(), agent.acp.as_ref()?)));
        choose(&launch.work, name, agents.collect())
    }

    /// The wrapper keeps our tokens, to send the notice if we are down by then, and keeps them from the work.
    fn wrapper(&self, subcommand: &str, launch: &Launch) -> Command {
        let Launch {
            account,
            conversation,
            session,
            user,
            message_id,
            ..
        } = launch;
        let mut command = std::process::Command::new(os::own_program());
        command.args([
            subcommand,
            "--detach",
            "--via=direct",
            "--notify=state_changes",
        ]);
        command.args([
            format!("--to={conversation}"),
            format!("--account={}", account.id),
            format!("--session={session}"),
            format!("--requester={user}"),
        ]);
        command.args(message_id.as_ref().map(|id| format!("--reply-to={id}")));
        for name in self.secret_variables() {
            command.arg("--unset").arg(name);
        }
        self.0.paths.pass_to(&mut command);
        os::owner::start_as_oneself(&mut command);
        command
            .env_remove(TASK_ID_VAR)
            .env_remove(ACP_SESSION_VAR)
            .env_remove(process::Work::MARKER_VAR)
            .env_remove(URL_VAR);
        // The work is not the service that systemd is watching.
        for name in ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"] {
            command.env_remove(name);
        }
        if self.0.is_remote() {
            command.env(URL_VAR, "");
        }
        command.into()
    }

    fn secret_variables(&self) -> impl Iterator<Item = OsString> {
        let redactor = &self.0.config.settings.redactor;
        let is_secret = |(name, value): &(OsString, OsString)| {
            crate::config::is_token_variable(name)
                || redactor.holds_configured_secret(&value.to_string_lossy())
        };
        std::env::vars_os().filter(is_secret).map(|(name, _)| name)
    }
}

/// The config must name the user: in the work's own list, or if it has none in the account's, which let them act.
fn may_start(allow: Option<&AllowList>, launch: &Launch) -> bool {
    match allow {
        Some(allow) => allow.permission(&launch.user) == Permission::Act,
        None => !launch.by_role,
    }
}

/// Finds what was `asked` for among what the user may start, and returns it under the config's name for it.
/// Phones capitalise, so case only decides between names that differ in nothing else.
fn choose<'a, T: Copy>(
    work: &Work,
    asked: &str,
    allowed: Vec<(&'a str, T)>,
) -> Result<(&'a str, T)> {
    let exact = allowed.iter().find(|(name, _)| *name == asked);
    if let Some(found) = exact.or_else(|| {
        allowed
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(asked))
    }) {
        return Ok(*found);
    }
    let names: Vec<_> = allowed.iter().map(|(name, _)| *name).collect();
    let (name, names) = (text::quoted(asked), names.join(", "));
    let why = match (work, asked) {
        (Work::Job(_), _) if names.is_empty() => phrase!("stored-no-jobs"),
        (Work::Job(_), "") => phrase!("stored-which-job", names = names),
        (Work::Job(_), _) => phrase!("stored-no-such-job", name = name, names = names),
        _ if names.is_empty() => phrase!("stored-no-agents"),
        (_, "") => phrase!("stored-which-agent", names = names),
        _ => phrase!("stored-no-such-agent", name = name, names = names),
    };
    Err(Error::Refused(why.into()))
}

async fn start(mut command: Command, input: &str) -> anyhow::Result<TaskId> {
    let mut wrapper = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = wrapper.stdin.take() {
        // A wrapper that exits without reading says why on stderr.
        let _ = stdin.write_all(input.as_bytes()).await;
    }
    let output = wrapper.wait_with_output().await?;
    let warnings = text::one_line(&String::from_utf8_lossy(&output.stderr));
    anyhow::ensure!(output.status.success(), "{warnings}");
    if !warnings.is_empty() {
        tracing::warn!("{warnings}");
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().parse()?)
}
