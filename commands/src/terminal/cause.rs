//! The cause of a coding agent's error, which often comes wrapped in the JSON that its model's API answered with.

use serde_json::{Deserializer, Value};

/// Where APIs put the words, the most telling first.
const KEYS: [&str; 6] = ["message", "error", "details", "detail", "reason", "errors"];
/// Braces past this many are left as they are, so that no text takes long.
const TRIES: usize = 16;
/// How far down a message is looked for. A string may hold JSON again, so the parser's own limit is not enough.
const DEPTH: usize = 16;

/// `error` with each JSON object in it replaced by the message that the object holds, if any.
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
    use super::*;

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
