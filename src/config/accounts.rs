use std::path::Path;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use taskbell_adapters::Adapter;
use taskbell_commands::chat::AllowList;
use taskbell_core::route::{Account, Platform};
use taskbell_core::{AccountId, AccountSettings, UserId, text};
use url::Url;

use super::Fault;
use super::file::{AccountTable, File, Receive};
use super::secret::{Secret, Sources, variable};
use super::values::is_user_id;

pub const APP_TOKEN_VARIABLE: &str = "SLACK_APP_TOKEN";
const ALLOW_VARIABLE: &str = "TASKBELL_ALLOW";
const DEFAULT_COMMAND: &str = "/tasks";

/// One bot account, as configured.
pub struct AccountConfig {
    pub settings: AccountSettings,
    pub allow: AllowList,
    /// What is wrong with its `language` and `words_file`.
    pub faults_in_words: Vec<String>,
    /// Its commands come over the HTTP API.
    is_relayed: bool,
    token: Secret,
    app_token: Secret,
    api_url: Option<Url>,
}

impl AccountConfig {
    pub(super) fn console() -> Self {
        let mut settings =
            AccountSettings::new(Account::new(Platform::Console, AccountId::default()));
        settings.command = Some(DEFAULT_COMMAND.into());
        settings.operators = vec![UserId::new("console")];
        let no_token =
            || Err("the console exists only under `taskbell serve --console`".to_owned());
        Self {
            settings,
            allow: AllowList::from_iter(["console"]),
            faults_in_words: Vec::new(),
            is_relayed: false,
            token: no_token(),
            app_token: no_token(),
            api_url: None,
        }
    }

    /// A `default` account that is not in the file yet. It is given an app token only if it is to receive.
    pub fn draft(
        platform: Platform,
        token: SecretString,
        app_token: Option<SecretString>,
        api_url: Option<Url>,
    ) -> Self {
        let mut settings = AccountSettings::new(Account::new(platform, AccountId::default()));
        settings.command = Some(DEFAULT_COMMAND.into());
        let app_token = app_token.ok_or_else(|| "no app_token was given".to_owned());
        Self {
            settings,
            allow: AllowList::default(),
            faults_in_words: Vec::new(),
            is_relayed: false,
            token: Ok(token),
            app_token,
            api_url,
        }
    }

    /// Why it has no app token, if it needs one.
    pub fn missing_app_token(&self) -> Option<&String> {
        self.app_token
            .as_ref()
            .err()
            .filter(|_| self.account().platform == Platform::Slack && self.receives())
    }

    pub fn account(&self) -> &Account {
        &self.settings.account
    }

    /// Whether it takes commands from its platform.
    pub fn receives(&self) -> bool {
        self.settings.command.is_some() && !self.is_relayed
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        [&self.token, &self.app_token]
            .into_iter()
            .flatten()
            .map(ExposeSecret::expose_secret)
    }

    /// Its adapter, or why this process cannot have one. This makes no request.
    #[cfg_attr(
        not(all(feature = "telegram", feature = "discord", feature = "slack")),
        allow(unused, unreachable_code)
    )]
    pub fn adapter(&self) -> Result<Arc<dyn Adapter>, String> {
        let (id, token, api_url) = (
            self.account().id.clone(),
            self.token.clone()?,
            self.api_url.clone(),
        );
        let built: Result<Arc<dyn Adapter>, taskbell_adapters::SetupError> =
            match self.account().platform {
                #[cfg(feature = "telegram")]
                Platform::Telegram => {
                    taskbell_adapters::telegram::Telegram::new(id, token, api_url).map(shared)
                }
                #[cfg(feature = "discord")]
                Platform::Discord => {
                    taskbell_adapters::discord::Discord::new(id, token, api_url).map(shared)
                }
                #[cfg(feature = "slack")]
                Platform::Slack => {
                    let command = self.settings.command.as_deref();
                    let app_token = self.app_token.clone().ok().filter(|_| self.receives());
                    let command = command.unwrap_or(DEFAULT_COMMAND);
                    taskbell_adapters::slack::Slack::new(id, token, app_token, command, api_url)
                        .map(shared)
                }
                platform => {
                    return Err(format!(
                        "this build of taskbell lacks the {platform} feature"
                    ));
                }
            };
        built.map_err(|error| error.to_string())
    }
}

