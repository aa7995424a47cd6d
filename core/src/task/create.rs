use std::time::Duration;

use rusqlite::params;

use super::{
    Backing, DeliveryStatus, Finish, NewTask, NotifyPolicy, RuntimeKind, ScopeKind, Status, lookup,
    signals, tree,
};
use crate::route::audience::Audience;
use crate::route::{SessionKey, sessions};
use crate::store::Db;
use crate::{Error, Registry, Result, Task, TaskId, flow, limits, outbox};

/// The answer to [`Registry::create`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Created {
    /// The task as it now stands.
    pub task: Task,
    /// False if it was there already.
    pub is_new: bool,
}

impl Created {
    /// An answer as a remote ledger gave it.
    pub fn new(task: Task, is_new: bool) -> Self {
        Self { task, is_new }
    }
}

impl Registry {
    /// Records a task, filling its route and freezing it. Under a task that was cancelled or timed out, it is
    /// cancelled from the start, and its work should not begin.
    pub async fn create(&self, new: NewTask) -> Result<Created> {
        let new = new.admitted(&self.settings().redactor)?;
        self.write(|db| {
            let Created { task, is_new } = create(db, new)?;
            let task = if is_new {
                cancel_if_unwanted(db, task)?
            } else {
                task
            };
            Ok(Created::new(task, is_new))
        })
        .await
    }

    /// Records a task, unless it is there already, and its end: both or neither.
    pub async fn record(&self, new: NewTask, finish: Finish) -> Result<Task> {
        let redactor = &self.settings().redactor;
        let (new, finish) = (new.admitted(redactor)?, finish.admitted(redactor)?);
        self.write(|db| signals::finish(db, create(db, new)?.task, finish))
            .await
    }

