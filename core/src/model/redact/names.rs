//! What a name such as `DB_PASSWORD` says of the value that it is given.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Whatever it is given is secret, and may have spaces.
    Password,
    /// Whatever it is given is secret.
    Key,
    /// The word has other uses, so numbers and short words are left.
    Token,
    /// The word is mostly used for other things, so only a value that looks random is secret.
    Vague,
    /// A header whose value may start with a scheme.
    Authorization,
    /// A header whose whole value is secret.
    Cookie,
}

/// Names end in these, once their case and punctuation are gone. The first that fits decides.
#[rustfmt::skip]
const ENDINGS: [(Option<Kind>, &[&str]); 7] = [
    // A language model's tokens, and the shell's folders.
    (None, &[
        "pertoken", "eostoken", "bostoken", "padtoken", "unktoken", "septoken", "clstoken", "masktoken",
        "nexttoken", "firsttoken", "lasttoken", "stoptoken", "oldpwd", "bypass",
    ]),
    (Some(Kind::Password), &["password", "passwd", "passphrase"]),
    (Some(Kind::Key), &[
        "secret", "apikey", "accesskey", "secretkey", "privatekey", "accountkey", "signingkey", "encryptionkey",
        "masterkey", "licensekey", "subscriptionkey", "authkey", "appkey", "keybase", "keydata", "storepass",
    ]),
    (Some(Kind::Token), &["token", "pwd", "pass", "credentials", "credential"]),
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
    let mut letters = name.bytes().rev().filter(u8::is_ascii_alphabetic);
    ending.bytes().rev().all(|wanted| {
        letters
            .next()
            .is_some_and(|letter| letter.eq_ignore_ascii_case(&wanted))
    })
}
