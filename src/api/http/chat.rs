//! `/tasks` for a bot that receives its platform's events itself.

use axum::Json;
use serde::{Deserialize, Serialize};
use taskbell_commands::ops::Scope;
use taskbell_core::channel::{Inbound, Permission, Reply, Request};
use taskbell_core::message::{Button, Message, to_markdown};
use taskbell_core::reach::TokenScope;
use taskbell_core::route::{Account, Origin, SessionKey, ThreadId};
use taskbell_core::{AccountId, Error, EventId, MessageId, Result, Settings, UserId, limits};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::access::{Caller, forbidden};
use super::extract::Body;
use super::routes::{Routes, despite_hang_up};
use crate::runtime::wire::Problem;

pub fn add_to(routes: &mut Routes) {
    routes.add(&[Scope::Bot], || routes!(command));
}

/// Something that a person typed or pressed. Give either `text` or `button`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChatCommand {
    /// The platform.
    channel: String,
    /// The bot account, whose `allow` decides if there is no `role`. By default the platform's only one, or `default`.
    account_id: Option<AccountId>,
    /// The chat.
    to: String,
    thread_id: Option<ThreadId>,
    /// Who asked, as the platform vouches.
    user_id: UserId,
    /// What they are called.
    user_name: Option<String>,
    /// What they may do in this conversation, in place of the account's `allow`.
    role: Option<Permission>,
    /// The conversation's session, for a host that has keys of its own. Only an admin's token may give it.
    session_key: Option<SessionKey>,
    /// The command, with or without its `/tasks`.
    text: Option<String>,
    /// The `action` of the button that was pressed.
    button: Option<String>,
    /// Makes `text` a reply to this message of taskbell's, and not a command. With `button`, the message that had it.
    reply_to_id: Option<MessageId>,
    /// The person's own message. The result of work that it starts is a reply to it.
    message_id: Option<MessageId>,
    /// The platform's id for the event. A command that is passed on twice with one id acts once.
    event_id: Option<String>,
}

/// What to show. With an empty `text`, nothing.
#[derive(Default, Serialize, ToSchema)]
struct ChatAnswer {
    /// Plain text. It may hold a task's own, so show it without formatting or mentions.
    text: String,
    /// The same as Markdown, with a task's own text escaped.
    markdown: String,
    /// Rows of buttons.
    #[schema(example = json!([[{ "label": "Refresh", "action": "list 0" }]]))]
    buttons: Vec<Vec<Button>>,
    /// It takes the place of the message whose button was pressed.
    replace: bool,
    /// It is for the asker alone, where the platform can do that. With `replace`, so was the message that it replaces.
    private: bool,
    /// What everyone may be shown in place of a private answer, where only a press can be answered in private.
    #[serde(rename = "standIn", skip_serializing_if = "Option::is_none")]
    stand_in: Option<StandIn>,
}

/// A line that tells nothing, with a button that asks again.
#[derive(Serialize, ToSchema)]
struct StandIn {
    /// Plain text.
    text: String,
    /// Rows of buttons.
    buttons: Vec<Vec<Button>>,
}

/// Answer a `/tasks` command or a button, with the access rules of the chat
#[utoipa::path(post, path = "/v1/chat/commands", request_body = ChatCommand,
    responses((status = OK, body = ChatAnswer, description = "What to show, which may be a refusal")))]
async fn command(
    caller: Caller,
    Body(mut command): Body<ChatCommand>,
) -> Result<Json<ChatAnswer>, Problem> {
    if let (TokenScope::Bot(_, own), None) = (caller.scope(), &command.account_id) {
        command.account_id.clone_from(own);
    }
    let registry = caller.registry.with_hosted_accounts().await?;
    let inbound = command.into_inbound(registry.settings())?;
    // A session's tasks may be of any account.
    let may_name_it = inbound.session.is_none() || matches!(caller.scope(), TokenScope::Admin);
    if !may_name_it || !caller.scope().covers(&inbound.account) {
        return Err(forbidden(caller.scope()));
    }
    let words = registry.settings().account(&inbound.account).words;
    let answer =
        despite_hang_up(async move { Ok(caller.daemon.commands.handle(inbound).await) }).await?;
    let showing = |message: Message, replace| ChatAnswer {
        text: message.to_string(),
        markdown: message.laid_out(to_markdown::block),
        buttons: message.buttons().to_vec(),
        replace,
        private: message.is_private(),
        stand_in: message.stand_in(&words).map(|shown| StandIn {
            text: shown.to_string(),
            buttons: shown.buttons().to_vec(),
        }),
    };
    Ok(Json(match answer {
        Reply::Post(message) => showing(message, false),
        Reply::Replace(message) => showing(message, true),
        Reply::Private(text) => ChatAnswer {
            markdown: to_markdown::literal(&text),
            text,
            private: true,
            ..ChatAnswer::default()
        },
        _ => ChatAnswer::default(),
    }))
}

impl ChatCommand {
    fn into_inbound(self, settings: &Settings) -> Result<Inbound> {
        let invalid = |why: &str| Error::Invalid(why.into());
        let mut origin = Origin::default();
        (origin.channel, origin.to) = (Some(self.channel), Some(self.to));
        (origin.thread_id, origin.reply_to_id) = (self.thread_id, self.message_id.clone());
        origin.account_id.clone_from(&self.account_id);
        let conversation = settings.admit_origin(origin)?.target();
        let conversation =
            conversation.ok_or_else(|| invalid("name the chat with channel and to"))?;
        let platform = conversation.platform();
        let id = self
            .account_id
            .or_else(|| settings.default_account(platform));
        let account = Account::new(platform, id.unwrap_or_default());
        if settings
            .accounts
            .iter()
            .all(|known| known.account != account)
        {
            return Err(Error::not_found(format!(
                "there is no account {account}; declare it with PUT /v1/accounts, or add it to the config"
            )));
        }
        let pressed = self.button.as_ref().and(self.reply_to_id.clone());
        let request = match (self.text, self.button, self.reply_to_id) {
            (Some(text), None, None) => Request::Tasks(arguments(&text).into()),
            (Some(text), None, Some(to)) => Request::Reply { to, text },
            (None, Some(action), _) => Request::Button(action),
            _ => return Err(invalid("give either text or button")),
        };
        let event_id = self
            .event_id
            .unwrap_or_else(|| EventId::random().to_string());
        let is_an_id = |id: &str| (1..=limits::NAME).contains(&id.len()) && id != "*";
        if !is_an_id(&event_id) || !is_an_id(self.user_id.as_str()) {
            return Err(invalid("give userId and eventId as the platform does"));
        }
        let mut inbound = Inbound::new(account, conversation, self.user_id, event_id, request);
        // People also reply to a notice only to talk about it.
        inbound.needs_answer = !matches!(inbound.request, Request::Reply { .. });
        (inbound.user_name, inbound.message_id) = (self.user_name, self.message_id);
        (inbound.role, inbound.session) = (self.role, self.session_key);
        inbound.pressed = pressed;
        Ok(inbound)
    }
}

/// What follows the command's name, whatever the bot calls it.
fn arguments(text: &str) -> &str {
    let text = text.trim();
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match first.split('@').next() {
        Some("/status") => "status",
        _ if first.starts_with('/') => rest,
        _ => text,
    }
}
