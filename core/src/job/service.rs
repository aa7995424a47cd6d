//! Saying what is expected of a job, and looking at how it stands.

use std::collections::HashSet;
use std::time::Duration;

use super::{FOR_EVER, Job, JobBoard, JobRecord, JobRun, failures, rules, sql};
use crate::base::{Error, Result, TaskId, Timestamp};
use crate::db::Db;
use crate::registry::service;
use crate::route::Origin;
use crate::schedule::Expectation;
use crate::task::{self, Lookup, Part, Scope};
use crate::text::{self, Text};
use crate::{limits, phrase, session};

/// A log or a terminal is of no use with a line for each of thousands of jobs.
const NAMED_WARNINGS: usize = 20;

service! {
    /// Jobs: what is expected of them, and their history.
    jobs -> JobService
}

/// How many runs each job in a list comes with.
const GLANCE: u32 = 10;
const PAGE: usize = 8;

impl JobService<'_> {
    /// Every job: the late ones first, then the failing, and the paused last.
    pub async fn list(self) -> Result<Vec<Job>> {
        self.part(0, -1).await
    }

    /// Up to `limit` of those after the first `offset`; with -1, all.
    pub async fn part(self, offset: u32, limit: i32) -> Result<Vec<Job>> {
        self.0
            .store()
            .read(move |db| views(db, sql::page(db, offset, limit)?))
            .await
    }

    /// How many there are.
    pub async fn total(self) -> Result<u64> {
        self.0.store().read(sql::total).await
    }

    /// What is remembered of the run that this task was, also once that has been pruned, with its job's name.
    pub async fn run(self, task: TaskId) -> Result<Option<(String, JobRun)>> {
        self.0.store().read(move |db| sql::run_of(db, &task)).await
    }

    /// The job with this name, and all the runs that are kept of it.
    pub async fn get(self, name: &str) -> Result<Job> {
        let name = name.to_owned();
        self.0
            .store()
            .read(move |db| view(db, named(db, &name)?, sql::KEPT_RUNS))
            .await
    }

    /// The job with this name, or that the task with this id is about. With a `scope`, only if it reports there.
    pub async fn find(self, subject: &str, scope: Option<Scope>) -> Result<Job> {
        let subject = subject.to_owned();
        let found = self.0.store().read(move |db| {
            let task = task::sql::find(db, &Lookup::from(&*subject)).ok();
            let task = task.filter(|task| task.task_id.as_str().starts_with(&subject));
            let of_task = task
                .as_ref()
                .and_then(|task| task.job().or_else(|| task.alert.as_ref()?.job()));
            let job = named(db, &subject).or_else(|unknown| named(db, of_task.ok_or(unknown)?))?;
            let job = view(db, job, GLANCE)?;
            let is_shown = scope.is_none_or(|scope| scope.covers(None, job.route.as_ref()));
            is_shown.then_some(job).ok_or_else(|| unknown(&subject))
        });
        found.await
    }

    /// One page of the jobs that report to `scope`, or with none, of all.
    pub async fn board(self, scope: Option<Scope>, offset: usize) -> Result<JobBoard> {
        let board = self.0.store().read(move |db| {
            let all = scope.map_or_else(
                || sql::page(db, 0, -1),
                |scope| reporting_to(db, &scope, false),
            )?;
            let total = all.len();
            let jobs = views(db, all.into_iter().skip(offset).take(PAGE))?;
            Ok(JobBoard {
                jobs,
                offset,
                total,
            })
        });
        board.await
    }

    /// Replaces what has been declared of a job, and makes the job if need be. What the config says of it still wins,
    /// and its uuid stays unless another is given, since its clients depend on that.
    pub async fn declare(self, name: &str, mut expectation: Expectation) -> Result<Job> {
        let settings = self.0.settings();
        let name =
            settings
                .redactor
                .for_names()
                .admit("job", Some(name.to_owned()), limits::NAME)?;
        let name = name.ok_or_else(|| Error::Invalid("the job's name is empty".into()))?;
        expectation.check()?;
        if let Some(route) = expectation.route() {
            self.0.check_route(&route).await?;
        }
        let declared = self.0.store().write(move |db| {
            let mut job = get_or_new(db, &name)?;
            session::check_account(db, &expectation.route().unwrap_or_default())?;
            (job.declared_by, job.flips) = (db.maker(), None);
            expectation.uuid = expectation
                .uuid
                .or_else(|| job.declared.as_ref()?.uuid.clone());
            rules::redeclare(&mut job, db.now, |job| job.declared = Some(expectation));
            check_uuid(db, &job)?;
            sql::save(db, &mut job)?;
            view(db, job, GLANCE)
        });
        declared.await
    }

    /// Has nobody told that it is late, slow or failing: for this long, or until it is resumed.
    pub async fn pause(self, name: &str, length: Option<Duration>) -> Result<Job> {
        let until = length.map_or(FOR_EVER, |length| self.0.now() + length);
        self.switch(name, Some(until)).await
    }

    /// Ends a pause. Its next run is the first that falls due from now on.
    pub async fn resume(self, name: &str) -> Result<Job> {
        self.switch(name, None).await
    }

    /// Drops a job with its history, and returns it as it was. Its tasks stay.
    pub async fn forget(self, name: &str) -> Result<Job> {
        let name = name.to_owned();
        let forgotten = self.0.store().write(move |db| {
            let job = named(db, &name)?;
            if job.configured.is_some() {
                let name = text::quoted(&name);
                return Err(Error::refused(format!(
                    "the job {name} is in the config; take it out there, and restart any daemon"
                )));
            }
            let job = view(db, job, GLANCE)?;
            sql::delete(db, &name).map(|()| job)
        });
        forgotten.await
    }

    /// The first few [`Job::warning`]s, each with its job's name. Jobs that are only in the config so far count too.
    pub async fn warnings(self) -> Result<Part<(String, String)>> {
        let warnings = self.0.store().read(|db| {
            let configured = out_of_date(db)?;
            let is_newer = HashSet::<_>::from_iter(configured.iter().map(|job| job.name.clone()));
            let (mut items, mut total) = (Vec::new(), 0);
            let mut check = |job: JobRecord| {
                if let Some(why) = warning(db, &job, route_of(db, &job)?.as_ref())? {
                    total += 1;
                    if items.len() < NAMED_WARNINGS {
                        items.push((job.name, why.to_string()));
                    }
                }
                Ok(())
            };
            configured.into_iter().try_for_each(&mut check)?;
            sql::each_expected(db, |job| match is_newer.contains(&job.name) {
                true => Ok(()),
                false => check(job),
            })?;
            items.sort();
            Ok(Part {
                items,
                total,
                next: None,
            })
        });
        warnings.await
    }

    /// Has the ledger expect what [`Settings::jobs`](crate::Settings::jobs) does. This writes only if that is news.
    pub async fn adopt_config(self) -> Result<()> {
        if self.0.settings().jobs.is_none() || self.0.store().read(out_of_date).await?.is_empty() {
            return Ok(());
        }
        let adopt = |db: &Db<'_>| {
            out_of_date(db)?
                .iter_mut()
                .try_for_each(|job| sql::save(db, job))
        };
        self.0.store().write(adopt).await
    }

    async fn switch(self, name: &str, until: Option<Timestamp>) -> Result<Job> {
        let name = name.to_owned();
        let switched = self.0.store().write(move |db| {
            let mut job = named(db, &name)?;
            rules::pause(&mut job, until, db.now);
            sql::save_standing(db, &mut job)?;
            view(db, job, GLANCE)
        });
        switched.await
    }
}

