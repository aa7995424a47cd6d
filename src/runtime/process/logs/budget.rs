//! Keeping all logs and files together within their budget. A running total is kept in a file, so that the folder is only
//! listed when it is too large.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

use taskbell_commands::Ledger;
use taskbell_core::{Error, Registry, Result, Status, TaskId};

use super::{CURRENT, Logs, OLDER};
use crate::runtime::process::{files_in, open_private, unblock};

const BUDGET: u64 = 1 << 30;
/// Files that have yet to be delivered leave the logs no less than this.
const LEAST_FOR_LOGS: u64 = BUDGET / 10;
const TOTAL_FILE: &str = "total";

struct Log {
    task: TaskId,
    size: u64,
    written: SystemTime,
}

impl Logs {
    /// Replaces the total, under a lock. `None` is a total that is not known.
    fn change_total(&self, change: impl FnOnce(Option<u64>) -> Option<u64>) -> io::Result<()> {
        let mut file = open_private(
            &self.dir.join(TOTAL_FILE),
            File::options().read(true).write(true),
        )?;
        file.lock()?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        // A fixed width needs no truncation, so a reader without the lock never sees it empty.
        change(text.trim().parse().ok()).map_or(Ok(()), |total| {
            file.write_all_at(format!("{total:20}").as_bytes(), 0)
        })
    }

    /// Notes that some logs went from one size to another. A failure only leaves the total off until the next count.
    pub(super) fn account(&self, now: u64, before: u64) {
        if now != before {
            let _ =
                self.change_total(|total| Some(total?.saturating_add(now).saturating_sub(before)));
        }
    }

    fn total(&self) -> Option<u64> {
        let total = std::fs::read_to_string(self.dir.join(TOTAL_FILE));
        total.ok()?.trim().parse().ok()
    }

    /// Counts the logs if they may be over `budget`, and returns them, oldest first, if they are.
    fn if_over(&self, budget: u64) -> Vec<Log> {
        if self.total().is_some_and(|total| total <= budget) || !self.dir.exists() {
            return Vec::new();
        }
        let mut logs = HashMap::new();
        for path in [CURRENT, OLDER]
            .into_iter()
            .flat_map(|part| files_in(&self.dir, part))
        {
            let task = path
                .file_stem()
                .and_then(|stem| stem.to_str()?.parse::<TaskId>().ok());
            let (Some(task), Ok(file)) = (task, path.metadata()) else {
                continue;
            };
            let written = file.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            logs.entry(task.clone())
                .or_insert(Log {
                    task,
                    size: 0,
                    written,
                })
                .size += file.len();
        }
        let total = logs.values().map(|log| log.size).sum();
        let _ = self.change_total(|_| Some(total));
        let mut logs: Vec<_> = logs.into_values().filter(|_| total > budget).collect();
        logs.sort_by_key(|log| log.written);
        logs
    }

    /// For a machine whose ledger, and so whose files, are elsewhere.
    #[cfg(feature = "cli")]
    pub async fn keep_within_budget(&self, ledger: &Ledger) -> Result<()> {
        self.keep_within(BUDGET, ledger).await
    }

    /// Files that have been delivered go first, since the chat has them.
    pub async fn keep_within_budget_with_files(&self, registry: &Registry) -> Result<()> {
        let logs = self.clone();
        let room = BUDGET.saturating_sub(unblock(move || logs.total()).await.unwrap_or(0));
        let files = registry.attachments().keep_within(room).await?;
        let budget = BUDGET.saturating_sub(files).max(LEAST_FOR_LOGS);
        self.keep_within(budget, &Ledger::Local(registry.clone()))
            .await
    }

    /// Removes the oldest logs of successes, and if that is not enough of other ended tasks.
    async fn keep_within(&self, budget: u64, ledger: &Ledger) -> Result<()> {
        let logs = self.clone();
        let logs = unblock(move || logs.if_over(budget)).await;
        // Clearing goes below the budget, so that the next task does not set it off again.
        let mut excess = logs
            .iter()
            .map(|log| log.size)
            .sum::<u64>()
            .saturating_sub(budget / 10 * 9);
        let (mut doomed, mut failures) = (Vec::new(), Vec::new());
        for log in logs {
            if excess == 0 {
                break;
            }
            match ledger
                .get(log.task.as_str())
                .await
                .map(|detail| detail.task.status())
            {
                Ok(Status::Succeeded) | Err(Error::NotFound(_)) => {
                    excess = excess.saturating_sub(log.size);
                    doomed.push(log.task);
                }
                Ok(status) if status.is_active() => {}
                Ok(_) => failures.push(log),
                Err(error) => return Err(error),
            }
        }
        for log in failures {
            if excess > 0 {
                excess = excess.saturating_sub(log.size);
                doomed.push(log.task);
            }
        }
        if !doomed.is_empty() {
            let logs = self.clone();
            unblock(move || logs.remove(&doomed)).await;
        }
        Ok(())
    }
}
