//! What taskbell says in a chat, as data. Each adapter renders it natively.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::requester::Addressee;
use super::text;

/// One chat message.
///
/// It always fits on every platform, so adapters never cut: its text, escaped as in [`text::weight`], plus
/// [`Message::MARKUP_PER_BLOCK`] for each block, is at most [`Message::BUDGET`]. No block is empty, and all text is
/// [`text::inert`]. The text is literal: an adapter must keep it from formatting or mentioning anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    blocks: Vec<Block>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    buttons: Vec<Vec<Button>>,
    /// Chosen at each attempt, since a notice can be sent elsewhere.
    #[serde(skip)]
    addressee: Addressee,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    quiet: bool,
    /// The note that asks for a reply, and the button that can take its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply_hint: Option<(Block, Button)>,
}

/// A button under a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Button {
    /// What it says: at most 40 UTF-16 units.
    pub label: String,
    /// What comes back when it is pressed: at most 64 bytes, and unique in its message.
    pub action: String,
}

impl Button {
    /// A button whose `action` is the text that would follow `/tasks` to do the same.
    pub fn new(label: &str, action: impl Into<String>) -> Self {
        Self {
            label: text::head(&text::one_line(label), 40),
            action: action.into(),
        }
    }
}

impl Message {
    /// The most that any message weighs. A platform with less room says so in its `Capabilities`.
    pub const BUDGET: usize = 2000;
    /// The least that a platform can ask for.
    const MIN_BUDGET: usize = 500;
    /// The room an adapter has for its own markup and line breaks around each block.
    pub const MARKUP_PER_BLOCK: usize = super::block::MARKUP_PER_BLOCK;
    /// The most blocks in a message.
    pub const MAX_BLOCKS: usize = 40;

    const REPEAT: usize = 100;
    const MAX_BUTTON_ROWS: usize = 5;
    const MAX_BUTTONS_PER_ROW: usize = 5;

    /// A message of these blocks. If they are too long, the longest are cut: output keeps its end, the rest its start.
    pub fn new(blocks: impl IntoIterator<Item = Block>) -> Self {
        Self::within(Self::BUDGET, blocks)
    }

    /// What the content of a message of at most `budget` may weigh, leaving room to mark a repeat.
    pub(crate) fn room_in(budget: usize) -> usize {
        budget.clamp(Self::MIN_BUDGET, Self::BUDGET) - Self::REPEAT
    }

    /// As [`Self::new`], for a platform with less room.
    pub(crate) fn within(budget: usize, blocks: impl IntoIterator<Item = Block>) -> Self {
        let cleaned = blocks
            .into_iter()
            .map(|block| block.cleaned())
            .filter(|block| !block.text().is_empty());
        let mut blocks: Vec<Block> = cleaned.take(Self::MAX_BLOCKS - 1).collect();
        let mut room = Self::room_in(budget) - blocks.len() * Self::MARKUP_PER_BLOCK;
        let mut shortest_first: Vec<&mut Block> = blocks.iter_mut().collect();
        shortest_first.sort_by_cached_key(|block| block.weight());
        let count = shortest_first.len();
        for (done, block) in shortest_first.into_iter().enumerate() {
            block.cut(room / (count - done));
            room = room.saturating_sub(block.content_weight());
        }
        Self {
            blocks,
            buttons: Vec::new(),
            addressee: Addressee::default(),
            quiet: false,
            reply_hint: None,
        }
    }

    /// A message of plain prose.
    pub fn plain(text: impl Into<String>) -> Self {
        Self::new([Block::Text(text.into())])
    }

    /// Adds a row of buttons. A message holds five rows of five.
    #[must_use]
    pub fn with_buttons(mut self, row: impl IntoIterator<Item = Button>) -> Self {
        let row: Vec<Button> = row.into_iter().take(Self::MAX_BUTTONS_PER_ROW).collect();
        if !row.is_empty() && self.buttons.len() < Self::MAX_BUTTON_ROWS {
            self.buttons.push(row);
        }
        self
    }

    /// The blocks, top to bottom.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The rows of buttons.
    pub fn buttons(&self) -> &[Vec<Button>] {
        &self.buttons
    }

    /// Whom it pings and what it answers. Neither is part of its text.
    pub fn addressee(&self) -> &Addressee {
        &self.addressee
    }

    /// Sets [`Message::addressee`].
    #[must_use]
    pub fn addressed(self, addressee: Addressee) -> Self {
        Self { addressee, ..self }
    }

    /// Whether it should arrive without a sound, where the platform can do that.
    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Sets [`Message::is_quiet`].
    #[must_use]
    pub fn quietly(self) -> Self {
        Self {
            quiet: true,
            ..self
        }
    }

    /// Says that its block `hint` asks for a reply, which a [`Button::REPLY`] with this label could ask for too.
    #[must_use]
    pub fn awaiting_reply(self, hint: Block, label: &str) -> Self {
        Self {
            reply_hint: Some((hint.cleaned(), Button::new(label, Button::REPLY))),
            ..self
        }
    }

    /// If it asks for a reply, the same for a conversation in which none is heard: with a further row for that button.
    pub fn with_reply_button(&self) -> Option<Self> {
        let mut message = self.clone();
        let (hint, button) = message.reply_hint.take()?;
        message.blocks.retain(|block| *block != hint);
        message.buttons.push(vec![button]);
        Some(message)
    }

    /// With one more block at its end, for which the others are cut if need be.
    pub(crate) fn extended(mut self, budget: usize, block: Block) -> Self {
        self.blocks = Self::within(budget, self.blocks.drain(..).chain([block])).blocks;
        self
    }

    /// With `note` in the room that is kept for it.
    pub(crate) fn marked_as_repeat(mut self, note: &str) -> Self {
        let note = text::excerpt(note, Self::REPEAT - Self::MARKUP_PER_BLOCK);
        self.blocks.push(Block::Note(note));
        self
    }
}

/// The message as plain text, a block to a line.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .blocks
                .iter()
                .map(Block::text)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_long_blocks_are_cut() {
        let long = format!("start {} end", "x".repeat(9000));
        let message = Message::new([
            Block::Title("a_b <c>".into()),
            Block::Text(long.clone()),
            Block::Output(long),
        ]);
        let [title, text, output] = message.blocks() else {
            panic!("{message:?}")
        };
        assert_eq!(title.text(), "a_b <c>");
        assert!(text.text().starts_with("start") && text.text().ends_with('…'));
        assert!(output.text().starts_with('…') && output.text().ends_with("end"));
    }

    proptest::proptest! {
        #[test]
        fn any_blocks_fit_even_as_a_repeat(texts in proptest::collection::vec("(\\PC|[&\n]){0,300}", 0..50)) {
            let message = Message::new(texts.into_iter().map(Block::Text)).marked_as_repeat(&"&".repeat(99));
            assert!(message.blocks().iter().map(Block::weight).sum::<usize>() <= Message::BUDGET);
            assert!(message.blocks().len() <= Message::MAX_BLOCKS);
        }
    }
}
