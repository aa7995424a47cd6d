//! Reading values from text. `Error` holds ids and records, so they cannot name it: they refuse with a [`BadInput`].

/// Why some input is refused, in one line that says what to do.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadInput {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
}

/// What `FromStr` does, for the types that `from_str.rs` lists.
pub(crate) trait Parse: Sized {
    fn parse(text: &str) -> Result<Self, BadInput>;
}
