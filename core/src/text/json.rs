//! Reading JSON that another program wrote. A blemish in one value must not cost the message that it is in.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parsers give up at 128 levels. This leaves room for an answer to wrap what was read.
const READABLE_DEPTH: usize = 100;
/// The length of `\ud83d`.
const ESCAPE: usize = 6;

/// Reads `json` once it is [`mended`].
pub fn read<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> serde_json::Result<T> {
    serde_json::from_str(&mended(json.as_ref()))
}

/// `json` as a strict parser can take it.
///
/// - Half a character becomes U+FFFD, whether it is a lone surrogate's escape, as JavaScript writes a string that it cut
///   inside an emoji, or bytes that are no UTF-8.
/// - A value that is nested more than 100 deep becomes a string that holds its JSON.
/// - A byte order mark is dropped.
pub fn mended(json: &[u8]) -> Cow<'_, str> {
    // Every row of a list has JSON that is too short to be deep, and has no escape.
    if let Ok(text) = str::from_utf8(json)
        && text.len() <= 2 * READABLE_DEPTH
        && text.is_ascii()
        && !text.contains('\\')
    {
        return text.into();
    }
    let text = String::from_utf8_lossy(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json));
    let repairs = repairs(&text);
    if repairs.is_empty() {
        return text;
    }
    let (mut mended, mut done) = (String::with_capacity(text.len()), 0);
    for (place, replacement) in repairs {
        mended.extend([&text[done..place.start], &replacement]);
        done = place.end;
    }
    (mended + &text[done..]).into()
}

/// What to replace, in order.
fn repairs(text: &str) -> Vec<(Range<usize>, Cow<'static, str>)> {
    let (bytes, mut repairs) = (text.as_bytes(), Vec::new());
    let (mut at, mut depth, mut is_in_string, mut too_deep_from) = (0, 0_usize, false, None);
    while let Some(&byte) = bytes.get(at) {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => match (code_unit(text, at), code_unit(text, at + ESCAPE)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at += 2 * ESCAPE - 1,
                (Some(0xd800..0xe000), _) if too_deep_from.is_none() => {
                    repairs.push((at..at + ESCAPE, r"\ufffd".into()));
                    at += ESCAPE - 1;
                }
                _ => at += 1,
            },
            (b'[' | b'{', false) => {
                depth += 1;
                if depth > READABLE_DEPTH {
                    too_deep_from.get_or_insert(at);
                }
            }
            (b']' | b'}', false) => {
                depth = depth.saturating_sub(1);
                if let Some(from) = too_deep_from.take_if(|_| depth == READABLE_DEPTH) {
                    let quoted = Value::from(&text[from..=at]).to_string();
                    repairs.push((from..at + 1, quoted.into()));
                }
            }
            _ => {}
        }
        at += 1;
    }
    repairs
}

/// The value of the `\u` escape at `at`, if there is one.
fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok()
}

/// Whether `value` has more than `levels` arrays and objects inside one another. It looks no deeper than that.
pub(crate) fn is_deeper_than(value: &Value, levels: usize) -> bool {
    let is_deeper = |inner| is_deeper_than(inner, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(is_deeper),
        Value::Object(fields) => levels == 0 || fields.values().any(is_deeper),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn half_a_character_is_a_replacement_character() {
        for (json, text) in [
            (&br#""cut \ud83d""#[..], "cut \u{fffd}"),
            (br#""\uDE00 cut""#, "\u{fffd} cut"),
            (br#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
            (br#""\ud83d\n\ud83d\u0041""#, "\u{fffd}\n\u{fffd}A"),
            (br#""\\ud83d \"\\\ud83d""#, "\\ud83d \"\\\u{fffd}"),
            (b"\"cut \xf0\x9f\"", "cut \u{fffd}"),
            (b"\xef\xbb\xbf\"marked\"", "marked"),
        ] {
            assert_eq!(read::<String>(json).unwrap(), text);
        }
    }

    #[test]
    fn what_is_too_deep_is_kept_as_text() {
        let nested = |levels, core| format!("{}{core}{}", "[".repeat(levels), "]".repeat(levels));
        let core = r#""]\ud83d""#;
        let value: Value = read(format!("[{}, 7]", nested(100_000, core))).unwrap();
        let rest = nested(100_001 - READABLE_DEPTH, core);
        assert_eq!(value.pointer(&"/0".repeat(READABLE_DEPTH)).unwrap(), &rest);
        assert_eq!(value[1], 7);
        assert!(read::<Value>("[".repeat(100_000)).is_err());
    }

    proptest! {
        #[test]
        fn any_code_units_read_as_lossy_utf16(
            units in prop::collection::vec(prop_oneof![0xd7f0..0xe010_u16, any::<u16>()], 0..8),
        ) {
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let text: String = read(format!("\"{escaped}\"")).unwrap();
            prop_assert_eq!(text, String::from_utf16_lossy(&units));
        }

        #[test]
        fn sound_json_is_untouched_and_nothing_panics(text in r#"([\[\]{}"\\é]|\\ud83d|ud83d){0,30}"#) {
            let _ = read::<Value>(&text);
            let json = serde_json::json!({ &text: [&text] }).to_string();
            prop_assert_eq!(mended(json.as_bytes()), json.as_str());
        }
    }
}
