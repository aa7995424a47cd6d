//! `taskbell doctor`: every check looks, and none changes or creates anything.

#[cfg(feature = "acp")]
mod agents;
pub mod command;
mod config;
mod ledger;
mod live;
mod network;

use std::fmt::Display;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::config::{Config, Paths};
use crate::runtime::app::App;

/// What one check found. It is a fault if it has a remedy.
pub struct Finding {
    pub subject: String,
    pub fact: String,
    pub remedy: Option<String>,
    /// It is no fault, but deserves a look.
    pub is_warning: bool,
}

impl Finding {
    fn ok(subject: impl Display, fact: impl Display) -> Self {
        Self {
            subject: subject.to_string(),
            fact: fact.to_string(),
            remedy: None,
            is_warning: false,
        }
    }

    fn warning(subject: impl Display, fact: impl Display) -> Self {
        Self {
            is_warning: true,
            ..Self::ok(subject, fact)
        }
    }

    fn fault(subject: impl Display, fact: impl Display, remedy: impl Display) -> Self {
        Self {
            remedy: Some(remedy.to_string()),
            ..Self::ok(subject, fact)
        }
    }
}

pub async fn examine(paths: Paths) -> Vec<Finding> {
    let loaded = Config::load(&paths);
    let is_config_sound = loaded.is_ok();
    let mut findings = config::file(&paths.config_file, &loaded);
    // The environment's tokens are not tried in a broken file's place: it may name a proxy for them.
    let app = App::new(paths, loaded.unwrap_or_default());
    let has_daemon = app
        .registry
        .residency()
        .has_resident()
        .await
        .unwrap_or(false);
    if is_config_sound {
        findings.extend(config::routes(&app.config, has_daemon));
        findings.extend(config::programs(&app.config));
        #[cfg(feature = "acp")]
        findings.extend(agents::sessions(&app.config, &findings).await);
    }
    findings.extend(ledger::privacy(&app.paths.state_dir));
    let ledger = ledger::file(&app).await;
    let is_ledger_sound = ledger.remedy.is_none();
    findings.push(ledger);
    findings.extend(network::tokens(&app.config).await);
    findings.push(live::daemon(&app, has_daemon).await);
    if app.is_remote() {
        findings.push(network::remote(&app).await);
    }
    if is_ledger_sound {
        findings.extend(
            live::delivery(&app)
                .await
                .unwrap_or_else(|error| vec![ledger::unusable(&error)]),
        );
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
