//! `taskbell doctor`: without `--live`, every check looks, and none changes or creates anything.

mod ledger;
mod live;
mod setup;

use std::fmt::{self, Display};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::route::Target;
use taskbell_core::{AccountId, text};

use crate::cli::REFUSED;
use crate::config::Paths;
use crate::runtime::app::{App, load_config};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Prove an account in this chat instead: a message, an edit, a file, a press and a reply
    #[arg(long, value_name = "TARGET")]
    live: Option<Target>,
    /// The account to prove, if the platform has several
    #[arg(long, value_name = "ID", requires = "live")]
    account: Option<AccountId>,
    /// How long to wait for the press, and for the reply
    #[arg(long, value_name = "DUR", default_value = "1m", value_parser = parse_duration, requires = "live")]
    wait: Duration,
}

pub async fn run(paths: Paths, args: Args) -> anyhow::Result<ExitCode> {
    let findings = match &args.live {
        Some(to) => {
            let config = load_config(&paths)?;
            let app = App::new(paths, config);
            let findings = live::examine(&app, to, args.account.as_ref(), args.wait).await;
            app.registry.close().await?;
            findings?
        }
        None => examine(paths).await,
    };
    let faults = findings.iter().filter(|it| it.is_fault()).count();
    let mut report = String::from_iter(findings.iter().map(Finding::to_string));
    report += &match faults {
        0 => "No faults.\n".into(),
        1 => "1 fault.\n".into(),
        _ => format!("{faults} faults.\n"),
    };
    // The exit code is the verdict, whether or not anyone reads the report to its end.
    let _ = std::io::stdout().write_all(report.as_bytes());
    Ok(if faults == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(REFUSED)
    })
}

async fn examine(paths: Paths) -> Vec<Finding> {
    let loaded = load_config(&paths);
    let is_config_sound = loaded.is_ok();
    let mut findings = setup::config_file(&paths.config_file, &loaded);
    // The environment's tokens are not tried in a broken file's place: it may name a proxy for them.
    let app = App::new(paths, loaded.unwrap_or_default());
    let has_daemon = app
        .registry
        .residency()
        .has_resident()
        .await
        .unwrap_or(false);
    if is_config_sound {
        let has_other_senders = has_daemon || ledger::has_hosts(&app).await;
        findings.extend(setup::routes(&app.config, has_other_senders));
        findings.extend(setup::programs(&app.config));
        #[cfg(feature = "http")]
        findings.extend(setup::certificate(&app).await);
        #[cfg(feature = "acp")]
        findings.extend(setup::agents(&app.config, &findings).await);
    }
    findings.extend(ledger::privacy(&app.paths.state_dir));
    findings.extend(ledger::disk(&app).await);
    let ledger = ledger::file(&app).await;
    let is_ledger_sound = !ledger.is_fault();
    findings.push(ledger);
    findings.extend(setup::tokens(&app.config).await);
    findings.push(ledger::daemon(&app, has_daemon).await);
    findings.extend(ledger::faults_of_hosts(&app.paths.state_dir));
    if app.is_remote() {
        findings.push(setup::remote(&app).await);
    }
    let unusable = |error| vec![ledger::unusable(&error)];
    if is_ledger_sound && is_config_sound && !app.is_remote() {
        findings.extend(ledger::jobs(&app).await.unwrap_or_else(unusable));
    }
    if is_ledger_sound {
        findings.extend(ledger::delivery(&app).await.unwrap_or_else(unusable));
    }
    findings.extend(
        app.registry
            .close()
            .await
            .err()
            .as_ref()
            .map(ledger::unusable),
    );
    let redactor = &app.config.settings.redactor;
    findings
        .iter_mut()
        .for_each(|finding| finding.fact = redactor.redact(&finding.fact));
    findings
}

/// What one check found.
struct Finding {
    subject: String,
    fact: String,
    verdict: Verdict,
}

enum Verdict {
    Ok,
    /// It is no fault, but deserves a look.
    Warning,
    Fault {
        remedy: String,
    },
}

impl Finding {
    fn ok(subject: impl Display, fact: impl Display) -> Self {
        Self {
            subject: subject.to_string(),
            fact: fact.to_string(),
            verdict: Verdict::Ok,
        }
    }

    fn warning(subject: impl Display, fact: impl Display) -> Self {
        Self {
            verdict: Verdict::Warning,
            ..Self::ok(subject, fact)
        }
    }

    fn fault(subject: impl Display, fact: impl Display, remedy: impl Display) -> Self {
        let remedy = remedy.to_string();
        Self {
            verdict: Verdict::Fault { remedy },
            ..Self::ok(subject, fact)
        }
    }

    fn is_fault(&self) -> bool {
        matches!(self.verdict, Verdict::Fault { .. })
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, fact) = (&self.subject, text::one_line(&self.fact));
        match &self.verdict {
            Verdict::Ok => writeln!(f, "ok     {subject}: {fact}"),
            Verdict::Warning => writeln!(f, "warn   {subject}: {fact}"),
            Verdict::Fault { remedy } => {
                writeln!(f, "FAULT  {subject}: {fact}")?;
                writeln!(f, "       fix: {}", text::one_line(remedy))
            }
        }
    }
}

/// The file's mode, if it lets anyone but its owner in.
fn open_to_others(path: &Path) -> Option<u32> {
    Some(path.metadata().ok()?.permissions().mode() & 0o777).filter(|mode| mode & 0o077 != 0)
}

/// A path as one word of a command that is to be pasted into a shell.
fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    // It refuses only a NUL, which no path holds.
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}
