//! The bot accounts: their tokens, who may use them, and their words.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use taskbell_adapters::Adapter;
use taskbell_adapters::kit::{self, Kit, Setup};
use taskbell_commands::chat::AllowList;
use taskbell_core::message::Words;
use taskbell_core::route::{Account, Platform};
use taskbell_core::schedule::QuietHours;
use taskbell_core::{AccountId, AccountSettings, UserId, text};
use url::Url;

use super::file::{AccountTable, File, Receive, is_user_id};
use super::secret::{Secret, Sources, variable};
use super::{Fault, anchored};

const ALLOW_VARIABLE: &str = "TASKBELL_ALLOW";
const NO_CONSOLE: &str = "the console exists only under `taskbell serve --console`";
const NO_APP_TOKEN: &str = "no app_token was given";

/// One bot account, as configured.
pub struct AccountConfig {
    pub settings: AccountSettings,
    pub allow: AllowList,
    /// What is wrong with its `language` and `words_file`.
    pub faults_in_words: Vec<String>,
    /// The file has no table for it.
    pub(super) is_from_environment: bool,
    /// Its commands come over the HTTP API.
    receives_by_api: bool,
    /// The console has none.
    kit: Option<Kit>,
    token: Secret,
    app_token: Secret,
    api_url: Option<Url>,
}

impl AccountConfig {
    pub(super) fn console() -> Self {
        let mut settings =
            AccountSettings::new(Account::new(Platform::CONSOLE, AccountId::default()));
        settings.command = Some("/tasks".into());
        settings.operators = vec![UserId::new("console")];
        let no_token = || Err(NO_CONSOLE.to_owned());
        Self {
            settings,
            allow: AllowList::from_iter(["console"]),
            faults_in_words: Vec::new(),
            is_from_environment: false,
            receives_by_api: false,
            kit: None,
            token: no_token(),
            app_token: no_token(),
            api_url: None,
        }
    }

    /// A `default` account that is not in the file yet. It is given an app token only if it is to receive.
    pub fn draft(
        kit: Kit,
        token: SecretString,
        app_token: Option<SecretString>,
        api_url: Option<Url>,
    ) -> Self {
        let mut settings = AccountSettings::new(Account::new(kit.platform, AccountId::default()));
        settings.command = Some(kit.command.into());
        let app_token = app_token.ok_or_else(|| NO_APP_TOKEN.to_owned());
        Self {
            settings,
            allow: AllowList::default(),
            faults_in_words: Vec::new(),
            is_from_environment: false,
            receives_by_api: false,
            kit: Some(kit),
            token: Ok(token),
            app_token,
            api_url,
        }
    }

    /// Why it has no app token, if it needs one.
    pub fn missing_app_token(&self) -> Option<&String> {
        self.app_token.as_ref().err().filter(|_| {
            self.kit.as_ref().is_some_and(|kit| kit.app_token.is_some()) && self.receives()
        })
    }

    pub fn account(&self) -> &Account {
        &self.settings.account
    }

    /// Whether it takes commands from its platform.
    pub fn receives(&self) -> bool {
        self.settings.command.is_some() && !self.receives_by_api
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        [&self.token, &self.app_token]
            .into_iter()
            .flatten()
            .map(ExposeSecret::expose_secret)
    }

    /// Its adapter, or why this process cannot have one. This makes no request.
    pub fn adapter(&self) -> Result<Arc<dyn Adapter>, String> {
        let (token, kit) = (self.token.clone()?, self.kit.as_ref().ok_or(NO_CONSOLE)?);
        let setup = Setup {
            id: self.account().id.clone(),
            token,
            app_token: self.app_token.clone().ok().filter(|_| self.receives()),
            command: (self.settings.command.clone()).unwrap_or_else(|| kit.command.into()),
            url: self.api_url.clone(),
        };
        kit.adapter(setup).map_err(|error| error.to_string())
    }

