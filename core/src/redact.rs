use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use regex_lite::Regex;

use crate::{Result, limits, text};

const MARK: &str = "[redacted]";
/// A shorter "secret" would match ordinary words.
const MIN_SECRET_LEN: usize = 8;

/// A well-known kind of secret. What the groups `before` and `after` match is kept.
struct Shape {
    /// Text that every match holds. Most text has none of it, and then the pattern is not even compiled.
    hint: &'static str,
    pattern: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

const fn shape(hint: &'static str, pattern: &'static str) -> Shape {
    Shape {
        hint,
        pattern,
        compiled: OnceLock::new(),
    }
}

static SHAPES: [Shape; 15] = [
    shape(
        "PRIVATE KEY",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
    ),
    shape("eyJ", r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    shape(":", r"\d{6,12}:[\w-]{34,35}(?<after>[^\w-]|$)"),
    shape(".", r"\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"),
    shape("xox", r"\bxox[a-z]-[\w-]{10,}"),
    shape("xapp-", r"\bxapp-[\w-]{10,}"),
    shape(
        "hooks",
        r"(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks)/[\w/-]{20,}",
    ),
    shape(
        "_",
        r"\b(?:gh[pousr]|github_pat|npm|hf|whsec|[sr]k_live)_[A-Za-z0-9][\w+/=]{23,}",
    ),
    shape("glpat-", r"\bglpat-[\w-]{20,}"),
    shape("sk-", r"\bsk-[\w-]{20,}"),
    shape("IA", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    shape("AIza", r"\bAIza[\w-]{35}"),
    shape("earer ", r"(?<before>\b[Bb]earer )[\w.~+/=-]{16,}"),
    shape("://", r"(?<before>://[^\s/:@]*:)[^\s/@]+(?<after>@)"),
    shape(
        "=",
        r#"(?i)(?<before>(?:password|passwd|secret|token|(?:api|access|secret)[_-]?key)=["']?)[^\s"'&]{6,}"#,
    ),
];

/// Replaces configured tokens and well-known shapes of secret with `[redacted]`.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<String>,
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

    /// Whether `text` holds one of the secrets that were added.
    pub fn holds_configured_secret(&self, text: &str) -> bool {
        self.secrets.iter().any(|secret| text.contains(secret))
    }

    /// `text` without its secrets. Redact before cutting: half a token matches nothing.
    pub fn redact(&self, text: &str) -> String {
        let redacted = self.replace(text);
        // Colour codes can split a secret that will be whole again once they are stripped for display.
        let shown = text::inert(&redacted);
        if shown == redacted {
            return redacted;
        }
        Some(self.replace(&shown))
            .filter(|again| *again != shown)
            .unwrap_or(redacted)
    }

    /// `text` redacted, and then cut to at most `limit` bytes, for when there is nobody to ask for a shorter one.
    pub fn fit(&self, text: &str, limit: usize) -> String {
        /// For the ellipsis, and for a second redaction, which may complete a mark that the cut has split.
        const SPARE: usize = 32;
        let mut text = self.redact(text);
        if text.len() > limit {
            text.truncate(text.floor_char_boundary(limit.saturating_sub(SPARE)));
            text.push('…');
        }
        text
    }

    /// The gate for text entering the ledger: refused if too long, dropped if blank, and redacted.
    pub fn admit(&self, what: &str, text: Option<String>, limit: usize) -> Result<Option<String>> {
        let Some(text) = text else { return Ok(None) };
        limits::check(what, &text, limit)?;
        Ok((!text.trim().is_empty()).then(|| self.redact(&text)))
    }

    fn replace(&self, text: &str) -> String {
        let mut text = self
            .secrets
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, MARK));
        for shape in &SHAPES {
            if text.contains(shape.hint)
                && let Some(regex) = shape
                    .compiled
                    .get_or_init(|| Regex::new(shape.pattern).ok())
                && let Cow::Owned(replaced) =
                    regex.replace_all(&text, "${before}[redacted]${after}")
            {
                text = replaced;
            }
        }
        text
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
    fn ordinary_text_is_untouched() {
        let text = "task-runner\t12:30:01 v1.2 https://example.org:80/a?b=c 1798218000000:a284b26d-aff3-4b32-9ae3-d3caed153682";
        assert_eq!(Redactor::default().redact(text), text);
    }
}
