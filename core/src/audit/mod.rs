//! What needs an operator's attention, and what to do about it. Only active and troubled rows are read.

mod flows;
mod report;
mod tasks;

pub use report::{
    AuditFilter, Code, Counts, Finding, Report, ReportSummary, Severity, Subject, Totals,
};

use crate::flow::{self, Flow};
use crate::store::Db;
use crate::{Registry, Result, Task};

impl Registry {
    /// Audits the ledger. The summary counts every finding, whatever the filter.
    pub async fn audit(&self, filter: AuditFilter) -> Result<Report> {
        self.read(move |db| Ok(Report::new(findings(db)?, filter)))
            .await
    }
}

pub(crate) fn findings(db: &Db<'_>) -> Result<Vec<Finding>> {
    let (mut of_tasks, mut of_flows) = (Vec::new(), Vec::new());
    for row in db.rows_or_faults::<Task, String>("INDEXED BY tasks_troubled WHERE troubled", [])? {
        let task = match row {
            Ok(task) => task,
            Err((id, fault)) => {
                of_tasks.push(tasks::unreadable(&id, &fault));
                continue;
            }
        };
        of_tasks.extend(tasks::audit(&task, db.settings, db.now));
        if task.is_undelivered() {
            let notices = crate::outbox::unreadable::of_task(db, &task.task_id)?;
            of_tasks.extend(
                notices
                    .iter()
                    .map(|(id, fault)| tasks::unreadable_notice(&task, *id, fault)),
            );
        }
        // A mirrored flow can only be in trouble while its task is active.
        if task.status.is_active() && task.parent_flow_id.is_some() {
            for mirror in db.rows::<Flow>("WHERE mirrored_task_id = ?1", [&task.task_id])? {
                of_flows.extend(flows::audit(
                    &mirror.reflecting(&task),
                    std::slice::from_ref(&task),
                    db.now,
                ));
            }
        }
    }
    for row in db.rows_or_faults::<Flow, String>("INDEXED BY flows_troubled WHERE troubled", [])? {
        match row {
            Ok(flow) => of_flows.extend(flows::audit(
                &flow,
                &flow::tasks_of(db, &flow.flow_id)?,
                db.now,
            )),
            Err((id, fault)) => of_flows.push(flows::unreadable(&id, &fault)),
        }
    }
    of_tasks.append(&mut of_flows);
    Ok(of_tasks)
}
