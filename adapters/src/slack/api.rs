//! Calls to the Web API, and what its refusals mean.

use reqwest::header::CONTENT_TYPE;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taskbell_core::channel::SendError;
use url::Url;

use super::{NAME, Slack};
use crate::network::Endpoint;
use crate::shared::call::{self, Answer, Markup, Refusal, or_plain};

const BOT_TOKEN_REMEDY: &str = "install the app with the manifest's scopes, and copy its xoxb- bot token from OAuth & Permissions";
const APP_TOKEN_REMEDY: &str = "turn on Socket Mode, and make an xapp- app token with connections:write under Basic Information";

/// Slack warns of JSON that does not name its character set.
const JSON: &str = "application/json; charset=utf-8";

#[derive(Deserialize)]
struct Opened {
    url: String,
}

impl Slack {
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: &Value,
    ) -> Result<T, SendError> {
        Ok(self
            .call_as(&self.bot_token, BOT_TOKEN_REMEDY, method, request)
            .await?)
    }

    /// Makes a call that shows a message.
    pub(super) async fn display<T: DeserializeOwned>(
        &self,
        method: &str,
        request: impl Fn(Markup) -> Value,
    ) -> Result<T, SendError> {
        let call = |request| async move {
            self.call_as(&self.bot_token, BOT_TOKEN_REMEDY, method, &request)
                .await
        };
        or_plain(request, call).await
    }

    /// The address holds a ticket, good for one socket.
    pub(super) async fn socket_url(&self) -> Result<String, SendError> {
        let missing =
            || format!("Slack needs an app token to receive commands; {APP_TOKEN_REMEDY}");
        let token = self
            .app_token
            .as_ref()
            .ok_or_else(|| SendError::BadCredentials(missing()))?;
        let opened: Opened = self
            .call_as(token, APP_TOKEN_REMEDY, "apps.connections.open", &json!({}))
            .await?;
        Ok(opened.url)
    }

    /// Answers through an event's own address, which works where the bot is not a member and takes no token.
    pub(super) async fn respond(
        &self,
        url: &str,
        response: impl Fn(Markup) -> Value,
    ) -> Result<(), SendError> {
        let url = &Url::parse(url)
            .map_err(|_| SendError::Permanent("Slack gave no address to answer at".into()))?;
        let call = |response| async move {
            let answer = self
                .post_json(&Endpoint::new(url.clone()), url.clone(), None, &response)
                .await?;
            // A success here may be a bare `ok`, which is not JSON.
            complaint(&answer, url.path(), BOT_TOKEN_REMEDY).map_or(Ok(()), Err)
        };
        or_plain(response, call).await
    }

    async fn call_as<T: DeserializeOwned>(
        &self,
        token: &SecretString,
        token_remedy: &str,
        method: &str,
        request: &Value,
    ) -> Result<T, Refusal> {
        let token = token.expose_secret();
        let answer = self
            .post_json(&self.api, self.url_of(method), Some(token), request)
            .await?;
        read(&answer, token, token_remedy)
    }

    /// For the methods that take no JSON, and for answers that say more than their body.
    pub(super) async fn post_form(
        &self,
        method: &str,
        fields: &[(&str, &str)],
    ) -> Result<Answer, SendError> {
        call::exchange(NAME, &self.api, self.timing.call, |client| {
            let request = client.post(self.url_of(method));
            Ok(request
                .bearer_auth(self.bot_token.expose_secret())
                .form(fields))
        })
        .await
    }

    pub(super) fn read<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T, SendError> {
        Ok(read(
            answer,
            self.bot_token.expose_secret(),
            BOT_TOKEN_REMEDY,
        )?)
    }

    fn url_of(&self, method: &str) -> Url {
        let mut url = self.api.url().clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push(method);
        }
        url
    }

    async fn post_json(
        &self,
        server: &Endpoint,
        url: Url,
        token: Option<&str>,
        body: &Value,
    ) -> Result<Answer, SendError> {
        call::exchange(NAME, server, self.timing.call, |client| {
            let request = client.post(url).header(CONTENT_TYPE, JSON).json(body);
            Ok(match token {
                Some(token) => request.bearer_auth(token),
                None => request,
            })
        })
        .await
    }
}

