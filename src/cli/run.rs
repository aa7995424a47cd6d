use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use taskbell_commands::coding::CodingAgent;
use taskbell_commands::terminal::{AttachFlags, ExpectFlags, TASK_ID_VAR, TaskFlags};
use taskbell_core::base::Json;
use taskbell_core::schedule::Schedule;
use taskbell_core::{Error, NewTask, NotifyPolicy, RuntimeKind, TaskId};
use tempfile::TempDir;

use super::Globals;
use crate::config::{Config, JobConfig, Paths, variable};
use crate::runtime::app::{App, load_config};
use crate::runtime::coding::Agent;
use crate::runtime::os::{self, Signals};
use crate::runtime::process::{self, Work};
use crate::runtime::run::{self, Job, Lookout, Recording, SummaryOptions, SummaryPicker, detach};
use crate::runtime::wake::codex::Thread;
use crate::runtime::warn;

const SESSION_VAR: &str = "TASKBELL_SESSION";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskFlags,
    /// Tell the chat if the job misses this schedule: its crontab line's five fields, or a period like 1h. It can be repeated, and implies --runtime cron
    #[arg(long, value_name = "SCHEDULE", requires = "job")]
    expect: Option<Vec<String>>,
    #[command(flatten)]
    schedule: ExpectFlags,
    /// Print the task's id and return, leaving the command to run in the background
    #[arg(long)]
    detach: bool,
    /// In Codex's shell: give that session a new turn when the command ends
    #[arg(long, requires = "detach")]
    wake: bool,
    /// Add the last N lines of output to the notice of a success
    #[arg(long, value_name = "N")]
    tail: Option<u16>,
    /// Take the summary from the last match in the output, or from its first group
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    summary_from: Option<String>,
    #[command(flatten)]
    files: AttachFlags,
    /// Follow a process that is already running, in place of a command
    #[arg(long, conflicts_with_all = ["command", "tail", "summary_from"])]
    pid: Option<u32>,
    /// Keep this variable from the command. The daemon names its tokens here
    #[arg(long, hide = true, value_name = "NAME")]
    unset: Vec<OsString>,
    /// The program and its arguments, after `--`
    #[arg(
        required_unless_present = "pid",
        trailing_var_arg = true,
        value_name = "COMMAND"
    )]
    command: Vec<OsString>,
}

pub async fn run(globals: &Globals, mut args: Args) -> anyhow::Result<ExitCode> {
    if args.detach && !detach::is_detached() {
        return detach::start().await;
    }
    let agent = Agent::of_this_shell();
    let signals = Signals::intercept_with_job_control()?;
    let (paths, stand_in) = paths_or_stand_in(globals)?;
    let mut config = load_config(&paths).unwrap_or_else(|error| {
        warn(format_args!("the job runs without your config: {error}"));
        Config::stand_in()
    });
    (config.settings.redactor).add_variables(run::assignments(&args.command));
    let app = App::new(paths, config);
    let wake = match args.wake {
        true => wake_of(&app, agent.clone())?,
        false => None,
    };

    let id = TaskId::random();
    let followed = args.pid.map(process::named).transpose()?;
    let mut work = Work::of_wrapper(followed.is_none().then(|| id.to_string()));
    work.child = followed;
    let job = (args.task.job.as_ref()).and_then(|name| app.config.jobs.get(name));
    let (summary_options, attach) = (summary_options(&args, job), attachments(&args, job));
    let command = followed.map_or(args.command, |process| command_of(process.pid));
    if args.expect.is_some() {
        args.task.runtime.get_or_insert(RuntimeKind::Cron);
    }
    adopt_session(&mut args.task);
    let mut new = run::describe(args.task, &command, &app.config.settings.redactor);
    // A remote ledger may refuse the session, and nothing may keep the job from running.
    new.child_session_key = (agent.as_ref().filter(|_| !app.is_remote()))
        .and_then(|(agent, conversation)| agent.kind.session(conversation));
    new.wake = wake;
    let unwatched = |error: &Error| {
        warn(format_args!(
            "the job runs, but its schedule is ignored: {error}"
        ))
    };
    new.expectation = (args
        .expect
        .map(|lines| args.schedule.expectation(Schedule::joined(lines))))
    .filter(|it| it.check().inspect_err(unwatched).is_ok());
    if app.config.is_stand_in {
        assume_default_to(&mut new);
    }
    let posting = async { Lookout::post() };
    let (recording, lookout) = tokio::join!(biased; Recording::begin(&app, id, new, work), posting);
    let recording = recording?.attaching(attach);
    if args.detach {
        if let Some((agent, _)) = agent {
            warn(how_to_wait(agent.kind, args.wake, recording.id()));
        }
        detach::release(recording.id())?;
    }
    let exit = match followed {
        Some(process) => {
            drop(lookout);
            run::follow(process, &recording, signals).await?
        }
        None => {
            Job::run(
                &command,
                &args.unset,
                summary_options,
                &recording,
                signals,
                lookout,
            )
            .await?
        }
    };
    recording.close().await;

    drop(stand_in);
    Ok(exit.pass_on())
}

