//! Recording a bulletin, and the notice that it is owed, in the caller's commit.

use super::routing;
use crate::model::{
    Bulletin, DeliveryStatus, Ending, Finish, Kind, NewTask, NotifyPolicy, Origin, Result,
    RuntimeKind, Task, Via,
};
use crate::rules::wording::{self, Style};
use crate::rules::{creation, transition};
use crate::store::{Db, deliveries, jobs, tasks};

/// With no chat in `route`, it goes to `default_to`, or is held in view.
pub(super) fn bulletin(db: &Db<'_>, bulletin: Bulletin, route: Origin) -> Result<()> {
    let english = wording::worded(&bulletin, db.now, &Style::unrestricted(db.now));
    let new = NewTask {
        label: Some(english.title.as_str().into()),
        task_kind: Some(bulletin.kind().into()),
        notify_policy: Some(NotifyPolicy::DoneOnly),
        via: Some(Via::Direct),
        ..NewTask::new(RuntimeKind::Cli, english.title)
    };
    let words = english.lines.join("\n");
    let report = match bulletin.is_bad_news() {
        true => Finish::with_error(Ending::Failed, words),
        false => Finish::succeeded(words),
    };
    let audience = routing::audience(db, None, route, None)?;
    let mut task = Task {
        bulletin: Some(bulletin),
        ..creation::assemble(new, audience, db.now)
    };
    transition::end(&mut task, report, db.now, db.settings.retention);
    task.delivery_status = DeliveryStatus::Pending;
    if let Some(Bulletin::Late { job, .. } | Bulletin::Failing { job, .. }) = &task.bulletin {
        task.restored = jobs::is_restored(db, job)?;
    }
    tasks::insert(db, &task)?;
    deliveries::add(db, &task, Kind::Result).map(drop)
}