fn read<T: DeserializeOwned>(
    answer: &Answer,
    token: &str,
    token_remedy: &str,
) -> Result<T, Refusal> {
    if let Some(why) = complaint(answer, token, token_remedy) {
        return Err(why);
    }
    T::deserialize(&answer.body)
        .ok()
        .filter(|_| answer.body["ok"] == true)
        .ok_or_else(|| call::unexpected(NAME, answer.status).into())
}

fn complaint(answer: &Answer, secret: &str, token_remedy: &str) -> Option<Refusal> {
    let code = answer.body["error"]
        .as_str()
        .filter(|_| answer.body["ok"] != true);
    let error = match (answer.status, code) {
        (429, _) => SendError::Wait(call::pause(answer.retry_after())),
        (
            _,
            Some(
                code @ ("invalid_blocks"
                | "invalid_blocks_format"
                | "msg_blocks_too_long"
                | "invalid_arguments"
                | "block_mismatch"),
            ),
        ) => {
            return Some(Refusal::Markup(format!("Slack says {code}")));
        }
        (200..300, Some("missing_scope")) => {
            let needed = answer.body["needed"].as_str().unwrap_or_default();
            missing_scope(&call::quote(needed, &[secret]), token_remedy)
        }
        (200..300, Some(code)) => refusal(&call::quote(code, &[secret]), token_remedy),
        (200..300, None) => return None,
        (status, _) => call::unexpected(NAME, status),
    };
    Some(error.into())
}

/// Only an app that can post nothing, or open no socket, has a bad token. Any other scope costs the one call.
fn missing_scope(needed: &str, token_remedy: &str) -> SendError {
    let is_vital = |scope: &str| {
        matches!(
            scope.trim(),
            "chat:write" | "chat:write:bot" | "connections:write"
        )
    };
    match needed {
        _ if needed.split(',').any(is_vital) => SendError::BadCredentials(format!(
            "Slack says missing_scope ({needed}); {token_remedy}"
        )),
        "" => SendError::Permanent(format!("Slack says missing_scope; {token_remedy}")),
        _ => SendError::Permanent(format!("Slack says missing_scope: {}", lacking(needed))),
    }
}

pub(super) fn lacking(scope: &str) -> String {
    format!(
        "the Slack app lacks the {scope} scope; add it under OAuth & Permissions, and install the app again"
    )
}

fn refusal(code: &str, token_remedy: &str) -> SendError {
    let said = format!("Slack says {code}");
    let remedy = match code {
        "ratelimited" | "rate_limited" | "message_limit_exceeded" => {
            return SendError::Wait(call::pause(None));
        }
        "service_unavailable"
        | "request_timeout"
        | "team_added_to_org"
        | "org_login_required"
        | "update_failed"
        | "external_channel_migrating"
        | "streaming_state_conflict" => {
            return SendError::Transient(said);
        }
        // Slack documents that these may follow a partial success.
        "internal_error" | "fatal_error" => return SendError::Uncertain(said),
        "invalid_auth"
        | "not_authed"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => {
            return SendError::BadCredentials(format!("{said}; {token_remedy}"));
        }
        "not_in_channel" => "add the bot to the channel with /invite",
        "channel_not_found" => {
            "check the channel id, and add the bot to a private channel with /invite"
        }
        "is_archived" => "unarchive the channel",
        "messages_tab_disabled" => "turn on the Messages tab under App Home in the app's settings",
        "cannot_reply_to_message" | "thread_not_found" => {
            "that message takes no replies, so send to the channel"
        }
        _ if code.starts_with("restricted_action") => {
            "ask a workspace admin to let the bot post there"
        }
        _ => return SendError::Permanent(said),
    };
    SendError::Permanent(format!("{said}; {remedy}"))
}
