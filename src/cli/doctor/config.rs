//! Faults that the config shows by itself.

use std::path::Path;

use taskbell_core::route::{Platform, Target};
use taskbell_core::{AccountId, Redactor, Settings};

use super::{Finding, open_to_others, shell_word};
use crate::config::{CommandLine, Config, ConfigError, WakeConfig};

const SUBJECT: &str = "config";

pub(super) fn file(path: &Path, loaded: &Result<Config, ConfigError>) -> Vec<Finding> {
    let name = path.display();
    let mut findings = vec![match loaded {
        Ok(_) if path.exists() => Finding::ok(SUBJECT, &name),
        Ok(_) => Finding::ok(
            SUBJECT,
            format_args!("there is no {name}, so the defaults apply"),
        ),
        Err(error) if path.exists() => Finding::fault(
            SUBJECT,
            error,
            "correct it; until then its accounts go unchecked",
        ),
        Err(error) => Finding::fault(
            SUBJECT,
            error,
            "run `taskbell init`, or correct --config or TASKBELL_CONFIG",
        ),
    }];
    let warnings = loaded.iter().flat_map(|config| &config.warnings);
    findings.extend(warnings.map(|warning| Finding::warning(SUBJECT, warning)));
    let redactor = loaded.as_ref().map_or_else(
        |_| Redactor::default(),
        |config| config.settings.redactor.clone(),
    );
    let holds_a_secret = crate::config::read(path).is_ok_and(|text| redactor.redact(&text) != text);
    if let Some(mode) = open_to_others(path).filter(|_| holds_a_secret) {
        let fact = format!("it holds a token, and its mode {mode:o} lets others in");
        findings.push(Finding::fault(
            SUBJECT,
            fact,
            format_args!("chmod 600 {}", shell_word(path)),
        ));
    }
    findings
}

/// Whether there is an account to send with, and one for each chat that the config names.
pub(super) fn routes(config: &Config, has_daemon: bool) -> Vec<Finding> {
    let Settings {
        default_to,
        fallback_to,
        ..
    } = &config.settings;
    // A remote daemon, or a host that embeds taskbell, has accounts of its own.
    if default_to.is_none() && config.accounts.is_empty() && !has_daemon && config.remote.is_none()
    {
        return vec![Finding::fault(
            SUBJECT,
            "there is no account, so no chat is told",
            "run `taskbell init`",
        )];
    }
    [("default_to", default_to), ("fallback_to", fallback_to)]
        .into_iter()
        .filter_map(|(key, target)| route(config, key, target.as_ref()?))
        .collect()
}

fn route(config: &Config, key: &str, target: &Target) -> Option<Finding> {
    let platform = target.platform();
    let accounts = config.accounts.iter().map(|config| config.account());
    let ids: Vec<_> = accounts
        .filter(|account| account.platform == platform)
        .map(|account| &account.id)
        .collect();
    let (lack, remedy) = match ids.len() {
        0 if platform != Platform::CONSOLE && config.remote.is_none() => (
            "no account",
            format!("add [{platform}.default], or change {key}"),
        ),
        2.. if !ids.contains(&&AccountId::default()) => (
            "several accounts and no default",
            format!("rename one of them [{platform}.default]"),
        ),
        _ => return None,
    };
    Some(Finding::fault(
        SUBJECT,
        format_args!("{key} is {target}, but {platform} has {lack}"),
        remedy,
    ))
}

#[cfg(feature = "http")]
pub(super) async fn certificate(app: &crate::runtime::app::App) -> Option<Finding> {
    use taskbell_core::audit::{self, Severity};

    let server = app.config.server.as_ref()?;
    let expires_at = match crate::api::http::tls::Certificate::of(server, &app.registry).await {
        Ok(certificate) => certificate?.expires_at().await?,
        Err(fault) => {
            let remedy = "correct it; until then the daemon does not start";
            return Some(Finding::fault(SUBJECT, format_args!("{fault:#}"), remedy));
        }
    };
    let found = audit::Finding::of_certificate(expires_at, app.registry.now())?;
    Some(match found.severity {
        Severity::Error => Finding::fault(SUBJECT, found.detail, found.remedy),
        _ => Finding::warning(SUBJECT, format_args!("{}; {}", found.detail, found.remedy)),
    })
}

pub(super) fn programs(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, job, command) in config.startable_jobs() {
        findings.push(program(format!("jobs.{name}"), command, job.cwd.as_deref()));
    }
    for (id, agent) in &config.agents {
        findings.extend(
            agent
                .acp
                .iter()
                .map(|acp| program(format!("agents.{id}.acp"), &acp.command, acp.cwd.as_deref())),
        );
    }
    for (id, wake) in &config.wakes {
        let subject = format!("agents.{id}.wake");
        findings.extend(match wake {
            WakeConfig::Command(command) => Some(program(subject, command, None)),
            WakeConfig::Webhook { secret, .. } => secret
                .as_ref()
                .err()
                .map(|why| Finding::fault(subject, why, "give it the secret that signs its wakes")),
        });
    }
    findings
}

fn program(subject: String, command: &CommandLine, cwd: Option<&Path>) -> Finding {
    if let Some(cwd) = cwd.filter(|cwd| !cwd.is_dir()) {
        return Finding::fault(
            subject,
            format_args!("{} is not a folder", cwd.display()),
            "create it, or correct cwd",
        );
    }
    let name = &command.program;
    let found = match cwd {
        Some(cwd) => which::which_in(name, std::env::var_os("PATH"), cwd),
        None => which::which(name),
    };
    match found.ok() {
        Some(found) => Finding::ok(subject, found.display()),
        None => Finding::fault(
            subject,
            format_args!("there is no program {name} that you may run"),
            "install it, make it executable, or give its full path in command",
        ),
    }
}
