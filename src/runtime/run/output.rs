//! What is kept of a job's output: all of it in the log, and its end in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use taskbell_core::text::Held;
use taskbell_core::{Redactor, Text};

use super::summary::{LINE, SummaryPicker, last_line};
use crate::runtime::process::logs::LogWriter;
use crate::runtime::process::tail::{self, REACH, WINDOW};
use crate::runtime::warn;

/// Each is searched for secrets by itself, since the other may speak in the middle of one.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Clones share one output. The values of secret variables are taken out as it comes in, since whoever reads the log
/// later does not know them.
#[derive(Clone)]
pub struct Output(Arc<Mutex<Kept>>);

struct Kept {
    redactor: Redactor,
    held: [Held; 2],
    log: Option<LogWriter>,
    picker: Option<SummaryPicker>,
    /// The end of what came up to the last line that taskbell wrote, as text, so that such lines keep their phrases.
    earlier: Text,
    /// What came since.
    end: VecDeque<u8>,
    is_cut: bool,
    has_changed: bool,
}

impl Kept {
    fn tail(&mut self) -> Text {
        let end = tail::readable(self.end.make_contiguous(), self.is_cut, &self.redactor);
        self.after_earlier(end.into())
    }

    fn after_earlier(&self, more: Text) -> Text {
        let parts = [self.earlier.clone(), more];
        Text::join(parts.into_iter().filter(|part| !part.is_empty()), "\n")
    }
}

impl Output {
    pub fn new(log: Option<LogWriter>, redactor: &Redactor) -> Self {
        Self(Arc::new(Mutex::new(Kept {
            redactor: redactor.clone(),
            held: Default::default(),
            log,
            picker: None,
            earlier: Text::default(),
            end: VecDeque::new(),
            is_cut: false,
            has_changed: false,
        })))
    }

    pub fn picking(self, picker: Option<SummaryPicker>) -> Self {
        self.kept().picker = picker;
        self
    }

    /// What the picker has found, if there is one.
    pub fn picked(&self) -> Option<String> {
        self.settle();
        let mut kept = self.kept();
        kept.picker.take()?.finish(&kept.redactor)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For an agent whose environment is not ours.
    #[cfg(feature = "acp")]
    pub fn redact_with(&self, redactor: &Redactor) {
        self.kept().redactor = redactor.clone();
    }

    pub fn append(&self, stream: Stream, bytes: &[u8]) {
        self.take(stream, |held, redactor| held.pass(bytes, redactor));
    }

    /// Takes in what was held back, as no more of it will come.
    fn settle(&self) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            self.take(stream, Held::finish);
        }
    }

    fn take(&self, stream: Stream, release: impl FnOnce(&mut Held, &Redactor) -> Vec<u8>) {
        let mut kept = self.kept();
        let Kept { held, redactor, .. } = &mut *kept;
        let bytes = &release(&mut held[stream as usize], redactor);
        let logged = kept.log.as_mut().map_or(Ok(()), |log| log.append(bytes));
        kept.is_cut |= kept.end.len() + bytes.len() > REACH;
        kept.end.extend(&bytes[bytes.len().saturating_sub(REACH)..]);
        let excess = kept.end.len().saturating_sub(REACH);
        kept.end.drain(..excess);
        kept.has_changed = true;
        if let Some(picker) = &mut kept.picker {
            picker.read(bytes);
        }
        if let Err(error) = logged {
            drop(kept);
            self.close_log();
            warn(format_args!(
                "the rest of the output is not logged: {error}"
            ));
        }
    }

    /// Appends a line that taskbell has written.
    pub fn append_line(&self, line: &Text) {
        let before = self.tail();
        self.append(Stream::Stdout, format!("{line}\n").as_bytes());
        let mut kept = self.kept();
        let line = line.map(|it| kept.redactor.redact(it)).excerpt(LINE);
        kept.earlier = before.tail(WINDOW);
        kept.earlier = kept.after_earlier(line);
        (kept.end, kept.is_cut) = (VecDeque::new(), false);
    }

    pub fn close(&self) {
        self.settle();
        self.close_log();
    }

    fn close_log(&self) {
        let log = self.kept().log.take();
        if let Some(Err(error)) = log.map(LogWriter::close) {
            warn(format_args!("the log could not be trimmed: {error}"));
        }
    }

    /// The last line, if anything was printed since the last call.
    pub fn progress(&self) -> Option<Text> {
        let mut kept = self.kept();
        std::mem::take(&mut kept.has_changed).then_some(())?;
        let (mut end, is_cut) = (Vec::from(kept.end.clone()), kept.is_cut);
        end.extend(kept.held.iter().flat_map(Held::harmless));
        let (own, redactor) = (kept.earlier.last_line(), kept.redactor.clone());
        // Drawing it takes a while, and the job must not wait for that.
        drop(kept);
        let end = tail::readable(tail::without_unfinished_token(&end), is_cut, &redactor);
        last_line(&end).map(Text::from).or(own)
    }

    /// The end of the output, redacted.
    pub fn tail(&self) -> Text {
        self.settle();
        self.kept().tail()
    }
}
