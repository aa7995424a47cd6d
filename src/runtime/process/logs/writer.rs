use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use taskbell_core::TaskId;

use super::{CURRENT, KEPT, Logs, OLDER};
use crate::runtime::process::open_private;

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

#[cfg(feature = "http")]
impl Logs {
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
