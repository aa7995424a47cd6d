//! Calls to Slack's Web API, and what its refusals mean.

use std::error::Error;

use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use rustls::ClientConfig;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use slack_morphism::errors::SlackClientError;
use slack_morphism::prelude::*;
use taskbell_core::channel::SendError;
use url::Url;

use super::{NAME, Slack};
use crate::net::{CONNECT_TIMEOUT, failure};

const BOT_TOKEN_REMEDY: &str = "install the app with the manifest's scopes, and copy its xoxb- bot token from OAuth & Permissions";
const APP_TOKEN_REMEDY: &str = "turn on Socket Mode, and make an xapp- app token with connections:write under Basic Information";

/// The SDK's stock connector needs a process-wide TLS provider and the machine's root store, and refuses `http://`.
pub(super) fn client(api_url: &Url, tls: ClientConfig) -> SlackHyperClient {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp);
    let connector = SlackClientHyperConnector::with_connector(https);
    SlackClient::new(connector.with_slack_api_url(api_url.as_str().trim_end_matches('/')))
}

impl Slack {
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: &Value,
    ) -> Result<T, SendError> {
        self.call_as(&self.bot_token, BOT_TOKEN_REMEDY, method, request)
            .await
    }

    /// The address holds a ticket, good for one socket.
    pub(super) async fn socket_url(&self) -> Result<Url, SendError> {
        let missing =
            || format!("Slack needs an app token to receive commands; {APP_TOKEN_REMEDY}");
        let token = self
            .app_token
            .as_ref()
            .ok_or_else(|| SendError::BadCredentials(missing()))?;
        let opened: SlackApiAppsConnectionOpenResponse = self
            .call_as(token, APP_TOKEN_REMEDY, "apps.connections.open", &json!({}))
            .await?;
        Ok(opened.url.0)
    }

    /// Answers through an event's own address, which works where the bot is not a member and takes no token.
    pub(super) async fn respond(
        &self,
        url: &SlackResponseUrl,
        response: &Value,
    ) -> Result<(), SendError> {
        let span = tracing::Span::none();
        let context = SlackClientApiCallContext {
            rate_control_params: None,
            token: None,
            tracing_span: &span,
            is_sensitive_url: true,
        };
        let call = self
            .client
            .http_api
            .connector
            .http_post_uri::<_, IgnoredAny>(url.0.clone(), response, context);
        self.settle(call, url.0.path(), BOT_TOKEN_REMEDY)
            .await
            .map(drop)
    }

    async fn call_as<T: DeserializeOwned>(
        &self,
        token: &SlackApiToken,
        token_remedy: &str,
        method: &str,
        request: &Value,
    ) -> Result<T, SendError> {
        let session = self.client.open_session(token);
        let call = session.http_session_api.http_post(method, request, None);
        let answer: Value = self
            .settle(call, &token.token_value.0, token_remedy)
            .await?;
        // The SDK reads a 200 that is not JSON as an empty success.
        T::deserialize(&answer)
            .ok()
            .filter(|_| answer["ok"] == true)
            .ok_or_else(|| failure::unexpected(NAME, 200))
    }

    async fn settle<T>(
        &self,
        call: impl Future<Output = ClientResult<T>>,
        secret: &str,
        token_remedy: &str,
    ) -> Result<T, SendError> {
        let limit = self.timing.call;
        let outcome = tokio::time::timeout(limit, call)
            .await
            .map_err(|_| failure::timed_out(NAME, limit))?;
        outcome.map_err(|error| match error {
            SlackClientError::ApiError(error) => {
                refusal(&failure::quote(&error.code, &[secret]), token_remedy)
            }
            SlackClientError::RateLimitError(limit) => SendError::Wait(failure::pause(
                limit.retry_after.map(|pause| pause.as_secs_f64()),
            )),
            SlackClientError::HttpError(error) => {
                failure::unexpected(NAME, error.status_code.as_u16())
            }
            SlackClientError::HttpProtocolError(error) => transport(error.cause),
            SlackClientError::SystemError(error) => transport(error.cause),
            _ => failure::unexpected(NAME, 200),
        })
    }
}

fn transport(cause: Option<Box<dyn Error + Send + Sync>>) -> SendError {
    match cause {
        Some(cause) if cause.downcast_ref().is_some_and(legacy::Error::is_connect) => {
            failure::unreachable(NAME, &*cause)
        }
        Some(cause) => failure::broken(NAME, &*cause),
        None => failure::unexpected(NAME, 200),
    }
}

fn refusal(code: &str, token_remedy: &str) -> SendError {
    let said = format!("Slack says {code}");
    let remedy = match code {
        "ratelimited" | "rate_limited" | "message_limit_exceeded" => {
            return SendError::Wait(failure::pause(None));
        }
        "service_unavailable" | "request_timeout" | "team_added_to_org" | "org_login_required" => {
            return SendError::Transient(said);
        }
        // Slack documents that these may follow a partial success.
        "internal_error" | "fatal_error" => return SendError::Uncertain(said),
        "invalid_auth"
        | "not_authed"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "missing_scope"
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