    /// The requester session that [`Self::create`] would give the task. This writes nothing.
    pub async fn requester_of(&self, new: NewTask) -> Result<Option<SessionKey>> {
        let new = new.admitted(&self.settings().redactor)?;
        self.read(move |db| {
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
}

/// What a new task belongs to, and so who hears of it.
struct Lineage {
    parent: Option<Task>,
    flow: Option<flow::Flow>,
    audience: Audience,
}

impl Lineage {
    fn of(db: &Db<'_>, new: &NewTask) -> Result<Self> {
        let parent = new
            .parent_task_id
            .as_deref()
            .map(|parent| lookup::find(db, &parent.into()))
            .transpose()?;
        let session = new
            .requester_session_key
            .clone()
            .or_else(|| new.owner_key.clone());
        let parent = match (parent, &session) {
            (None, Some(session)) => sessions::running_in(db, session)?,
            (parent, _) => parent,
        };
        let flow = new
            .parent_flow_id
            .as_deref()
            .map(|flow| flow::find(db, flow))
            .transpose()?;
        // A flow is always named on purpose, while a parent may just be the task that the controller runs in.
        let inherited = [
            flow.as_ref().map(flow::Flow::audience),
            parent.as_ref().map(Audience::of_task),
        ];
        let inherited = inherited
            .into_iter()
            .flatten()
            .find(|audience| audience.requester.is_some());
        let audience = Audience::resolve(
            db,
            session,
            new.requester_origin.clone().unwrap_or_default(),
            inherited,
        )?;
        Ok(Self {
            parent,
            flow,
            audience,
        })
    }
}

fn check_depth(db: &Db<'_>, parent: &Task) -> Result<()> {
    if tree::ancestors(db, parent)?.len() + 2 > limits::DEPTH {
        let message = format!(
            "a tree of tasks may be {} deep; start this one without a parent",
            limits::DEPTH
        );
        return Err(Error::TooLarge(message));
    }
    Ok(())
}

fn create(db: &Db<'_>, new: NewTask) -> Result<Created> {
    if let Some(id) = &new.task_id
        && let Some(task) = Task::load(db, id)?
    {
        return Ok(Created::new(task, false));
    }
    let Lineage {
        parent,
        flow,
        audience,
    } = Lineage::of(db, &new)?;
    let mut task = assemble(db, new, audience);
    if task.run_id.is_some() {
        let same_run =
            "INDEXED BY tasks_by_run WHERE run_id = ?1 AND runtime = ?2 AND owner_key IS ?3";
        if let Some(task) = db.row(same_run, params![task.run_id, task.runtime, task.owner_key])? {
            return Ok(Created::new(task, false));
        }
    }
    if let Some(parent) = parent {
        check_depth(db, &parent)?;
        task.parent_task_id = Some(parent.task_id);
    }
    task.parent_flow_id = flow.map(flow::Flow::accept_task).transpose()?;
    let mirror = flow::mirror_for(&mut task);
    db.insert(&task)?;
    mirror.iter().try_for_each(|flow| db.insert(flow))?;
    task.child_session_key
        .iter()
        .try_for_each(|key| sessions::open(db, key, None))?;
    outbox::card::refresh(db, &task)?;
    Ok(Created::new(task, true))
}

fn cancel_if_unwanted(db: &Db<'_>, task: Task) -> Result<Task> {
    let ancestors = tree::ancestors(db, &task)?;
    match ancestors
        .iter()
        .find(|ancestor| ancestor.status.is_called_off())
    {
        Some(ancestor) => task.cancel(db, ancestor.verdict_on_descendants()),
        None => Ok(task),
    }
}

fn default_policy(new: &NewTask, audience: &Audience) -> NotifyPolicy {
    let has_own_origin = new
        .requester_origin
        .as_ref()
        .is_some_and(|origin| origin.channel.is_some());
    match new.runtime {
        _ if has_own_origin => NotifyPolicy::DoneOnly,
        RuntimeKind::Cron if audience.by_default => NotifyPolicy::FailuresOnly,
        _ if audience.by_default => NotifyPolicy::DoneOnly,
        runtime => runtime.default_policy(),
    }
}

fn assemble(db: &Db<'_>, new: NewTask, audience: Audience) -> Task {
    let notify_policy = new
        .notify_policy
        .unwrap_or_else(|| default_policy(&new, &audience));
    let status = new.status.unwrap_or(Status::Running);
    let created_at = new.created_at.map_or(db.now, |at| at.min(db.now));
    let owner_key = new.owner_key.or_else(|| audience.requester.clone());
    let backing = match (new.lease_ms, new.handle) {
        (Some(millis), handle) => Some(Backing::Lease {
            millis,
            until: db.now + Duration::from_millis(millis),
            handle,
        }),
        (None, Some(handle)) => Some(Backing::Runtime(handle)),
        (None, None) => new
            .child_session_key
            .as_ref()
            .map(|_| Backing::ChildSession),
    };
    let mut task = Task {
        task_id: new.task_id.unwrap_or_else(TaskId::random),
        runtime: new.runtime,
        task_kind: new.task_kind,
        source_id: new.source_id,
        scope_kind: if owner_key.is_some() {
            ScopeKind::Session
        } else {
            ScopeKind::System
        },
        agent_id: Some(
            new.agent_id
                .or(owner_key.as_ref().map(SessionKey::agent))
                .unwrap_or_default(),
        ),
        requester_agent_id: audience.requester.as_ref().map(SessionKey::agent),
        requester_session_key: audience.requester,
        owner_key,
        child_session_key: new.child_session_key,
        parent_flow_id: None,
        parent_task_id: None,
        run_id: new.run_id,
        label: new.label,
        program: new.program,
        task: new.task,
        status,
        delivery_status: DeliveryStatus::NotApplicable,
        notify_policy,
        created_at,
        started_at: (status == Status::Running).then_some(created_at),
        ended_at: None,
        last_event_at: Some(created_at),
        cleanup_after: None,
        error: None,
        progress_summary: None,
        terminal_summary: None,
        terminal_outcome: None,
        requester_origin: new.requester_origin,
        conversation: audience.route.target(),
        route: audience.route.if_any(),
        via: new.via.or(audience.via),
        exit_code: None,
        host: new.host,
        timeout_ms: new
            .timeout_ms
            .map(|millis| i64::try_from(millis).unwrap_or(i64::MAX)),
        log_tail: None,
        late_result: None,
        backing,
        gone_since: None,
        stall_warned: false,
        dismissed: false,
        imported: false,
    };
    task.delivery_status = outbox::status_while_active(&task);
    task
}
