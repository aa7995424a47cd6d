//! Runs that report themselves by pings. Each is a task like any other.

use std::time::Duration;

use crate::base::{Error, Result, TaskId, check_size};
use crate::db::Db;
use crate::job::{self, JobRecord, JobService, PING};
use crate::schedule::Expectation;
use crate::task::{self, Ending, Finish, NewTask, NotifyPolicy, RuntimeKind, Task};
use crate::text::Text;
use crate::work::{create, ending};
use crate::{limits, phrase};

/// What a job says of itself by the Healthchecks protocol.
#[derive(Clone, Debug)]
pub struct Ping {
    /// What has happened.
    pub signal: Signal,
    /// Pairs a start with its end, where runs overlap.
    pub rid: Option<String>,
    /// Its output.
    pub log: Option<String>,
    /// Whether to make the job if there is none of that name.
    pub creates: bool,
}

impl Ping {
    /// A ping with nothing but its signal.
    pub fn new(signal: Signal) -> Self {
        Self {
            signal,
            rid: None,
            log: None,
            creates: false,
        }
    }
}

/// The kinds of [`Ping`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// A run has begun.
    Start,
    /// It has output.
    Log,
    /// It has failed.
    Fail,
    /// It has ended with this exit code.
    Exit(u8),
}

/// What came of a [`Ping`].
#[derive(Clone, Debug)]
pub struct Pinged {
    /// The run that it was about. Output has none unless one is under way.
    pub task: Option<TaskId>,
    /// The output that came before that run, if this ping has begun it.
    pub early_output: Option<String>,
    /// Whether it made the job.
    pub is_new_job: bool,
}

/// A second start within this time is the first one, sent again.
const ECHO: Duration = Duration::from_secs(10);
/// How much of a running task's output is kept with it.
const LOG_TAIL: usize = 8 * 1024;
const MAX_SLUG: usize = 100;

impl JobService<'_> {
    /// The name of the job that has this uuid.
    pub async fn with_uuid(self, uuid: &str) -> Result<Option<String>> {
        let uuid = uuid.to_owned();
        self.0
            .store()
            .read(move |db| job::sql::with_uuid(db, &uuid))
            .await
    }

    /// Records a ping. Under `failures_only`, the job's chat hears of a failure and of the recovery.
    pub async fn ping(self, name: &str, ping: Ping) -> Result<Pinged> {
        let Ping {
            signal,
            rid,
            log,
            creates,
        } = ping;
        let (name, rid) = (name.to_owned(), rid.unwrap_or_default());
        check_size("rid", &rid, limits::NAME)?;
        let mut report = Finish {
            log_tail: log.map(Text::from),
            ..report_of(signal)
        }
        .admitted(&self.0.settings().redactor)?;
        let pinged = self.0.store().write(move |db| {
            let known = job::sql::get(db, &name)?;
            let is_new_job = known.is_none();
            let job = known.map_or_else(|| provision(db, &name, creates), Ok)?;
            let open = job::sql::awaiting_ping(db, &job, &rid, signal != Signal::Start)?
                .map(|id| task::sql::get(db, &id));
            let open = open.transpose()?.flatten();
            let mut early_output = None;
            if open.is_none() {
                early_output = job::sql::early_output(db, &name)?;
                if let Some(early) = &early_output {
                    let all = [Text::from(early)].into_iter().chain(report.log_tail);
                    report.log_tail = Some(Text::join(all, "\n"));
                }
                // Output alone begins no run, since that would hide that the job is late.
                let waiting = report.log_tail.as_ref().filter(|_| signal == Signal::Log);
                let waiting = waiting.map(|output| output.tail(LOG_TAIL));
                job::sql::set_early_output(db, &name, waiting.as_deref())?;
            }
            let task = match (signal, open) {
                (Signal::Start, Some(task)) if db.now.since(task.created_at) < ECHO => Some(task),
                (Signal::Start, earlier) => {
                    // No later ping could be told to be its end.
                    if let Some(earlier) = earlier.filter(|task| task.is_active()) {
                        end(
                            db,
                            earlier,
                            Finish::with_error(Ending::Lost, phrase!("stored-lost-ping")),
                        )?;
                    }
                    let task = begin(db, &job)?;
                    job::sql::mark_pinged(db, &name, &rid)?;
                    Some(add_output(db, task, report)?)
                }
                (Signal::Log, open) => open.map(|task| add_output(db, task, report)).transpose()?,
                (_, open) => Some(end(db, open.map_or_else(|| begin(db, &job), Ok)?, report)?),
            };
            Ok(Pinged {
                early_output: early_output.filter(|_| task.is_some()),
                task: task.map(|task| task.task_id),
                is_new_job,
            })
        });
        pinged.await
    }
}

