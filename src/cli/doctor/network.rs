//! What only the network can show: whether each platform, and a remote daemon, is reached and takes its token.

use std::fmt::Display;

use futures_util::future::join_all;
use taskbell_adapters::network::Fault;
use taskbell_commands::ops::ListTasks;
use taskbell_core::channel::SendError;
use taskbell_core::task::Filter;

use super::Finding;
use crate::config::{AccountConfig, Config};
use crate::runtime::app::App;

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
    if let (None, Ok(adapter)) = (&findings[0].remedy, config.adapter()) {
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
    let mut one = Filter::default();
    one.limit = Some(1);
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