/// What `--wake` records. Claude Code needs nothing, since it wakes itself when a wait of its own ends.
fn wake_of(app: &App, agent: Option<(Agent, String)>) -> anyhow::Result<Option<Json>> {
    let Some((agent, conversation)) = agent else {
        let advice = "--wake works only in the shell of Codex or Claude Code; leave it out";
        return Err(Error::invalid(advice).into());
    };
    if agent.kind == CodingAgent::Claude {
        return Ok(None);
    }
    app.require_local("run --wake")?;
    Ok(Some(Thread::describe(agent, conversation)?))
}

/// For the agent that has started `task`, which would otherwise poll it or never hear of it.
fn how_to_wait(agent: CodingAgent, wakes: bool, task: &TaskId) -> String {
    let call = format!(
        "call taskbell's wait_for_task tool with the id {}",
        task.short()
    );
    match agent {
        CodingAgent::Claude => format!(
            "the job runs. To be woken when it ends, {call}, and then end your turn. Do not poll it"
        ),
        CodingAgent::Codex if wakes => {
            "the job runs, and you get a message when it ends. End your turn, and do not poll it"
                .into()
        }
        CodingAgent::Codex => format!(
            "the job runs. To wait for it, {call}. With --wake, a job tells you of its end, and you can end your turn"
        ),
    }
}

/// In an agent's shell, work that names no audience and has no parent is that session's, and its end is told there.
fn adopt_session(flags: &mut TaskFlags) {
    let has_parent = flags.parent.is_some() || !variable(TASK_ID_VAR).is_empty();
    let session = variable(SESSION_VAR);
    if session.is_empty()
        || has_parent
        || flags.to.is_some()
        || flags.session.is_some()
        || flags.flow.is_some()
    {
        return;
    }
    match session.parse() {
        Ok(key) => {
            flags.session = Some(key);
            flags.notify.get_or_insert(NotifyPolicy::DoneOnly);
        }
        Err(error) => warn(format_args!("{SESSION_VAR} is ignored: {error}")),
    }
}

/// The flags, or else the keys of the configured job that this is a run of.
fn summary_options(args: &Args, job: Option<&JobConfig>) -> SummaryOptions {
    let pattern = args
        .summary_from
        .as_ref()
        .or_else(|| job?.summary_from.as_ref());
    SummaryOptions {
        tail_lines: args.tail.or_else(|| job?.tail),
        picker: pattern.and_then(|pattern| SummaryPicker::new(pattern)),
    }
}

/// The same for the files.
fn attachments(args: &Args, job: Option<&JobConfig>) -> Vec<PathBuf> {
    match job.filter(|_| args.files.attach.is_empty()) {
        Some(job) => job.attach.clone(),
        None => args.files.attach.clone(),
    }
}

/// A process that does not show its command line goes by its number.
fn command_of(pid: i32) -> Vec<OsString> {
    let words = os::command_line(pid);
    if words.is_empty() {
        vec![format!("pid-{pid}").into()]
    } else {
        words
    }
}

pub async fn resender(globals: &Globals) -> anyhow::Result<ExitCode> {
    run::resender::serve(&globals.app()?).await?;
    Ok(ExitCode::SUCCESS)
}

/// A config that cannot be read may have a `default_to`, so a task with no audience is announced as if it did. A sender
/// with a sound config then knows where, or holds the notice in view.
fn assume_default_to(new: &mut NewTask) {
    let has_parent = new.parent_task_id.is_some()
        || new.parent_flow_id.is_some()
        || std::env::var_os(TASK_ID_VAR).is_some();
    let has_chat = new
        .requester_origin
        .as_ref()
        .is_some_and(|origin| origin.channel.is_some());
    if !has_parent && !has_chat && new.requester_session_key.is_none() {
        new.notify_policy
            .get_or_insert(new.runtime.policy_under_default_to());
    }
}

/// With no home folder to find them in, a temporary folder stands in for the config and the state dir.
fn paths_or_stand_in(globals: &Globals) -> anyhow::Result<(Paths, Option<TempDir>)> {
    let error = match globals.paths() {
        Ok(paths) => return Ok((paths, None)),
        Err(error) => error,
    };
    warn(format_args!(
        "the job runs, but may not be recorded: {error:#}"
    ));
    let dir = tempfile::tempdir()?;
    let state_dir = globals
        .state_dir
        .clone()
        .unwrap_or_else(|| dir.path().into());
    let config_file = globals
        .config
        .clone()
        .unwrap_or_else(|| dir.path().join("config.toml"));
    let paths = Paths {
        config_is_named: globals.config.is_some(),
        ..Paths::resolve(Some(state_dir), Some(config_file))?
    };
    Ok((paths, Some(dir)))
}
