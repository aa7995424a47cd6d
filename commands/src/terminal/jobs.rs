//! `taskbell jobs`: what should run, and how it has gone.

use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::base::{TokenName, parse_duration};
use taskbell_core::job::{Job, JobRun};
use taskbell_core::route::Target;
use taskbell_core::schedule::{Expectation, Schedule};
use taskbell_core::{AccountId, Result, Status, Timestamp, text};

use super::flags::millis;
use super::output::{Fields, Format, cell, status_cell};
use super::{Change, Terminal, words};
use crate::ops::{DeclareJob, ForgetJob, GetJob, ListJobs, Pause, PauseJob, ResumeJob};

/// How many runs `show` lists.
const LISTED: usize = 10;

/// The arguments of `jobs`.
#[derive(Debug, clap::Args)]
pub struct JobsArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the jobs, those in trouble first
    List,
    /// Show a job and its last runs
    Show {
        /// The job
        name: String,
    },
    /// Say when a job should run, in place of what was said before
    Expect(Box<ExpectArgs>),
    /// Have nobody told that a job is late or failing
    Pause {
        /// The job
        name: String,
        /// For this long, like 2h, and not until it is resumed
        #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
        length: Option<Duration>,
    },
    /// End a pause
    Resume {
        /// The job
        name: String,
    },
    /// Drop a job with its history
    Forget {
        /// The job
        name: String,
    },
}

#[derive(Debug, clap::Args)]
struct ExpectArgs {
    /// The job, which need not have run yet
    name: String,
    /// A cron line like "0 3 * * *", or a period like 1h. Give several if it is on several crontab lines
    #[arg(required = true)]
    schedule: Vec<String>,
    #[command(flatten)]
    flags: ExpectFlags,
    /// Where it reports
    #[arg(long, value_name = "TARGET")]
    to: Option<Target>,
    /// The bot account to report through
    #[arg(long, value_name = "ID", requires = "to")]
    account: Option<AccountId>,
    /// Say nothing until this many runs in a row have failed
    #[arg(long, value_name = "N")]
    alert_after: Option<u32>,
    /// Say it again this often while it is late or failing
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    remind: Option<Duration>,
    /// How long after a start ping its end must come
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// The uuid that its Healthchecks clients ping
    #[arg(long)]
    uuid: Option<String>,
    /// A worker's token whose runs count for it. It can be repeated
    #[arg(
        long = "worker",
        visible_alias = "workers",
        value_name = "TOKEN",
        value_delimiter = ','
    )]
    workers: Option<Vec<TokenName>>,
}

/// What goes with a schedule on a command line.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ExpectFlags {
    /// How long after its time a run may begin [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,
    /// The zone of the cron line, like Europe/Warsaw [default: this machine's]
    #[arg(long, value_name = "ZONE", env = "CRON_TZ", hide_env_values = true)]
    timezone: Option<String>,
}

impl ExpectFlags {
    /// It carries this machine's zone, since the ledger's may be another.
    pub fn expectation(self, schedule: String) -> Expectation {
        let mut expectation = Expectation::default();
        let timezone = self.timezone.filter(|zone| !zone.is_empty());
        expectation.timezone = Some(timezone.unwrap_or_else(Schedule::local_zone));
        (expectation.expect, expectation.grace_ms) = (Some(schedule), millis(self.grace));
        expectation
    }
}

impl ExpectArgs {
    fn into_parts(self) -> (String, Expectation) {
        let mut all = self.flags.expectation(Schedule::joined(self.schedule));
        all.workers = self.workers;
        (all.to, all.account_id, all.uuid) = (self.to, self.account, self.uuid);
        (all.alert_after, all.remind_ms, all.timeout_ms) =
            (self.alert_after, millis(self.remind), millis(self.timeout));
        (self.name, all)
    }
}

