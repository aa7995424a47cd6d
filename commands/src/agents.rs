//! What a coding agent asks, and why it failed, in words for a chat. Its hook and ACP both come here.

use serde_json::{Deserializer, Value};
use taskbell_core::question::NewQuestion;
use taskbell_core::{Text, limits, phrase};

/// Where APIs put the words, the most telling first.
const KEYS: [&str; 6] = ["message", "error", "details", "detail", "reason", "errors"];
/// Braces past this many are left as they are, so that no text takes long.
const TRIES: usize = 16;
/// How far down a message is looked for. A string may hold JSON again, so the parser's own limit is not enough.
const DEPTH: usize = 16;

/// A tool's input for a person to approve: its command first, then every other field that is not `already_shown`.
pub fn describe_input(input: &Value, already_shown: impl Fn(&str) -> bool) -> String {
    let Value::Object(fields) = input else {
        return input.as_str().map_or_else(|| input.to_string(), Into::into);
    };
    let mut parts: Vec<(u8, String)> = (fields.iter())
        .filter_map(|(name, value)| {
            Some(match value.as_str() {
                Some(text) if name == "command" => (0, text.to_owned()),
                Some(text) if already_shown(text) => return None,
                // The margin keeps a line of the text from passing for another field.
                Some(text) if text.contains('\n') => {
                    (2, format!("{name}:\n│ {}", text.replace('\n', "\n│ ")))
                }
                Some(text) => (1, format!("{name}: {text}")),
                None => (1, format!("{name}: {value}")),
            })
        })
        .collect();
    parts.sort_by_key(|(place, _)| *place);
    let lines = parts.into_iter().map(|(place, text)| match place {
        0 => text + "\n\n",
        _ => text + "\n",
    });
    lines.collect::<String>().trim_end_matches('\n').to_owned()
}

/// One of the answers that an agent offers.
pub struct Offer {
    /// What it is called.
    pub label: String,
    /// What it means.
    pub description: Option<String>,
}

/// A question with `offers` as its options, or listed in its text if they are too many for that.
pub fn choice(text: impl Into<Text>, offers: &[Offer], takes_several: bool) -> NewQuestion {
    // One place is left for a way to skip.
    let fits = offers.len() < limits::OPTIONS;
    let explained = offers.iter().filter_map(|offer| match &offer.description {
        Some(description) => Some(format!("• {}: {description}", offer.label)),
        None => (!fits).then(|| format!("• {}", offer.label)),
    });
    let hint = takes_several.then(|| phrase!("stored-choose-several").into());
    let lines = [text.into()]
        .into_iter()
        .chain(explained.map(Text::from))
        .chain(hint);
    let options = offers.iter().filter(|_| fits).map(|offer| &offer.label);
    let mut question = NewQuestion::choice(Text::join(lines, "\n"), options);
    question.free_text = takes_several || !fits || offers.is_empty();
    question
}

/// An agent's error often comes wrapped in the JSON that its model's API answered with.
/// This is `error` with each JSON object in it replaced by the message that the object holds, if any.
pub fn error_in_words(error: &str) -> String {
    in_words(error, DEPTH)
}

fn in_words(error: &str, depth: usize) -> String {
    let (mut words, mut rest) = (String::new(), error);
    for _ in 0..TRIES {
        let Some(start) = rest.find('{') else { break };
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        if let Some(Ok(object)) = values.next() {
            words += &rest[..start];
            words += &message_of(&object, depth).unwrap_or_default();
            rest = &rest[start + values.byte_offset()..];
        } else {
            words += &rest[..=start];
            rest = &rest[start + 1..];
        }
    }
    (words + rest).trim().trim_end_matches(':').to_owned()
}

fn message_of(value: &Value, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    match value {
        Value::String(text) => Some(in_words(text, depth)).filter(|words| !words.is_empty()),
        Value::Array(items) => items.iter().find_map(|item| message_of(item, depth)),
        Value::Object(fields) => KEYS
            .iter()
            .find_map(|&key| message_of(fields.get(key)?, depth)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_is_shown_and_none_can_pass_for_another() {
        let input = json!({ "content": "a\nfile_path: b", "file_path": "/c", "force": true, "command": "rm -r d" });
        assert_eq!(
            describe_input(&input, |_| false),
            "rm -r d\n\nfile_path: /c\nforce: true\ncontent:\n│ a\n│ file_path: b"
        );
    }

    #[test]
    fn json_gives_way_to_its_message_and_other_braces_stay() {
        for (error, words) in [
            (
                r#"API Error: 400 {"type":"error","error":{"message":"too long"}}"#,
                "API Error: 400 too long",
            ),
            (
                r#"status 403: {"detail":"{\"errors\":[\"no seat\"]}"}, try later"#,
                "status 403: no seat, try later",
            ),
            ("Bad gateway: {\n  \"code\": 502\n}\n", "Bad gateway"),
            (
                "no such variable: ${HOME} in { żółw",
                "no such variable: ${HOME} in { żółw",
            ),
        ] {
            assert_eq!(error_in_words(error), words);
        }
    }
}
