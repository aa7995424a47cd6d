//! Whether a summary or a reply is Markdown.

use super::block::Block;
use super::macros::named_enum;
use super::phrase::Text;

named_enum! {
    /// How a summary or a reply is written. An error, progress and output are always plain text.
    #[derive(Default)]
    pub enum TextFormat as "format" {
        /// Shown as it is.
        #[default]
        Text = "text",
        /// Shown with the platform's own bold, code, lists and links.
        Markdown = "markdown",
    }
}

impl TextFormat {
    /// `text`, written in this format, as a part of a message.
    pub fn block(self, text: impl Into<String>) -> Block {
        match self {
            Self::Text => Block::Text(text.into()),
            Self::Markdown => Block::Markdown(text.into()),
        }
    }

    /// `text` without this format's markup.
    pub fn plain(self, text: &str) -> String {
        match self {
            Self::Text => text.into(),
            Self::Markdown => self.block(text).cleaned().text().into(),
        }
    }
}

/// Markdown that shows `sentences` as they are, for putting before what an agent wrote. Each line starts with a word.
pub fn as_markdown(sentences: &Text) -> Text {
    // Programs read a summary too, so there is no backslash where none is needed.
    if *sentences == TextFormat::Markdown.plain(sentences) {
        return sentences.into();
    }
    let escaped = |c: char| {
        "\\*_~`[]<&|"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    sentences.map(|piece| piece.chars().flat_map(escaped).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_escaped_only_if_they_would_be_read_as_markup() {
        assert_eq!(
            as_markdown(&"Refused: rm my_file *.o".into()),
            "Refused: rm my_file *.o"
        );
        let sentences = "Refused: cat `ls` __init__.py [a](b) &amp; \\*\nFailed: a*b*c";
        assert_eq!(
            TextFormat::Markdown.plain(&as_markdown(&sentences.into())),
            sentences
        );
    }
}
