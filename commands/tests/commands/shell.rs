use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use serde_json::Value;
use taskbell_commands::Ledger;
use taskbell_commands::terminal::{
    ImportArgs, MaintenanceArgs, Screen, StatusArgs, TasksCommand, Terminal,
};
use taskbell_core::base::ManualClock;
use taskbell_core::{Registry, Result, Timestamp};
use tempfile::TempDir;

/// Where every shell's clock starts.
pub const NOW: i64 = 1_798_218_000_000;

#[derive(Parser)]
enum Line {
    #[command(flatten)]
    Tasks(TasksCommand),
    Maintenance(MaintenanceArgs),
    Status(StatusArgs),
    Import(ImportArgs),
}

/// An empty ledger, and the commands of `taskbell tasks` on it, with `status` and `import` among them.
pub struct Shell {
    pub registry: Registry,
    pub clock: Arc<ManualClock>,
    pub screen: Screen,
    _dir: TempDir,
}

impl Shell {
    pub fn new() -> Self {
        let (dir, clock) = (
            tempfile::tempdir().unwrap(),
            Arc::new(ManualClock::new(Timestamp::from_millis(NOW))),
        );
        let registry = Registry::builder(dir.path()).clock(clock.clone()).build();
        Self {
            registry,
            clock,
            screen: Screen::default(),
            _dir: dir,
        }
    }

    pub async fn run(&self, args: &[&str], out: &mut (dyn Write + Send)) -> Result<ExitCode> {
        let ledger = Ledger::Local(self.registry.clone());
        let mut terminal = Terminal::new(&ledger, out).screen(self.screen);
        match Line::try_parse_from([&["tasks"], args].concat()).unwrap() {
            Line::Tasks(command) => terminal.tasks(command).await,
            Line::Maintenance(args) => terminal.maintenance(&self.registry, args).await,
            Line::Status(args) => terminal.status(args, &[]).await,
            Line::Import(args) => terminal.import_openclaw(&self.registry, args).await,
        }
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub async fn ok(&self, args: &[&str]) -> String {
        let mut out = Vec::new();
        assert_eq!(
            self.run(args, &mut out).await.unwrap(),
            ExitCode::SUCCESS,
            "{args:?}"
        );
        String::from_utf8(out).unwrap().trim_end().to_owned()
    }

    pub async fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat()).await).unwrap()
    }

    pub async fn import(&self, dir: &Path) -> Value {
        self.json(&["import", dir.to_str().unwrap()]).await
    }
}

/// One field of each element of a JSON array.
pub fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    array
        .as_array()
        .unwrap()
        .iter()
        .map(|element| element[field].as_str().unwrap())
        .collect()
}
