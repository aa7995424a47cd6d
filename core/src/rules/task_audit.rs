//! What is wrong with a task, and what to do about it.

use std::time::Duration;

use crate::model::Severity::{Error, Warn};
use crate::model::{
    Code, DeliveryStatus, Finding, NotifyPolicy, Settings, Severity, Status, Subject, Task,
    Timestamp, text,
};

pub(crate) fn findings(task: &Task, settings: &Settings, now: Timestamp) -> Vec<Finding> {
    let age = task.idle_for(now);
    let run = |command: &str| format!("taskbell tasks {command} {}", task.task_id.short());
    let mut findings = Vec::new();
    let mut find = |class, detail: &str, remedy| {
        let finding =
            Finding::new(Subject::Task, task.task_id.as_str(), class, detail, remedy).aged(age);
        findings.push(Finding {
            status: Some(task.status.to_string()),
            task: Some(task.clone()),
            ..finding
        });
    };
    for (status, limit, class) in staleness(settings) {
        if task.status == status && age >= limit {
            let detail = if status == Status::Queued {
                "queued for too long"
            } else {
                "running with no activity for too long"
            };
            find(class, detail, run("cancel"));
        }
    }
    if task.status == Status::Lost && !task.dismissed {
        let severity = if task.cleanup_after.is_some_and(|at| at > now) {
            Warn
        } else {
            Error
        };
        find(
            (severity, Code::Lost),
            task.error.as_deref().unwrap_or("whatever ran it is gone"),
            run("dismiss"),
        );
    }
    let is_overdue = task.is_undelivered() && age >= settings.escalate_after;
    let redirect = || format!("{} --to TARGET", run("retry"));
    let resend = || {
        if task.conversation.is_some() {
            run("retry")
        } else {
            redirect()
        }
    };
    match task.delivery_status {
        DeliveryStatus::Failed if task.notify_policy != NotifyPolicy::Silent => {
            let remedy = if task.imported {
                run("dismiss")
            } else {
                resend()
            };
            find(
                (Warn, Code::DeliveryFailed),
                "its notice was not delivered; `tasks show` has the reason",
                remedy,
            );
        }
        DeliveryStatus::Pending if is_overdue => {
            find(
                (Warn, Code::OutboxStuck),
                "its notice is still in the outbox",
                "taskbell serve".into(),
            );
        }
        DeliveryStatus::SessionQueued if is_overdue => {
            find(
                (Warn, Code::SessionStuck),
                "no agent has acknowledged its result",
                resend(),
            );
        }
        DeliveryStatus::ParentMissing if task.is_undelivered() => {
            find(
                (Warn, Code::ParentMissing),
                "its result has no chat or open session to go to",
                redirect(),
            );
        }
        _ => {}
    }
    if !task.status.is_active() && task.status != Status::Lost && task.cleanup_after.is_none() {
        find(
            (Warn, Code::MissingCleanup),
            "it has no time to be pruned at",
            "taskbell tasks maintenance --apply".into(),
        );
    }
    if let Some(disorder) = disorder(task) {
        let remedy = if task.status.is_active() {
            run("cancel")
        } else {
            "none needed; it goes when it is pruned".into()
        };
        find((Warn, Code::InconsistentTimestamps), disorder, remedy);
    }
    findings
}

fn disorder(task: &Task) -> Option<&'static str> {
    match (task.started_at, task.ended_at) {
        (Some(start), _) if start < task.created_at => Some("it started before it was created"),
        (Some(start), Some(end)) if end < start => Some("it ended before it started"),
        (_, Some(_)) if task.status.is_active() => Some("it is active but has an end"),
        _ => None,
    }
}

pub(crate) fn unreadable(id: &str, fault: &str) -> Finding {
    let detail = format!("its row cannot be read: {}", text::one_line(fault));
    let remedy = "correct or delete its row in task_runs with the sqlite3 shell".into();
    Finding::new(
        Subject::Task,
        id,
        (Error, Code::Unreadable),
        &detail,
        remedy,
    )
}

pub(crate) fn unreadable_notice(task: &Task, row: i64, fault: &str) -> Finding {
    let detail = format!(
        "its notice, row {row} of deliveries, cannot be read: {}",
        text::one_line(fault)
    );
    let remedy = format!("taskbell tasks retry {}", task.task_id.short());
    let finding = Finding::new(
        Subject::Task,
        task.task_id.as_str(),
        (Error, Code::Unreadable),
        &detail,
        remedy,
    );
    Finding {
        status: Some(task.status.to_string()),
        task: Some(task.clone()),
        ..finding
    }
}

/// A status in which a task can go stale, after how long, and what that is called.
pub(crate) fn staleness(settings: &Settings) -> [(Status, Duration, (Severity, Code)); 2] {
    [
        (
            Status::Queued,
            settings.stale_queued,
            (Warn, Code::StaleQueued),
        ),
        (
            Status::Running,
            settings.stale_running,
            (Error, Code::StaleRunning),
        ),
    ]
}
