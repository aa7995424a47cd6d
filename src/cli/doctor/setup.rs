//! The config, and whether the programs, agents, platforms and remote daemon that it names work.

use std::fmt::Display;
use std::path::Path;

use futures_util::future::join_all;
use taskbell_adapters::network::Fault;
use taskbell_commands::ops::ListTasks;
use taskbell_core::channel::SendError;
use taskbell_core::route::{Platform, Target};
use taskbell_core::task::Filter;
use taskbell_core::{AccountId, Redactor, Settings};

use super::{Finding, open_to_others, shell_word};
use crate::config::{AccountConfig, CommandLine, Config, ConfigError, WakeConfig};
use crate::runtime::app::App;

const CONFIG: &str = "config";

pub(super) fn config_file(path: &Path, loaded: &Result<Config, ConfigError>) -> Vec<Finding> {
    let name = path.display();
    let mut findings = vec![match loaded {
        Ok(_) if path.exists() => Finding::ok(CONFIG, &name),
        Ok(_) => Finding::ok(
            CONFIG,
            format_args!("there is no {name}, so the defaults apply"),
        ),
        Err(error) if path.exists() => Finding::fault(
            CONFIG,
            error,
            "correct it; until then its accounts go unchecked",
        ),
        Err(error) => Finding::fault(
            CONFIG,
            error,
            "run `taskbell init`, or correct --config or TASKBELL_CONFIG",
        ),
    }];
    let warnings = loaded.iter().flat_map(|config| &config.warnings);
    findings.extend(warnings.map(|warning| Finding::warning(CONFIG, warning)));
    let redactor = loaded.as_ref().map_or_else(
        |_| Redactor::default(),
        |config| config.settings.redactor.clone(),
    );
    let holds_a_secret = crate::config::read(path).is_ok_and(|text| redactor.redact(&text) != text);
    if let Some(mode) = open_to_others(path).filter(|_| holds_a_secret) {
        let fact = format!("it holds a token, and its mode {mode:o} lets others in");
        findings.push(Finding::fault(
            CONFIG,
            fact,
            format_args!("chmod 600 {}", shell_word(path)),
        ));
    }
    findings
}

