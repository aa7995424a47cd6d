//! How far polling may confirm. An offset confirms every update before it, so one slow update holds back the rest.

use std::collections::BTreeMap;

/// The most updates that one poll returns. With this many unconfirmed, no newer one can be seen.
const WINDOW: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// An earlier link took it and did not finish.
    Abandoned,
    Taken,
    /// The command has had its effect, and only the reply is still on its way.
    Handled,
    Answered,
}

/// The updates that Telegram still holds, by id.
///
/// A highest id would not do: after a quiet week, Telegram starts again from a random one.
#[derive(Default)]
pub(super) struct Unconfirmed(BTreeMap<i32, Stage>);

impl Unconfirmed {
    /// The update that must not be confirmed yet. A slow reply is waited for until it would keep other chats out.
    pub fn first_open(&self) -> Option<i32> {
        let enough = if self.0.len() < WINDOW {
            Stage::Answered
        } else {
            Stage::Handled
        };
        let mut updates = self.0.iter();
        updates.find_map(|(id, stage)| (*stage < enough).then_some(*id))
    }

    /// The offset that confirms all it may.
    pub fn offset(&self) -> Option<i32> {
        self.first_open()
            .or_else(|| self.0.keys().next_back().map(|last| last.saturating_add(1)))
    }

    /// Has whatever an earlier link left unanswered taken again.
    pub fn rewind(&mut self) {
        let unanswered = self
            .0
            .values_mut()
            .filter(|stage| **stage < Stage::Answered);
        unanswered.for_each(|stage| *stage = Stage::Abandoned);
    }

    /// Forgets what a poll at `offset` confirmed. What was abandoned has come again with it, or has expired.
    pub fn polled(&mut self, offset: Option<i32>) {
        self.0
            .retain(|id, stage| Some(*id) >= offset && *stage != Stage::Abandoned);
    }

    /// Whether this update is new.
    pub fn take(&mut self, id: i32) -> bool {
        let known = self.0.len();
        self.0.entry(id).or_insert(Stage::Taken);
        self.0.len() > known
    }

    pub fn advance(&mut self, id: i32, stage: Stage) {
        self.0.entry(id).and_modify(|known| *known = stage);
    }
}
