//! A request as a record.

use std::time::Duration;

use super::audience::Audience;
use super::owing;
use crate::model::{
    Backing, Error, NewTask, NotifyPolicy, Result, ScopeKind, SessionKey, Status, Task, TaskId,
    Timestamp, limits,
};

/// The task that `new` describes, as yet with no parent or flow.
pub(crate) fn assemble(new: NewTask, audience: Audience, now: Timestamp) -> Task {
    let notify_policy = new
        .notify_policy
        .unwrap_or_else(|| default_policy(&new, &audience));
    let status = new.status.unwrap_or(Status::Running);
    let created_at = new.created_at.map_or(now, |at| at.min(now));
    let owner_key = new.owner_key.or_else(|| audience.requester.clone());
    let backing = match (new.lease_ms, new.handle) {
        (Some(millis), handle) => Some(Backing::Lease {
            millis,
            until: now + Duration::from_millis(millis),
            handle,
        }),
        (None, Some(handle)) => Some(Backing::Runtime(handle)),
        (None, None) => new
            .child_session_key
            .as_ref()
            .map(|_| Backing::ChildSession),
    };
    let mut task = Task {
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
        requester_user_id: new.requester_user_id,
        mention: new.mention,
        metadata: new.metadata,
        owner_key,
        child_session_key: new.child_session_key,
        run_id: new.run_id,
        label: new.label,
        program: new.program,
        status,
        notify_policy,
        started_at: (status == Status::Running).then_some(created_at),
        requester_origin: new.requester_origin,
        via: new.via.or(audience.via),
        gather: new.gather,
        host: new.host,
        timeout_ms: new
            .timeout_ms
            .map(|millis| i64::try_from(millis).unwrap_or(i64::MAX)),
        backing,
        ..Task::new(
            new.task_id.unwrap_or_else(TaskId::random),
            new.runtime,
            new.task,
            created_at,
        )
    };
    task.set_route(audience.route);
    task.delivery_status = owing::status_while_active(&task);
    task
}

fn default_policy(new: &NewTask, audience: &Audience) -> NotifyPolicy {
    if new
        .requester_origin
        .as_ref()
        .is_some_and(|origin| origin.channel.is_some())
    {
        NotifyPolicy::DoneOnly
    } else if audience.by_default {
        new.runtime.policy_under_default_to()
    } else {
        new.runtime.default_policy()
    }
}

/// Refuses a task that would have this many ancestors.
pub(crate) fn check_depth(ancestors: usize) -> Result<()> {
    if ancestors < limits::DEPTH {
        return Ok(());
    }
    Err(Error::too_large(format!(
        "a tree of tasks may be {} deep; start this one without a parent",
        limits::DEPTH
    )))
}