pub(crate) fn unknown(name: &str) -> Error {
    Error::NotFound(phrase!("stored-unknown-job", name = text::quoted(name)).into())
}

fn named(db: &Db<'_>, name: &str) -> Result<JobRecord> {
    sql::get(db, name)?.ok_or_else(|| unknown(name))
}

/// One that is new starts with what this process's config says of it. No token makes a job that the config has.
pub(crate) fn get_or_new(db: &Db<'_>, name: &str) -> Result<JobRecord> {
    Ok(sql::get(db, name)?.unwrap_or_else(|| {
        let job = as_configured(db, JobRecord::new(name));
        let is_the_configs = job.configured.is_some() || db.settings.site.jobs.contains(name);
        let maker = db.maker().filter(|_| !is_the_configs);
        JobRecord {
            made_by: maker.clone(),
            declared_by: maker,
            ..job
        }
    }))
}

fn as_configured(db: &Db<'_>, mut job: JobRecord) -> JobRecord {
    let configured = db
        .settings
        .jobs
        .as_ref()
        .and_then(|all| all.get(&job.name))
        .cloned();
    rules::redeclare(&mut job, db.now, |job| job.configured = configured);
    job
}

/// The jobs of which the config says something else than the ledger, each as it should be.
fn out_of_date(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    let Some(wanted) = &db.settings.jobs else {
        return Ok(Vec::new());
    };
    let mut stale = sql::configured(db)?;
    stale.retain(|job| !wanted.contains_key(&job.name));
    for (name, expectation) in wanted {
        let job = sql::get(db, name)?.unwrap_or_else(|| JobRecord::new(name));
        stale.extend(Some(job).filter(|job| job.configured.as_ref() != Some(expectation)));
    }
    Ok(stale
        .into_iter()
        .map(|job| as_configured(db, job))
        .collect())
}

