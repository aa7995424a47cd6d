//! What taskbell says in a chat, as data. Each adapter renders it natively.

mod attachment;
mod block;
mod button;
mod markdown;
mod rich;
mod row;
pub mod to_markdown;
mod words;

use std::fmt;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{MessageId, UserId, named};
use crate::phrase;
use crate::text;

pub use self::attachment::{Attachment, Attachments, Image, LeftOut, LocalFile, Omission};
use self::block::MARKUP_PER_BLOCK;
pub use self::block::{Block, TextFormat, as_markdown};
pub use self::button::{Button, Buttons};
pub use self::rich::{Line, Rich, Role, Span};
pub use self::row::{Layout, Row, ShownRow, Tone};
pub use self::words::Words;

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
    /// No message that is stored has any.
    #[serde(skip)]
    rows: row::Rows,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tone: Option<Tone>,
    #[serde(skip)]
    refreshed_by: Option<String>,
    /// Chosen at each attempt, since a notice can be sent elsewhere.
    #[serde(skip)]
    addressee: Addressee,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    quiet: bool,
    #[serde(skip)]
    may_be_a_repeat: bool,
    /// The action that shows it again, if it is for the asker alone. Only a reply can be, so it is never stored.
    #[serde(skip)]
    private: Option<String>,
    /// The note that asks for a reply, and the button that can take its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply_hint: Option<(Block, Button)>,
}

impl Message {
    /// The most that any message weighs. A platform with less room says so in its `Capabilities`.
    pub const BUDGET: usize = 2000;
    /// The least that a platform can ask for.
    pub(crate) const MIN_BUDGET: usize = 500;
    /// The room an adapter has for its own markup and line breaks around each block.
    pub const MARKUP_PER_BLOCK: usize = MARKUP_PER_BLOCK;
    /// The most blocks in a message.
    pub const MAX_BLOCKS: usize = 40;

    const REPEAT: usize = 100;
    const UNFOLDED_LINES: usize = 4;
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
            rows: row::Rows::default(),
            tone: None,
            refreshed_by: None,
            addressee: Addressee::default(),
            quiet: false,
            may_be_a_repeat: false,
            private: None,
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

    /// Each block as `render` writes it, on a line of its own, with an empty one before a title.
    pub fn laid_out(&self, render: impl Fn(&Block) -> String) -> String {
        Block::laid_out(&self.blocks, render)
    }

    /// How its subject stands, if it has one.
    pub fn tone(&self) -> Option<Tone> {
        self.tone
    }

    /// Sets [`Message::tone`].
    #[must_use]
    pub fn in_tone(mut self, tone: Tone) -> Self {
        self.tone = Some(tone);
        self
    }

    /// The action that draws it again, if it is a page of a board that goes out of date.
    pub fn refreshed_by(&self) -> Option<&str> {
        self.refreshed_by.as_deref()
    }

    pub(crate) fn refreshing_by(mut self, action: String) -> Self {
        self.refreshed_by = Some(action);
        self
    }

    /// Whether `block` is a failure's long output, which a platform that can fold text shows only the start of.
    pub fn folds(&self, block: &Block) -> bool {
        let is_long =
            matches!(block, Block::Output(it) if it.lines().count() > Self::UNFOLDED_LINES);
        is_long && self.tone == Some(Tone::Bad)
    }

    /// The lines of buttons. One that belongs to a [`Row`] names it in its label.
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

    /// Whether it answers one person, and is to be shown to nobody else where the platform can do that.
    pub fn is_private(&self) -> bool {
        self.private.is_some()
    }

    /// Sets [`Message::is_private`]. A button with the action `again` gives whoever presses it their own such message.
    #[must_use]
    pub fn privately(self, again: String) -> Self {
        Self {
            private: Some(again),
            ..self
        }
    }

    /// What everyone can be shown in place of a private message, on a platform that answers only a press in private.
    pub fn stand_in(&self, words: &Words) -> Option<Self> {
        let show = Button::new(&words.say(phrase!("button-show")), self.private.clone()?);
        Some(Self::plain(words.say(phrase!("private-stand-in"))).with_buttons([show]))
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

    /// Whether any of its buttons is a host's.
    pub(crate) fn has_host_buttons(&self) -> bool {
        self.buttons.iter().flatten().any(|button| button.host)
    }

    /// The same for a chat that takes none of a host's buttons. Their links become lines of text.
    pub(crate) fn without_host_buttons(mut self, budget: usize) -> Self {
        let rows = self.buttons.iter_mut();
        let hosts = Vec::from_iter(rows.flat_map(|row| row.extract_if(.., |button| button.host)));
        self.buttons.retain(|row| !row.is_empty());
        let as_line = |it: Button| Some(Block::Text(format!("{}: {}", it.label, it.url?)));
        let lines = hosts.into_iter().filter_map(as_line);
        lines.fold(self, |message, line| message.extended(budget, line))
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
        self.may_be_a_repeat = true;
        self
    }

    pub(crate) fn may_be_a_repeat(&self) -> bool {
        self.may_be_a_repeat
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

/// When a notice in a group pings the person who asked.
#[apply(named)]
pub enum Mention {
    /// However the task ends.
    Always,
    /// Only when it needs them.
    Failures,
    /// Not at all.
    Never,
}

/// Whom a new message is for, within its conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Addressee {
    /// The one user to ping. The id is a caller's, so an adapter leaves out one that its platform could not have.
    pub user: Option<UserId>,
    /// The message that this one answers. If the platform refuses that, the outbox sends again without it.
    pub reply_to: Option<MessageId>,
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
