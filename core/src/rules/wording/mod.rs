//! The words of taskbell's messages, as functions of tasks and a [`Style`].

mod board_words;
mod bulletin;
mod buttons;
mod card;
mod continuation;
mod digest;
mod files;
mod jobs;
mod notice;
mod phrases;
mod progress;
mod question;
mod style;

pub(crate) use bulletin::worded;
pub(crate) use card::card;
pub(crate) use continuation::continuable;
pub(crate) use digest::{digest, is_digestible, roundup, total};
pub(crate) use files::{afterword, caption, log_refused, omission};
pub(crate) use notice::{Background, dated, notice};
pub use notice::{details, result_page};
pub use phrases::row_text;
pub(crate) use phrases::{outcome_line, why_it_failed};
pub(crate) use question::{as_option, question, question_pages, rejection};
pub use style::Style;
