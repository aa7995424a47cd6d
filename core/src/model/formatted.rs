//! A task's summary, read in its format.

use super::block::Block;
use super::task::{LateResult, Task};

impl Task {
    /// Its summary, as a part of a message.
    pub fn summary_block(&self) -> Option<Block> {
        Some(
            self.format
                .unwrap_or_default()
                .block(self.terminal_summary.as_ref()?),
        )
    }

    /// [`Task::gist`] without markup, for a line among others.
    pub fn plain_gist(&self) -> Option<String> {
        let gist = self.gist()?;
        let format = self
            .format
            .filter(|_| Some(gist) == self.terminal_summary.as_deref());
        Some(format.unwrap_or_default().plain(gist))
    }

    /// Removes its summary, and returns it without markup.
    pub(crate) fn take_plain_summary(&mut self) -> Option<String> {
        let format = self.format.take().unwrap_or_default();
        Some(format.plain(&self.terminal_summary.take()?))
    }
}

impl LateResult {
    /// Its summary, as a part of a message.
    pub fn summary_block(&self) -> Option<Block> {
        Some(
            self.format
                .unwrap_or_default()
                .block(self.summary.as_ref()?),
        )
    }
}
