//! Lengths of time as people write them.

use std::time::Duration;

use super::error::{Error, Result};
use super::text;
use crate::phrase;

/// A duration of at least a millisecond, like `90s`, `5m` or `1h 30m`. A unit may be in either case, except that a
/// lone `M` is refused: it is minutes to most people and months to some programs.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let bare = text::bare(text);
    let duration = humantime::parse_duration(&bare.to_lowercase())
        .ok()
        .filter(|duration| duration.as_millis() > 0)
        .ok_or_else(|| Error::invalid(phrase!("stored-no-duration", text = text::quoted(text))))?;
    if bare
        .split(|c: char| !c.is_alphabetic())
        .any(|unit| unit == "M")
    {
        return Err(Error::invalid(phrase!(
            "stored-ambiguous-duration",
            text = text::quoted(text)
        )));
    }
    Ok(duration)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_means_the_same_however_it_is_typed() {
        for text in [
            "90m",
            "90 min",
            "90 Minutes",
            "90MIN",
            "1.5h",
            "1H 30m",
            "5400S",
            "90\u{a0}m",
            "\u{200b}90m\r",
            "\"90m\"",
            "“90m”",
        ] {
            assert_eq!(parse_duration(text).unwrap().as_secs(), 5400, "{text}");
        }
    }

    #[test]
    fn what_has_two_meanings_or_none_is_refused() {
        for (texts, cause) in [
            (&["30M", "30 M", "1H30M", "1M 2d", "'30M'"][..], "ambiguous"),
            (
                &["30", "1h30", "1,5h", "1:30", "-5m", "0s", "M", ""],
                "not a",
            ),
        ] {
            for text in texts {
                let refusal = parse_duration(text).unwrap_err().to_string();
                assert!(refusal.contains(cause), "{refusal}");
            }
        }
    }
}
