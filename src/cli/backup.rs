use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::runtime::app::App;

#[derive(clap::Args)]
pub struct Args {
    /// The file to create
    pub(super) file: PathBuf,
}

pub async fn run(app: &App, Args { file }: Args) -> anyhow::Result<ExitCode> {
    app.require_local("backup")?;
    app.registry.file().backup(&file).await?;
    writeln!(std::io::stdout(), "Copied the ledger to {}", file.display())?;
    Ok(ExitCode::SUCCESS)
}