pub(super) fn check_uuid(db: &Db<'_>, job: &JobRecord) -> Result<()> {
    let holder = job.expectation().uuid.map(|uuid| sql::with_uuid(db, &uuid));
    match holder
        .transpose()?
        .flatten()
        .filter(|holder| *holder != job.name)
    {
        Some(other) => Err(Error::refused(format!(
            "the job {} has that uuid already",
            text::quoted(&other)
        ))),
        None => Ok(()),
    }
}

fn route_of(db: &Db<'_>, job: &JobRecord) -> Result<Option<Origin>> {
    let default = || Some(Origin::new(db.settings.default_to.as_ref()?, None));
    let route = job
        .route()
        .or_else(default)
        .map(|route| session::sql::canonical(db, route));
    Ok(route
        .transpose()?
        .map(|route| db.settings.with_account(route)))
}

pub(crate) fn reporting_to(db: &Db<'_>, scope: &Scope, only_late: bool) -> Result<Vec<JobRecord>> {
    let mut shown = Vec::new();
    if let (Some((here, _)), None) = (&scope.conversation, db.token) {
        for job in sql::in_room(db, &here.room(), only_late)? {
            shown.extend(
                scope
                    .covers(None, route_of(db, &job)?.as_ref())
                    .then_some(job),
            );
        }
    }
    Ok(shown)
}

pub(crate) fn view(db: &Db<'_>, job: JobRecord, runs: u32) -> Result<Job> {
    let (route, runs) = (route_of(db, &job)?, sql::last_runs(db, &job.name, runs)?);
    Ok(Job {
        warning: warning(db, &job, route.as_ref())?.map(|why| why.to_string()),
        flapping: !failures::is_steady(&job) && sql::has_flapping_streak(db, &job.name)?,
        ..rules::view(job, route, runs)
    })
}

/// Why an alert that went by `route` would be held.
fn warning(db: &Db<'_>, job: &JobRecord, route: Option<&Origin>) -> Result<Option<Text>> {
    let expectation = job.expectation();
    if expectation.expect.is_none() && expectation.to.is_none() {
        return Ok(None);
    }
    match route {
        Some(route) => session::lack_of_account(db, route),
        None => Ok(Some(phrase!("stored-job-no-chat").into())),
    }
}

pub(crate) fn views(db: &Db<'_>, jobs: impl IntoIterator<Item = JobRecord>) -> Result<Vec<Job>> {
    jobs.into_iter().map(|job| view(db, job, GLANCE)).collect()
}