#[cfg(any(feature = "telegram", feature = "discord", feature = "slack"))]
fn shared(adapter: impl Adapter + 'static) -> Arc<dyn Adapter> {
    Arc::new(adapter)
}

pub fn token_variable(platform: Platform) -> String {
    format!("{}_BOT_TOKEN", platform.as_str().to_uppercase())
}

/// The entries of a list as it may be typed in a shell, or copied from a config.
fn allowed_by_variable() -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || text::is_quote(c) || ",;[]".contains(c);
    variable(ALLOW_VARIABLE)
        .split(is_separator)
        .map(text::bare)
        .collect()
}

pub(super) fn allow_warning() -> Option<String> {
    let strays = allowed_by_variable()
        .into_iter()
        .filter(|entry| !is_user_id(entry));
    (strays.count() > 0).then(|| {
        format!("an entry of {ALLOW_VARIABLE} lets nobody in; list user ids, like 700100200, since names and chat ids do not work")
    })
}

/// The file's accounts. A platform that has none there gets `default` if its token is in the environment.
pub(super) fn resolve(file: &mut File, folder: &Path) -> Result<Vec<AccountConfig>, Fault> {
    let mut accounts = Vec::new();
    for (platform, tables) in [
        (Platform::Telegram, &mut file.telegram),
        (Platform::Discord, &mut file.discord),
        (Platform::Slack, &mut file.slack),
    ] {
        if tables.is_empty() && !variable(&token_variable(platform)).is_empty() {
            let allow = allowed_by_variable().into_iter().collect();
            let table = AccountTable {
                allow: Some(allow),
                ..AccountTable::default()
            };
            let account = Account::new(platform, AccountId::default());
            accounts.push(from_table(account, table, folder).map_err(|fault| Fault(None, fault))?);
        }
        for (id, table) in std::mem::take(tables) {
            let at = Some(table.span().start);
            let account = from_table(Account::new(platform, id), table.into_inner(), folder);
            accounts.push(account.map_err(|fault| Fault(at, fault))?);
        }
    }
    Ok(accounts)
}

fn from_table(
    account: Account,
    table: AccountTable,
    folder: &Path,
) -> Result<AccountConfig, String> {
    let AccountTable {
        token,
        token_env,
        token_file,
        app_token,
        app_token_env,
        app_token_file,
        command,
        ..
    } = table;
    let has_slack_keys = app_token.is_some()
        || app_token_env.is_some()
        || app_token_file.is_some()
        || command.is_some();
    if has_slack_keys && account.platform != Platform::Slack {
        return Err(format!(
            "app_token and command are for Slack; remove them from [{account}]"
        ));
    }
    // The platform's variable is not lent to a second account, which would then send as the first.
    let gives_token = token.is_some() || token_env.is_some() || token_file.is_some();
    if !gives_token && account.id != AccountId::default() {
        return Err(format!("[{account}] needs token, token_env or token_file"));
    }
    let token = Sources {
        key: "token",
        value: token,
        env: token_env,
        file: token_file,
    };
    let app_token = Sources {
        key: "app_token",
        value: app_token,
        env: app_token_env,
        file: app_token_file,
    };
    let token = token.resolve(&token_variable(account.platform), folder)?;
    let allow = table.allow.unwrap_or_default();
    let mut settings = AccountSettings::new(account);
    let (words, faults_in_words) = super::words::resolve(table.language, table.words_file, folder);
    settings.words = words;
    settings.operators = table.operators;
    settings.agent = table.agent;
    settings.mention = table.mention.unwrap_or(settings.mention);
    settings.detail = table.detail.unwrap_or(settings.detail);
    if table.receive != Some(Receive::Ourselves(false)) && !allow.is_empty() {
        settings.command = Some(command.map_or(DEFAULT_COMMAND.into(), |name| {
            format!("/{}", name.trim_start_matches('/'))
        }));
    }
    let app_token = app_token.resolve(APP_TOKEN_VARIABLE, folder)?;
    Ok(AccountConfig {
        settings,
        allow,
        faults_in_words,
        is_relayed: matches!(table.receive, Some(Receive::Relayed(_))),
        token,
        app_token,
        api_url: table.api_url,
    })
}
