//! Each task's raw output. It is written to `<id>.log`, which when full becomes `<id>.old`.

mod budget;
#[cfg(feature = "cli")]
mod reader;
#[cfg(feature = "cli")]
mod writer;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use taskbell_core::{Redactor, TaskId, Text};

#[cfg(feature = "cli")]
pub use self::{reader::LogReader, writer::LogWriter};
use super::tail;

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
