//! `taskbell tasks logs`: a task's output.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use taskbell_core::text;

use crate::runtime::app::App;
use crate::runtime::process::logs::{LogReader, Logs};
use crate::runtime::process::{screen, unblock};
use crate::runtime::warn;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
/// An unfinished line is drawn again whenever it grows, until it has this many bytes.
const LONGEST_REDRAWN: usize = 64 * 1024;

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
    let mut view = View::default();
    loop {
        let is_last = !follow || !task.is_active();
        (reader, view) = unblock(move || {
            print_new_output(&mut reader, &mut view, is_last).map(|()| (reader, view))
        })
        .await?;
        if is_last {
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
fn print_new_output(reader: &mut LogReader, view: &mut View, is_last: bool) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    if stdout.is_terminal() {
        reader.copy_to(&mut view.unsettled)?;
        stdout.write_all(view.advance(is_last).as_bytes())?;
    } else {
        reader.copy_to(&mut stdout)?;
    }
    stdout.flush()
}

/// A log as text, for a terminal on which nothing can be taken back.
#[derive(Default)]
struct View {
    /// The log from the start of its unfinished line.
    unsettled: Vec<u8>,
    /// What has been printed of that line.
    printed: String,
}

impl View {
    /// What to print next.
    fn advance(&mut self, is_last: bool) -> String {
        let finished = self
            .unsettled
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        let is_all = is_last || self.unsettled.len() - finished > LONGEST_REDRAWN;
        let unfinished = self.unsettled.split_off(if is_all {
            self.unsettled.len()
        } else {
            finished
        });
        let settled = std::mem::replace(&mut self.unsettled, unfinished);

        let mut shown = screen::shown(&String::from_utf8_lossy(&settled));
        let breaks = settled
            .iter()
            .rev()
            .take_while(|byte| byte.is_ascii_whitespace());
        let breaks = breaks.filter(|&&byte| byte == b'\n').count();
        shown.push_str(&"\n".repeat(breaks.max(usize::from(!shown.is_empty()))));
        // The last character may be only half written.
        let unfinished = String::from_utf8_lossy(&self.unsettled);
        let unfinished = screen::shown(unfinished.trim_end_matches(char::REPLACEMENT_CHARACTER));
        shown.push_str(&unfinished);

        let printed = std::mem::replace(&mut self.printed, unfinished);
        match shown.strip_prefix(&printed) {
            Some(rest) => rest.to_owned(),
            None => format!("\n{shown}"),
        }
    }
}
