use std::process::ExitCode;

pub use taskbell_commands::terminal::TokenArgs as Args;

use super::terminal;
use crate::api::http::new_token;
use crate::runtime::app::App;

pub async fn run(app: &App, args: Args) -> anyhow::Result<ExitCode> {
    app.require_local("token")?;
    let secret = new_token()?;
    terminal::run(app, async |terminal| {
        terminal.token(&app.registry, args, secret).await
    })
    .await
}
