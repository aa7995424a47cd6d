//! What the ledger's rules depend on.

mod hosted;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use macro_rules_attribute::apply;

use crate::base::{AccountId, AgentId, Result, UserId, named};
use crate::channel::Capabilities;
use crate::message::{Mention, TextFormat, Words};
use crate::route::{Account, DmScope, Origin, Platform, SessionKey, Syntax, Target, not_a_target};
use crate::schedule::{Expectation, QuietHours};
use crate::text::Redactor;

pub use self::hosted::{Declaration, HostedAccount};

/// What the ledger's rules depend on. The fields are the config keys of the same names.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where a task with no requester reports.
    pub default_to: Option<Target>,
    /// Who is told when another chat cannot be reached.
    pub fallback_to: Option<Target>,
    /// Which DMs share a session.
    pub dm_scope: DmScope,
    /// How long an ended task is kept.
    pub retention: Duration,
    /// How long a task's backing may be gone before the task is lost.
    pub lost_grace: Duration,
    /// How often the sweeper runs.
    pub sweep_interval: Duration,
    /// How long a task may be queued before the audit warns.
    pub stale_queued: Duration,
    /// How long a running task may show no activity before the audit flags it.
    pub stale_running: Duration,
    /// How long an ended task stays on the board.
    pub recent: Duration,
    /// How long a notice may keep failing before it counts as failed.
    pub escalate_after: Duration,
    /// How long an agent has to answer before the chat is told directly.
    pub handoff_deadline: Duration,
    /// How long a cron task's notice waits for its descendants.
    pub drain_deadline: Duration,
    /// How long a host has to fetch a message, and then to settle it.
    pub host_deadline: Duration,
    /// Every configured account, whether or not this process has its token. In a transaction, the hosted ones too.
    pub accounts: Vec<AccountSettings>,
    /// How each agent writes a reply that does not say. For one that is not here, it is plain text.
    pub reply_formats: BTreeMap<AgentId, TextFormat>,
    /// The platforms besides Telegram, Discord and Slack.
    pub platforms: Vec<Syntax>,
    /// What the config expects of its jobs. With `None`, the ledger keeps what it was last told of that.
    pub jobs: Option<BTreeMap<String, Expectation>>,
    /// Takes secrets out of text on its way into the ledger.
    pub redactor: Redactor,
    pub(crate) site: Arc<Site>,
}

/// What a message needs to know of the machine that sends it.
#[derive(Debug, Default)]
pub(crate) struct Site {
    pub host: Option<String>,
    /// The jobs that can be started from chat.
    pub jobs: BTreeSet<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_to: None,
            fallback_to: None,
            dm_scope: DmScope::PerChannelPeer,
            retention: Duration::from_hours(7 * 24),
            lost_grace: Duration::from_mins(5),
            sweep_interval: Duration::from_mins(1),
            stale_queued: Duration::from_mins(10),
            stale_running: Duration::from_mins(30),
            recent: Duration::from_hours(1),
            escalate_after: Duration::from_mins(15),
            handoff_deadline: Duration::from_mins(2),
            drain_deadline: Duration::from_mins(10),
            host_deadline: Duration::from_secs(30),
            accounts: Vec::new(),
            reply_formats: BTreeMap::new(),
            platforms: Vec::new(),
            jobs: None,
            redactor: Redactor::default(),
            site: Arc::default(),
        }
    }
}

impl Settings {
    /// Tells messages this machine's name, which they leave out, and the jobs that they can offer to run again.
    pub fn set_site(&mut self, host: Option<String>, jobs: impl IntoIterator<Item = String>) {
        let jobs = jobs.into_iter().collect();
        self.site = Arc::new(Site { host, jobs });
    }

    /// The settings of `account`; the defaults if it is not configured.
    pub fn account(&self, account: &Account) -> AccountSettings {
        let configured = self
            .accounts
            .iter()
            .find(|settings| settings.account == *account);
        AccountSettings {
            site: Arc::clone(&self.site),
            ..configured
                .cloned()
                .unwrap_or_else(|| AccountSettings::new(account.clone()))
        }
    }

