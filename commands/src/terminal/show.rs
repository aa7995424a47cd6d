//! Looking at one task.

use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::notice::Notice;
use taskbell_core::work::TaskDetail;
use taskbell_core::{Error, Result, Status, Timestamp, text};

use super::output::Format;
use super::table::Fields;
use super::{Terminal, parse_duration, words};

#[derive(Debug, clap::Args)]
pub struct OneTask {
    /// A task id or the start of one, a run id, a session key, or a job
    #[arg(value_name = "TASK")]
    pub(super) lookup: String,
    #[command(flatten)]
    pub(super) format: Format,
}

#[derive(Debug, clap::Args)]
pub struct WaitArgs {
    #[command(flatten)]
    task: OneTask,
    /// Give up after this long, like 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Terminal<'_> {
    pub(super) async fn show(&mut self, OneTask { lookup, format }: OneTask) -> Result<()> {
        let detail = self.ledger.get(&lookup).await?;
        self.out.answer(format, &detail, |detail| {
            describe(detail, self.ledger.now())
        })
    }

    pub(super) async fn wait(&mut self, WaitArgs { task, timeout }: WaitArgs) -> Result<ExitCode> {
        let patience = timeout.unwrap_or(Duration::MAX);
        let detail = self.ledger.wait(&task.lookup, patience).await?;
        if detail.task.is_active() {
            if task.format.json {
                self.out.json(&detail)?;
            }
            let (id, status) = (detail.task.task_id.short(), detail.task.status());
            return Err(Error::refused(format!(
                "task {id} is still {status}; gave up waiting"
            )));
        }
        self.out
            .answer(task.format, &detail, |TaskDetail { task, .. }| {
                words::standing(task)
                    + &task
                        .plain_gist()
                        .map(|gist| format!("\n  {}", words::excerpt(&gist)))
                        .unwrap_or_default()
            })?;
        Ok(if detail.task.status() == Status::Succeeded {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

fn describe(
    TaskDetail {
        task, deliveries, ..
    }: &TaskDetail,
    now: Timestamp,
) -> String {
    let moment = |at: Option<Timestamp>| at.map(|at| words::moment(at, now));
    let follow_up = if task.is_blocked() {
        ", but blocked: it needs follow-up"
    } else {
        ""
    };
    let mut fields = Fields::default();
    fields.add("Id", &task.task_id);
    fields.add("Title", task.title());
    fields.add("Status", format!("{}{follow_up}", task.status()));
    fields.add_if_any("Cause", task.cause());
    if let Some(question) = &task.waiting_on() {
        let id = question.question_id.short();
        fields.add(
            "Waiting on",
            format!("{id}: {}", text::one_line(&question.text)),
        );
        fields.add_if_any(
            "Options",
            Some(question.options.join(" | ")).filter(|it| !it.is_empty()),
        );
    }
    fields.add_if_any("Exit code", task.exit_code());
    fields.add("Runtime", task.runtime);
    fields.add_if_any("Kind", task.task_kind.as_ref());
    fields.add_if_any("Job", task.source_id.as_ref());
    fields.add_if_any("Run id", task.run_id.as_ref());
    fields.add_if_any("Host", task.host.as_ref());
    fields.add_if_any("Agent", task.agent_id.as_ref());
    fields.add_if_any("Requester", task.requester_session_key.as_ref());
    fields.add_if_any("Asked by", task.requester_user_id.as_ref());
    fields.add_if_any(
        "Owner",
        task.owner_key
            .as_ref()
            .filter(|_| task.owner_key != task.requester_session_key),
    );
    fields.add_if_any("Runs in", task.child_session_key.as_ref());
    fields.add_if_any("Token", task.made_by.as_ref());
    fields.add_if_any("Parent", task.parent_task_id.as_ref());
    fields.add_if_any("Children", words::children(task));
    fields.add_if_any("Flow", task.parent_flow_id.as_ref());
    fields.add("Created", words::moment(task.created_at, now));
    fields.add_if_any("Started", moment(task.started_at));
    fields.add_if_any("Last event", moment(task.last_event_at));
    fields.add_if_any("Ended", moment(task.ended_at()));
    fields.add("Duration", text::duration(task.elapsed(now)));
    fields.add_if_any(
        "Timeout",
        task.timeout_ms.map(|ms| words::length(ms.unsigned_abs())),
    );
    fields.add_if_any(
        "Kept until",
        moment(task.end().and_then(|end| end.cleanup_after)),
    );
    fields.add("Notify", task.notify_policy);
    fields.add_if_any(
        "Route",
        task.route
            .as_ref()
            .or(task.requester_origin.as_ref())
            .map(words::route),
    );
    fields.add_if_any("Via", task.via);
    fields.add_if_any("Gather", task.gather);
    fields.add("Notice", task.delivery_status);
    deliveries
        .iter()
        .for_each(|delivery| fields.add("Notice", notice(delivery, now)));
    for file in task.attachments() {
        fields.add("File", super::files::describe(file));
    }
    fields.add("Task", &task.task);
    fields.add_if_any("Progress", task.progress_summary.as_ref());
    fields.add_if_any("Summary", task.terminal_summary());
    fields.add_if_any("Error", task.error());
    if let Some(late) = &task.late_result() {
        let heading = Some(format!("{} at {}", late.status, late.ended_at.local()));
        let lines: Vec<_> = [
            heading.as_deref(),
            late.summary.as_deref(),
            late.error.as_deref(),
        ]
        .into_iter()
        .flatten()
        .collect();
        fields.add("Late news", lines.join("\n"));
    }
    fields.add_if_any("Output", task.log_tail.as_ref());
    fields.finish()
}

fn notice(delivery: &Notice, now: Timestamp) -> String {
    let facts = [
        Some(format!("{}: {}", delivery.kind, delivery.state)),
        delivery.file.clone(),
        delivery
            .target
            .as_ref()
            .map(|target| format!("to {target}")),
        delivery
            .account_id
            .as_ref()
            .map(|account| format!("account {account}")),
        Some(words::counted(delivery.attempts, "attempt")),
        delivery
            .message_id
            .as_ref()
            .map(|id| format!("message {id}")),
        delivery
            .due_at
            .filter(|&at| at > now)
            .map(|at| format!("next in {}", text::duration(at.since(now)))),
        delivery
            .uncertain_since
            .map(|_| "an attempt may have been posted unconfirmed".into()),
    ];
    let reason = delivery
        .last_error
        .as_ref()
        .map(|error| format!("\nlast error: {error}"))
        .unwrap_or_default();
    words::facts(facts) + &reason
}
