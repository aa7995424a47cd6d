//! Each task's raw output. It is written to `<id>.log`, which when full becomes `<id>.old`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use taskbell_commands::Ledger;
use taskbell_core::{Error, Redactor, Registry, Result, Status, TaskId, Text};

use super::{files_in, open_private, tail, unblock};

const CURRENT: &str = "log";
const OLDER: &str = "old";
/// How much of one task's output is kept.
const KEPT: u64 = 10 << 20;

/// The folder of logs.
#[derive(Clone, Debug)]
pub struct Logs {
    dir: PathBuf,
}

/// The end of a log, at most as long as was asked for.
struct End {
    older: Option<File>,
    current: File,
    is_cut: bool,
}

impl Logs {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("tasks/logs"),
        }
    }

    fn path(&self, task: &TaskId, part: &str) -> PathBuf {
        self.dir.join(format!("{task}.{part}"))
    }

    fn open_end(&self, task: &TaskId, length: u64) -> io::Result<End> {
        let mut older = File::open(self.path(task, OLDER)).ok();
        let mut current = File::open(self.path(task, CURRENT))?;
        let (mut wanted, mut is_cut) = (length, false);
        for part in std::iter::once(&mut current).chain(&mut older) {
            let size = part.metadata()?.len();
            is_cut |= part.seek(SeekFrom::Start(size.saturating_sub(wanted)))? > 0;
            wanted = wanted.saturating_sub(size);
        }
        Ok(End {
            older,
            current,
            is_cut,
        })
    }

    /// The last `length` bytes, and whether there were more.
    fn read_end(&self, task: &TaskId, length: u64) -> Option<(Vec<u8>, bool)> {
        let End {
            older,
            current,
            is_cut,
        } = self.open_end(task, length).ok()?;
        let mut end = Vec::new();
        for part in older.into_iter().chain([current]) {
            part.take(length).read_to_end(&mut end).ok()?;
        }
        Some((end, is_cut))
    }

    /// All that is kept, as text, redacted.
    pub fn whole(&self, task: &TaskId, is_growing: bool, redactor: &Redactor) -> Option<String> {
        let (log, is_cut) = self.read_end(task, KEPT)?;
        let log = if is_growing {
            tail::without_unfinished_token(&log)
        } else {
            &log
        };
        Some(tail::all_readable(
            log,
            is_cut || self.path(task, OLDER).exists(),
            redactor,
        ))
    }

    /// The last few KiB as text, redacted.
    pub fn tail(&self, task: &TaskId, is_growing: bool, redactor: &Redactor) -> Option<Text> {
        let (end, is_cut) = self.read_end(task, tail::REACH as u64)?;
        if is_growing {
            return Some(
                tail::readable(tail::without_unfinished_token(&end), is_cut, redactor).into(),
            );
        }
        let shown = tail::readable(&end, is_cut, redactor);
        if !shown.is_empty() {
            return Some(shown.into());
        }
        let (mut start, log) = (Vec::new(), File::open(self.path(task, CURRENT)).ok()?);
        log.take(tail::WINDOW as u64).read_to_end(&mut start).ok()?;
        Some(tail::last_resort(
            &start,
            self.path(task, OLDER).exists(),
            redactor,
        ))
    }

    pub fn remove(&self, tasks: &[TaskId]) {
        let remove = |path: PathBuf| {
            path.metadata()
                .and_then(|file| std::fs::remove_file(path).map(|()| file.len()))
        };
        let paths = tasks
            .iter()
            .flat_map(|task| [CURRENT, OLDER].map(|part| self.path(task, part)));
        self.account(0, paths.flat_map(remove).sum());
    }
}

/// How far the folder's total may lag behind one log.
const ACCOUNTING_STEP: u64 = 1 << 20;

/// Writes one task's log. No output makes no file.
pub struct LogWriter {
    logs: Logs,
    task: TaskId,
    file: Option<File>,
    current_size: u64,
    older_size: u64,
    accounted: u64,
}

/// How much of a task's output there is.
#[cfg(feature = "http")]
pub struct Extent {
    pub bytes: u64,
    /// Whether its start is gone.
    pub is_cut: bool,
}

#[cfg(feature = "http")]
impl Logs {
    pub fn extent(&self, task: &TaskId) -> Option<Extent> {
        let size = |part| Some(self.path(task, part).metadata().ok()?.len());
        let older = size(OLDER);
        Some(Extent {
            bytes: size(CURRENT)? + older.unwrap_or(0),
            is_cut: older.is_some(),
        })
    }

