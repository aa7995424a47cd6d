//! Looking at tasks: `tasks show`, `wait` and `watch`.

use std::process::ExitCode;
use std::time::Duration;

use futures_util::StreamExt;
use taskbell_core::base::parse_duration;
use taskbell_core::message::Attachment;
use taskbell_core::notice::Notice;
use taskbell_core::view::status_name;
use taskbell_core::work::{Change, ChangeKind, TaskDetail, Watch};
use taskbell_core::{Error, Result, Status, Timestamp, text};

use super::output::{Fields, Format, unwritable};
use super::{Terminal, words};

const RETRY: Duration = Duration::from_secs(1);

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
    if let Some(question) = task.waiting_on() {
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
    fields.add_if_any(
        "Seen by",
        task.seen
            .as_ref()
            .map(|it| it.by.as_deref().unwrap_or("someone")),
    );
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
    fields.add_if_any("Worker", task.worker.as_ref());
    fields.add_if_any("Attempts", task.attempt.filter(|count| *count > 1));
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
        fields.add("File", attachment(file));
    }
    fields.add("Task", &task.task);
    fields.add_if_any("Progress", task.progress_summary.as_ref());
    fields.add_if_any("Summary", task.terminal_summary());
    fields.add_if_any("Error", task.error());
    if let Some(late) = task.late_result() {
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
    let output = task.log_tail.as_deref().map(text::inert);
    fields.add_if_any(
        "Output",
        output.map(|it| taskbell_core::view::marked_log(task, &it)),
    );
    fields.finish()
}

fn notice(delivery: &Notice, now: Timestamp) -> String {
    let facts = [
        Some(format!("{}: {}", delivery.kind(), delivery.state())),
        delivery.file().cloned(),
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
            .due_at()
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

fn attachment(file: &Attachment) -> String {
    let facts = [
        Some(file.name.clone()),
        file.size.map(|size| words::counted(size, "byte")),
        file.left_out.map(|reason| format!("left out: {reason}")),
        file.error.clone(),
        (file.size.is_some() && !file.kept).then(|| "cleared to make room".into()),
    ];
    words::facts(facts)
}

/// The arguments of `tasks watch`.
#[derive(Debug, clap::Args)]
pub struct WatchArgs {
    /// Only this task
    #[arg(value_name = "TASK")]
    task: Option<String>,
    /// Start after the change with this number, and not from now; with 0, at the oldest
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Prints changes until nobody reads them. `warn` hears of each time that the ledger is lost for a while.
    pub async fn watch(&mut self, args: WatchArgs, warn: impl Fn(Error)) -> Result<ExitCode> {
        let mut watch = Watch::default();
        (watch.after, watch.task) = (args.after, args.task);
        let (mut changes, mut has_warned) = (self.ledger.changes(watch).await?, None);
        while !self.out.is_closed()
            && let Some(change) = changes.next().await
        {
            match change {
                Ok(change) if args.format.json => self
                    .out
                    .line(serde_json::to_string(&change).map_err(unwritable)?)?,
                Ok(change) => self.out.line(change_line(&change))?,
                Err(Error::Unavailable(why)) => {
                    if has_warned.replace(why.clone()).as_ref() != Some(&why) {
                        warn(Error::Unavailable(format!("{why}; trying again")));
                    }
                    tokio::time::sleep(RETRY).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn change_line(
    Change {
        seq, kind, task, ..
    }: &Change,
) -> String {
    let Some(task) = task else {
        return format!("{seq:<6} {kind:<8} some changes have been pruned");
    };
    let outcome = match kind {
        ChangeKind::Created | ChangeKind::Started => None,
        ChangeKind::Delivery => Some(task.delivery_status.to_string()),
        _ => Some(format!("{}{}", status_name(task), words::gist(task))),
    };
    format!(
        "{seq:<6} {kind:<8} {} {}",
        words::name(task),
        outcome.unwrap_or_default()
    )
    .trim_end()
    .into()
}
