//! What the `taskbell` command needs to know of a platform to configure an account on it, set one up, and build it.

use std::sync::Arc;

use secrecy::SecretString;
use taskbell_core::AccountId;
use taskbell_core::route::{Platform, Syntax};
use url::Url;

use crate::{Adapter, SetupError};

/// The kit of the module with this feature, or one that reads its config and builds nothing.
macro_rules! kit {
    ($feature:literal, $module:ident) => {{
        #[cfg(feature = $feature)]
        let kit = crate::$module::kit(Kit::named($feature));
        #[cfg(not(feature = $feature))]
        let kit = Kit::named($feature);
        kit
    }};
}

/// Every platform that has a table in the config.
pub fn all() -> Vec<Kit> {
    vec![
        kit!("telegram", telegram),
        kit!("discord", discord),
        kit!("slack", slack),
        kit!("matrix", matrix),
    ]
}

/// The kit of `platform`, if it has a table in the config.
pub fn of(platform: Platform) -> Option<Kit> {
    all().into_iter().find(|kit| kit.platform == platform)
}

/// An account's keys, with its secrets read.
pub struct Setup {
    /// Its name.
    pub id: AccountId,
    /// The bot's token.
    pub token: SecretString,
    /// See [`Kit::app_token`].
    pub app_token: Option<SecretString>,
    /// What people type to see the board.
    pub command: String,
    /// Its server, if not the usual one.
    pub url: Option<Url>,
}

/// A value that `init` asks for.
#[derive(Clone)]
pub struct Input {
    /// What it is called.
    pub name: &'static str,
    /// Where it is read from when the config does not say.
    pub variable: String,
    /// Where a person gets it.
    pub source: &'static str,
}

type Build = fn(Setup) -> Result<Arc<dyn Adapter>, SetupError>;

/// What the config, `init` and `doctor` need to know of a platform.
#[derive(Clone)]
pub struct Kit {
    /// Which platform it is.
    pub platform: Platform,
    /// The bot's token.
    pub token: Input,
    /// A second token, without which it can only send. Such a platform also lets `command` be renamed.
    pub app_token: Option<Input>,
    /// Its server, if it has no usual one. The name is the config key.
    pub server: Option<Input>,
    /// What people type to see the board.
    pub command: &'static str,
    /// What has to come before a pairing code for the bot to see it.
    pub pairing_prefix: &'static str,
    /// How its addresses are written, unless `core` knows that.
    pub syntax: Option<Syntax>,
    /// Whether a text could be the id of one of its users.
    pub is_user_id: fn(&str) -> bool,
    /// `None` in a build without the platform's feature.
    pub build: Option<Build>,
}

impl Kit {
    fn named(name: &'static str) -> Self {
        let platform = Platform::named(name);
        let is_typed = Syntax::find(platform, &[]).is_some();
        Self {
            platform,
            token: Input {
                name: "bot token",
                variable: format!("{}_BOT_TOKEN", name.to_uppercase()),
                source: "",
            },
            app_token: None,
            server: None,
            command: "/tasks",
            pairing_prefix: "",
            syntax: (!is_typed).then(|| Syntax::new(platform, name, |_| true)),
            is_user_id: match is_typed {
                true => |id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
                false => |id| id.contains(':'),
            },
            build: None,
        }
    }

    /// This makes no request.
    pub fn adapter(&self, setup: Setup) -> Result<Arc<dyn Adapter>, SetupError> {
        (self.build).ok_or(SetupError::Feature(self.platform))?(setup)
    }
}
