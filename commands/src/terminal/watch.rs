//! `tasks watch`: a line for each change.

use std::process::ExitCode;
use std::time::Duration;

use futures_util::StreamExt;
use taskbell_core::view::status_name;
use taskbell_core::work::{Change, ChangeKind, Watch};
use taskbell_core::{Error, Result};

use super::output::{Format, unwritable};
use super::{Terminal, words};

const RETRY: Duration = Duration::from_secs(1);

/// The arguments of `tasks watch`.
#[derive(Debug, clap::Args)]
pub struct WatchArgs {
    /// Only this task
    #[arg(value_name = "TASK")]
    task: Option<String>,
    /// Start after the change with this number, and not from now; with 0, at the oldest
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Prints changes until nobody reads them. `warn` hears of each time that the ledger is lost for a while.
    pub async fn watch(&mut self, args: WatchArgs, warn: impl Fn(Error)) -> Result<ExitCode> {
        let mut watch = Watch::default();
        (watch.after, watch.task) = (args.after, args.task);
        let (mut changes, mut has_warned) = (self.ledger.changes(watch).await?, None);
        while !self.out.is_closed()
            && let Some(change) = changes.next().await
        {
            match change {
                Ok(change) if args.format.json => self
                    .out
                    .line(serde_json::to_string(&change).map_err(unwritable)?)?,
                Ok(change) => self.out.line(line(&change))?,
                Err(Error::Unavailable(why)) => {
                    if has_warned.replace(why.clone()).as_ref() != Some(&why) {
                        warn(Error::Unavailable(format!("{why}; trying again")));
                    }
                    tokio::time::sleep(RETRY).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn line(
    Change {
        seq, kind, task, ..
    }: &Change,
) -> String {
    let Some(task) = task else {
        return format!("{seq:<6} {kind:<8} some changes have been pruned");
    };
    let outcome = match kind {
        ChangeKind::Created | ChangeKind::Started => None,
        ChangeKind::Notice => Some(task.delivery_status.to_string()),
        _ => Some(format!("{}{}", status_name(task), words::gist(task))),
    };
    format!(
        "{seq:<6} {kind:<8} {} {}",
        words::name(task),
        outcome.unwrap_or_default()
    )
    .trim_end()
    .into()
}
