//! Secrets that are known by the name before them, like `password=`.

use std::ops::Range;

/// What stands in for a secret.
pub(super) const MARK: &str = "[redacted]";

/// The longest value that is searched again for fields of its own, which keeps the search linear.
const RESCANNED: usize = 256;
const SPACES: [char; 2] = [' ', '\t'];
/// Values that say that there is no secret here, and words that start a remark about one.
#[rustfmt::skip]
const REMARKS: [&str; 28] = [
    "true", "false", "yes", "no", "null", "none", "nil", "undefined", "unset", "empty", "hidden", "redacted",
    "required", "missing", "invalid", "incorrect", "expired", "not", "must", "is", "too", "str", "string",
    "authentication", "permission", "read", "enabled", "disabled",
];

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Joint {
    /// `name=value`, and the quoted and XML forms, which no sentence has.
    Tight,
    /// `name = value`, or `name: value` at the start of a line.
    Setting,
    /// `name: value` within a line, and `--name value`, which may both be part of a sentence.
    Loose,
}

struct Field<'a> {
    name: &'a str,
    kind: Kind,
    joint: Joint,
    /// The line up to the name.
    before: &'a str,
    /// The line from the value on.
    rest: &'a str,
}

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let (mut start, mut last_names) = (0, ["", ""]);
    for line in text.split_inclusive(['\n', '\r']) {
        let mut at = 0;
        let content = line.trim_end();
        while let Some(name) = next_name(content, at) {
            at = name.end;
            let own = &content[name.clone()];
            let label = label(last_names, own);
            last_names = [last_names[1], own];
            let Some(field) = Field::at(content, name, label) else {
                continue;
            };
            let (value, is_quoted) = field.value();
            let value_start = value.as_ptr().addr() - content.as_ptr().addr();
            let is_secret =
                field.is_secret(value, is_quoted, &content[value_start + value.len()..]);
            if is_secret {
                found.push(start + value_start..start + value_start + value.len());
            }
            if is_secret || value.len() > RESCANNED {
                at = value_start + value.len();
            }
            if is_secret && is_quoted && field.rest.starts_with('[') {
                while let Some(item) = next_item(content, at) {
                    at = item.end;
                    found.push(start + item.start..start + item.end);
                }
            }
        }
        start += line.len();
    }
}

/// Whether `value` is a secret, given that it is all that a field of this name holds.
pub(super) fn is_secret_under(name: &str, value: &str) -> bool {
    kind_of(name).is_some_and(|kind| {
        let field = Field {
            name,
            kind,
            joint: Joint::Tight,
            before: "",
            rest: value,
        };
        field.is_secret(value, true, "")
    })
}

/// The string that follows, in a list, the one whose closing quote is at `from`.
fn next_item(line: &str, from: usize) -> Option<Range<usize>> {
    let quote = opening_quote(&line[from..])?;
    let rest = line[from + quote.len()..].strip_prefix(',')?;
    let rest = rest.trim_start_matches(SPACES).strip_prefix(quote)?;
    let start = line.len() - rest.len();
    Some(start..start + up_to_quote(rest, quote).len())
}

/// The name that says what a value is. In a list of pairs like `name: DB_PASSWORD, value: ...`, it came earlier.
fn label<'a>([key, given]: [&'a str; 2], own: &'a str) -> &'a str {
    let is_pair = own.eq_ignore_ascii_case("value")
        && ["name", "key"]
            .iter()
            .any(|word| key.eq_ignore_ascii_case(word));
    if is_pair { given } else { own }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn next_name(line: &str, from: usize) -> Option<Range<usize>> {
    let start = from + line[from..].find(is_in_name)?;
    Some(start..line.len() - line[start..].trim_start_matches(is_in_name).len())
}

/// The quote that `text` starts with, and any backslashes that escape it.
fn opening_quote(text: &str) -> Option<&str> {
    let escapes = text.len() - text.trim_start_matches('\\').len();
    text[escapes..]
        .starts_with(['"', '\''])
        .then(|| &text[..=escapes])
}

/// `text` up to `quote`, passing over one that is escaped further.
fn up_to_quote<'a>(text: &'a str, quote: &str) -> &'a str {
    let mut ends = text.match_indices(quote).map(|(at, _)| at);
    &text[..ends
        .find(|&at| !text[..at].ends_with('\\'))
        .unwrap_or(text.len())]
}

