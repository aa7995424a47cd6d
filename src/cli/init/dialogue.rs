//! What passes between init and whoever runs it.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use secrecy::SecretString;
use taskbell_adapters::kit::Kit;
use taskbell_core::route::{Platform, Target};
use taskbell_core::text;
use url::Url;

/// What the command line says.
pub struct Wishes {
    pub platform: Option<Platform>,
    pub to: Option<Target>,
    pub api_url: Option<Url>,
    pub wait: Duration,
    pub force: bool,
}

/// What the person or the script has told us.
pub struct Answers {
    pub kit: Kit,
    pub api_url: Option<Url>,
    pub token: SecretString,
    pub app_token: Option<SecretString>,
    pub may_replace: bool,
}

/// One line on stdout. A reader that has gone away must not end the set-up half done.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", text::one_line(&line.to_string()));
}