    /// Refuses a route that is on no platform of ours, or that its platform could not have.
    pub(crate) fn check(&self, origin: &Origin) -> Result<()> {
        let platform = origin.channel.as_deref().and_then(|name| name.parse().ok());
        let Some(platform) = platform.filter(|it| *it != Platform::CONSOLE) else {
            return Ok(());
        };
        let target = origin.target();
        let id = (origin.account_id.clone()).or_else(|| self.default_account(platform));
        let is_on_it = |it: &AccountSettings| it.account.platform == platform;
        // A host knows its own addresses. Where the platform has no adapter either, a wrong account is told as that.
        let has_adapter = Syntax::find(platform, &self.platforms).is_some();
        if (self.hosted())
            .any(|it| is_on_it(it) && (!has_adapter || Some(&it.account.id) == id.as_ref()))
        {
            return Ok(());
        }
        let forms = match Syntax::find(platform, &self.platforms) {
            Some(syntax)
                if (target.as_ref().and_then(Target::address)).is_none_or(|it| syntax.has(it)) =>
            {
                return Ok(());
            }
            Some(syntax) => syntax.forms.into(),
            None => Syntax::all_forms(&self.platforms),
        };
        let written = target.map_or(platform.to_string(), String::from);
        Err(not_a_target(&written, &forms))
    }

    /// The account for a route that names none: the platform's only one, else `default`. With none configured
    /// here, the choice is left to a process that has some.
    pub fn default_account(&self, platform: Platform) -> Option<AccountId> {
        let mut accounts = self
            .accounts
            .iter()
            .filter(|settings| settings.account.platform == platform);
        let first = accounts.next()?;
        Some(if accounts.next().is_none() {
            first.account.id.clone()
        } else {
            AccountId::default()
        })
    }

    /// `route` with its account chosen, if it names none.
    pub(crate) fn with_account(&self, mut route: Origin) -> Origin {
        if route.account_id.is_none() {
            route.account_id = route
                .target()
                .and_then(|it| self.default_account(it.platform()));
        }
        route
    }

    /// The account whose conversations on `platform` belong to `agent`, if there is just one.
    pub(crate) fn only_account_of(&self, agent: &AgentId, platform: Platform) -> Option<AccountId> {
        let mut own = self
            .accounts
            .iter()
            .filter(|it| it.account.platform == platform && it.agent == *agent);
        Some(own.next()?.account.id.clone()).filter(|_| own.next().is_none())
    }

    /// The session of a conversation on `account`, or on the platform's default account.
    pub fn session_of(&self, account: Option<AccountId>, conversation: &Target) -> SessionKey {
        let platform = conversation.platform();
        let account = Account::new(
            platform,
            account
                .or_else(|| self.default_account(platform))
                .unwrap_or_default(),
        );
        SessionKey::of(
            &self.account(&account).agent,
            self.dm_scope,
            &account.id,
            conversation,
        )
    }
}

/// How much of a task an account's chats are shown.
#[apply(named)]
pub enum Detail {
    /// Everything.
    Full,
    /// Title and status, but no summary, progress or output.
    Status,
}

/// How one account's chats are treated.
#[derive(Clone, Debug)]
pub struct AccountSettings {
    /// The account.
    pub account: Account,
    /// The agent that its conversations belong to.
    pub agent: AgentId,
    /// How much its chats are shown.
    pub detail: Detail,
    /// What people type there to see the board, like `/tasks`. An account that only sends has none, and no buttons.
    pub command: Option<String>,
    /// When a notice pings the person who asked, unless the task says.
    pub mention: Mention,
    /// When whatever needs no attention is sent without a sound.
    pub quiet: Option<QuietHours>,
    /// What its platform can do.
    pub capabilities: Capabilities,
    /// The words of its chats.
    pub words: Words,
    /// The users who, in a DM, see and may name every chat's tasks.
    pub operators: Vec<UserId>,
    /// What its host has declared, if a host sends for it.
    pub(crate) hosted: Option<Declaration>,
    pub(crate) site: Arc<Site>,
}

impl AccountSettings {
    /// An account of the agent `main` that shows full detail and only sends.
    pub fn new(account: Account) -> Self {
        Self {
            account,
            agent: AgentId::default(),
            detail: Detail::Full,
            command: None,
            mention: Mention::Never,
            quiet: None,
            capabilities: Capabilities::default(),
            words: Words::default(),
            operators: Vec::new(),
            hosted: None,
            site: Arc::default(),
        }
    }

    /// What a reader in this account's chats would type to run `action`.
    pub(crate) fn how_to(&self, action: &str) -> String {
        let command = self.command.as_deref().unwrap_or("taskbell tasks");
        match self.capabilities.command_field {
            Some(field) if command.starts_with('/') && !action.is_empty() => {
                format!("{command} {field}:{action}")
            }
            _ => format!("{command} {action}"),
        }
    }
}

impl Settings {
    /// `origin` tidied, unless it makes no sense or is on a platform that is not among these.
    pub fn admit_origin(&self, origin: Origin) -> Result<Origin> {
        let origin = origin.validated()?;
        self.check(&origin)?;
        Ok(origin)
    }
}