/// A value that no quote of its own bounds. It ends where `is_end` says, or where the next `name=` starts.
fn unquoted(text: &str, is_end: impl Fn(char) -> bool) -> &str {
    let starts_field = |rest: &str| {
        let after = rest.trim_start_matches(is_in_name);
        after.len() < rest.len() && after.starts_with('=')
    };
    let end = text.char_indices().find(|&(at, c)| {
        is_end(c) || matches!(c, '&' | ';' | ',' | ' ') && starts_field(&text[at + 1..])
    });
    let value = &text[..end.map_or(text.len(), |(at, _)| at)];
    value.trim_end_matches([',', ';', ')', '}', '\\', ' '])
}

fn word(text: &str) -> &str {
    unquoted(text, |c| c.is_whitespace() || matches!(c, '"' | '\''))
}

impl<'a> Field<'a> {
    fn at(line: &'a str, name: Range<usize>, label: &'a str) -> Option<Self> {
        let (before, after) = (&line[..name.start], &line[name.end..]);
        let (joint, rest) = Self::joint(before, &line[name], after)?;
        Some(Self {
            name: label,
            kind: kind_of(label)?,
            joint,
            before,
            rest: rest.trim_start_matches(SPACES),
        })
    }

    fn joint(before: &str, name: &str, after: &'a str) -> Option<(Joint, &'a str)> {
        let is_flag = name.starts_with('-') && !name.starts_with("--no-");
        if before.ends_with('<') {
            return Some((Joint::Tight, after.strip_prefix('>')?));
        }
        let quote = opening_quote(after).unwrap_or_default();
        let closed = after[quote.len()..].trim_start_matches(']');
        let sign = closed.trim_start_matches(SPACES);
        if sign.starts_with("==") || sign.starts_with("::") {
            return None;
        }
        let Some(rest) = ["=>", ":=", "=", ":"]
            .iter()
            .find_map(|joint| sign.strip_prefix(joint))
        else {
            // In a list of arguments, a comma stands for the space.
            let rest = if quote.is_empty() {
                closed.strip_prefix(' ')
            } else {
                closed.strip_prefix(',')
            };
            return rest.filter(|_| is_flag).map(|rest| (Joint::Loose, rest));
        };
        let is_spaced = rest.starts_with(SPACES);
        let starts_line = || before.bytes().rev().all(|byte| b" \t-".contains(&byte));
        let joint = match sign.starts_with(':') {
            _ if !quote.is_empty() => Joint::Tight,
            true if is_spaced && starts_line() => Joint::Setting,
            true => Joint::Loose,
            false if sign.len() < closed.len() => Joint::Setting,
            // `TOKEN= make` gives it nothing.
            false if is_spaced => return None,
            false => Joint::Tight,
        };
        Some((joint, rest))
    }

    /// The value, and whether it has quotes of its own.
    fn value(&self) -> (&'a str, bool) {
        // Python writes bytes as b'...', and Rust an option as Some("...").
        let inner = ["b", "Some(", "["]
            .iter()
            .find_map(|prefix| self.rest.strip_prefix(prefix));
        let quoted = inner.into_iter().chain([self.rest]).find_map(|rest| {
            let quote = opening_quote(rest)?;
            Some(up_to_quote(&rest[quote.len()..], quote))
        });
        let rest = quoted.unwrap_or(self.rest);
        let is_quote = |c| matches!(c, '"' | '\'');
        let value = match self.kind {
            Kind::Authorization => Self::after_scheme(rest),
            _ if quoted.is_some() => rest,
            _ if self.before.ends_with('<') => unquoted(rest, |c| c == '<'),
            Kind::Cookie => rest
                .split(is_quote)
                .next()
                .unwrap_or(rest)
                .trim_end_matches('\\'),
            // The whole field is quoted, as in 'PASSWORD=two words', or it has its line to itself.
            Kind::Password if self.joint == Joint::Tight && self.before.ends_with(is_quote) => {
                unquoted(rest, is_quote)
            }
            Kind::Password if self.joint == Joint::Setting => unquoted(rest, |_| false),
            _ => word(rest),
        };
        (value, quoted.is_some())
    }

    fn after_scheme(value: &str) -> &str {
        let first = word(value);
        let is_scheme = first.len() <= "SharedKey".len()
            && first.bytes().all(|byte| byte.is_ascii_alphabetic());
        match value[first.len()..].strip_prefix(' ') {
            Some(credentials) if is_scheme => word(credentials),
            _ => first,
        }
    }

