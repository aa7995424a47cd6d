//! How much redaction hides and how much it spares, on tables of made-up cases.

use taskbell_core::Redactor;

const TUNED: &str = include_str!("fixtures/redaction-tuned.txt");
const UNSEEN: &str = include_str!("fixtures/redaction-unseen.txt");
const DOCS: &str = include_str!("../../../docs/redaction.md");
/// A secret has leaked if this many of its characters in a row are left.
const LEAK: usize = 4;

struct Case {
    text: String,
    secrets: Vec<String>,
    /// The text around the secrets.
    context: String,
}

fn cases(table: &str) -> impl Iterator<Item = Case> {
    let lines = table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        let line = line.replace('⏎', "\n");
        let parts = || line.split(['«', '»']);
        Case {
            text: parts().collect(),
            secrets: parts().skip(1).step_by(2).map(String::from).collect(),
            context: parts().step_by(2).collect::<Vec<_>>().join("[redacted]"),
        }
    })
}

impl Case {
    fn is_right(&self, redacted: &str) -> bool {
        if self.secrets.is_empty() {
            return redacted == self.text;
        }
        let mut pieces = self
            .secrets
            .iter()
            .flat_map(|secret| (LEAK..=secret.len()).map(|end| &secret[end - LEAK..end]));
        pieces.all(|piece| redacted.matches(piece).count() <= self.context.matches(piece).count())
    }
}

/// Like `9 of 10 (90%)`. Each miss is printed.
fn rate(table: &str, of_secrets: bool) -> String {
    let (mut right, mut all) = (0, 0);
    for case in cases(table).filter(|case| case.secrets.is_empty() != of_secrets) {
        let redacted = Redactor::default().redact(&case.text);
        all += 1;
        if case.is_right(&redacted) {
            right += 1;
        } else {
            println!("missed: {:?}\n    as: {redacted:?}", case.text);
        }
    }
    format!("{right} of {all} ({}%)", right * 100 / all)
}

#[test]
fn the_docs_state_the_measured_rates() {
    let rows = [("Tuned on", TUNED), ("Unseen", UNSEEN)].map(|(name, table)| {
        format!(
            "| {name} | {} | {} |",
            rate(table, true),
            rate(table, false)
        )
    });
    assert!(rows.iter().all(|row| DOCS.contains(row)), "{rows:#?}");
}

#[test]
fn redacting_again_changes_nothing() {
    for case in cases(TUNED).chain(cases(UNSEEN)) {
        let once = Redactor::default().redact(&case.text);
        assert_eq!(Redactor::default().redact(&once), once);
    }
}

#[test]
fn what_surrounds_a_secret_is_kept() {
    let key = "MADEUPmadeup0000".repeat(4);
    for (text, wanted) in [
        (
            r#"{"password": "a b", "port": 1}"#.into(),
            r#"{"password": "[redacted]", "port": 1}"#,
        ),
        (
            "def login(password: str): token=madeup1".into(),
            "def login(password: str): token=[redacted]",
        ),
        (
            "api_keys=['madeup-01', 'madeup-02'] tokens: 1,234,567".into(),
            "api_keys=['[redacted]', '[redacted]'] tokens: 1,234,567",
        ),
        (
            "PWD=/workspace api_key=/k3J+x9Qw/Zp0".into(),
            "PWD=/workspace api_key=[redacted]",
        ),
        ("?token=madeup1&page=2".into(), "?token=[redacted]&page=2"),
        (
            "Authorization: Basic bWFkZTp1cA== sent".into(),
            "Authorization: Basic [redacted] sent",
        ),
        (
            format!("-----BEGIN PRIVATE KEY-----\n{key}\nerror: disk full"),
            "[redacted]\nerror: disk full",
        ),
        (
            format!("step 1 ok\n{key}\n-----END PRIVATE KEY-----\nbye"),
            "step 1 ok\n[redacted]\nbye",
        ),
    ] {
        assert_eq!(Redactor::default().redact(&text), wanted);
    }
}

