//! Finding secrets in text. Each finder takes time in proportion to the text, and only reports where they are.

mod fields;
mod file;
mod held;
mod shapes;
mod variables;

use std::ffi::OsStr;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};

use self::fields::MARK;
pub use self::held::Held;
use self::variables::Variables;
use super::{Text, inert};

/// A shorter "secret" would match ordinary words.
const MIN_SECRET_LEN: usize = 8;

/// Replaces configured tokens, well-known shapes of secret and the values of fields like `password` with `[redacted]`.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<String>,
    /// They are the work's, and no other process knows them.
    variables: Arc<Variables>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// Also hides this exact text.
    pub fn add(&mut self, secret: &str) {
        if secret.len() >= MIN_SECRET_LEN {
            self.secrets.push(secret.to_owned());
        }
    }

    /// Also hides the values of those variables that are named like secrets, and the passwords and keys in the others.
    pub fn add_variables(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) {
        let text = |it: &OsStr| it.to_string_lossy().into_owned();
        let more = (variables.into_iter())
            .map(|(name, value)| (text(name.as_ref()), text(value.as_ref())));
        self.variables = Arc::new(self.variables.with(more));
    }

    /// The values that [`Self::add_variables`] has found.
    pub fn variables(&self) -> &[String] {
        self.variables.secrets()
    }

    /// For a name that things are found by. A job called `postgres` keeps its name, even if that is a password too.
    pub(crate) fn for_names(&self) -> Self {
        Self {
            secrets: self.secrets.clone(),
            variables: Arc::default(),
        }
    }

    /// Whether `text` holds one of the secrets that were added.
    pub fn holds_configured_secret(&self, text: &str) -> bool {
        self.secrets.iter().any(|secret| text.contains(secret))
    }

    /// `text` without its secrets. Redact before cutting: half a token matches nothing.
    pub fn redact(&self, text: &str) -> String {
        let redacted = self.replace(text);
        // Colour codes can split a secret that will be whole again once they are stripped for display.
        let shown = inert(&redacted);
        if shown == redacted {
            return redacted;
        }
        Some(self.replace(&shown))
            .filter(|again| *again != shown)
            .unwrap_or(redacted)
    }

    /// Redacts each string and each field's name, and the value of each field that is named like a secret.
    pub(crate) fn redact_json(&self, value: &mut Value) {
        self.redact_field("", value);
    }

    fn redact_field(&self, name: &str, value: &mut Value) {
        let is_secret = |text: &str| fields::is_secret_under(name, text);
        match value {
            Value::String(text) if is_secret(text) => *text = MARK.into(),
            Value::String(text) => *text = self.redact(text),
            Value::Number(number) if is_secret(&number.to_string()) => *value = MARK.into(),
            Value::Array(items) => items.iter_mut().for_each(|it| self.redact_field(name, it)),
            Value::Object(fields) => *fields = self.redact_fields(std::mem::take(fields)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn redact_fields(&self, fields: Map<String, Value>) -> Map<String, Value> {
        // In a pair like {"name": "DB_PASSWORD", "value": …}, one field says what the other is.
        let label = fields.get("name").or(fields.get("key"));
        let label = label.and_then(Value::as_str).map(str::to_owned);
        let mut redacted = Map::new();
        for (name, mut value) in fields {
            let label = label.as_ref().filter(|_| name == "value");
            self.redact_field(label.unwrap_or(&name), &mut value);
            let mut name = self.redact(&name);
            // Two secrets get the same mark, and neither's value may be lost.
            while redacted.contains_key(&name) {
                name += &format!(" {}", redacted.len() + 1);
            }
            redacted.insert(name, value);
        }
        redacted
    }

    /// `text` redacted, and then cut to at most `limit` bytes, for when there is nobody to ask for a shorter one.
    pub fn fit(&self, text: impl Into<Text>, limit: usize) -> Text {
        /// For the ellipsis, and for a second redaction, which may complete a mark that the cut has split.
        const SPARE: usize = 32;
        let text = text.into().map(|text| self.redact(text));
        if text.len() <= limit {
            return text;
        }
        Text::join([text.part(0..limit.saturating_sub(SPARE)), "…".into()], "")
    }

    /// Whether redaction hides something that could change what `text` means: a path, a plain word, or shell syntax.
    pub(crate) fn hides_more_than_tokens(&self, text: &str) -> bool {
        let is_token = |hidden: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:+=".contains(c);
            hidden.chars().all(is_plain)
                && (hidden.len() >= 2 * MIN_SECRET_LEN
                    || hidden.contains(|c: char| c.is_ascii_digit()))
        };
        let mut hidden = self.find(text).into_iter().map(|secret| text.get(secret));
        !hidden.all(|hidden| hidden.is_some_and(is_token))
    }

    /// Where the secrets are, in order.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let configured = self
            .secrets
            .iter()
            .chain(self.variables())
            .flat_map(|secret| text.match_indices(secret));
        let mut found: Vec<_> = configured
            .map(|(at, secret)| at..at + secret.len())
            .collect();
        for find in [shapes::find_private_keys, shapes::find, fields::find] {
            find(text, &mut found);
        }
        found.sort_by_key(|secret| secret.start);
        found
    }

    fn replace(&self, text: &str) -> String {
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for secret in self.find(text) {
            // Secrets that overlap get one mark.
            if let Some(kept) = text.get(done..secret.start) {
                redacted.extend([kept, MARK]);
            }
            done = done.max(secret.end);
        }
        redacted + &text[done..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_hidden() {
        let x = |count| "x".repeat(count);
        let secrets = [
            format!(
                "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
                x(40)
            ),
            format!("eyJ{0}.{0}.{0}", x(12)),
            format!("123456789:{}", x(35)),
            format!("M{}.{}.{}", x(23), x(6), x(27)),
            format!("xoxb-{}", x(20)),
            format!("xapp-{}", x(20)),
            format!("hooks.slack.com/services/{}", x(24)),
            format!("ghp_{}", x(36)),
            format!("glpat-{}", x(20)),
            format!("sk-ant-{}", x(30)),
            format!("AKIA{}", "X".repeat(16)),
            format!("AIza{}", x(35)),
        ];
        for secret in secrets {
            assert_eq!(
                Redactor::default().redact(&format!("a {secret} z")),
                "a [redacted] z"
            );
        }
        assert_eq!(
            Redactor::default().redact(&format!(
                "Bearer {} pg://me:hunter2@db DB_PASSWORD=hunter2 ok",
                x(20)
            )),
            "Bearer [redacted] pg://me:[redacted]@db DB_PASSWORD=[redacted] ok"
        );
    }

    #[test]
    fn a_configured_token_is_hidden_even_when_colour_splits_it() {
        let mut redactor = Redactor::default();
        redactor.add("plain-secret");
        assert_eq!(redactor.redact("got plain-\x1b[1msecret"), "got [redacted]");
    }

    #[test]
    fn in_json_the_names_of_fields_count_and_are_redacted_too() {
        let [one, other] = ["a", "b"].map(|it| format!("ghp_{}", it.repeat(36)));
        let mut state = serde_json::json!({
            "db": { "password": "two\nlines", "passcode": 4711, "port": 5432 },
            "api_keys": ["madeup-01", "madeup-02"],
            "env": [{ "name": "DB_PW", "value": "madeup" }, { "name": "HOME", "value": "madeup" }],
            "uses": { one: 1, other: 2 },
            "max_tokens": 100_000, "nextPageToken": "madeup-03", "sort_key": "name",
        });
        Redactor::default().redact_json(&mut state);
        let wanted = serde_json::json!({
            "db": { "password": MARK, "passcode": MARK, "port": 5432 },
            "api_keys": [MARK, MARK],
            "env": [{ "name": "DB_PW", "value": MARK }, { "name": "HOME", "value": "madeup" }],
            "uses": { MARK: 1, "[redacted] 2": 2 },
            "max_tokens": 100_000, "nextPageToken": "madeup-03", "sort_key": "name",
        });
        assert_eq!(state, wanted);
    }

    #[test]
    fn ordinary_text_is_untouched() {
        let text = "task-runner\t12:30:01 v1.2 https://example.org:80/a?b=c 1798218000000:a284b26d-aff3-4b32-9ae3-d3caed153682";
        assert_eq!(Redactor::default().redact(text), text);
    }
}
