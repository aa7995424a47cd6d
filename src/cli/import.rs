use std::process::ExitCode;

use taskbell_commands::terminal::ImportArgs;

use super::terminal;
use crate::runtime::app::App;

#[derive(clap::Subcommand)]
pub enum Source {
    /// Copy OpenClaw's tasks, flows and routes; safe to repeat, and announces nothing
    Openclaw(ImportArgs),
}

pub async fn run(app: &App, Source::Openclaw(args): Source) -> anyhow::Result<ExitCode> {
    app.require_local("import")?;
    terminal::run(app, async |terminal| {
        terminal.import_openclaw(&app.registry, args).await
    })
    .await
}
