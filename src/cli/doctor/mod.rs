//! `taskbell doctor`: every check looks, and none changes or creates anything.

#[cfg(feature = "acp")]
mod agents;
pub mod command;
mod config;
mod finding;
mod ledger;
mod live;
mod network;

use self::finding::{Finding, open_to_others, shell_word};
use crate::config::Paths;
use crate::runtime::app::{App, load_config};

pub async fn examine(paths: Paths) -> Vec<Finding> {
    let loaded = load_config(&paths);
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
        #[cfg(feature = "http")]
        findings.extend(config::certificate(&app).await);
        #[cfg(feature = "acp")]
        findings.extend(agents::sessions(&app.config, &findings).await);
    }
    findings.extend(ledger::privacy(&app.paths.state_dir));
    findings.extend(ledger::disk(&app).await);
    let ledger = ledger::file(&app).await;
    let is_ledger_sound = ledger.remedy.is_none();
    findings.push(ledger);
    findings.extend(network::tokens(&app.config).await);
    findings.push(live::daemon(&app, has_daemon).await);
    if app.is_remote() {
        findings.push(network::remote(&app).await);
    }
    if is_ledger_sound && is_config_sound && !app.is_remote() {
        findings.extend(
            live::jobs(&app)
                .await
                .unwrap_or_else(|error| vec![ledger::unusable(&error)]),
        );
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