    /// The key that names its server.
    pub fn url_key(&self) -> &'static str {
        let server = self.kit.as_ref().and_then(|kit| kit.server.as_ref());
        server.map_or("api_url", |server| server.name)
    }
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
    for kit in kit::all() {
        let platform = kit.platform;
        let tables = file.accounts.remove(&platform).unwrap_or_default();
        let mut needed = std::iter::once(&kit.token).chain(&kit.server);
        if tables.is_empty() && needed.all(|input| !variable(&input.variable).is_empty()) {
            let table = AccountTable {
                allow: Some(allowed_by_variable().into_iter().collect()),
                ..AccountTable::default()
            };
            let account = Account::new(platform, AccountId::default());
            accounts.push(AccountConfig {
                is_from_environment: true,
                ..from_table(account, &kit, table, folder).map_err(|fault| Fault(None, fault))?
            });
        }
        for (id, table) in tables {
            let at = Some(table.span().start);
            let account = from_table(Account::new(platform, id), &kit, table.into_inner(), folder);
            accounts.push(account.map_err(|fault| Fault(at, fault))?);
        }
    }
    Ok(accounts)
}

fn from_table(
    account: Account,
    kit: &Kit,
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
    // A build without the platform cannot tell which keys it has.
    let is_known = kit.build.is_some();
    if table.homeserver.is_some() && kit.server.is_none() && is_known {
        return Err(format!(
            "homeserver is for Matrix; in [{account}] the key is api_url"
        ));
    }
    if has_slack_keys && kit.app_token.is_none() && is_known {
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
    let token = token.resolve(&kit.token.variable, folder)?;
    let allow = table.allow.unwrap_or_default();
    let mut settings = AccountSettings::new(account);
    let (words, faults_in_words) = words(table.language, table.words_file, folder);
    settings.words = words;
    settings.operators = table.operators;
    settings.agent = table.agent;
    settings.mention = table.mention.unwrap_or(settings.mention);
    settings.detail = table.detail.unwrap_or(settings.detail);
    settings.quiet = QuietHours::of(table.quiet.as_deref(), table.timezone.as_deref())
        .map_err(|fault| fault.to_string())?;
    // A bot that passes commands on can give each sender a role, and then needs no list.
    let receives_by_api = matches!(table.receive, Some(Receive::Through(_)));
    if receives_by_api || table.receive != Some(Receive::Ourselves(false)) && !allow.is_empty() {
        settings.command = Some(command.map_or(kit.command.into(), |name| {
            format!("/{}", name.trim_start_matches('/'))
        }));
    }
    let app_token = match &kit.app_token {
        Some(input) => app_token.resolve(&input.variable, folder)?,
        None => Err(NO_APP_TOKEN.to_owned()),
    };
    let in_variable = || {
        text::bare(&variable(&kit.server.as_ref()?.variable))
            .parse()
            .ok()
    };
    let mut config = AccountConfig {
        kit: Some(kit.clone()),
        settings,
        allow,
        faults_in_words,
        is_from_environment: false,
        receives_by_api,
        token,
        app_token,
        api_url: table.homeserver.or(table.api_url).or_else(in_variable),
    };
    if let Ok(adapter) = config.adapter() {
        config.settings.capabilities = adapter.capabilities();
    }
    Ok(config)
}

/// The words of a `language` and a `words_file` that are sound, and a line for each fault. A fault is only a warning,
/// so that it costs no notice.
fn words(language: Option<String>, file: Option<PathBuf>, folder: &Path) -> (Words, Vec<String>) {
    let (mut words, mut faults) = match language.as_deref().map(Words::of) {
        Some(Err(unknown)) => (
            Words::default(),
            vec![format!("English is used, since {unknown}")],
        ),
        known => (known.and_then(Result::ok).unwrap_or_default(), Vec::new()),
    };
    if let Some(file) = file.map(|file| anchored(&file, folder)) {
        let found = match super::read(&file) {
            Ok(fluent) => words
                .replace(&fluent)
                .iter()
                .map(ToString::to_string)
                .collect(),
            Err(cause) => vec![format!("cannot read it: {cause}")],
        };
        let located = |fault| {
            format!(
                "{}: {fault}; the built-in words are used instead",
                file.display()
            )
        };
        faults.extend(found.into_iter().map(located));
    }
    (words, faults)
}
