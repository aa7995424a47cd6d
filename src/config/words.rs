//! An account's `language` and `words_file`. A fault in either is only a warning, so that it costs no notice.

use std::path::{Path, PathBuf};

use taskbell_core::message::Words;

use super::paths::anchored;

/// The words that are sound, and a line for each fault.
pub(super) fn resolve(
    language: Option<String>,
    file: Option<PathBuf>,
    folder: &Path,
) -> (Words, Vec<String>) {
    let (mut words, mut faults) = match language.as_deref().map(Words::of) {
        Some(Err(unknown)) => (
            Words::default(),
            vec![format!("English is used, since {unknown}")],
        ),
        known => (known.and_then(Result::ok).unwrap_or_default(), Vec::new()),
    };
    if let Some(file) = file.map(|file| anchored(&file, folder)) {
        let found = match super::read(&file) {
            Ok(fluent) => words
                .replace(&fluent)
                .iter()
                .map(ToString::to_string)
                .collect(),
            Err(cause) => vec![format!("cannot read it: {cause}")],
        };
        let located = |fault| {
            format!(
                "{}: {fault}; the built-in words are used instead",
                file.display()
            )
        };
        faults.extend(found.into_iter().map(located));
    }
    (words, faults)
}
