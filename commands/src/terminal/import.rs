use std::path::PathBuf;
use std::process::ExitCode;

use taskbell_core::import::{Import, Skipped, Taken};
use taskbell_core::{Error, Registry, Result, text};

use super::output::Format;
use super::table::Fields;
use super::{Change, Terminal};

/// The arguments of `import openclaw`.
#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// OpenClaw's state dir [default: ~/.openclaw]
    #[arg(env = "OPENCLAW_STATE_DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Imports an OpenClaw state dir into `registry`, and says what was taken and what was not.
    pub async fn import_openclaw(
        &mut self,
        registry: &Registry,
        args: ImportArgs,
    ) -> Result<ExitCode> {
        let dir = args
            .dir
            .or_else(|| Some(std::env::home_dir()?.join(".openclaw")));
        let dir = dir.ok_or_else(|| {
            Error::Invalid("cannot find your home folder; name OpenClaw's state dir".into())
        })?;
        let import = registry.file().import_openclaw(dir).await?;
        self.change = Some(Change::Written);
        self.out
            .answer(args.format, &import, describe)
            .map(|()| ExitCode::SUCCESS)
    }
}

fn describe(import: &Import) -> String {
    let mut fields = Fields::default();
    for (label, taken) in [
        ("Tasks", import.tasks),
        ("Flows", import.flows),
        ("Routes", import.routes),
    ] {
        let Taken {
            added,
            updated,
            unchanged,
            ..
        } = taken;
        fields.add(
            label,
            format!("{added} added · {updated} updated · {unchanged} unchanged"),
        );
    }
    for Skipped {
        kind, id, reason, ..
    } in &import.skipped
    {
        fields.add(
            "Skipped",
            format!("{kind} {}: {reason}", text::one_line(id)),
        );
    }
    fields.finish()
}