proptest::proptest! {
    #[test]
    fn no_text_makes_it_panic(
        text in r#"(password|token|Authorization|cookie|--key|-----|BEGIN |END |PRIVATE KEY|://|Some\(|ż|[ \n\\"'=:<>@,;&$(\[a1]){0,40}"#
    ) {
        Redactor::default().redact(&text);
    }
}

#[test]
fn a_variable_is_secret_by_its_name_and_its_value() {
    for (name, value, printed, is_hidden) in [
        ("DB_PASSWORD", "hunter2", "hunter2", true),
        ("PGPASSWORD", "two words\n", "two words", true),
        ("db_pass", "s3cr", "s3cr", true),
        ("GITHUB_TOKEN_2", "madeupvalue", "madeupvalue", true),
        ("DB_PASSWORD_STAGING", "madeup", "madeup", true),
        ("STRIPE_KEY", "madeup123", "madeup123", true),
        (
            "SIGNING_KEY",
            "first line\nsecond line",
            "second line",
            true,
        ),
        ("APP_SECRET", r#"made"up"#, r#"made\"up"#, true),
        ("DATABASE_URL", "pg://app:madeup123@db", "madeup123", true),
        ("DATABASE_URL", "pg://app:tuliporbit@db", "tuliporbit", true),
        ("DATABASE_URL", "pg://app:made%40up@db", "made@up", true),
        ("DSN", "Server=db;Password=tuliporbit", "tuliporbit", true),
        (
            "DATABASE_URL",
            "postgres://app:postgres@db",
            "postgres",
            false,
        ),
        ("API_TOKEN", "/k3J+x9Qw/Zp0=", "/k3J+x9Qw/Zp0=", true),
        (
            "APP_SECRET",
            "/made/upKey/valueX",
            "/made/upKey/valueX",
            true,
        ),
        ("STRIPE_KEY", "/madeup123", "/madeup123", true),
        ("DB_PW", "madeup", "madeup", true),
        ("API_KEYS", "madeupone,madeuptwo", "madeuptwo", true),
        ("API_KEYS_PROD", "madeup123", "madeup123", true),
        ("SECRETS", "madeup", "madeup", true),
        ("JWT", "madeup", "madeup", true),
        ("BEARER", "madeup", "madeup", true),
        ("JWT_ISSUER", "orchard", "orchard", false),
        ("MAX_TOKENS", "100000", "100000", false),
        ("CROP_W", "widest", "widest", false),
        ("OLDPWD", "/srv/MyApp2", "/srv/MyApp2", false),
        ("SSH_KEY_FILE", "/keys/MyKey2", "/keys/MyKey2", false),
        (
            "SSH_KEY",
            "/Users/Ann/.ssh/id_ed25519",
            "/Users/Ann/.ssh/id_ed25519",
            false,
        ),
        ("GCP_CREDENTIALS", "/myKey.json", "/myKey.json", false),
        (
            "PWD",
            "/tmp/a1b2c3d4e5f6g7h8i9",
            "/tmp/a1b2c3d4e5f6g7h8i9",
            false,
        ),
        ("SSH_ASKPASS", "/usr/bin/ask", "/usr/bin/ask", false),
        ("DB_PASSWORD_FILE", "db.txt", "db.txt", false),
        ("ACCESS_TOKEN_TTL", "360000", "360000", false),
        ("TOKENIZERS_PARALLELISM", "madeup", "madeup", false),
        ("SORT_KEY", "created_at", "created_at", false),
        ("ASK_PASSWORD", "required", "required", false),
        ("DB_PASSWORD", "test", "pytest", false),
    ] {
        let mut redactor = Redactor::default();
        redactor.add_variables([(name, value)]);
        let shown = if is_hidden { "[redacted]" } else { printed };
        assert_eq!(
            redactor.redact(&format!("tried {printed} twice")),
            format!("tried {shown} twice"),
            "{name}"
        );
    }
}