    /// `after` is what follows the value in its line.
    fn is_secret(&self, value: &str, is_quoted: bool, after: &str) -> bool {
        let is_phrase = !is_quoted && (self.is_code(value, after) || self.is_prose(value, after));
        if is_phrase || is_placeholder(value) {
            return false;
        }
        match self.kind {
            Kind::Password => true,
            Kind::Key => !is_path(value),
            Kind::Token => value.len() >= 6 && !is_path(value) && !self.has_other_meaning(value),
            Kind::Likely => has_look_of_key(value) && !is_path(value),
            Kind::Vague => {
                (self.joint != Joint::Loose || self.name.starts_with('-')) && looks_random(value)
            }
            Kind::Authorization => {
                value.len() >= 8 && !value.bytes().all(|byte| byte.is_ascii_lowercase())
            }
            Kind::Cookie => value.contains('='),
        }
    }

    /// A measure, the shell's folder, a parser's token, or a test that passed.
    fn has_other_meaning(&self, value: &str) -> bool {
        let is_word = value.len() < 16 && !value.contains(|c: char| c.is_ascii_digit());
        let is_bare = self.name.eq_ignore_ascii_case("token") || self.name.ends_with("pass");
        is_measure(value)
            || self.name == "PWD" && value.starts_with('/')
            || self.joint != Joint::Tight && (is_bare && is_word || self.name == "PASS")
    }

    /// Source in a traceback, like `api_key=self.api_key` or `password = getpass()`.
    fn is_code(&self, value: &str, after: &str) -> bool {
        let is_in_path = |c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '.' | ':');
        let tail = value.trim_start_matches(is_in_path);
        let path = &value[..value.len() - tail.len()];
        let is_call = tail.starts_with(['(', '[', '<'])
            && (path.contains(['.', '_']) || self.joint != Joint::Tight);
        let last = path.rsplit('.').next().unwrap_or(path);
        let is_passed_on = tail.is_empty()
            && kind_of(last).is_some()
            && (last != path || last == self.name && after.starts_with([',', ')']));
        !path.is_empty() && (is_call || is_passed_on)
    }

    /// A sentence, like `invalid password: too short` or `--token is required`.
    fn is_prose(&self, value: &str, after: &str) -> bool {
        let first = value
            .split(' ')
            .next()
            .unwrap_or(value)
            .trim_end_matches(['.', ',']);
        let is_word = first.bytes().all(|byte| byte.is_ascii_alphabetic());
        let goes_on = after
            .strip_prefix(' ')
            .is_some_and(|next| next.starts_with(char::is_alphabetic));
        // A usage line writes `--token TOKEN`.
        let is_metavariable = || {
            value
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || b"_]".contains(&byte))
                && kind_of(value).is_some()
        };
        match self.joint {
            _ if self.kind == Kind::Authorization => false,
            Joint::Tight => false,
            Joint::Setting => is_remark(first),
            Joint::Loose => {
                is_word && first.len() < 16 && goes_on
                    || value.starts_with('-')
                    || is_metavariable()
            }
        }
    }
}

pub(super) fn is_remark(word: &str) -> bool {
    REMARKS
        .iter()
        .any(|remark| word.eq_ignore_ascii_case(remark))
}

/// What stands in for a secret: a variable, a template, a mask, or the start of a nested value.
fn is_placeholder(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || name
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    });
    is_variable
        || value == MARK
        // The colon is that of `def login(password: str):`.
        || is_remark(value.trim_end_matches("):"))
        || value.starts_with("{{")
        || value.starts_with('<')
            && (value.ends_with('>') || value[1..].bytes().all(|byte| byte.is_ascii_lowercase()))
        || value.starts_with('(') && is_remark(word(&value[1..]))
        || !value.contains(char::is_alphanumeric)
}

/// Base64 may start with a slash too. So an absolute path needs a folder or an extension, and parts that read as names.
pub(super) fn is_path(value: &str) -> bool {
    let is_name = |part: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || "._- ".contains(c);
        let has_capital_inside = part.chars().skip(1).any(char::is_uppercase);
        part.chars().all(is_plain)
            && !looks_random(part)
            && (part.contains('.') || !has_capital_inside)
    };
    match value.strip_prefix('/') {
        Some(parts) => parts.contains(['/', '.']) && parts.split('/').all(is_name),
        None => value.starts_with("./") || value.starts_with("~/"),
    }
}