/// Whether there is an account to send with, and one for each chat that the config names.
pub(super) fn routes(config: &Config, has_other_senders: bool) -> Vec<Finding> {
    let Settings {
        default_to,
        fallback_to,
        ..
    } = &config.settings;
    // A remote daemon, or a host that embeds taskbell, has accounts of its own.
    if default_to.is_none()
        && config.accounts.is_empty()
        && !has_other_senders
        && config.remote.is_none()
    {
        return vec![Finding::fault(
            CONFIG,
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
        CONFIG,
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
            return Some(Finding::fault(CONFIG, format_args!("{fault:#}"), remedy));
        }
    };
    let found = audit::Finding::of_certificate(expires_at, app.registry.now())?;
    Some(match found.severity {
        Severity::Error => Finding::fault(CONFIG, found.detail, found.remedy),
        _ => Finding::warning(CONFIG, format_args!("{}; {}", found.detail, found.remedy)),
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

/// Whether each ACP agent opens a session, and in a mode that keeps the config's word on permissions. An agent that
/// already has a fault among the `earlier` findings is not started.
#[cfg(feature = "acp")]
pub(super) async fn agents(config: &Config, earlier: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, agent) in &config.agents {
        let subject = format!("agents.{id}.acp");
        let is_faulty = earlier
            .iter()
            .any(|finding| finding.subject == subject && finding.is_fault());
        let Some(acp) = agent.acp.as_ref().filter(|_| !is_faulty) else {
            continue;
        };
        findings.push(match crate::runtime::acp::probe(acp).await {
            Ok(modes) => mode(subject, acp, &modes),
            Err(error) => Finding::fault(
                subject,
                error,
                format_args!("to see all that it says, run `taskbell acp --agent {id} hello` and read that task's log"),
            ),
        });
    }
    findings
}

#[cfg(feature = "acp")]
fn mode(
    subject: String,
    acp: &crate::config::AcpConfig,
    modes: &crate::runtime::acp::Modes,
) -> Finding {
    use crate::config::Permissions;

    let permissions = match acp.permissions {
        Permissions::Ask => "put to the chat",
        Permissions::Deny => "refused",
        Permissions::Grant => "granted",
    };
    match modes.choose(acp.mode.as_deref(), acp.permissions) {
        Err(unknown) => Finding::fault(subject, unknown, "set mode in the config"),
        Ok(Some(mode)) => Finding::ok(
            subject,
            format_args!("it works in the mode {mode}, and what it asks for is {permissions}"),
        ),
        Ok(None) if acp.permissions == Permissions::Grant => Finding::ok(
            subject,
            "it opens a session, and what it asks for is granted",
        ),
        Ok(None) => Finding::warning(
            subject,
            format_args!(
                "it has no modes, so it may act without asking, as its mode \"none\" allows; what it does ask for is {permissions}"
            ),
        ),
    }
}

pub(super) async fn tokens(config: &Config) -> Vec<Finding> {
    let examined = join_all(config.accounts.iter().map(account)).await;
    let mut findings: Vec<_> = examined.into_iter().flatten().collect();
    findings.extend(config.accounts.iter().filter_map(|config| {
        let fact = format!(
            "it cannot receive commands: {}",
            config.missing_app_token()?
        );
        Some(Finding::fault(
            config.account(),
            fact,
            "set app_token to the app's xapp- token, or set receive = false",
        ))
    }));
    findings
}

async fn account(config: &AccountConfig) -> Vec<Finding> {
    let mut findings = vec![token(config).await];
    if !findings[0].is_fault()
        && let Ok(adapter) = config.adapter()
    {
        let lacks = adapter.shortcomings().await.into_iter();
        findings.extend(lacks.map(|lack| Finding::warning(config.account(), lack)));
    }
    findings
}

async fn token(config: &AccountConfig) -> Finding {
    let (account, url_key) = (config.account(), config.url_key());
    let check_network = &format!("check the network and {url_key}, and try again");
    let adapter = match config.adapter() {
        Ok(adapter) => adapter,
        Err(why) => {
            return Finding::fault(
                account,
                why,
                format_args!("correct its token, token_env, token_file or {url_key}"),
            );
        }
    };
    if let Err(fault) = adapter.probe_api().await {
        return cut_off(account, "its API", &fault, check_network);
    }
    let bot = match adapter.check().await {
        Ok(bot) => bot,
        Err(SendError::BadCredentials(why)) => {
            return Finding::fault(account, why, "give the account the right token");
        }
        Err(why) => return Finding::fault(account, why, check_network),
    };
    // The socket has a host of its own, which a proxy may treat differently.
    if config.receives()
        && let Err(fault) = adapter.probe_socket().await
    {
        return cut_off(
            account,
            "the socket for its commands",
            &fault,
            check_network,
        );
    }
    Finding::ok(account, format_args!("the token belongs to {bot}"))
}

pub(super) async fn remote(app: &App) -> Finding {
    const REMEDY: &str = "check its url and token, and that its daemon is running";
    #[cfg(feature = "http")]
    if let Some(Ok(url)) = app.config.remote.as_ref().map(|remote| remote.url.clone())
        && let Err(fault) = taskbell_adapters::network::Endpoint::new(url).probe().await
    {
        return cut_off("remote", "its daemon", &fault, REMEDY);
    }
    // Every scope may list.
    let one = Filter {
        limit: Some(1),
        ..Filter::default()
    };
    match async { anyhow::Ok(app.ledger()?.call::<ListTasks>((), one).await?) }.await {
        Ok(_) => Finding::ok("remote", "its daemon answers, and takes the token"),
        Err(error) => Finding::fault("remote", error, REMEDY),
    }
}

fn cut_off(subject: impl Display, server: &str, fault: &Fault, usual_remedy: &str) -> Finding {
    Finding::fault(
        subject,
        format_args!("cannot reach {server} ({fault})"),
        fault.remedy().as_deref().unwrap_or(usual_remedy),
    )
}
