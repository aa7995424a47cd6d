use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;

use taskbell_core::TaskId;

use super::{CURRENT, End, KEPT, Logs};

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