impl Terminal<'_> {
    /// Runs one of the `jobs` commands. A job's name after `ping_address` is where it can be pinged.
    pub async fn jobs(&mut self, args: JobsArgs, ping_address: Option<String>) -> Result<ExitCode> {
        let (ledger, format, now) = (self.ledger, Format { json: args.json }, self.ledger.now());
        match args.command.unwrap_or(Command::List) {
            Command::List => {
                let list = ledger.call::<ListJobs>((), ()).await?;
                self.out
                    .answer(format, &list, |list| table(&list.jobs, self.screen, now))?;
            }
            Command::Show { name } => {
                let job = ledger.call::<GetJob>(name, ()).await?;
                self.out
                    .answer(format, &job, |job| describe(job, ping_address, now))?;
            }
            Command::Expect(args) => {
                let (name, expectation) = args.into_parts();
                let job = ledger.call::<DeclareJob>(name, expectation).await?;
                self.report_job(format, &job, standing(&job, now))?;
            }
            Command::Pause { name, length } => {
                let for_ms = millis(length);
                let job = ledger.call::<PauseJob>(name, Pause { for_ms }).await?;
                self.report_job(format, &job, standing(&job, now))?;
            }
            Command::Resume { name } => {
                let job = ledger.call::<ResumeJob>(name, ()).await?;
                self.report_job(format, &job, standing(&job, now))?;
            }
            Command::Forget { name } => {
                let job = ledger.call::<ForgetJob>(name, ()).await?;
                self.report_job(format, &job, "forgotten".into())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn report_job(&mut self, format: Format, job: &Job, standing: String) -> Result<()> {
        self.change = Some(Change::Written);
        self.out.answer(format, job, |job| {
            format!("Job {}: {standing}", words::excerpt(&job.name))
        })
    }
}

fn standing(job: &Job, now: Timestamp) -> String {
    let mut standing = state(job, now);
    if let Some(schedule) = &job.expectation.expect {
        standing += &format!("; expected {}", text::quoted(schedule));
    }
    if let Some(at) = job.next_due {
        standing += &format!("; a run is due {}", words::moment(at, now));
    }
    if let Some(why) = &job.warning {
        standing += &format!("\nWarning: {why}");
    }
    standing
}

fn state(job: &Job, now: Timestamp) -> String {
    match job.paused_until {
        Some(until) => format!("paused until {}", words::moment(until, now)),
        None if job.flapping => format!("{}, flapping", job.state),
        None => job.state.to_string(),
    }
}

/// Oldest first.
fn glance(runs: &[JobRun]) -> String {
    let mark = |run: &JobRun| match run.status {
        Status::Succeeded => '✓',
        Status::Cancelled => '-',
        Status::Ended => '?',
        status if status.is_failure() => '✗',
        _ => '…',
    };
    runs.iter().rev().map(mark).collect()
}

fn table(jobs: &[Job], screen: super::Screen, now: Timestamp) -> String {
    if jobs.is_empty() {
        return "No jobs. `taskbell run --job NAME --expect \"0 3 * * *\" -- COMMAND` in a crontab makes one.".into();
    }
    let relative = |at| words::relative(at, now);
    let row = |job: &Job| {
        let optional = |value: Option<String>| cell(value.unwrap_or_else(|| "-".into()));
        [
            cell(words::excerpt(&job.name)),
            status_cell(job.state.as_str()),
            cell(glance(&job.runs)),
            optional(job.last_run.as_ref().map(|run| relative(run.started_at))),
            optional(job.next_due.map(relative)),
            optional(job.typical_ms.map(words::length)),
            optional(job.expectation.expect.clone()),
        ]
    };
    screen.table(
        [
            "Job", "State", "Runs", "Last run", "Due", "Usually", "Expected",
        ],
        jobs.iter().map(row),
    )
}

fn describe(job: &Job, ping_address: Option<String>, now: Timestamp) -> String {
    let (mut fields, expected) = (Fields::default(), &job.expectation);
    fields.add("Job", &job.name);
    fields.add("State", state(job, now));
    fields.add_if_any("Expected", expected.expect.as_ref());
    fields.add_if_any("Time zone", expected.timezone.as_ref());
    fields.add_if_any("Grace", expected.grace_ms.map(words::length));
    fields.add_if_any("Due", job.next_due.map(|at| words::moment(at, now)));
    fields.add_if_any(
        "Alerts",
        expected
            .alert_after
            .map(|count| format!("after {} in a row", words::counted(count, "failure"))),
    );
    fields.add_if_any(
        "Reminds",
        expected
            .remind_ms
            .map(|ms| format!("every {}", words::length(ms))),
    );
    fields.add(
        "Route",
        job.route.as_ref().map_or(
            "none; set default_to, or give the job a `to`".into(),
            words::route,
        ),
    );
    fields.add_if_any("Warning", job.warning.as_ref());
    let workers = expected.workers.iter().flatten().map(TokenName::as_str);
    let workers = Vec::from_iter(workers).join(", ");
    fields.add_if_any("Workers", Some(workers).filter(|names| !names.is_empty()));
    fields.add_if_any("Usually", job.typical_ms.map(words::length));
    fields.add_if_any("Uuid", expected.uuid.as_ref());
    fields.add_if_any("Ping", ping_address.map(|address| address + &job.name));
    fields.add_if_any(
        "Runs",
        Some(glance(&job.runs)).filter(|marks| !marks.is_empty()),
    );
    for run in job.runs.iter().take(LISTED) {
        let took = run
            .duration()
            .map(|time| format!(" · {}", text::duration(time)));
        let (at, id) = (run.started_at.local(), run.task_id.short());
        fields.add(
            "Run",
            format!("{at} · {id} · {}{}", run.status, took.unwrap_or_default()),
        );
    }
    fields.finish()
}
