//! A task's summary, without its markup.

use super::phrase::Text;
use super::task::Task;

impl Task {
    /// [`Task::gist`] without markup, for a line among others.
    pub fn plain_gist(&self) -> Option<Text> {
        let gist = self.gist()?;
        let format = self
            .format
            .filter(|_| Some(gist) == self.terminal_summary.as_ref());
        Some(gist.map(|gist| format.unwrap_or_default().plain(gist)))
    }

    /// Removes its summary, and returns it without markup.
    pub(crate) fn take_plain_summary(&mut self) -> Option<Text> {
        let format = self.format.take().unwrap_or_default();
        Some(self.terminal_summary.take()?.map(|it| format.plain(it)))
    }
}