/// Whether it is neither a word nor an amount.
pub(super) fn has_look_of_key(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    looks_random(value) || value.len() >= 8 && has_digit && value.starts_with(char::is_alphabetic)
}

/// A number with at most a short unit, like `12.3456`, `1e-05` or `340ms`.
pub(super) fn is_measure(value: &str) -> bool {
    let number = value.trim_end_matches(|c: char| c.is_alphabetic() || "%/.]|".contains(c));
    value.len() - number.len() <= 5
        && number.parse::<f64>().is_ok()
        && number
            .split('.')
            .next()
            .is_some_and(|whole| whole.len() < 10)
}

/// Whether it has a long unbroken run of letters and digits, as no name or path has.
fn looks_random(value: &str) -> bool {
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|run| {
            run.len() >= 16
                && run.contains(|c: char| c.is_ascii_digit())
                && run.contains(char::is_alphabetic)
        })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Whatever it is given is secret, and may have spaces.
    Password,
    /// Whatever it is given is secret.
    Key,
    /// The word has other uses, so numbers and short words are left.
    Token,
    /// A plural or a scheme, which as often comes before a count or a remark.
    Likely,
    /// The word is mostly used for other things, so only a value that looks random is secret.
    Vague,
    /// A header whose value may start with a scheme.
    Authorization,
    /// A header whose whole value is secret.
    Cookie,
}

/// Names end in these, once their case and punctuation are gone. The first that fits decides.
#[rustfmt::skip]
const ENDINGS: [(Option<Kind>, &[&str]); 8] = [
    // A language model's tokens, places in a listing, and the shell's folders.
    (None, &[
        "pertoken", "eostoken", "bostoken", "padtoken", "unktoken", "septoken", "clstoken", "masktoken",
        "nexttoken", "firsttoken", "lasttoken", "stoptoken", "pagetoken", "continuationtoken", "synctoken",
        "resumetoken", "oldpwd", "bypass",
    ]),
    (Some(Kind::Password), &["password", "passwd", "passphrase", "passcode"]),
    (Some(Kind::Key), &[
        "secret", "apikey", "accesskey", "secretkey", "privatekey", "accountkey", "signingkey", "encryptionkey",
        "masterkey", "licensekey", "subscriptionkey", "authkey", "appkey", "keybase", "keydata", "storepass",
    ]),
    (Some(Kind::Token), &["token", "pwd", "pw", "pass", "credentials", "credential", "creds", "psk"]),
    (Some(Kind::Likely), &["jwt", "bearer"]),
    (Some(Kind::Vague), &["key", "auth", "sig", "signature", "salt", "pat"]),
    (Some(Kind::Authorization), &["authorization"]),
    (Some(Kind::Cookie), &["cookie"]),
];

/// Keys that only name or find something.
const PLAIN_KEYS: [&str; 9] = [
    "cache",
    "public",
    "primary",
    "partition",
    "session",
    "owner",
    "idempotency",
    "object",
    "host",
];

pub(super) fn kind_of(name: &str) -> Option<Kind> {
    kind_of_one(name).or_else(|| match kind_of_one(singular(name)?)? {
        Kind::Password | Kind::Key | Kind::Token => Some(Kind::Likely),
        kind => Some(kind),
    })
}

/// `API_KEY` for `API_KEYS`.
pub(super) fn singular(name: &str) -> Option<&str> {
    name.strip_suffix(['s', 'S'])
}

fn kind_of_one(name: &str) -> Option<Kind> {
    let (kind, _) = ENDINGS
        .iter()
        .find(|(_, endings)| endings.iter().any(|ending| ends_in(name, ending)))?;
    let is_plain_key = || {
        let stem = name
            .get(..name.len().saturating_sub("key".len()))
            .unwrap_or_default();
        PLAIN_KEYS.iter().any(|word| ends_in(stem, word))
    };
    kind.filter(|kind| *kind != Kind::Vague || !is_plain_key())
}

fn ends_in(name: &str, ending: &str) -> bool {
    // A short ending is one word: `crop_w` does not end in `pw`.
    let is_passed_over = |byte: &u8| ending.len() > 3 && !byte.is_ascii_alphabetic();
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let mut letters = name.bytes().rev().filter(|byte| !is_passed_over(byte));
    ending.bytes().rev().all(|wanted| {
        letters
            .next()
            .is_some_and(|letter| letter.eq_ignore_ascii_case(&wanted))
    })
}