    /// Adds `more` to a short log, of which the last `kept` bytes stay. Some senders repeat all that they sent before.
    pub fn extend(self, task: TaskId, more: &[u8], kept: usize) -> io::Result<()> {
        let (mut all, _) = self.read_end(&task, kept as u64).unwrap_or_default();
        if more.starts_with(&all) {
            all.clear();
        } else if !all.ends_with(b"\n") {
            all.push(b'\n');
        }
        all.extend_from_slice(more);
        self.remove(std::slice::from_ref(&task));
        if all.len() >= kept {
            // An older part, however short, shows that the start is gone.
            open_private(&self.path(&task, OLDER), File::options().write(true))?;
        }
        let mut log = LogWriter::new(self, task);
        log.append(&all[all.len().saturating_sub(kept)..])
            .and(log.close())
    }
}

impl LogWriter {
    pub fn new(logs: Logs, task: TaskId) -> Self {
        Self {
            logs,
            task,
            file: None,
            current_size: 0,
            older_size: 0,
            accounted: 0,
        }
    }

    pub fn append(&mut self, mut output: &[u8]) -> io::Result<()> {
        while !output.is_empty() {
            if self.current_size == KEPT {
                std::fs::rename(
                    self.logs.path(&self.task, CURRENT),
                    self.logs.path(&self.task, OLDER),
                )?;
                (self.file, self.current_size, self.older_size) = (None, 0, KEPT);
            }
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(open_private(
                    &self.logs.path(&self.task, CURRENT),
                    File::options().append(true),
                )?),
            };
            let (fitting, rest) =
                output.split_at(output.len().min((KEPT - self.current_size) as usize));
            file.write_all(fitting)?;
            self.current_size += fitting.len() as u64;
            output = rest;
        }
        if self.current_size + self.older_size >= self.accounted + ACCOUNTING_STEP {
            self.account();
        }
        Ok(())
    }

    /// Cuts the log down to what is kept.
    pub fn close(mut self) -> io::Result<()> {
        let trimmed = if self.older_size > 0 {
            self.trim_older()
        } else {
            Ok(())
        };
        self.account();
        trimmed
    }

    fn trim_older(&mut self) -> io::Result<()> {
        let path = self.logs.path(&self.task, OLDER);
        let mut older = File::open(&path)?;
        older.seek(SeekFrom::Start(self.current_size))?;
        // A new file, so that whoever is reading the old one is not disturbed.
        std::fs::remove_file(&path)?;
        self.older_size = io::copy(
            &mut older,
            &mut open_private(&path, File::options().write(true))?,
        )?;
        Ok(())
    }

    fn account(&mut self) {
        let size = self.current_size + self.older_size;
        self.logs
            .account(size, std::mem::replace(&mut self.accounted, size));
    }
}

/// Reads one task's log, and follows it as it grows.
pub struct LogReader {
    logs: Logs,
    task: TaskId,
    current: Option<File>,
}

impl LogReader {
    pub fn new(logs: Logs, task: TaskId) -> Self {
        Self {
            logs,
            task,
            current: None,
        }
    }

    /// Whether there has been a log to read.
    pub fn has_found_log(&self) -> bool {
        self.current.is_some()
    }

    /// Copies whatever has been written since the last call.
    pub fn copy_to(&mut self, out: &mut impl Write) -> io::Result<()> {
        let Some(current) = &mut self.current else {
            return self.copy_from_start(out);
        };
        // This is opened first: once it has taken the name, the file that we hold is complete.
        let named = File::open(self.logs.path(&self.task, CURRENT));
        io::copy(current, out)?;
        if let Ok(named) = named
            && named.metadata()?.ino() != current.metadata()?.ino()
        {
            *current = named;
            io::copy(current, out)?;
        }
        Ok(())
    }

    fn copy_from_start(&mut self, out: &mut impl Write) -> io::Result<()> {
        match self.logs.open_end(&self.task, KEPT) {
            Ok(End {
                mut older, current, ..
            }) => older
                .iter_mut()
                .chain([self.current.insert(current)])
                .try_for_each(|part| io::copy(part, out).map(drop)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }
}

const BUDGET: u64 = 1 << 30;
/// Files that have yet to be delivered leave the logs no less than this.
const LEAST_FOR_LOGS: u64 = BUDGET / 10;
const TOTAL_FILE: &str = "total";

struct Log {
    task: TaskId,
    size: u64,
    written: SystemTime,
}

// All logs and files together are kept within a budget. A running total is kept in a file, so that the folder is only
// listed when it is too large.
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
    fn account(&self, now: u64, before: u64) {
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
