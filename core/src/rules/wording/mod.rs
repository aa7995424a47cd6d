//! The words of taskbell's messages, as functions of tasks and a [`Style`].

mod board_words;
mod digest;
mod notice;
mod phrases;
mod progress;
mod question;
mod style;

pub(crate) use digest::{digest, is_digestible};
pub use notice::details;
pub(crate) use notice::{card, notice, outcome_line};
pub(crate) use question::{as_option, question, question_pages, rejection};
pub use style::Style;
