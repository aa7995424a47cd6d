//! Where a job's name ends, and the length of its pause begins.

use std::time::Duration;

use taskbell_core::base::parse_duration;
use taskbell_core::job::Job;
use taskbell_core::task::Scope;
use taskbell_core::{Error, Registry, Result, phrase, text};

/// Enough for `for 1 day 2 hours 3 minutes 4 seconds`.
const MAX_WORDS_OF_LENGTH: usize = 9;

/// The job with the longest name that `text` starts with, and the duration after that, if any.
pub(super) async fn job_and_length(
    registry: &Registry,
    text: &str,
    reach: Option<Scope>,
) -> Result<(Job, Option<Duration>)> {
    let mut unknown = match registry.jobs().find(text, reach.clone()).await {
        Err(unknown @ Error::NotFound(_)) => unknown,
        found => return Ok((found?, None)),
    };
    let gaps = Vec::from_iter(
        text.rmatch_indices(char::is_whitespace)
            .take(MAX_WORDS_OF_LENGTH),
    );
    for (at, _) in gaps {
        let (name, rest) = (text[..at].trim(), text[at..].trim());
        let length = parse_duration(rest.strip_prefix("for ").unwrap_or(rest)).ok();
        match (registry.jobs().find(name, reach.clone()).await, length) {
            (Err(other @ Error::NotFound(_)), Some(_)) => unknown = other,
            (Err(Error::NotFound(_)), None) => {}
            (Ok(_), None) => {
                return Err(Error::invalid(phrase!(
                    "stored-not-a-length",
                    text = text::quoted(rest)
                )));
            }
            (found, length) => return Ok((found?, length)),
        }
    }
    Err(unknown)
}
