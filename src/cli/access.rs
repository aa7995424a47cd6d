//! Letting others in: `token` for the API, and `web` for the page.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Context;
use taskbell_commands::terminal::TokenArgs;

use super::terminal::on_terminal;
use crate::api::http::{CreateLink, new_token};
use crate::runtime::app::App;
use crate::runtime::warn;

pub async fn token(app: &App, args: TokenArgs) -> anyhow::Result<ExitCode> {
    app.require_local("token")?;
    let secret = new_token()?;
    on_terminal(app, async |terminal| {
        terminal.token(&app.registry, args, secret).await
    })
    .await
}

pub async fn web(app: &App, (): ()) -> anyhow::Result<ExitCode> {
    writeln!(std::io::stdout(), "{}", link(app).await?)?;
    if std::io::stdout().is_terminal() {
        warn("that link signs one browser in, within ten minutes");
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn link(app: &App) -> anyhow::Result<String> {
    let address = match app.remote_name() {
        Some(address) => address,
        None => {
            anyhow::ensure!(
                app.registry.residency().has_resident().await?,
                "the daemon serves the page, and is not running; start it with `taskbell serve`"
            );
            let address = app.daemon_address().await;
            address
                .context("the daemon is not listening; set listen under [server], and restart it")?
        }
    };
    Ok(address + &app.ledger()?.call::<CreateLink>((), ()).await?.path)
}
