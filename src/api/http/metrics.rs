//! The ledger's state, for Prometheus. No label names a task.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus::{GaugeVec, Opts, TextEncoder};
use taskbell_commands::ops::Scope;
use taskbell_core::Timestamp;
use taskbell_core::audit::{Gauges, Overview};
use taskbell_core::channel::AccountState;
use taskbell_core::job::{Job, JobState};
use utoipa_axum::routes;

use super::access::Caller;
use super::routes::Routes;
use crate::runtime::wire::{Code, Problem};

pub fn add_to(routes: &mut Routes) {
    routes.add(&[Scope::Read], || routes!(metrics));
}

/// Metrics, in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String, description = "The metrics")))]
async fn metrics(caller: Caller) -> Result<Response, Problem> {
    let health = caller.registry.health();
    let text = render(&health.overview().await?, &health.gauges().await?);
    let text = text.map_err(|error| Problem::new(Code::Unavailable, error.to_string()))?;
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
        .into_response())
}

struct Sheet(prometheus::Registry);

impl Sheet {
    fn gauge<'a, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        values: impl IntoIterator<Item = ([&'a str; N], f64)>,
    ) -> prometheus::Result<()> {
        let gauge = GaugeVec::new(Opts::new(name, help).namespace("taskbell"), &labels)?;
        for (labels, value) in values {
            gauge.get_metric_with_label_values(&labels)?.set(value);
        }
        self.0.register(Box::new(gauge))
    }
}

fn render(overview: &Overview, gauges: &Gauges) -> prometheus::Result<String> {
    let (sheet, outbox) = (Sheet(prometheus::Registry::new()), overview.outbox);
    let tasks = overview
        .tasks
        .by_status
        .iter()
        .map(|(status, &count)| ([status.as_str()], count as f64));
    sheet.gauge("tasks", "Tasks in the ledger.", ["status"], tasks)?;
    sheet.gauge(
        "questions_open",
        "Questions that wait for an answer.",
        [],
        [([], gauges.questions as f64)],
    )?;

    let notices = [
        ("pending", outbox.pending),
        ("session_queued", outbox.session_queued),
        ("held", outbox.held),
    ];
    sheet.gauge(
        "outbox_notices",
        "Notices that are owed.",
        ["state"],
        notices.map(|(state, count)| ([state], count as f64)),
    )?;
    sheet.gauge(
        "outbox_oldest_seconds",
        "The age of the oldest notice that is owed, or 0.",
        [],
        [([], gauges.oldest_notice.as_secs_f64())],
    )?;
    sheet.gauge(
        "sender_up",
        "Whether the daemon's sender is making progress.",
        [],
        [([], overview.daemon_fault.is_none().into())],
    )?;

    let accounts = overview.accounts.iter().map(|it| {
        (
            [it.account.platform.as_str(), it.account.id.as_str()],
            (it.health.state == AccountState::Connected).into(),
        )
    });
    sheet.gauge(
        "account_up",
        "Whether a bot account is connected.",
        ["platform", "account"],
        accounts,
    )?;
    let findings = [
        ("task", &overview.task_audit),
        ("flow", &overview.flow_audit),
    ]
    .map(|(subject, counts)| {
        counts
            .by_code
            .iter()
            .map(move |(code, &count)| ([subject, code.as_str()], count as f64))
    });
    sheet.gauge(
        "audit_findings",
        "What the audit finds.",
        ["subject", "code"],
        findings.into_iter().flatten(),
    )?;

    // Prometheus keeps the label `job` for itself.
    let of_jobs = |name, help, value: fn(&Job) -> Option<f64>| {
        sheet.gauge(
            name,
            help,
            ["name"],
            gauges
                .jobs
                .iter()
                .filter_map(|job| Some(([job.name.as_str()], value(job)?))),
        )
    };
    of_jobs("job_late", "Whether a job has missed a run.", |job| {
        Some((job.state == JobState::Late).into())
    })?;
    of_jobs("job_paused", "Whether a job's alerts are paused.", |job| {
        Some((job.state == JobState::Paused).into())
    })?;
    of_jobs(
        "job_failures",
        "How many of a job's last runs failed in a row.",
        |job| Some(job.failures.into()),
    )?;
    of_jobs(
        "job_last_success_timestamp_seconds",
        "When a job last succeeded.",
        |job| job.last_success_at.map(seconds),
    )?;
    of_jobs(
        "job_last_duration_seconds",
        "How long a job's newest run took.",
        |job| Some(job.last_run.as_ref()?.duration()?.as_secs_f64()),
    )?;
    TextEncoder::new().encode_to_string(&sheet.0.gather())
}

fn seconds(at: Timestamp) -> f64 {
    at.as_millis() as f64 / 1000.0
}
