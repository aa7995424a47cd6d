//! What a coding agent asks, as a question for a chat. Its hook and ACP both come here.

use serde_json::Value;
use taskbell_core::question::NewQuestion;
use taskbell_core::{Text, limits, phrase};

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
}