fn report_of(signal: Signal) -> Finish {
    match signal {
        Signal::Fail => Finish::new(Ending::Failed),
        Signal::Exit(code @ 1..) => Finish {
            exit_code: Some(code.into()),
            ..Finish::with_error(
                Ending::Failed,
                phrase!("stored-exit-code", code = i32::from(code)),
            )
        },
        _ => Finish::new(Ending::Succeeded),
    }
}

/// A job that a ping makes is expected as Healthchecks would expect it: daily, with an hour's grace.
fn provision(db: &Db<'_>, name: &str, creates: bool) -> Result<JobRecord> {
    let is_slug = name.len() <= MAX_SLUG
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !creates {
        return Err(job::service::unknown(name));
    }
    if !is_slug || name.is_empty() {
        return Err(Error::invalid(format!(
            "a slug is up to {MAX_SLUG} letters, digits, dots, - and _"
        )));
    }
    if job::sql::made_by_pings(db)? >= limits::PINGED_JOBS {
        return Err(Error::refused(format!(
            "pings have made {} jobs, and may make no more",
            limits::PINGED_JOBS
        )));
    }
    let mut job = JobRecord {
        made_by_ping: true,
        ..job::service::get_or_new(db, name)?
    };
    let daily = Expectation {
        expect: Some("1d".into()),
        grace_ms: Some(3_600_000),
        ..Expectation::default()
    };
    job::rules::redeclare(&mut job, db.now, |job| job.declared = Some(daily));
    job::sql::save(db, &mut job).map(|()| job)
}

/// Its lease is never renewed, so a start with no end becomes `lost`, and an end after that a late result.
fn begin(db: &Db<'_>, job: &JobRecord) -> Result<Task> {
    let new = NewTask {
        source_id: Some(job.name.clone()),
        task_kind: Some(PING.into()),
        notify_policy: Some(NotifyPolicy::FailuresOnly),
        requester_origin: job.route(),
        lease_ms: job::rules::ping_patience(job).as_millis().try_into().ok(),
        ..NewTask::new(RuntimeKind::Cron, &job.name)
    };
    Ok(create::create(db, new)?.task)
}

fn add_output(db: &Db<'_>, mut task: Task, report: Finish) -> Result<Task> {
    if let Some(more) = report.log_tail {
        let all = Text::join(task.log_tail.take().into_iter().chain([more]), "\n");
        (task.log_tail, task.last_event_at) = (Some(all.tail(LOG_TAIL)), Some(db.now));
        task::sql::save_state(db, &task)?;
    }
    Ok(task)
}

fn end(db: &Db<'_>, task: Task, mut report: Finish) -> Result<Task> {
    // Some senders repeat all that they sent before.
    let is_repeated = |earlier: &Text| {
        let earlier = earlier.trim_start_matches('…');
        report
            .log_tail
            .as_ref()
            .is_some_and(|last| last.contains(earlier))
    };
    let earlier = task.log_tail.clone().filter(|it| !is_repeated(it));
    let all = Text::join(earlier.into_iter().chain(report.log_tail), "\n");
    report.log_tail = Some(all).filter(|all| !all.is_empty());
    Ok(ending::finish(db, task, report)?.0)
}
