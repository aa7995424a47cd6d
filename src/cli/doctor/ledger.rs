//! The ledger's folder and file, and what it says of the daemon, the jobs and the outbox.

use std::path::Path;

use nix::unistd::{AccessFlags, access};
use taskbell_core::audit::{AuditFilter, Code, Overview};
use taskbell_core::channel::{AccountState, AccountStatus};
use taskbell_core::{Error, Result, text};

use super::{Finding, open_to_others, shell_word};
use crate::config::AccountConfig;
use crate::daemon::{USE_A_LOCAL_DISK, disk_fault};
use crate::runtime::app::App;
use crate::runtime::process::files_in;
use crate::runtime::process::receipts::Receipts;

const LEDGER: &str = "ledger";
const FOLDER: &str = "tasks";
const FILE: &str = "runs.sqlite";

pub(super) fn privacy(state_dir: &Path) -> Option<Finding> {
    let folder = state_dir.join(FOLDER);
    let fact = format!(
        "its folder's mode {:o} lets others in",
        open_to_others(&folder)?
    );
    Some(Finding::fault(
        LEDGER,
        fact,
        format_args!("chmod 700 {}", shell_word(&folder)),
    ))
}

/// A machine whose ledger is remote keeps only logs and receipts there.
pub(super) async fn disk(app: &App) -> Option<Finding> {
    let fault = disk_fault(app).await.filter(|_| !app.is_remote())?;
    Some(Finding::fault(LEDGER, fault, USE_A_LOCAL_DISK))
}

/// The path that keeps `file` from being written. Where it has no folder yet, the nearest one above has to take that.
fn obstacle(file: &Path) -> Option<&Path> {
    let is_writable = |path: &Path| access(path, AccessFlags::R_OK | AccessFlags::W_OK).is_ok();
    match file.ancestors().skip(1).find(|path| path.exists())? {
        folder if !folder.is_dir() || !is_writable(folder) => Some(folder),
        _ => Some(file).filter(|file| file.exists() && !is_writable(file)),
    }
}

pub(super) async fn file(app: &App) -> Finding {
    let file = app.paths.state_dir.join(FOLDER).join(FILE);
    if let Some(path) = obstacle(&file) {
        let fact = format!("it cannot be written, because of {}", path.display());
        return Finding::fault(
            LEDGER,
            fact,
            "correct that path's owner and mode, or choose another --state-dir",
        );
    }
    match app.registry.file().verify().await {
        Ok(()) if file.exists() => {
            Finding::ok(LEDGER, format_args!("{} is intact", file.display()))
        }
        Ok(()) => Finding::ok(
            LEDGER,
            format_args!("the first task will create {}", file.display()),
        ),
        Err(error) => unusable(&error),
    }
}

pub(super) fn unusable(error: &Error) -> Finding {
    Finding::fault(
        LEDGER,
        error,
        "unless that says otherwise, check the disk and the owner and mode of the files in the state dir, \
         then see \"Recovering a damaged ledger\" in docs/reliability.md",
    )
}

const START_DAEMON: &str = "start it with `taskbell serve`";
const NOTICES: &str = "notices";
const NOTICES_SHOWN: usize = 5;

/// Recording and sending need no daemon, so its absence is a fault only where commands go unanswered.
pub(super) async fn daemon(app: &App, is_running: bool) -> Finding {
    if let Ok(Overview {
        daemon_fault: Some(fault),
        ..
    }) = app.registry.health().overview().await
    {
        let fact = format!("running, but {}", fault.describe());
        return Finding::fault("daemon", fact, "see its log for the cause, and restart it");
    }
    if !is_running && has_hosts(app).await {
        let fact = "not running, so the bots that send for it are given nothing";
        return Finding::fault(
            "daemon",
            fact,
            "start the bot or gateway that runs it, or `taskbell serve`",
        );
    }
    match (
        is_running,
        app.config.accounts.iter().any(AccountConfig::receives),
    ) {
        (true, _) => Finding::ok("daemon", "running"),
        (false, false) => Finding::ok(
            "daemon",
            "not running, and no account needs it to answer commands",
        ),
        (false, true) => Finding::fault(
            "daemon",
            "not running, so commands in chat go unanswered",
            START_DAEMON,
        ),
    }
}

/// Whether a bot has declared an account that it sends for.
pub(super) async fn has_hosts(app: &App) -> bool {
    let configured = app.registry.settings().accounts.len();
    let with_hosts = app.registry.with_hosted_accounts().await;
    with_hosts.is_ok_and(|it| it.settings().accounts.len() > configured)
}

