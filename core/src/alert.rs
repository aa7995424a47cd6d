//! Raising an alert of taskbell's own, in the caller's commit. It is recorded as a task, and so delivered like any result.

use crate::base::Result;
use crate::db::Db;
use crate::notice::{self, Kind, Says};
use crate::route::Origin;
use crate::session;
use crate::task::{
    self, Alert, DeliveryStatus, Ending, Finish, NewTask, NotifyPolicy, RuntimeKind, Task, Via,
    request,
};
use crate::text::cause::Usual;
use crate::view::{self, Style};

/// With no chat in `route`, it goes to `default_to`, or is held in view. It `is_restored` if all that
/// it rests on comes from a restored backup.
pub(crate) fn raise(db: &Db<'_>, alert: Alert, route: Origin, is_restored: bool) -> Result<()> {
    let english = view::worded_alert(&alert, db.now, &Style::unrestricted(db.now));
    let new = NewTask {
        label: Some(english.title.as_str().into()),
        task_kind: Some(alert.kind().into()),
        notify_policy: Some(NotifyPolicy::DoneOnly),
        via: Some(Via::Direct),
        ..NewTask::new(RuntimeKind::Cli, english.title)
    };
    let words = english.lines.join("\n");
    let report = match alert.is_trouble() {
        true => Finish::with_error(Ending::Failed, words),
        false => Finish::succeeded(words),
    };
    let audience = session::audience(db, None, route, None)?;
    let mut task = Task {
        alert: Some(alert),
        ..request::assemble(new, audience, db.now)
    };
    task::rules::end(
        &mut task,
        report,
        &Usual::default(),
        db.now,
        db.settings.retention,
    );
    task.delivery_status = DeliveryStatus::Pending;
    task.restored = is_restored;
    task::sql::insert(db, &task)?;
    notice::sql::add(db, &task, Says::result(Kind::Result)).map(drop)
}
