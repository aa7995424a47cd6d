//! Recording a new task.

use super::{Created, TaskService, ending};
use crate::base::{Error, Result};
use crate::db::Db;
use crate::flow::{self, Flow};
use crate::job::{self, JobRecord};
use crate::reach::Token;
use crate::route::SessionKey;
use crate::schedule::Expectation;
use crate::task::{self, Audience, Finish, NewTask, NotifyPolicy, Task, audience, request};
use crate::{notice, session};

impl TaskService<'_> {
    /// Records a task, filling its route and freezing it. Under a task that was cancelled or timed out, it is
    /// cancelled from the start, and its work should not begin.
    pub async fn create(self, new: NewTask) -> Result<Created> {
        let new = self.admit(new).await?;
        self.0
            .store()
            .write(|db| {
                let Created { task, is_new } = create(db, new)?;
                let task = if is_new {
                    ending::cancel_if_unwanted(db, task)?
                } else {
                    task
                };
                Ok(Created::new(task, is_new))
            })
            .await
    }

    /// Records a task, unless it is there already, and its end: both or neither.
    pub async fn record(self, new: NewTask, finish: Finish) -> Result<Task> {
        let (new, finish) = (
            self.admit(new).await?,
            finish.admitted(&self.0.settings().redactor)?,
        );
        let store = self.0.store();
        let ended = store.write(|db| ending::finish(db, create(db, new)?.task, finish));
        self.concluded(ended.await?).await
    }

    /// The requester session that [`Self::create`] would give the task. This writes nothing.
    pub async fn requester_of(self, new: NewTask) -> Result<Option<SessionKey>> {
        let new = self.admit(new).await?;
        self.0
            .store()
            .read(move |db| {
                let Lineage {
                    parent, audience, ..
                } = Lineage::of(db, &new)?;
                parent
                    .iter()
                    .try_for_each(|parent| check_depth(db, parent))?;
                Ok(audience.requester)
            })
            .await
    }

    async fn admit(self, new: NewTask) -> Result<NewTask> {
        let mut new = new.admitted(&self.0.settings().redactor)?;
        if let Some((origin, token)) = new
            .requester_origin
            .as_mut()
            .zip(self.0.store().token.as_ref())
        {
            token.fill_account(origin);
        }
        let of_job = new.expectation.as_ref().and_then(|it| it.route());
        for route in new.requester_origin.iter().chain(&of_job) {
            self.0.check_route(route).await?;
        }
        Ok(new)
    }
}

/// What a new task belongs to, and so who hears of it.
struct Lineage {
    parent: Option<Task>,
    flow: Option<Flow>,
    job: Option<JobRecord>,
    audience: Audience,
}

impl Lineage {
    fn of(db: &Db<'_>, new: &NewTask) -> Result<Self> {
        let session = new
            .requester_session_key
            .clone()
            .or_else(|| new.owner_key.clone());
        let parent = match (&new.parent_task_id, &session) {
            (Some(parent), _) => Some(task::sql::find(db, &parent.as_str().into())?),
            (None, Some(session)) => task::sql::running_in(db, session)?,
            (None, None) => None,
        };
        let flow = new
            .parent_flow_id
            .as_deref()
            .map(|flow| flow::sql::find(db, flow))
            .transpose()?;
        let job = (new.job())
            .map(|name| job::service::get_or_new(db, name))
            .transpose()?;
        let of_job = || {
            job.as_ref()?
                .expectation()
                .route()
                .filter(|_| session.is_none())
        };
        let inherited = Audience::inherited(flow.as_ref(), parent.as_ref())
            .or_else(|| of_job().map(Audience::by_default))
            .or_else(|| db.token?.audience());
        let audience = session::audience(
            db,
            session,
            new.requester_origin.clone().unwrap_or_default(),
            inherited,
        )?;
        Ok(Self {
            parent,
            flow,
            job,
            audience,
        })
    }
}

fn check_depth(db: &Db<'_>, parent: &Task) -> Result<()> {
    request::check_depth(task::sql::ancestors(db, parent)?.len() + 1)
}

fn check_reach(
    db: &Db<'_>,
    token: &Token,
    task: &Task,
    expectation: Option<&Expectation>,
) -> Result<()> {
    let sessions = [&task.requester_session_key, &task.owner_key].map(Option::as_ref);
    token.check_audience(task.route.as_ref(), sessions, db.settings)?;
    if let Some(route) = expectation.and_then(Expectation::route) {
        token.check_route(&route, db.settings)?;
    }
    let child = task.child_session_key.as_ref();
    child.map_or(Ok(()), |key| {
        token.check_child_session(key, task::sql::is_anothers_session(db, key)?, db.settings)
    })
}

pub(crate) fn create(db: &Db<'_>, mut new: NewTask) -> Result<Created> {
    if let Some(id) = &new.task_id
        && let Some(task) = task::sql::get(db, id)?
    {
        let taken = || Error::Refused("that task id is taken; choose a new one".into());
        return db
            .sees(&task)
            .then(|| Created::new(task, false))
            .ok_or_else(taken);
    }
    let Lineage {
        parent,
        flow,
        job,
        audience,
    } = Lineage::of(db, &new)?;
    let (expectation, has_own_policy) = (new.expectation.take(), new.notify_policy.is_some());
    let session = (new.requester_session_key.as_ref()).or(new.owner_key.as_ref());
    let account = match new.allow_unknown_account {
        Some(true) => Ok(()),
        _ => session::check_named_account(
            db,
            new.requester_origin.as_ref(),
            session,
            &audience.route,
        ),
    };
    let mut task = request::assemble(new, audience, db.now);
    task.made_by = db.maker();
    audience::drop_nobody(&mut task);
    if let Some(task) = task::sql::same_run(db, &task)? {
        return Ok(Created::new(task, false));
    }
    // A repeat gets its task, even if the account has gone since.
    account?;
    if let Some(route) = expectation.as_ref().and_then(Expectation::route) {
        session::check_account(db, &route)?;
    }
    if let Some(token) = db.token {
        check_reach(db, token, &task, expectation.as_ref())?;
    }
    if let Some(parent) = &parent {
        check_depth(db, parent)?;
        audience::inherit(&mut task, parent);
        task.parent_task_id = Some(parent.task_id.clone());
        if !has_own_policy && task.notify_policy == NotifyPolicy::Silent {
            let ancestors = task::sql::ancestors(db, &task)?;
            task::rules::follow_gatherer(&mut task, &ancestors);
        }
    }
    task.sibling_key = notice::rules::sibling_key(&task, parent.as_ref());
    if let Some(flow) = flow {
        flow::rules::check_open(&flow)?;
        task.parent_flow_id = Some(flow.flow_id);
    }
    if let Some(job) = job {
        job::runs::began(db, job, &mut task, expectation)?;
    }
    let mirror = flow::rules::mirror_for(&mut task);
    task::sql::insert(db, &task)?;
    mirror
        .iter()
        .try_for_each(|flow| flow::sql::insert(db, flow))?;
    task.child_session_key
        .iter()
        .try_for_each(|key| session::sql::open(db, key, None))?;
    notice::refresh_card(db, &task)?;
    notice::refresh_card_above(db, &task)?;
    Ok(Created::new(task, true))
}
