use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use taskbell_core::whole_file::FileService;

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
    let folder = FileService::files_beside(&file);
    if tokio::fs::try_exists(&folder).await? {
        writeln!(
            std::io::stdout(),
            "Copied its tasks' files to {}",
            folder.display()
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
