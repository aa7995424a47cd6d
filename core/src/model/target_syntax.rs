//! How targets are written. The typed variants keep OpenClaw's spellings.

use std::fmt;

use super::address::Address;
use super::error::Result;
use super::parse::{BadInput, Parse};
use super::platform::Platform;
use super::target::{DIRECT_TOPIC, Target};
use super::text::quoted;

/// What to write on the platforms with typed variants.
pub(super) fn forms(platform: Platform) -> String {
    match platform {
        Platform::Telegram => "telegram:<chat id>[:topic:<n>]".into(),
        Platform::Discord => "discord:channel:<id> or discord:user:<id>".into(),
        Platform::Slack => "slack:channel:<id>[:thread:<ts>] or slack:user:<id>".into(),
        Platform::Console => "console".into(),
        Platform::Other(_) => Vec::from_iter(Platform::ALL.iter().copied().map(forms)).join(", "),
    }
}

/// A parser does not know which other platforms there are.
fn advice(platform: Platform) -> String {
    match platform {
        Platform::Other(_) => {
            forms(platform) + ", or elsewhere <platform>:room:<id> or <platform>:user:<id>"
        }
        _ => forms(platform),
    }
}

pub(super) fn not_a_target(text: &str, forms: &str) -> BadInput {
    BadInput::Invalid(format!("{} is not a target; write {forms}", quoted(text)))
}

fn platform_of_prefix(prefix: &str) -> Option<Platform> {
    match prefix.to_ascii_lowercase().as_str() {
        "tg" => Some(Platform::Telegram),
        name => Platform::parse_any(name).ok(),
    }
}

impl Target {
    /// Parses an origin's `to`, with or without its platform prefix.
    pub(crate) fn on(platform: Platform, to: &str) -> Result<Self, BadInput> {
        let parts: Vec<&str> = to.trim().split(':').collect();
        let is_prefix = |part: &&str| {
            part.eq_ignore_ascii_case(platform.as_str())
                || platform == Platform::Telegram && part.eq_ignore_ascii_case("tg")
        };
        let parts = if parts.first().is_some_and(is_prefix) {
            &parts[1..]
        } else {
            &parts[..]
        };
        Self::from_parts(platform, parts).ok_or_else(|| not_a_target(to, &advice(platform)))
    }

    fn from_parts(platform: Platform, parts: &[&str]) -> Option<Self> {
        use Platform::{Console, Discord, Slack, Telegram};
        let slack_id = |id: &str| {
            let well_formed =
                (2..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
            well_formed.then(|| id.to_ascii_uppercase())
        };
        match (platform, parts) {
            (Telegram, [chat @ .., "topic", id]) | (Slack, [chat @ .., "thread", id])
                if chat.len() <= 2 =>
            {
                Self::from_parts(platform, chat)?.in_thread(id)
            }
            (Telegram, [chat @ .., DIRECT_TOPIC, id]) if chat.len() <= 2 => {
                Self::from_parts(platform, chat)?.in_direct_topic(id)
            }
            (Telegram, [id] | ["group", id]) => id
                .parse()
                .ok()
                .filter(|&id| id != 0)
                .map(|id| Self::telegram(id, None)),
            (Discord, [id] | ["channel", id]) => id.parse().ok().map(Self::DiscordChannel),
            (Discord, ["user", id]) => id.parse().ok().map(Self::DiscordUser),
            (Slack, ["channel" | "user"]) => None,
            (Slack, [id] | ["channel", id]) => Some(Self::SlackChannel {
                channel: slack_id(id)?,
                thread: None,
            }),
            (Slack, ["user", id]) => Some(Self::SlackUser {
                user: slack_id(id)?,
                thread: None,
            }),
            (Console, []) => Some(Self::Console),
            (Platform::Other(_), _) => Address::on(platform, &parts.join(":")).map(Self::Other),
            _ => None,
        }
    }
}

impl Parse for Target {
    fn parse(text: &str) -> Result<Self, BadInput> {
        let platform = text.trim().split(':').next().and_then(platform_of_prefix);
        Self::on(
            platform.ok_or_else(|| not_a_target(text, &advice(Platform::Other(""))))?,
            text,
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Telegram { chat, .. } => write!(f, "telegram:{chat}"),
            Self::DiscordChannel(id) => write!(f, "discord:channel:{id}"),
            Self::DiscordUser(id) => write!(f, "discord:user:{id}"),
            Self::SlackChannel { channel, .. } => write!(f, "slack:channel:{channel}"),
            Self::SlackUser { user, .. } => write!(f, "slack:user:{user}"),
            Self::Console => f.write_str("console"),
            Self::Other(address) => write!(
                f,
                "{}:{}:{}",
                address.platform(),
                address.kind(),
                address.id()
            ),
        }?;
        let kind = self.thread_kind();
        self.thread()
            .map_or(Ok(()), |thread| write!(f, ":{kind}:{thread}"))
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_canonical_form() {
        for (written, canonical) in [
            ("tg:group:-100123:topic:5", "telegram:-100123:topic:5"),
            ("Telegram:-100123:topic:1", "telegram:-100123"),
            (
                "tg:-100123:direct-topic:7001002003",
                "telegram:-100123:direct-topic:7001002003",
            ),
            ("discord:42", "discord:channel:42"),
            ("discord:user:42", "discord:user:42"),
            (
                "slack:c01:thread:1700000000.000100",
                "slack:channel:C01:thread:1700000000.000100",
            ),
            (" console ", "console"),
            ("IRC:room:#Ops:x:thread:$A", "irc:room:#Ops:x:thread:$A"),
        ] {
            assert_eq!(written.parse::<Target>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn a_malformed_target_names_the_right_form() {
        for written in [
            "",
            "irc:1",
            "irc:room:two words",
            "irc:room:a:thread:",
            "telegram",
            "telegram:@name",
            "telegram:1:topic:x",
            "telegram:1:topic:2:topic:3",
            "telegram:1:direct-topic:2",
            "telegram:-1:topic:2:direct-topic:3",
            "discord:channel:0",
            "slack:channel",
            "slack:channel:#general",
            "slack:C01:thread:17",
            "console:1",
            "discord:tg:123",
            "slack:tg:C01",
        ] {
            let error = written.parse::<Target>().unwrap_err().to_string();
            assert!(
                error.contains("is not a target; write "),
                "{written}: {error}"
            );
        }
    }
}
