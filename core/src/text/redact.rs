//! Finding secrets in text. Each finder takes time in proportion to the text, and only reports where they are.

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::secret_fields::{
    self, Kind, MARK, has_look_of_key, is_measure, is_path, is_remark, kind_of, singular,
};
use super::{Text, inert, secret_shapes};

/// A shorter "secret" would match ordinary words.
const MIN_SECRET_LEN: usize = 8;

/// Replaces configured tokens, well-known shapes of secret and the values of fields like `password` with `[redacted]`.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<String>,
    /// The values of secret variables. They are the work's, and no other process knows them.
    variables: Vec<String>,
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
        for (name, value) in variables {
            let [name, value] = [name.as_ref(), value.as_ref()].map(OsStr::to_string_lossy);
            let secrets = secrets_in_variable(&name, &value);
            // A terminal changes line ends, and a job may print only some of the lines.
            let lines = secrets.iter().flat_map(|it| it.lines()).map(str::trim);
            for line in lines.filter(|line| can_be_told_apart(line)) {
                let in_quotes = line.replace('\\', "\\\\").replace('"', "\\\"");
                self.variables.extend([line.into(), in_quotes]);
            }
        }
        self.variables.sort();
        self.variables.dedup();
    }

    /// The values that [`Self::add_variables`] has found.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// For a name that things are found by. A job called `postgres` keeps its name, even if that is a password too.
    pub(crate) fn for_names(&self) -> Self {
        Self {
            secrets: self.secrets.clone(),
            variables: Vec::new(),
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
        let is_secret = |text: &str| secret_fields::is_secret_under(name, text);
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

    /// Copies a text file without its secrets, a piece at a time, and says whether it had any. UTF-16 becomes UTF-8.
    pub(crate) fn redact_file(&self, file: impl Read, to: impl Write) -> io::Result<bool> {
        let mut file = BufReader::new(file);
        match super::is_utf16(file.fill_buf()?) {
            true => self.redact_stream(super::decode(file), to),
            false => self.redact_stream(file, to),
        }
    }

    fn redact_stream(&self, mut from: impl BufRead, mut to: impl Write) -> io::Result<bool> {
        let (mut text, mut has_secret) = (String::new(), false);
        loop {
            let has_more = read_piece(&mut from, &mut text)?;
            let cut = if has_more {
                self.safe_cut(&text)
            } else {
                text.len()
            };
            let redacted = self.redact(&text[..cut]);
            has_secret |= redacted != text[..cut];
            to.write_all(&with_strays_restored(redacted))?;
            if !has_more {
                return Ok(has_secret);
            }
            text.drain(..cut);
        }
    }

    /// A place near the end of `text` that parts no secret, neither in itself nor from the name that gives it away.
    fn safe_cut(&self, text: &str) -> usize {
        const NAME: usize = 1024;
        let latest = text.floor_char_boundary(text.len() - LONGEST_SECRET);
        let near = text.floor_char_boundary(latest - LONGEST_SECRET);
        let line_end = text[near..latest].rfind('\n');
        let cut = line_end.map_or(latest, |at| near + at + 1);
        let from = text.floor_char_boundary(cut - LONGEST_SECRET);
        let mut secrets = self.find(&text[from..]);
        secrets.retain(|secret| from + secret.start < cut + NAME);
        secrets
            .iter()
            .fold(cut, |cut, secret| cut.max(from + secret.end))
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
            .chain(&self.variables)
            .flat_map(|secret| text.match_indices(secret));
        let mut found: Vec<_> = configured
            .map(|(at, secret)| at..at + secret.len())
            .collect();
        for find in [
            secret_shapes::find_private_keys,
            secret_shapes::find,
            secret_fields::find,
        ] {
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

/// More than the largest private key takes.
const LONGEST_SECRET: usize = 8 * 1024;
/// How much of a file is read at once. [`Redactor::safe_cut`] looks back over three of the longest secrets.
const PIECE: usize = 6 * LONGEST_SECRET;
/// A byte that is no UTF-8 stands in a file's text as a character of this private range, and so comes through.
const STRAYS: u32 = 0x10_ff00;

/// Adds the next piece to `text`, up to the end of a character. Says whether more follows.
fn read_piece(from: &mut impl BufRead, text: &mut String) -> io::Result<bool> {
    let mut piece = Vec::with_capacity(PIECE + 3);
    from.take(PIECE as u64).read_to_end(&mut piece)?;
    while let [next @ 0x80..0xc0, ..] = *from.fill_buf()?
        && piece.len() < PIECE + 3
    {
        piece.push(next);
        from.consume(1);
    }
    for chunk in piece.utf8_chunks() {
        let stand_in = |&byte| char::from_u32(STRAYS + u32::from(byte));
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    Ok(!from.fill_buf()?.is_empty())
}

fn with_strays_restored(text: String) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c).checked_sub(STRAYS).map(u8::try_from) {
            Some(Ok(stray)) => bytes.push(stray),
            _ => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

/// How many bytes of colour codes may lie inside one secret.
const COLOURS: usize = 256;
const ESCAPE: u8 = 0x1b;

/// What one stream has printed that may yet turn out to be the start of a secret.
#[derive(Default)]
pub struct Held(Vec<u8>);

enum Likeness {
    /// It is there, in this many bytes.
    Whole(usize),
    /// The output ends before that can be told.
    SoFar,
    None,
}

impl Held {
    /// The output that is certain once `more` has come, without the values of the redactor's variables.
    pub fn pass(&mut self, more: &[u8], redactor: &Redactor) -> Vec<u8> {
        self.0.extend_from_slice(more);
        self.release(redactor, false)
    }

    /// The rest, when no more will come.
    pub fn finish(&mut self, redactor: &Redactor) -> Vec<u8> {
        self.release(redactor, true)
    }

    /// What is held, if that is too little to give a secret away.
    pub fn harmless(&self) -> &[u8] {
        if self.0.len() < 4 { &self.0 } else { &[] }
    }

    fn release(&mut self, redactor: &Redactor, is_all: bool) -> Vec<u8> {
        let (output, secrets) = (std::mem::take(&mut self.0), redactor.variables());
        if secrets.is_empty() {
            return output;
        }
        let mut may_start = [false; 256];
        for first in secrets.iter().filter_map(|secret| secret.bytes().next()) {
            may_start[usize::from(first)] = true;
        }
        let (mut certain, mut done) = (Vec::with_capacity(output.len()), 0);
        let starts = (0..output.len()).filter(|&at| may_start[usize::from(output[at])]);
        for at in starts {
            let mut end = 0;
            for secret in secrets {
                match likeness(&output[at..], secret.as_bytes()) {
                    Likeness::Whole(length) => end = end.max(at + length),
                    Likeness::SoFar if !is_all && at >= done => {
                        certain.extend_from_slice(&output[done..at]);
                        self.0 = output[at..].into();
                        return certain;
                    }
                    _ => {}
                }
            }
            // Secrets that overlap get one mark.
            if end > 0 && at >= done {
                certain.extend_from_slice(&output[done..at]);
                certain.extend_from_slice(MARK.as_bytes());
            }
            done = done.max(end);
        }
        certain.extend_from_slice(&output[done..]);
        certain
    }
}

/// Colour codes are passed over, since `grep` and its like put them in the middle of a word.
fn likeness(output: &[u8], secret: &[u8]) -> Likeness {
    let (mut matched, mut is_in_code) = (0, false);
    for (at, &byte) in output.iter().enumerate() {
        if is_in_code {
            is_in_code = !byte.is_ascii_alphabetic();
        } else if byte == secret[matched] {
            matched += 1;
        } else if byte == ESCAPE && matched > 0 {
            is_in_code = true;
        } else {
            return Likeness::None;
        }
        if matched == secret.len() {
            return Likeness::Whole(at + 1);
        }
        if at - matched.min(at) > COLOURS {
            return Likeness::None;
        }
    }
    Likeness::SoFar
}

/// A name that ends in one of these is about a secret, as `PASSWORD_FILE` is, and does not hold one.
#[rustfmt::skip]
const ABOUT: [&str; 22] = [
    "file", "path", "dir", "name", "id", "user", "username", "type", "mode", "method", "policy", "backend", "provider",
    "command", "cmd", "prompt", "header", "prefix", "endpoint", "host", "region", "project",
];

/// Each form in which a job may print what is secret in a variable.
fn secrets_in_variable(name: &str, value: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    let inside = Redactor::default().find(value).into_iter();
    for secret in inside.filter_map(|secret| value.get(secret)) {
        // A word that the rest of the value gives away, as in `postgres://postgres:postgres@db`, is no secret.
        if is_unlike_a_word(secret) || value.matches(secret).count() == 1 {
            let decoded = percent_decode_str(secret).decode_utf8_lossy();
            secrets.extend([secret.into(), decoded.into()]);
        }
    }
    if holds_secret(name, value.trim()) {
        secrets.push(value.into());
        if singular(name).and_then(kind_of).is_some() {
            let items = value.split([',', ';', ' ']);
            secrets.extend(items.map(|it| it.trim_matches(['[', ']', '"', '\'']).into()));
        }
    }
    secrets
}

/// Whether a variable of this name holds a secret, if it has this value.
fn holds_secret(name: &str, value: &str) -> bool {
    match kind_of(name) {
        _ if name == "PWD" => false,
        Some(Kind::Password) => true,
        _ if is_path(value) => false,
        Some(Kind::Vague) => is_unlike_a_word(value),
        Some(Kind::Likely) => !is_measure(value),
        Some(_) => true,
        None if is_measure(value) || value.contains("://") => false,
        None => kinds_midway(name).any(|kind| match kind {
            Kind::Password | Kind::Key | Kind::Token => true,
            Kind::Likely => has_look_of_key(value),
            _ => false,
        }),
    }
}

/// What a name like `DB_PASSWORD_STAGING` names before its end.
fn kinds_midway(name: &str) -> impl Iterator<Item = Kind> {
    let last = name.rsplit('_').next().unwrap_or(name);
    let is_about = ABOUT.iter().any(|word| last.eq_ignore_ascii_case(word));
    let ends = name.match_indices('_').filter(move |_| !is_about);
    ends.filter_map(|(at, _)| kind_of(&name[..at]))
}

fn is_unlike_a_word(value: &str) -> bool {
    let has = |wanted: fn(char) -> bool| value.contains(wanted);
    value.len() >= 8
        && (has(char::is_numeric) || has(char::is_uppercase) && has(char::is_lowercase))
}

/// Whether it can be hidden without hiding much ordinary text, as `test` or `1234` cannot.
fn can_be_told_apart(value: &str) -> bool {
    let is_all = |wanted: fn(char) -> bool| value.chars().all(wanted);
    let least = if is_all(char::is_alphabetic) || is_all(char::is_numeric) {
        6
    } else {
        4
    };
    value.len() >= least && value.contains(char::is_alphanumeric) && !is_remark(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_loses_a_secret_wherever_its_pieces_meet() {
        let key = format!("{}\n", "k".repeat(64)).repeat(50);
        let secrets = [
            format!("-----BEGIN PRIVATE KEY-----\n{key}-----END PRIVATE KEY-----"),
            "password = hunter22x".to_owned(),
        ];
        let redactor = Redactor::default();
        for (secret, filler) in secrets.iter().flat_map(|it| [(it, "ż\n"), (it, "ż ")]) {
            for edge in [PIECE - LONGEST_SECRET, PIECE] {
                for back in [0, 4, 11, 16, 2000] {
                    let before = filler.repeat((edge - back) / filler.len());
                    let text = format!("{before}{secret}\n{}", filler.repeat(4000));
                    let mut copy = Vec::new();
                    assert!(redactor.redact_file(text.as_bytes(), &mut copy).unwrap());
                    assert!(
                        copy == redactor.redact(&text).as_bytes(),
                        "{back} before {edge}: {secret:.9} among {filler:?}"
                    );
                }
            }
        }
    }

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

    #[test]
    fn a_value_is_hidden_however_the_output_is_divided() {
        let mut redactor = Redactor::default();
        redactor.add_variables([
            ("A_PASSWORD", "hunter2"),
            ("B_PASSWORD", "hunter2-and-more"),
        ]);
        for (output, shown) in [
            ("hhunter2, hunt", "h[redacted], hunt"),
            ("hunter2-and-more hunter2", "[redacted] [redacted]"),
            ("hunter2-and", "[redacted]-and"),
            ("\x1b[1mhun\x1b[m\x1b[Kter2!", "\x1b[1m[redacted]!"),
        ] {
            for size in 1..=output.len() {
                let mut held = Held::default();
                let chunks = output.as_bytes().chunks(size);
                let mut passed = Vec::from_iter(chunks.flat_map(|it| held.pass(it, &redactor)));
                passed.extend(held.finish(&redactor));
                assert_eq!(String::from_utf8(passed).unwrap(), shown);
            }
        }
    }
}
