//! Telegram's HTML. What its documents forbid is refused, even where the real server would quietly drop a style.

use super::content::MAX_ENTITIES;

const UNPARSABLE: &str = "can't parse entities";
const STYLES: [&str; 6] = ["b", "strong", "i", "em", "u", "s"];
const ESCAPES: [(&str, char); 4] = [
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&amp;", '&'),
    ("&quot;", '"'),
];

/// A message's text, once its entities are known.
#[derive(Default)]
pub(super) struct Parsed {
    pub text: String,
    /// The part of it in which Telegram looks for mentions, commands and links.
    pub searched: String,
    /// Where its links lead.
    pub links: Vec<String>,
}

pub(super) fn parse(mut rest: &str) -> Result<Parsed, &'static str> {
    let mut parsed = Parsed::default();
    let mut open: Vec<(&str, bool)> = Vec::new();
    let mut entities = 0;
    while let Some(first) = rest.chars().next() {
        if first == '<' {
            let (tag, after) = rest[1..].split_once('>').ok_or(UNPARSABLE)?;
            let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
            if let Some(name) = tag.strip_prefix('/') {
                open.pop()
                    .filter(|(opened, _)| *opened == name)
                    .ok_or(UNPARSABLE)?;
            } else if takes(name, attributes) && open.iter().all(|(outer, _)| may_hold(outer, name))
            {
                entities += 1;
                parsed
                    .links
                    .extend(attribute(attributes, "href").map(String::from));
                open.push((
                    name,
                    matches!(name, "code" | "pre" | "a") && entities <= MAX_ENTITIES,
                ));
            } else {
                return Err(UNPARSABLE);
            }
            rest = after;
            continue;
        }
        let (width, shown) = match ESCAPES.iter().find(|(name, _)| rest.starts_with(name)) {
            Some((name, shown)) => (name.len(), *shown),
            None if "&>".contains(first) => return Err(UNPARSABLE),
            None => (first.len_utf8(), first),
        };
        let is_hidden = open.iter().any(|(_, hides)| *hides);
        parsed.text.push(shown);
        parsed.searched.push(if is_hidden { ' ' } else { shown });
        rest = &rest[width..];
    }
    open.is_empty().then_some(parsed).ok_or(UNPARSABLE)
}

fn attribute<'a>(attributes: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = attributes.split_once(&format!("{name}=\""))?;
    Some(rest.split_once('"')?.0)
}

/// Whether `name` is a tag, and has the attributes that it needs.
fn takes(name: &str, attributes: &str) -> bool {
    let value = |name| attribute(attributes, name).unwrap_or_default();
    match name {
        "a" => ["http://", "https://", "tg://"]
            .iter()
            .any(|scheme| value("href").starts_with(scheme)),
        "tg-time" => {
            let rest = ["w", "dD", "tT"]
                .iter()
                .fold(value("format"), |rest, letters| {
                    rest.strip_prefix(|c| letters.contains(c)).unwrap_or(rest)
                });
            value("unix").parse::<u32>().is_ok() && (rest.is_empty() || value("format") == "r")
        }
        "blockquote" if attributes.trim() == "expandable" => true,
        "code" => attributes.is_empty() || value("class").starts_with("language-"),
        _ => {
            attributes.is_empty()
                && (STYLES.contains(&name) || ["pre", "blockquote"].contains(&name))
        }
    }
}

fn may_hold(outer: &str, inner: &str) -> bool {
    match (outer, inner) {
        ("blockquote", _) => inner != outer,
        ("pre", "code") => true,
        ("pre" | "code", _) | (_, "pre" | "code") => false,
        _ => STYLES.contains(&outer) || STYLES.contains(&inner),
    }
}
