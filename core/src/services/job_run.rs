//! What a task's beginning and end mean for the job that it is a run of, in the same commit.

use super::{job, publish};
use crate::model::{Error, Expectation, JobRecord, Result, Task, text};
use crate::phrase;
use crate::rules::{flipping, history, vigil};
use crate::store::{Db, job_history, jobs};

/// Enough to tell the usual duration by.
const READ_AT_AN_END: u32 = 30;

/// `task` is about to be stored, as a run of `job`, and may bring news of what is expected.
pub(super) fn began(
    db: &Db<'_>,
    mut job: JobRecord,
    task: &mut Task,
    expectation: Option<Expectation>,
) -> Result<()> {
    if let Some(token) = (task.made_by.as_ref()).filter(|token| !job.takes_runs_of(token)) {
        return Err(Error::refused(phrase!(
            "stored-job-not-its-own",
            name = text::quoted(&job.name),
            token = token.as_str()
        )));
    }
    let before = job.clone();
    let is_its_own = task.made_by.is_none() || task.made_by == job.declared_by;
    let declared = expectation.map(|news| news.or(job.declared.clone().unwrap_or_default()));
    if !is_its_own && declared.is_some() && declared != job.declared {
        return Err(Error::refused(format!(
            "the job {} is not this token's to change; use `taskbell jobs expect` on the daemon's machine",
            text::quoted(&job.name)
        )));
    }
    // A run that is recorded late must not bring an old schedule back.
    let has_a_say = is_its_own && job.last_run_at <= Some(task.created_at);
    let news = vigil::begin(&mut job, task, db.now);
    let mut flip = None;
    if let Some(declared) = declared.filter(|_| has_a_say) {
        flip = flipping::note(&mut job, &declared, task.created_at);
        job.declared_by.clone_from(&task.made_by);
        vigil::redeclare(&mut job, task.created_at, |job| {
            job.declared = Some(declared)
        });
        job::check_uuid(db, &job)?;
    }
    if has_a_say && vigil::sets_the_route(&job, task) {
        job.last_route.clone_from(&task.route);
    }
    task.typical_ms = job.typical_ms;
    match before.runs > 0
        && (&job.declared, &job.last_route, &job.declared_by)
            == (&before.declared, &before.last_route, &before.declared_by)
    {
        true => jobs::save_standing(db, &mut job)?,
        false => jobs::save(db, &mut job)?,
    }
    job_history::add(db, &job, task)?;
    if let Some(flip) = flip {
        publish::bulletin(db, flip, job.route().unwrap_or_default())?;
    }
    // It goes where the late notice went.
    news.map_or(Ok(()), |news| {
        publish::bulletin(db, news, before.route().unwrap_or_default())
    })
}

/// `task` has ended, or turns out to have ended otherwise.
pub(super) fn ended(db: &Db<'_>, task: &Task) -> Result<()> {
    let outcome = (task.late_result.as_ref()).map_or((task.status, task.ended_at), |late| {
        (late.status, Some(late.ended_at))
    });
    if let Some(mut job) = of(db, task)?
        && job_history::end(db, &job.name, task, outcome)?
    {
        let runs = job_history::last(db, &job.name, READ_AT_AN_END)?;
        history::digest(&mut job, &runs);
        job.watched_run.take_if(|run| run.task == task.task_id);
        vigil::note_trouble(&mut job, Some(db.now));
        jobs::save_standing(db, &mut job)?;
    }
    Ok(())
}

pub(super) fn of(db: &Db<'_>, task: &Task) -> Result<Option<JobRecord>> {
    Ok(task
        .job()
        .map(|name| jobs::get(db, name))
        .transpose()?
        .flatten())
}
