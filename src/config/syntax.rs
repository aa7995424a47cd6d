//! From the config's text to its tables, with what editors and pasting do to text either undone or named.

use std::collections::BTreeMap;

use serde::Deserialize;
use taskbell_adapters::kit::{self, Kit};
use taskbell_core::text;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::Fault;
use super::file::{Accounts, File};

const NOT_UTF8: &str = "save the file as UTF-8";

pub(super) fn parse(text: &str) -> Result<File, Fault> {
    let place = |error: &toml::de::Error| error.span().map(|span| span.start);
    let mut table = DeTable::parse(text).map_err(|error| {
        let cause = place(&error).and_then(|at| hidden_cause(text, at));
        Fault(
            place(&error),
            cause.unwrap_or_else(|| error.message().to_owned()),
        )
    })?;
    tidy(table.get_mut())?;
    let misfit = |error: toml::de::Error| Fault(place(&error), without_value(error.message()));
    let (mut accounts, mut names) = (BTreeMap::new(), String::new());
    for Kit { platform, .. } in kit::all() {
        if let Some(tables) = table.get_mut().remove(platform.as_str()) {
            let tables = Accounts::deserialize(ValueDeserializer::from(tables));
            accounts.insert(platform, tables.map_err(misfit)?);
        }
        names += &format!("`{platform}`, ");
    }
    let mut file = File::deserialize(toml::Deserializer::from(table))
        .map_err(misfit)
        // Where the top-level keys are listed, the platforms belong among them.
        .map_err(|Fault(at, fault)| {
            Fault(
                at,
                fault.replace("`default_to`, `", &format!("`default_to`, {names}`")),
            )
        })?;
    file.accounts = accounts;
    Ok(file)
}

/// Takes what nobody can see out of each value. The words of a list, such as a command, stay as they are.
fn tidy(table: &mut DeTable<'_>) -> Result<(), Fault> {
    for (key, value) in table.iter_mut() {
        let at = Some(value.span().start);
        if is_garbled(key.get_ref()) || holds_garbled(value.get_ref()) {
            return Err(Fault(at, format!("it holds a stray byte; {NOT_UTF8}")));
        }
        match value.get_mut() {
            DeValue::Table(inner) => tidy(inner)?,
            DeValue::String(string) => {
                let visible = string.replace(text::is_invisible, "");
                // Other scripts need their joiners, as in the name of a folder.
                if visible.trim().is_ascii() {
                    *string = visible.trim().to_owned().into();
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_garbled(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}

fn holds_garbled(value: &DeValue<'_>) -> bool {
    match value {
        DeValue::String(string) => is_garbled(string),
        DeValue::Array(items) => items.iter().any(|item| holds_garbled(item.get_ref())),
        _ => false,
    }
}

/// Why the line with a syntax error at byte `at` may look right and not be.
fn hidden_cause(text: &str, at: usize) -> Option<String> {
    if text.contains('\0') {
        return Some(format!("it holds NUL bytes, as UTF-16 does; {NOT_UTF8}"));
    }
    let (before, after) = text.split_at_checked(at)?;
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    let line = &text[start..at + after.find(['\n', '#']).unwrap_or(after.len())];
    if line.contains("```") || line.trim_start().starts_with("~~~") {
        return Some("it is a Markdown code fence; delete the fences around the settings".into());
    }
    line.chars().zip(1..).find_map(|(c, column)| {
        let (what, remedy) = match c {
            '‐'..='―' | '−' => ("a typographic dash", "type a hyphen there"),
            '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", "type a plain space there"),
            char::REPLACEMENT_CHARACTER => ("a stray byte", NOT_UTF8),
            _ if text::is_quote(c) && !c.is_ascii() => ("a curly quote", "use straight quotes"),
            _ if text::is_invisible(c) => ("an invisible, zero-width character", "delete it"),
            _ if c.is_whitespace() && !c.is_ascii() => {
                ("a typographic space", "type a plain space there")
            }
            _ => return None,
        };
        let code = u32::from(c);
        Some(format!(
            "column {column} holds {what} (U+{code:04X}); {remedy}"
        ))
    })
}

/// serde quotes a string that it did not expect, and a token in the wrong place is just such a string.
fn without_value(message: &str) -> String {
    match message
        .split_once(": string \"")
        .zip(message.rsplit_once("\", expected "))
    {
        Some(((problem, _), (_, expected))) => format!("{problem}: a string, expected {expected}"),
        None => message.to_owned(),
    }
}
