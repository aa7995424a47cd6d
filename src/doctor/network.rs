//! What only the network can show: whether each platform, and a remote daemon, is reached and takes its token.

use futures_util::future::join_all;
use taskbell_core::channel::SendError;

use super::Finding;
use crate::app::App;
use crate::config::{AccountConfig, Config};

pub(super) async fn tokens(config: &Config) -> Vec<Finding> {
    let mut findings = join_all(config.accounts.iter().map(token)).await;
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

async fn token(config: &AccountConfig) -> Finding {
    let account = config.account();
    let adapter = match config.adapter() {
        Ok(adapter) => adapter,
        Err(why) => {
            return Finding::from_error(
                account,
                why,
                "correct its token, token_env, token_file or api_url",
            );
        }
    };
    match adapter.check().await {
        Ok(bot) => Finding::ok(account, format_args!("the token belongs to {bot}")),
        Err(SendError::BadCredentials(why)) => {
            Finding::from_error(account, why, "copy the token again")
        }
        Err(why) => Finding::fault(account, why, "check the network and api_url, and try again"),
    }
}

pub(super) async fn remote(app: &App) -> Finding {
    match async { anyhow::Ok(app.ledger()?.overview().await?) }.await {
        Ok(_) => Finding::ok("remote", "its daemon answers, and takes the token"),
        Err(error) => Finding::from_error(
            "remote",
            error,
            "check its url and token, and that its daemon is running",
        ),
    }
}
