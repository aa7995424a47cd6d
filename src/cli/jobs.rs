use std::process::ExitCode;

use secrecy::ExposeSecret;
pub use taskbell_commands::terminal::JobsArgs as Args;

use super::terminal;
use crate::runtime::app::App;

pub async fn run(app: &App, args: Args) -> anyhow::Result<ExitCode> {
    // A daemon goes by the config that it started with.
    if !app.is_remote() && !app.registry.residency().has_resident().await? {
        app.registry.jobs().adopt_config().await?;
    }
    let ping_address = ping_address(app).await;
    terminal::run(app, async |terminal| {
        terminal.jobs(args, ping_address).await
    })
    .await
}

async fn ping_address(app: &App) -> Option<String> {
    let key = app
        .config
        .server
        .as_ref()?
        .ping_key
        .as_ref()
        .filter(|_| !app.is_remote())?;
    Some(format!(
        "{}/ping/{}/",
        app.daemon_address().await?,
        key.expose_secret()
    ))
}
