//! What is kept of a job's output: all of it in the log, and its end in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use taskbell_core::Redactor;

use super::summary::{SummaryPicker, last_line};
use crate::runtime::process::logs::LogWriter;
use crate::runtime::process::tail::{self, REACH};
use crate::runtime::warn;

/// Clones share one output.
#[derive(Clone)]
pub struct Output(Arc<Mutex<Kept>>);

struct Kept {
    log: Option<LogWriter>,
    picker: Option<SummaryPicker>,
    end: VecDeque<u8>,
    is_cut: bool,
    has_news: bool,
}

impl Output {
    pub fn new(log: Option<LogWriter>) -> Self {
        Self(Arc::new(Mutex::new(Kept {
            log,
            picker: None,
            end: VecDeque::new(),
            is_cut: false,
            has_news: false,
        })))
    }

    pub fn picking(self, picker: Option<SummaryPicker>) -> Self {
        self.kept().picker = picker;
        self
    }

    /// What the picker has found, if there is one.
    pub fn picked(&self, redactor: &Redactor) -> Option<String> {
        self.kept().picker.take()?.finish(redactor)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn append(&self, bytes: &[u8]) {
        let mut kept = self.kept();
        let logged = kept.log.as_mut().map_or(Ok(()), |log| log.append(bytes));
        kept.is_cut |= kept.end.len() + bytes.len() > REACH;
        kept.end.extend(&bytes[bytes.len().saturating_sub(REACH)..]);
        let excess = kept.end.len().saturating_sub(REACH);
        kept.end.drain(..excess);
        kept.has_news = true;
        if let Some(picker) = &mut kept.picker {
            picker.read(bytes);
        }
        if let Err(error) = logged {
            drop(kept);
            self.close();
            warn(format_args!(
                "the rest of the output is not logged: {error}"
            ));
        }
    }

    /// Closes the log.
    pub fn close(&self) {
        let log = self.kept().log.take();
        if let Some(Err(error)) = log.map(LogWriter::close) {
            warn(format_args!("the log could not be trimmed: {error}"));
        }
    }

    /// The last line, if anything was printed since the last call.
    pub fn progress(&self, redactor: &Redactor) -> Option<String> {
        let (end, is_cut) = {
            let mut kept = self.kept();
            std::mem::take(&mut kept.has_news)
                .then(|| (Vec::from(kept.end.clone()), kept.is_cut))?
        };
        last_line(&tail::readable(
            tail::without_unfinished_token(&end),
            is_cut,
            redactor,
        ))
    }

    /// The end of the output, redacted.
    pub fn tail(&self, redactor: &Redactor) -> String {
        let mut kept = self.kept();
        let is_cut = kept.is_cut;
        tail::readable(kept.end.make_contiguous(), is_cut, redactor)
    }
}
