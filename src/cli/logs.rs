use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::text;

use super::warn;
use crate::app::App;
use crate::process::logs::{LogReader, Logs};
use crate::process::unblock;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// A task id or its start, a run id, or a session key
    lookup: String,
    /// Keep printing until the task ends
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(app: &App, Args { lookup, follow }: Args) -> anyhow::Result<ExitCode> {
    let ledger = app.ledger()?;
    let mut task = ledger.get(&lookup).await?.task;
    let mut reader = LogReader::new(Logs::new(&app.paths.state_dir), task.task_id.clone());
    loop {
        reader = unblock(move || print_news(&mut reader).map(|()| reader)).await?;
        if !follow || !task.status.is_active() {
            break;
        }
        task = ledger
            .wait(task.task_id.as_str(), FOLLOW_INTERVAL)
            .await?
            .task;
    }
    if !reader.has_found_log() {
        match &task.log_tail {
            Some(tail) => {
                warn("this machine has no log of it; these are the last lines that it reported");
                writeln!(std::io::stdout(), "{}", text::inert(tail).trim_end())?;
            }
            None => warn(format_args!(
                "task {} has no output here",
                task.task_id.short()
            )),
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A pipe or a file gets the bytes as they were. A terminal gets only text, so that old output cannot act on it.
fn print_news(reader: &mut LogReader) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    if stdout.is_terminal() {
        let mut news = Vec::new();
        reader.copy_to(&mut news)?;
        stdout.write_all(text::inert(&String::from_utf8_lossy(&news)).as_bytes())?;
    } else {
        reader.copy_to(&mut stdout)?;
    }
    stdout.flush()
}
