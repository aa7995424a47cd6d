use std::ffi::OsString;
use std::process::ExitCode;

use taskbell_commands::terminal::{TASK_ID_VAR, TaskFlags};
use taskbell_core::{NewTask, TaskId};
use tempfile::TempDir;

use super::Globals;
use crate::config::{Config, Paths};
use crate::runtime::app::{App, load_config};
use crate::runtime::os::Signals;
use crate::runtime::process::Work;
use crate::runtime::run::{self, Job, Recording, detach};
use crate::runtime::warn;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskFlags,
    /// Print the task's id and return, leaving the command to run in the background
    #[arg(long)]
    detach: bool,
    /// Keep this variable from the command. The daemon names its tokens here
    #[arg(long, hide = true, value_name = "NAME")]
    unset: Vec<OsString>,
    /// The program and its arguments, after `--`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub async fn run(globals: &Globals, args: Args) -> anyhow::Result<ExitCode> {
    if args.detach && !detach::is_detached() {
        return detach::start().await;
    }
    let signals = Signals::intercept_with_job_control()?;
    let (paths, stand_in) = paths_or_stand_in(globals)?;
    let config = load_config(&paths).unwrap_or_else(|error| {
        warn(format_args!("the job runs without your config: {error}"));
        Config::stand_in()
    });
    let app = App::new(paths, config);

    let id = TaskId::random();
    let work = Work::of_wrapper(Some(id.to_string()));
    let mut new = run::describe(args.task, &args.command, &app.config.settings.redactor);
    if app.config.is_stand_in {
        assume_default_to(&mut new);
    }
    let recording = Recording::begin(&app, id, new, work).await?;
    if args.detach {
        detach::release(recording.id())?;
    }
    let exit = Job::run(&args.command, &args.unset, &recording, signals).await?;
    recording.hand_over().await;

    drop(stand_in);
    Ok(exit.pass_on())
}

pub async fn courier(globals: &Globals) -> anyhow::Result<ExitCode> {
    run::courier::serve(&globals.app()?).await?;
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