/// What hosts say is wrong with themselves. They leave it in files, since the fault may be that no daemon starts.
pub(super) fn faults_of_hosts(state_dir: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files_in(state_dir, "faults") {
        let host = text::one_line(&file.file_stem().unwrap_or_default().to_string_lossy());
        let remedy = format!("see the log of {host}, remove that cause, and restart it");
        let faults = crate::config::read(&file).unwrap_or_else(|error| error.to_string());
        findings.extend(
            faults
                .lines()
                .map(|fault| Finding::fault(&host, fault, &remedy)),
        );
    }
    findings
}

pub(super) async fn jobs(app: &App) -> Result<Vec<Finding>> {
    let fault = |(job, why): (String, String)| {
        let fact = format!("the alerts of {} would be held: {why}", text::quoted(&job));
        let remedy =
            "correct it in the config or with `taskbell jobs expect`, or `taskbell jobs forget` it";
        Finding::fault("jobs", fact, remedy)
    };
    let warnings = app.registry.jobs().warnings().await?;
    let others = warnings.others().map(|others| {
        let fact = format!("other jobs whose alerts would be held: {others}");
        Finding::fault("jobs", fact, "see each one's reason with `taskbell jobs`")
    });
    Ok(warnings
        .items
        .into_iter()
        .map(fault)
        .chain(others)
        .collect())
}

pub(super) async fn delivery(app: &App) -> Result<Vec<Finding>> {
    let overview = app.registry.health().overview().await?;
    let mut notices = undelivered(app).await?;
    if overview.outbox.pending > 0 && !overview.daemon_running {
        let fact = format!(
            "{} queued, and no daemon is running to send them",
            overview.outbox.pending
        );
        notices.push(Finding::fault(NOTICES, fact, START_DAEMON));
    }
    let receipts = Receipts::new(&app.paths.state_dir, None).unrecorded().await;
    if let Some(first) = receipts.first() {
        let (count, first) = (receipts.len(), first.display());
        let fact = format!("results that are only in a receipt: {count}, such as {first}");
        notices.push(Finding::warning(NOTICES, fact));
    }
    if notices.is_empty() {
        notices.push(Finding::ok(NOTICES, "none is held or stuck"));
    }
    // What a daemon that has gone last knew says nothing about the present.
    let accounts = overview.accounts.iter().filter(|_| overview.daemon_running);
    Ok(accounts.map(health).chain(notices).collect())
}

fn health(
    AccountStatus {
        account, health, ..
    }: &AccountStatus,
) -> Finding {
    let fact = format!(
        "{account} is {}",
        health
            .state
            .as_str()
            .replace("bad_credentials", "not let in")
    );
    let Some(reason) = &health.reason else {
        return Finding::ok("daemon", fact);
    };
    let remedy = match health.state {
        AccountState::BadCredentials => "give the daemon the right token, and restart it",
        _ => "remove that cause; the daemon keeps trying",
    };
    Finding::fault("daemon", format_args!("{fact}: {reason}"), remedy)
}

async fn undelivered(app: &App) -> Result<Vec<Finding>> {
    let mut troubled = app
        .registry
        .health()
        .audit(AuditFilter::default())
        .await?
        .findings;
    troubled.retain(|finding| {
        matches!(
            finding.code,
            Code::DeliveryFailed | Code::OutboxStuck | Code::SessionStuck | Code::ParentMissing
        )
    });
    let mut findings = Vec::new();
    for trouble in troubled.iter().take(NOTICES_SHOWN) {
        let detail = app.registry.tasks().get(trouble.token.as_str()).await?;
        let reason = detail
            .deliveries
            .into_iter()
            .rev()
            .find_map(|notice| notice.last_error);
        let (id, title) = (detail.task.task_id.short(), detail.task.title());
        let fact = format!(
            "{id} ({title}) is undelivered: {}",
            reason.as_ref().unwrap_or(&trouble.detail)
        );
        findings.push(Finding::fault(NOTICES, fact, &trouble.remedy));
    }
    if let Some(more @ 1..) = troubled.len().checked_sub(NOTICES_SHOWN) {
        findings.push(Finding::fault(
            NOTICES,
            format_args!("{more} more are undelivered"),
            "taskbell tasks audit",
        ));
    }
    Ok(findings)
}
